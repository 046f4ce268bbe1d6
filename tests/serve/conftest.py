import pytest
from support import KEY_VALUE

TWO_SERVERS = """
format: 1
domain: mcp
defaults: {notes: []}
tools:
- {name: add, server: home, inputSchema: {properties: {note: {type: string}}}}
- {name: add, server: work, inputSchema: {properties: {note: {type: string}}}}
- {name: all, server: work}
rules:
- tool: home/add
  change: [{set: state.notes, value: "${state.notes + ['home ' + args.note]}"}]
  text: added at home
- tool: work/add
  change: [{set: state.notes, value: "${state.notes + ['work ' + args.note]}"}]
  text: added at work
- tool: all
  json: ${state.notes}
"""


@pytest.fixture
def world(write_world):
    return write_world(KEY_VALUE, state={"items": {"a": "1"}})


@pytest.fixture
def two_servers(write_world):
    return write_world(TWO_SERVERS)
