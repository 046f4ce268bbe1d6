"""SWE-agent's `find_file`, `search_dir` and `search_file`."""

import posixpath
import re
from fnmatch import fnmatchcase
from typing import Final

from simlayer.core.jsontext import JsonObject
from simlayer.domains.swe.patterns import Pattern
from simlayer.domains.swe.viewer import Viewer
from simlayer.domains.swe.workspace import ToolRefusal, Workspace
from simlayer.domains.terminal.shell.text import lines

_MOST: Final = 100
_HEADING: Final = re.compile(r'(?:Found \d+ matches|No matches found) for ".*" in (/.*?):?$', re.MULTILINE)


def find_file(space: Workspace, arguments: JsonObject) -> str:
    directory, name = _directory(space, arguments), arguments["file_name"]
    found = [path for path, _ in space.below(directory) if fnmatchcase(posixpath.basename(path), name)]
    if len(found) > 1:
        space.assume(0.9)  # the real order is the disk's
    return _report(f'"{name}" in {directory}', len(found), found, closed=False)


def search_dir(space: Workspace, arguments: JsonObject) -> str:
    directory, term = _directory(space, arguments), arguments["search_term"]
    pattern, what = _pattern(term), f'"{term}" in {directory}'
    found = space.below(directory, reads=lambda path: "/." not in path)
    texts = ((path, entry) for path, entry in found if "/." not in path and b"\0" not in entry.data)
    counts = {path: len(hits) for path, entry in texts if (hits := pattern.among(lines(entry.text)))}
    if len(counts) > _MOST:
        return f"More than {len(counts)} files matched for {what}. Please narrow your search."
    return _report(what, sum(counts.values()), [f"{path} ({counts[path]} matches)" for path in sorted(counts)])


def search_file(space: Workspace, arguments: JsonObject) -> str:
    given, term = arguments.get("file"), arguments["search_term"]
    if space.kind(path := space.locate(given) if given else Viewer(space).path) != "file":
        raise ToolRefusal(
            f"Usage: search_file <search_term> [<file>]\nError: File name {given or path} not found. Please provide a "
            "valid file name."
        )
    text, what = space.read(path), f'"{term}" in {space.shown(path)}'
    rows = text.known(0, text.count, fill=space.guessing)
    if len(hits := _pattern(term).among(rows)) > _MOST and space.style.viewer == "python":
        return f"More than {len(hits)} lines matched for {what}. Please narrow your search."
    return _report(what, len(hits), [f"Line {at + 1}:{rows[at]}" for at in hits])


def after(space: Workspace, tool: str, arguments: JsonObject, text: str, logged: str) -> None:
    if not (heading := _HEADING.match(text)):
        return
    given = posixpath.normpath(arguments.get("file" if tool == "search_file" else "dir") or ".")
    if given == "." and tool != "search_file":
        space.learn_directory(heading[1])
    elif heading[1].endswith(f"/{given}"):
        space.learn_directory(heading[1].removesuffix(f"/{given}"))
    for row in text.split("\n")[1:]:
        if tool == "search_file" and (hit := re.fullmatch(r"Line ([1-9]\d{0,8}):(.*)", row)):
            space.learn(heading[1], int(hit[1]) - 1, [hit[2]])
        elif row.startswith("/"):
            space.learn(re.sub(r" \(\d+ matches\)$", "", row))


def _directory(space: Workspace, arguments: JsonObject) -> str:
    if space.kind(directory := space.locate(given := arguments.get("dir") or ".")) != "dir":
        raise ToolRefusal(f"Directory {given} not found")
    return space.shown(directory)


def _pattern(term: str) -> Pattern:
    try:
        return Pattern.basic(term)
    except ValueError:
        raise ToolRefusal("grep: Invalid regular expression") from None


def _report(what: str, matches: int, rows: list[str], *, closed: bool = True) -> str:
    if not matches:
        return f"No matches found for {what}"
    return "\n".join([f"Found {matches} matches for {what}:", *rows, *[f"End of matches for {what}"] * closed])
