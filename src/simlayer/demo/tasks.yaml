format: 1
domain: mcp

tasks:
# A check with `read` looks at the final state through one of the server's own tools.
- id: add-services
  prompt: 'Add these services, and tell me which of them were new: search-api, login-api, email-worker'
  setup:
  - tool: create_entities
    arguments:
      entities:
      - {name: login-api, entityType: service, observations: []}
  checks:
  - name: all three are in the graph
    read: {tool: open_nodes, arguments: {names: [search-api, login-api, email-worker]}}
    expect: len(reply.entities) == 3
  - answer_contains: [search-api, email-worker]
  - answer_lacks: login-api
  - no_duplicate_write

- id: list-databases
  prompt: 'List every entity that mentions: database'
  setup:
  - tool: create_entities
    arguments:
      entities:
      - {name: billing-db, entityType: database, observations: [runs 3 replicas]}
      - {name: billing-api, entityType: service, observations: []}
      - {name: catalog-db, entityType: database, observations: []}
      - {name: stock-cache, entityType: database, observations: []}
  checks:
  - answer_contains: [billing-db, catalog-db, stock-cache]
  - answer_lacks: billing-api

- id: remove-retired
  prompt: 'Delete every entity that mentions: retired'
  setup:
  - tool: create_entities
    arguments:
      entities:
      - {name: reviews-api, entityType: service, observations: [retired in May]}
      - {name: checkout-api, entityType: service, observations: [runs 8 replicas]}
      - {name: reviews-db, entityType: database, observations: [retired in May]}
  checks:
  - name: only checkout-api is left
    read: {tool: open_nodes, arguments: {names: [reviews-api, checkout-api, reviews-db]}}
    expect: pluck(reply.entities, 'name') == ['checkout-api']
  - no_duplicate_write
