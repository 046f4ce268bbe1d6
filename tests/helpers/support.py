"""What tests in several folders share."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

KEY_VALUE = """
format: 1
domain: mcp
defaults: {items: {}}
tools:
- name: get
  inputSchema: {type: object, properties: {key: {type: string}}, required: [key]}
- name: set
  inputSchema: {type: object, properties: {key: {type: string}, value: {}}, required: [key, value]}
- name: delete
  inputSchema: {type: object, properties: {key: {type: string}}, required: [key]}
- name: list
- name: scramble
rules:
- tool: get
  when: args.key not in state.items
  text: No key ${args.key}
  is_error: true
- tool: get
  text: ${state.items[args.key]}
- tool: set
  change:
  - set: state.items[args.key]
    value: ${args.value}
  text: OK
- tool: delete
  change:
  - delete: state.items[args.key]
  text: OK
- tool: list
  json: ${state.items}
  structured: ${reply}
"""


def missing(reason):
    """Skip a test that lacks a program or data. CI must have everything, so there it fails."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def shared(relative):
    """A path in the folder of real logs beside the checkout."""
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        missing(f"../shared/{relative} is not there")
    return path


def episode(name, *steps, **fields):
    """An episode's JSON, from (tool, arguments, observation[, more fields]) tuples."""
    rows = [{"tool": s[0], "arguments": s[1], "observation": s[2], **(s[3] if len(s) > 3 else {})} for s in steps]
    return {"format": 1, "id": str(name), "domain": "mcp", "steps": rows, **fields}


def nested(levels):
    """Objects inside each other. Their key is one that makes the redactor look at every level."""
    value = 1
    for _ in range(levels):
        value = {"key": value}
    return value


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def make_world(folder, spec, state=None, recordings=None):
    folder.mkdir()
    (folder / "world.yaml").write_text(textwrap.dedent(spec).lstrip("\n"), encoding="utf-8")
    if state is not None:
        (folder / "state.json").write_text(json.dumps(state), encoding="utf-8")
    if recordings is not None:
        write_lines(folder / "recordings.jsonl", recordings)
    return folder


def run_cli(*arguments, **options):
    """Run the real command in its own process."""
    command = [sys.executable, "-m", "simlayer", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **{"timeout": 300, **options})
