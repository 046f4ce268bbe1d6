# Harbor adds the rest of `main`, the agent's container.
services:
  main: {}
  world:
    build: ./world
    # The two share a loopback, and no files or processes. The server is reachable from nowhere else.
    network_mode: service:main
    # Each is passed on if it is set where Harbor runs.
    environment:
      - SIMLAYER_API_KEY
      - SIMLAYER_REDACTION_KEY
