format: 1
domain: mcp

errors:
  default:
    text: ${problem}

rules:
- tool: get_user
  when: args.id not in state.users
  text: No user ${args.id}
  is_error: true
  learned:
    support: 3
    accuracy: 1.0
    confidence: 0.9
    checksum: f52811d4

- tool: get_user
  json: ${state.users[args.id]}
  learned:
    support: 3
    accuracy: 1.0
    confidence: 0.9
    checksum: f637392a

- tool: send
  text: pong ${args.text}
  learned:
    support: 3
    accuracy: 1.0
    confidence: 0.9
    checksum: c131743a

tasks:
- id: '1'
  prompt: Look up ada
  checks:
  - called: send
    arguments:
      text: adax1
  - no_duplicate_write

- id: '2'
  prompt: Look up bob
  checks:
  - called: send
    arguments:
      text: boby2
  - no_duplicate_write

- id: '3'
  prompt: Look up cyd
  checks:
  - called: send
    arguments:
      text: cydz3
  - no_duplicate_write

tools:
- name: get_user
  description: ''
  inputSchema:
    type: object
    properties:
      id: {}
- name: send
  description: ''
  inputSchema:
    type: object
    properties:
      text: {}

# Checksums of what `learn` wrote, so that learning again keeps your edits.
learned: 35a61d 449556 87399e abcf31 ad7a54 fd9459 fe7e69
