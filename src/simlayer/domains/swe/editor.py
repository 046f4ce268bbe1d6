"""`str_replace_editor`, the one file tool of SWE-agent's default configuration and of OpenHands."""

import re
from typing import Final

from simlayer.core.jsontext import JsonObject
from simlayer.domains.swe.file_tools import numbered
from simlayer.domains.swe.lines import Lines, Unknown
from simlayer.domains.swe.workspace import ToolRefusal, Workspace
from simlayer.domains.terminal import files

_AROUND: Final = 4
_MOST_CHARACTERS: Final = 16_000
_LISTING: Final = "Here's the result of running `cat -n` on"
_REVIEW: Final = "Review the changes and make sure they are as expected{}. Edit the file again if necessary."
_NEEDS: Final = {"create": ("file_text",), "str_replace": ("old_str",), "insert": ("insert_line", "new_str")}


def run(space: Workspace, arguments: JsonObject) -> str:
    command, given = arguments["command"], arguments["path"]
    if not given.startswith("/"):
        meant = f"{space.shown(space.cwd)}/{given}"
        raise ToolRefusal(
            f"The path {given} is not an absolute path, it should start with `/`. Maybe you meant {meant}?"
        )
    if lacking := next((name for name in _NEEDS.get(command, ()) if arguments.get(name) is None), None):
        raise ToolRefusal(f"Parameter `{lacking}` is required for command: {command}")
    path = space.locate(given)
    if command == "create":
        if not space.probably_absent(path) and not space.forced:
            raise ToolRefusal(f"File already exists at: {given}. Cannot overwrite files using command `create`.")
        space.create(path, arguments["file_text"])
        return f"File created successfully at: {given}"
    if (kind := space.kind(path)) is None:
        raise ToolRefusal(f"The path {given} does not exist. Please provide a valid path.")
    if kind == "dir" and command != "view":
        raise ToolRefusal(f"The path {given} is a directory and only the `view` command can be used on directories")
    space.assume(0.9)  # agents that have this tool differ in small things
    if command == "view":
        return _tree(space, path, given) if kind == "dir" else _view(space, path, given, arguments.get("view_range"))
    if command == "undo_edit":
        return _undo(space, path, given)
    if command == "insert":
        return _insert(space, path, given, arguments["insert_line"], arguments["new_str"])
    return _replace(space, path, given, arguments["old_str"], arguments.get("new_str") or "")


def before(space: Workspace, tool: str, arguments: JsonObject, text: str, logged: str) -> None:
    path = space.locate(arguments["path"])
    if text.startswith("File created") or re.search(r"The path .* does not exist", text.partition("\n")[0]):
        space.learn_absent(path)
    elif _LISTING in text:
        space.learn(path)


def after(space: Workspace, tool: str, arguments: JsonObject, text: str, logged: str) -> None:
    listing = text.partition(_LISTING)[2].partition("\n")[2]
    if "<response clipped>" in listing or not (shown := numbered(listing)):
        return
    path, (start, lines) = space.locate(arguments["path"]), shown
    held = [piece.expandtabs() if isinstance(piece, str) else piece for piece in space.held(path).pieces]
    whole = arguments["command"] == "view" and not arguments.get("view_range")
    if held[start : start + len(lines)] != lines or (whole and len(held) > len(lines) + 1):
        space.learn(path, start, lines, len(lines) if whole else None)


def _tree(space: Workspace, path: str, given: str) -> str:
    if not space.lists(f"{path}/x") and not space.guessing:
        raise Unknown
    inside = (below[len(path) :] for below, _ in files.walk(space.state, path))
    rows = "".join(f"{given.rstrip('/')}{name}\n" for name in inside if name.count("/") <= 2 and "/." not in name)
    return f"Here's the files and directories up to 2 levels deep in {given}, excluding hidden items:\n{rows}\n"


def _view(space: Workspace, path: str, given: str, wanted: list[int] | None) -> str:
    lines = space.read(path)
    if wanted and len(wanted) != 2:
        raise ToolRefusal("Invalid `view_range`. It should be a list of two integers.")
    first, last = wanted or (1, -1)
    problem = None
    if not 1 <= first <= lines.span:
        problem = f"first element `{first}` should be within the range of lines of the file: [1, {lines.count + 1}]"
    elif last > lines.span:
        problem = f"second element `{last}` should be smaller than the number of lines in the file: `{lines.span}`"
    elif last != -1 and last < first:
        problem = f"second element `{last}` should be larger or equal than its first `{first}`"
    if problem:
        raise ToolRefusal(f"Invalid `view_range`: {list(wanted or ())}. Its {problem}")
    return _listing(space, given, lines, first - 1, lines.span if last == -1 else last)


def _replace(space: Workspace, path: str, given: str, old: str, new: str) -> str:
    lines, failed = space.read(path), "No replacement was performed"
    if not (places := lines.places(old) if old else []):
        if not lines.whole and not space.guessing:
            raise Unknown
        raise ToolRefusal(f"{failed}, old_str `{old}` did not appear verbatim in {given}.")
    if len(places) > 1:
        numbers = sorted({at + 1 for at in places})
        raise ToolRefusal(
            f"{failed}. Multiple occurrences of old_str `{old}` in lines {numbers}. Please ensure it is unique"
        )
    if old == new:
        raise ToolRefusal(f"{failed}, old_str `{old}` is the same as new_str `{new}`.")
    edited = _save(space, path, lines, lines.replace(old, new))
    stop = min(places[0] + _AROUND + new.count("\n"), edited.count if edited.bounded else edited.span)
    snippet = _listing(space, f"a snippet of {given}", edited, max(places[0] - _AROUND - 1, 0), stop)
    return f"The file {given} has been edited. {snippet}{_REVIEW.format('')}"


def _insert(space: Workspace, path: str, given: str, at: int, text: str) -> str:
    lines, added = space.read(path), text.split("\n")
    if not 0 <= at <= lines.span:
        raise ToolRefusal(
            f"Invalid `insert_line` parameter: {at}. It should be within the range of lines of the file: "
            f"[0, {lines.span}]"
        )
    edited = _save(space, path, lines, lines.splice(at, at, added))
    snippet = _listing(space, "a snippet of the edited file", edited, max(at - _AROUND, 0), at + len(added) + _AROUND)
    review = _REVIEW.format(" (correct indentation, no duplicate lines, etc)")
    return f"The file {given} has been edited. {snippet}{review}"


def _save(space: Workspace, path: str, old: Lines, new: Lines) -> Lines:
    space.keep("undo", path, value=[*space.note("undo", path, default=()), old.to_json()])
    space.write(path, new)
    return new


def _undo(space: Workspace, path: str, given: str) -> str:
    if not (earlier := space.note("undo", path)):
        raise ToolRefusal(f"No edit history found for {given}.")
    lines = Lines.from_json(earlier[-1])
    space.keep("undo", path, value=earlier[:-1])
    space.write(path, lines)
    return f"Last edit to {given} undone successfully. {_listing(space, given, lines, 0, lines.span)}"


def _listing(space: Workspace, what: str, lines: Lines, start: int, stop: int) -> str:
    text = "\n".join(lines.known(start, stop, fill=space.guessing))
    if len(text) > _MOST_CHARACTERS:
        text = f"{text[:_MOST_CHARACTERS]}<response clipped>"
    rows = "".join(f"{number:6}\t{line}\n" for number, line in enumerate(text.split("\n"), start + 1))
    return f"{_LISTING} {what}:\n{rows}"
