# A small notes API. Try it with `simlayer serve --rest`, then replace its routes and rules with your own.
format: 2
domain: http

# Each route is a tool. The path's and the query's values are its arguments, beside `body`.
tools:
- name: POST /notes
  description: Save a note.
  inputSchema:
    type: object
    properties:
      body: {type: object, properties: {text: {type: string}}, required: [text]}
    required: [body]
- name: GET /notes
  description: List the notes.
  inputSchema: {type: object}
- name: DELETE /notes/{id}
  description: Delete a note.
  inputSchema: {type: object, properties: {id: {type: integer}}, required: [id]}

defaults:
  notes: {}
  last_id: 0

# The first rule that applies to a request answers it, with a status and a body.
rules:
- tool: POST /notes
  let:
    id: ${max([state.last_id] + [note.id for note in values(state.notes)]) + 1}
  change:
  - set: state.notes[id]
    value: {id: "${id}", text: "${args.body.text}"}
  - set: state.last_id
    value: ${id}
  json: {status: 201, body: "${state.notes[id]}"}

- tool: GET /notes
  json: {status: 200, body: "${values(state.notes)}"}

- tool: DELETE /notes/{id}
  when: args.id not in state.notes
  json: {status: 404, body: {message: "There is no note ${args.id}"}}

- tool: DELETE /notes/{id}
  change:
  - delete: state.notes[args.id]
  json: {status: 204}

tasks:
- id: replace-note
  prompt: Delete the note that is there, and save one that says "Call the plumber".
  checks:
  - '[note.text for note in values(state.notes)] == ["Call the plumber"]'
