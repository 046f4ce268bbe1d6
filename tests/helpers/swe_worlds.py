"""Worlds for the tests of the SWE domain."""

import json

from support import episode, make_world

import simlayer

CODE = "def add(a, b):\n    return a - b\n\n\ndef zero():\n    return 0\n"
FILES = {"calc.py": CODE, "tests/test_calc.py": "def test_add():\n    pass\n\n\ndef test_zero():\n    pass\n"}
FIX = {"file_path": "/project/calc.py", "old_string": "a - b", "new_string": "a + b"}
UNDO = FIX | {"old_string": "a + b", "new_string": "a - b"}


def state_of(files):
    return {"cwd": "/project", "files": {f"/project/{name}": value for name, value in files.items()}, "env": {}}


def swe_world(tmp_path, files=FILES, recordings=(), load=None, **spec):
    """With no `files`, nothing is known of them. A recording is a list of steps."""
    folder = tmp_path / f"world{len(list(tmp_path.glob('world*')))}"
    rows = [episode(number, *steps, domain="swe") for number, steps in enumerate(recordings)]
    state = {"cwd": "/project"} if files is None else state_of(files)
    make_world(folder, json.dumps({"format": 1, "domain": "swe", **spec}), state, rows or None)
    return simlayer.load(folder, **(load or {}))


def numbered(first, *lines):
    return "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, first))


def window(path, count, first, lines):
    """As version 0 of SWE-agent prints it."""
    below = count - first + 1 - len(lines)
    rows = [f"[File: {path} ({count} lines total)]", *[f"({first - 1} more lines above)"] * (first > 1)]
    rows += [f"{number}:{line}" for number, line in enumerate(lines, first)]
    return "\n".join(rows + [f"({below} more lines below)"] * (below > 0)) + "\n"
