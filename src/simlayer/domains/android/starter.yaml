# A fictional app for shopping lists. Try it with `simlayer play`, starting with: click index=3
#
# state.json holds the first screen. The other screens, and what leads to them, are learned from recordings.jsonl,
# which was generated for this example. To simulate your own app, record it and learn a world from that:
#   simlayer record --domain android -o episodes.jsonl -- PACKAGE
format: 1
domain: android

# A check sees `state.screen`, and `state.fields`, which keeps earlier screens' fields too.
tasks:
- id: find-version
  prompt: Which version of the app is this?
  checks:
  - answer_contains: 2.4.1

- id: dark-theme
  prompt: Turn the dark theme on, and leave the reminders on.
  checks:
  - state.fields['Dark theme']
  - state.fields.Reminders

- id: add-item
  prompt: Put "Oat milk" on the shopping list.
  checks:
  - "'Shopping list' in state.screen"
  - "'oat milk' in state.screen.lower()"
