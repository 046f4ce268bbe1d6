"""SWE-agent's `.traj` files: each entry of `trajectory` has an `action` in text and its `observation`.

An action becomes the call that SWE-agent's function-calling mode would have made, so all its prompt styles agree.
"""

import re
import shlex
from collections.abc import Iterator
from itertools import islice
from typing import Final

from simlayer.core.jsontext import Json, JsonObject, as_object
from simlayer.core.records import Action, Episode, Observation, Step
from simlayer.formats.log import Log
from simlayer.formats.parts import objects_in, text_of, unwrap_json
from simlayer.formats.registry import register_format

# Each command's parameters in order, and how many of them it needs.
COMMANDS: Final[dict[str, tuple[tuple[str, ...], int]]] = {
    "open": (("path", "line_number"), 1),
    "goto": (("line_number",), 1),
    "scroll_up": ((), 0),
    "scroll_down": ((), 0),
    "create": (("filename",), 1),
    "edit": (("search", "replace", "replace-all"), 2),
    "insert": (("text", "line"), 1),
    "set_cursors": (("start_line", "end_line"), 2),
    "find_file": (("file_name", "dir"), 1),
    "search_dir": (("search_term", "dir"), 1),
    "search_file": (("search_term", "file"), 1),
    "submit": ((), 0),
    "str_replace_editor": (("command", "path"), 2),
}
_EDITOR_OPTIONS = ("--file_text", "--old_str", "--new_str", "--insert_line", "--view_range")
_NUMBERS = ("line_number", "line", "start_line", "end_line", "insert_line")
_LINE_EDIT = re.compile(
    r"edit(?: +(\d{1,9}):(\d{1,9}))?(?: *<< *'?end_of_edit'?)? *\n(?:(.*)\n)?end_of_edit", re.DOTALL
)
_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.""", re.DOTALL)
_REFUSAL = re.compile(
    r"Your proposed edit has introduced|Your edit was not applied|Your search and replace strings|No file (?:is )?open"
    r"|No replacement was performed|No edit history|Invalid `|Parameter `|The path .* (?:does not|is not|is a dir)"
    r"|Usage: |ERROR:|Error: (?!File '.*' already exists\.\r?\n\[File)|(?:Warning: )?File .*already exists"
    r"|(?:File|Directory) .* not found"
)


def detect(log: Log) -> bool:
    entries = (entry for _, record in islice(log.records(), 1) for entry in _entries(record))
    return any(isinstance(entry.get("action"), str) and "observation" in entry for entry in entries)


@register_format("swe-agent", detect=detect)
def read(log: Log) -> Iterator[Episode]:
    for line, record in log.records():
        steps = []
        for entry in (entries := _entries(record)):
            action, seen = entry.get("action"), entry.get("observation")
            if not isinstance(action, str) or not action.strip():
                log.skip("turns with no action", line)
            elif not isinstance(seen, str):
                log.skip("calls with no reply", line)
            else:
                call = parse_action(action)
                steps.append(Step.of(call, Observation(seen, is_error=call.tool != "bash" and is_refusal_text(seen))))
        if not steps:
            log.skip("trajectories with no answered call", line)
            continue
        name = str(record.get("instance_id") or log.stem)
        yield Episode(id=name, domain="swe", task=_task(record), state=_state(entries[0]), steps=steps)


def parse_action(text: str) -> Action:
    """One of SWE-agent's own commands if `text` is exactly that, and else a `bash` command."""
    text = text.strip()
    if edit := _LINE_EDIT.fullmatch(text):
        lines = {} if edit[1] is None else {"start_line": int(edit[1]), "end_line": int(edit[2])}
        # An empty text deletes lines, so a blank last line is written with its newline.
        body = "" if edit[3] is None else edit[3] + "\n" * (edit[3][-1:] in ("", "\n"))
        return Action("edit", {"replacement_text": body, **lines})
    name = text.partition(" ")[0]
    if name in COMMANDS and not re.search(r"[;&|<>`$\n]", _QUOTED.sub("", text)):
        try:
            return Action(name, _arguments(name, shlex.split(text)[1:]))
        except ValueError:
            pass
    return Action("bash", {"command": text})


def is_refusal_text(text: str) -> bool:
    """Whether a reply of one of SWE-agent's own commands is an error. A trajectory holds no exit status."""
    return _REFUSAL.match(text) is not None


def _arguments(command: str, words: list[str]) -> JsonObject:
    """Raises `ValueError` for words that the command does not take."""
    names, needed = COMMANDS[command]
    arguments: JsonObject = dict(zip(names, words, strict=False))
    rest = words[len(names) :]
    while command == "str_replace_editor" and len(rest) > 1 and rest[0] in _EDITOR_OPTIONS:
        ranged = rest[0] == "--view_range"
        arguments[rest[0][2:]] = [int(word) for word in rest[1:3]] if ranged else rest[1]
        rest = rest[3 if ranged else 2 :]
    if rest or len(words) < needed:
        raise ValueError(command)
    if "replace-all" in arguments:
        arguments["replace-all"] = arguments["replace-all"].lower() == "true"
    return {name: int(value) if name in _NUMBERS else value for name, value in arguments.items()}


def _entries(record: Json, key: str = "trajectory") -> list[JsonObject]:
    return objects_in(as_object(record).get(key))


def _task(record: JsonObject) -> str | None:
    asked = (turn for turn in _entries(record, "history") if turn.get("role") == "user" and not turn.get("is_demo"))
    return text_of(next(asked, {}).get("content")) or None


def _state(first: JsonObject) -> JsonObject | None:
    """The directory in which the episode began.

    Later versions log the state after each action, which does not show the start if the first action was a `cd`.
    """
    given = first.get("state")
    cwd = as_object(unwrap_json(given)).get("working_dir")
    moved = isinstance(given, dict) and str(first.get("action")).startswith("cd ")
    return {"cwd": cwd} if isinstance(cwd, str) and cwd.startswith("/") and not moved else None
