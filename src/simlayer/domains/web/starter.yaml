# A fictional bookshop. Try it with `simlayer play`, starting with: click bid=2
#
# state.json holds the first screen. The other screens, and what leads to them, are learned from recordings.jsonl,
# which was generated for this example. To simulate your own site, record it and learn a world from that:
#   simlayer record --domain web --url URL -o episodes.jsonl
format: 1
domain: web

# A check sees `state.screen`, `state.url`, `state.title`, and `state.fields`, which keeps earlier pages' fields too.
tasks:
- id: find-price
  prompt: How much does "Orchard Almanac" cost?
  checks:
  - answer_is: 22

- id: order-book
  prompt: Order "Night Ferry" for Ada, with express delivery.
  checks:
  - state.title == 'Order placed'
  - "'Night Ferry' in state.screen"
  - state.fields.Name == 'Ada'
  - state.fields.Delivery == 'Express'

- id: send-gift
  prompt: Order the cheapest book for Kenji, gift wrapped.
  checks:
  - state.title == 'Order placed'
  - "'Night Ferry' in state.screen"
  - state.fields.Name == 'Kenji'
  - state.fields['Gift wrap']
