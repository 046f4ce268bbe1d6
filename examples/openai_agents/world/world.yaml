# Two servers over one state: a refund on `billing` shows in the order on `shop`.
format: 1
domain: mcp

tools:
- name: get_order
  server: shop
  description: Look up an order by its id.
  inputSchema: {type: object, properties: {id: {type: string}}, required: [id]}
- name: refund
  server: billing
  description: Refund an order in full.
  inputSchema: {type: object, properties: {id: {type: string}}, required: [id]}

rules:
- tool: get_order
  when: args.id not in state.orders
  text: No order ${args.id}
  is_error: true
- tool: get_order
  json: ${state.orders[args.id]}

- tool: refund
  when: args.id not in state.orders or state.orders[args.id].status != 'paid'
  text: Order ${args.id} has no payment to refund
  is_error: true
- tool: refund
  change:
  - set: state.orders[args.id].status
    value: refunded
  text: Refunded ${state.orders[args.id].total} for order ${args.id}
