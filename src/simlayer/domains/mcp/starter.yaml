# A small notes server. Try it with `simlayer play`, then replace its tools and rules with your own.
format: 1
domain: mcp

# The tools, as MCP lists them. A call that does not fit its inputSchema gets an error before any rule runs.
tools:
- name: add_note
  description: Save a note and return it with its id.
  inputSchema:
    type: object
    properties:
      text: {type: string}
    required: [text]
- name: list_notes
  description: List the notes, or only those that contain a word.
  inputSchema:
    type: object
    properties:
      containing: {type: string, default: ""}
- name: delete_note
  description: Delete a note.
  inputSchema:
    type: object
    properties:
      id: {type: integer}
    required: [id]

# The state starts as state.json. These stand in for the keys that it lacks.
defaults:
  notes: {}
  last_id: 0

# The first rule that applies to a call answers it. `args` is the call's arguments, and ${...} is an expression.
rules:
- tool: add_note
  let:
    id: ${max([state.last_id] + [note.id for note in values(state.notes)]) + 1}
  change:
  - set: state.notes[id]
    value: {id: "${id}", text: "${args.text}"}
  - set: state.last_id
    value: ${id}
  # The reply sees the state after the changes.
  json: ${state.notes[id]}

- tool: list_notes
  json: ${[note for note in values(state.notes) if args.containing.lower() in note.text.lower()]}

# An error is a rule with a condition, put before the usual case.
- tool: delete_note
  when: args.id not in state.notes
  text: There is no note ${args.id}
  is_error: true

- tool: delete_note
  change:
  - delete: state.notes[args.id]
  text: Deleted note ${args.id}

# What `simlayer test` asks of an agent. A check is an expression on the final state, or one of the named forms.
tasks:
- id: replace-note
  prompt: Delete the note that is there, and save one that says "Call the plumber".
  checks:
  - '[note.text for note in values(state.notes)] == ["Call the plumber"]'
