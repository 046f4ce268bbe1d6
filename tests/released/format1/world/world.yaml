format: 1
domain: mcp
description: A small help desk.
initial_observation: Welcome to the desk.
clock: 2025-03-01T09:00:00Z
model: {temperature: 0, max_tokens: 256}
x_owner: support
defaults: {log: [], next_id: 2}
errors:
  unknown_tool: {text: "Tool ${tool} not found", code: -32602}
  bad_arguments: {text: "Bad arguments for ${tool}"}
faults:
- {kind: lost_reply, tools: [open], at: [2]}
- {kind: rate_limit, tools: ["tag*"], rate: 0.5, retry_after: 1}
- {kind: paginate, tools: [list], page_size: 1, at: [1]}
- {kind: stale, tools: [show], at: [3]}
fault_profiles:
  outage:
  - {kind: error, writes: true}
constraints:
- {name: keep the first ticket, tools: remove, when: args.id == 1, message: "Error: ticket 1 stays"}
- {name: no shouting, tools: open, when: args.title == upper(args.title), effect: violation}
tasks:
- id: file-printer
  prompt: File a ticket about the printer.
  setup:
  - {tool: tag, arguments: {id: 1, tags: [old]}}
  user:
    answers:
    - {asked: title, say: Printer}
  checks:
  - "'Printer' in pluck(values(state.tickets), 'title')"
  - {read: {tool: show, arguments: {id: 1}}, expect: "reply.tags == ['old']"}
  - answer_contains: filed
  - called: open
  - no_duplicate_write
behavior:
  export_status: {writes: false, stateless: true, replay_confidence: 0.9}
  weather: {writes: false, stateless: true, guess_confidence: 0.2}
rules:
- tool: open
  let:
    ticket:
      id: ${state.next_id}
      title: ${args.title}
      status: open
      tags: []
      created: ${time(now)}
      code: ${token(noise, 'AA99')}
      uuid: ${uuid(noise)}
  change:
  - {set: "state.tickets[ticket.id]", value: "${ticket}"}
  - {set: state.next_id, value: "${state.next_id + 1}"}
  - {append: state.log, value: "opened ${ticket.id}"}
  json: ${ticket}
  style: compact
  structured: ${reply}
- tool: show
  when: args.id not in state.tickets
  text: No ticket ${args.id}
  is_error: true
- tool: show
  json: ${state.tickets[args.id]}
  escape: true
  learned: {support: 12, accuracy: 1.0, confidence: 0.93, checksum: "41fc67e9"}
- tool: tag
  change:
  - {extend: "state.tickets[args.id].tags", value: "${args.tags}"}
  text: Ticket ${args.id} has ${state.tickets[args.id].tags}
- tool: close
  change:
  - {each: id in args.ids, when: id in state.tickets, merge: "state.tickets[id]", value: {status: closed}}
  text: Closed ${len(args.ids)}
- tool: remove
  change:
  - delete: state.tickets[args.id]
  text: OK
- tool: purge
  change:
  - {merge: state.tickets, where: item.status == 'open', value: {survived: true}}
  - {delete: state.tickets, where: item.status == 'closed'}
  text: Purged ${len(before.tickets) - len(state.tickets)}
- tool: list
  json: {tickets: "${[pick(t, 'id', 'status') for t in values(state.tickets)]}"}
  style: indent2
tools:
- name: open
  inputSchema: {type: object, properties: {title: {type: string}}, required: [title]}
- name: show
- name: tag
- name: close
- name: remove
- name: purge
- name: list
- name: export_status
- name: weather
