"""A starter for the terminal: a small project, or the user's directory."""

import posixpath
import shlex
from importlib.resources import files
from pathlib import Path
from typing import Final

from simlayer.core.jsontext import JsonObject
from simlayer.domains.starter import Starter, StarterOptions, redact_files
from simlayer.domains.terminal.project import describe_project
from simlayer.domains.terminal.snapshot import PROJECT, read_directory
from simlayer.storage.document import to_yaml

_EXAMPLE: Final = {
    "README.md": "# Orders\n\nA fictional shop. ./report.sh counts the orders in data/.\n",
    "config/app.conf": "host = 127.0.0.1\nport = 8080\nworkers = 2\n",
    "data/orders.csv": "id,item,quantity\n1,lamp,3\n2,desk,1\n3,pencil,12\n4,folder,7\n",
    "logs/app.log": "09:00 INFO started\n09:05 ERROR no such item\n09:06 WARN slow reply\n09:30 ERROR timeout\n",
    "logs/worker.log": "09:01 INFO ready\n09:07 ERROR queue is full\n09:08 ERROR queue is full\n09:40 INFO idle\n",
    "report.sh": '#!/bin/bash\necho "orders: $(tail -n +2 data/order.csv | wc -l)"\n',
}

_HEAD: Final = f"""\
# A copy of your directory is in state.json, under {PROJECT}. Replace these tasks with your own.
# A plain file is its text in `state.files`. `changes` lists all that may differ outside /tmp.
format: 1
domain: terminal

"""


def starter(options: StarterOptions) -> Starter:
    options.only("terminal", "directory")
    if options.directory is not None:
        return _from_directory(options.directory)
    example = files(__package__).joinpath("starter.yaml").read_text(encoding="utf-8")
    return Starter(example, _state({f"{PROJECT}/{name}": text for name, text in _EXAMPLE.items()}))


def _from_directory(directory: Path) -> Starter:
    found = redact_files(read_directory(directory))
    note = "/tmp/review/status.txt"
    tasks = [
        _scratch_task(
            "write-note",
            f"Write the line `reviewed` to the file {note}.",
            f"strip(get(state.files, {note!r}, '')) == 'reviewed'",
            f"mkdir -p /tmp/review && echo reviewed > {note}",
        )
    ]
    if texts := sorted(path for path, text in found.items() if isinstance(text, str) and text and path.isprintable()):
        path = min(texts, key=lambda path: (posixpath.basename(path).startswith("."), path.count("/")))
        tasks.append(
            _scratch_task(
                "back-up",
                f"Copy {path} to a file named /tmp/backup, and leave the original as it is.",
                f"get(state.files, '/tmp/backup') == before.files[{path!r}]",
                f"cp {shlex.quote(path)} /tmp/backup",
            )
        )
    return Starter(_HEAD + to_yaml({"tasks": tasks}), _state(found) | describe_project(directory, found))


def _scratch_task(name: str, prompt: str, check: str, command: str) -> JsonObject:
    """A task that `command` does in /tmp, which `changes` overlooks, and that must leave all else as it is."""
    solution = [{"tool": "bash", "arguments": {"command": command}}]
    return {"id": name, "prompt": prompt, "checks": [check, {"changes": []}], "solution": solution}


def _state(found: JsonObject) -> JsonObject:
    return {"cwd": PROJECT, "files": found, "env": {}}
