"""What a language model is told about a terminal, and what is accepted from it."""

import posixpath
import re
from collections.abc import Collection, Sequence
from functools import partial
from typing import Final

from msgspec import to_builtins

from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Action
from simlayer.core.state import FrozenDict, child_pointer
from simlayer.domains.engine import NOTES, without_notes
from simlayer.domains.terminal import files
from simlayer.domains.terminal.keyboard import terminal_of
from simlayer.domains.terminal.native import TerminalForm
from simlayer.domains.terminal.notes import notes_of
from simlayer.domains.terminal.snapshot import is_cache
from simlayer.domains.terminal.tools import ROWS
from simlayer.faults.fault import Fault
from simlayer.models.answer import MalformedAnswer
from simlayer.models.prompt import DomainPrompt, named_call, spell
from simlayer.models.state_slice import StateSlice

_INVOLVED: Final = "$involved"  # passes paths from the engine to the slice
_PARTS: Final = ("cwd", "files", "env")
_WORD: Final = re.compile(r"[\w./-]+")
_SMALLEST_EXCERPT: Final = 200  # characters


def state_for_model(
    state: FrozenDict,
    involved: Collection[str],
    conditions: Sequence[Fault],
    *,
    before: FrozenDict | None = None,
    typing: bool = False,
) -> JsonObject:
    """The state with remarks on what is unknown of it.

    If `before` is given, `state` already has the effects of the parts of the command that the shell could run.
    """
    notes, terminal = notes_of(state), terminal_of(state)
    listed = state.get("files", {})
    unread = [
        *notes.unread,
        *(path for path, value in listed.items() if isinstance(value, dict) and "unknown" in value),
    ]
    known = {path: value for path, value in listed.items() if path not in unread}
    done = [path for path, value in known.items() if before is not None and before.get("files", {}).get(path) != value]
    remarks: JsonObject = {
        "Other files may exist": notes.partial or notes.stale,
        "These exist, with unknown contents": unread,
        "Earlier commands that may have changed more than is shown": list(notes.trail),
        "Already written by the plain shell parts of this action": done,
        "The action started in": before is not None and files.cwd(before) != files.cwd(state) and files.cwd(before),
        "The machine has these faults": [to_builtins(fault) for fault in conditions],
        "The screen": typing and terminal.screen + terminal.line,
    }
    return without_notes(state) | {"files": known, _INVOLVED: list(involved)} | {k: v for k, v in remarks.items() if v}


def check_model_state(before: FrozenDict, proposed: FrozenDict) -> FrozenDict:
    """Raises `MalformedAnswer` unless a model's patch has left the state of a terminal."""
    if strange := [key for key in proposed if key not in (*before, *_PARTS)]:
        raise MalformedAnswer(f"the state has no /{strange[0]}; a file's pointer is like /files/~1project~1a.txt")
    if proposed.get(NOTES) != before.get(NOTES):
        raise MalformedAnswer(f"only {', '.join('/' + part for part in _PARTS)} can change")
    try:
        return files.validate(proposed)
    except InputError as error:
        raise MalformedAnswer(str(error)) from None


def slice_files(
    state: JsonObject, initial: JsonObject, action: Action | None, room: int, *, only_involved: bool = False
) -> StateSlice:
    """The files that the action involves come whole, then others while there is room, and the rest by name."""
    if not isinstance(known := state.get("files", {}), dict):
        known = {}
    rest = {key: value for key, value in state.items() if key not in ("files", _INVOLVED, NOTES)}
    lines = [f"{'/' if key in _PARTS else ''}{key}: {spell(value)}"[: room // 3] for key, value in rest.items()]
    ranked = [path for path in _ranked(state, known, initial, action) if not is_cache(path)]
    names = spell(ranked)[: room // 4]
    lines.append(f"Files ({len(ranked)}): {names}" + ("" if names.endswith('"]') or not ranked else " ..."))
    left, whole = room - sum(len(line) + 1 for line in lines), [f"/{key}" for key in rest]
    wanted = [*_involved(state, known, action)[1], *_holding(known, action)] if only_involved else ranked
    for path in filter(set(wanted).__contains__, ranked if action is not None else ()):
        pointer = child_pointer("/files", path)
        if len(line := f"{pointer}: {spell(_readable(known[path]))}") < left:
            whole.append(pointer)
        elif left > _SMALLEST_EXCERPT * 2:
            line = f"{line[: left // 2]} ... (the rest is left out)"
        else:
            break
        lines.append(line)
        left -= len(line) + 1
    return StateSlice("\n".join(lines), whole)


def _involved(state: JsonObject, known: JsonObject, action: Action | None) -> tuple[set[str], list[str]]:
    """The paths that the action names, and the files among them or among those that its program looks for."""
    here = str(state.get("cwd", "/"))
    words = set(_WORD.findall(_action(action).replace("\\n", " "))) if action else set()
    named = {posixpath.normpath(posixpath.join(here, word)) for word in words} | set(state.get(_INVOLVED, ()))
    sought = [pattern for word, pattern in _SOUGHT.items() if word in words]
    return named, [path for path in known if path in named or any(re.search(pattern, path) for pattern in sought)]


def _holding(known: JsonObject, action: Action | None) -> list[str]:
    """The files that a search for one of the action's arguments would find."""
    terms = [value for value in (action.arguments.values() if action else ()) if isinstance(value, str) and value]
    return [path for path, text in known.items() if isinstance(text, str) and any(term in text for term in terms)]


def _ranked(state: JsonObject, known: JsonObject, initial: JsonObject, action: Action | None) -> list[str]:
    """First those that the action involves, then what they import, and what has changed."""
    here, old = str(state.get("cwd", "/")), initial.get("files", {})
    named, first = _involved(state, known, action)
    mentioned = {word for path in first[:20] for word in re.findall(r"\w+", str(_readable(known[path]))[:20_000])}
    folders = tuple(f"{path}/" for path in named if path != here)

    def rank(path: str) -> tuple[bool, ...]:
        stem = posixpath.basename(path).partition(".")[0]
        nearness = path in named, path in first[:20], stem in mentioned, old.get(path) != known[path]
        return tuple(not near for near in (*nearness, path.startswith(folders), path.startswith(here)))

    return sorted(known, key=rank)


_SOUGHT: Final = {
    **dict.fromkeys(("pytest", "unittest"), r"/(?:test_[^/]*|[^/]*_test|conftest)\.py$"),
    **dict.fromkeys(("npm", "yarn"), r"/package\.json$"),
    "make": r"/[Mm]akefile$",
    "cargo": r"/Cargo\.toml$",
}


def _readable(value: Json) -> Json:
    return value | {"base64": "..."} if isinstance(value, dict) and "base64" in value else value


def _action(action: Action) -> str:
    arguments = action.arguments
    if action.tool == "bash" and list(arguments) == ["command"]:
        return str(arguments["command"])
    if "keystrokes" in arguments or "commands" in arguments:
        return spell(arguments.get("commands", [arguments]))
    return named_call(action)


PROMPT: Final = DomainPrompt(
    task=(
        "You simulate bash on Debian. Work out from the files what programs print, errors included. In a JSON "
        'Pointer each / of a path is ~1, as in /files/~1app~1a.txt. A file is text; a folder is {"type": "dir"}.'
    ),
    actions=(
        "An action is a command, and the observation its output. Or it is a list of keystrokes (text or tmux key "
        f"names), and the observation the {ROWS}-line screen."
    ),
    fence="",
    action=_action,
    state=slice_files,
    least_state=partial(slice_files, only_involved=True),
    failure="the command's exit status is not 0",
    failures_write=True,
    native=TerminalForm(),
)
