# A fictional text editor. Try it with `simlayer play`, starting with: click bid=3
#
# state.json holds the first screen. The other screens, and what leads to them, are learned from recordings.jsonl,
# which was generated for this example. To simulate your own program, record it and learn a world from that:
#   simlayer record --domain os -o episodes.jsonl -- PROGRAM
format: 1
domain: os

# A check sees `state.screen`, and `state.fields`, which keeps the fields of closed dialogs too.
tasks:
- id: find-version
  prompt: Which version of Jotter is this?
  checks:
  - answer_contains: 0.9.3

- id: word-wrap
  prompt: Turn word wrap on, and close the preferences again.
  checks:
  - state.fields['Word wrap']
  - "'Jotter preferences' not in state.screen"

- id: save-note
  prompt: Write "Water the plants" and save it as chores.txt.
  checks:
  - state.fields.Document == 'Water the plants'
  - "'chores.txt - Jotter' in state.screen"
