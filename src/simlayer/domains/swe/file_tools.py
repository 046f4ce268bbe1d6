"""`Read`, `Write`, `Edit` and `MultiEdit`, as Claude Code answers them, and what their replies show."""

import errno
import os
import posixpath
import re
from typing import Final

from simlayer.core import jsontext
from simlayer.core.jsontext import JsonObject, as_object, digest
from simlayer.core.phrasing import counted, shortened
from simlayer.core.state import ABSENT
from simlayer.domains.swe.lines import Lines, Unknown
from simlayer.domains.swe.style import NOT_READ, REMINDER, UNCHANGED
from simlayer.domains.swe.workspace import ToolRefusal, Workspace
from simlayer.domains.terminal import files

_MOST_LINES: Final = 2000
_MOST_BYTES: Final = 256 << 10
_SHOWN_AS_MEDIA: Final = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf", ".ipynb")
_NUMBERED: Final = re.compile(r" *(\d{1,9})(?:[\t→](.*))?")
_MISSING: Final = "File does not exist."
_DIRECTORY_NOTE: Final = re.compile(r"your current working directory is (/.*?)\.(?: Did you|</tool_use_error>|$)")
_ERRORS: Final = ("<tool_use_error>", _MISSING, "EISDIR", "EACCES", "File content (", "Claude requested permissions")
_CALLS: Final = {errno.EISDIR: "illegal operation on a directory"}


def read(space: Workspace, arguments: JsonObject) -> str:
    path = space.locate(arguments["file_path"])
    if (kind := space.kind(path)) is None:
        raise ToolRefusal(_missing(space))
    if kind == "dir":
        raise ToolRefusal(system_error(errno.EISDIR, "read", path))
    if arguments.get("pages") or path.lower().endswith(_SHOWN_AS_MEDIA):
        raise Unknown
    lines, (start, limit) = space.read(path), _range(arguments)
    _check_readable(space, path, limit)
    seen = [digest(lines.to_json()), start, limit]
    if space.style.skip_unchanged and space.note("seen", path) == seen:
        return (
            f"{UNCHANGED} The content from the earlier Read tool_result in this conversation is still current — refer "
            "to that instead of re-reading."
        )
    shown = lines.known(start, start + (limit or _MOST_LINES), fill=space.guessing)
    _mark(space, path, seen)
    if shown in ([], [""]):
        return (
            "<system-reminder>Warning: the file exists but is shorter than the provided offset "
            f"({start + 1}). The file has {lines.span} lines.</system-reminder>"
        )
    form = "{}\t{}" if space.style.numbering == "tab" else "{:>6}→{}"
    numbered = (form.format(number, line.removesuffix("\r")) for number, line in enumerate(shown, start + 1))
    return "\n".join(numbered) + space.style.reminder


def write(space: Workspace, arguments: JsonObject) -> str:
    path = space.locate(given := arguments["file_path"])
    if existed := not space.probably_absent(path):
        _check_seen(space, path)
    space.create(path, arguments["content"])
    _mark(space, path)
    return f"The file {given} has been updated successfully." if existed else f"File created successfully at: {given}"


def edit(space: Workspace, arguments: JsonObject) -> str:
    given = arguments["file_path"]
    _apply(space, space.locate(given), [arguments])
    if arguments.get("replace_all"):
        return f"The file {given} has been updated. All occurrences were successfully replaced."
    return f"The file {given} has been updated successfully."


def multi_edit(space: Workspace, arguments: JsonObject) -> str:
    given, edits = arguments["file_path"], arguments["edits"]
    _apply(space, space.locate(given), edits)
    done = (
        f'{n}. Replaced "{shortened(e["old_string"], 50)}" with "{shortened(e["new_string"], 50)}"'
        for n, e in enumerate(edits, 1)
    )
    return "\n".join([f"Applied {counted(len(edits), 'edit')} to {given}:", *done])


def system_error(code: int, call: str, path: str) -> str:
    """As Node.js words it."""
    reason = _CALLS.get(code) or os.strerror(code)
    return f"{errno.errorcode[code]}: {reason.lower()}, {call} '{path}'"


def refused(text: str) -> bool:
    return text.startswith(_ERRORS)


def before(space: Workspace, tool: str, arguments: JsonObject, text: str, logged: str) -> None:
    """Learn what a reply shows of the files as the call met them. `logged` may end with Harbor's metadata."""
    if directory := _DIRECTORY_NOTE.search(text):
        space.learn_directory(directory[1])
    path = space.locate(arguments["file_path"])
    metadata = jsontext.parsed(logged.rpartition("\n[metadata] ")[2]) if logged != text else None
    facts = as_object(metadata)
    if text.removeprefix("<tool_use_error>").startswith(_MISSING) or text.startswith("File created"):
        space.learn_absent(path)
    elif isinstance(original := facts.get("originalFile"), str):
        space.learn(path, 0, original.split("\n"), original.count("\n") + 1)
    elif text.startswith(("The file ", "Applied ", "File content (")):
        space.learn(path)
    elif tool == "Read":
        total = facts["file"].get("totalLines") if isinstance(facts.get("file"), dict) else None
        _learn_read(space, path, arguments, text, total if isinstance(total, int) else None)


def after(space: Workspace, tool: str, arguments: JsonObject, text: str, logged: str) -> None:
    """Some versions follow an edit with the lines around it."""
    if tool != "Read" and (snippet := numbered(text.partition("`cat -n`")[2].partition("\n")[2])):
        space.learn(space.locate(arguments["file_path"]), *snippet)


def numbered(text: str) -> tuple[int, list[str]] | None:
    """The position and the lines of a text that begins with consecutively numbered lines."""
    first, lines = 0, list[str]()
    for line in text.split("\n"):
        if not (found := _NUMBERED.fullmatch(line)) or (lines and int(found[1]) != first + len(lines)):
            break
        first = first if lines else int(found[1])
        lines.append(found[2] or "")
    return (first - 1, lines) if first else None


def _learn_read(space: Workspace, path: str, arguments: JsonObject, text: str, total: int | None) -> None:
    if short := re.match(r"<system-reminder>Warning: .* \((\d+)\)\. The file has (\d{1,9}) lines", text):
        empty = short[1] == short[2] == "1"
        space.learn(path, 0, [""] * empty, max(int(short[2]), 1))
    elif shown := numbered(REMINDER.sub("", text)):
        start, lines = shown
        held = space.held(path)
        if held.whole and (same := held.known(start, start + len(lines))) != lines:
            lines = same if [line.removesuffix("\r") for line in same] == lines else lines
        ended = len(lines) < (_range(arguments)[1] or _MOST_LINES)
        space.learn(path, start, lines, total or (start + len(lines) if ended else None))


def _range(arguments: JsonObject) -> tuple[int, int | None]:
    return max(int(arguments.get("offset") or 1) - 1, 0), max(int(arguments.get("limit") or 0), 0) or None


def _check_readable(space: Workspace, path: str, limit: int | None) -> None:
    entry = files.lookup(space.state, path)
    size = len(entry.data) if entry else 0
    if entry and b"\0" in entry.data[:8000]:
        space.assume()  # the real tool goes by the name
        raise _invalid(
            f"This tool cannot read binary files. The file appears to be a binary {posixpath.splitext(path)[1]} file. "
            "Please use appropriate tools for binary file analysis."
        )
    if limit is None and size > _MOST_BYTES:
        amount, unit = (size / 2**20, "MB") if size >= 2**20 else (size / 2**10, "KB")
        raise ToolRefusal(
            f"File content ({round(amount, 1):g}{unit}) exceeds maximum allowed size (256KB). Use offset and limit "
            "parameters to read specific portions of the file, or search for specific content instead of reading the "
            "whole file."
        )


def _apply(space: Workspace, path: str, edits: list[JsonObject]) -> None:
    if any(change["old_string"] == change["new_string"] for change in edits):
        raise _invalid("No changes to make: old_string and new_string are exactly the same.")
    if space.kind(path) is not None:
        lines = space.read(path)
        _check_seen(space, path)
    elif edits and not edits[0]["old_string"]:
        lines = Lines.of("")
    else:
        raise _invalid(_missing(space))
    for change in edits:
        lines = _edited(space, lines, change["old_string"], change["new_string"], bool(change.get("replace_all")))
    space.write(path, lines)
    _mark(space, path)


def _edited(space: Workspace, lines: Lines, old: str, new: str, everywhere: bool) -> Lines:
    if not old:
        if lines.text().strip():
            raise _invalid("Cannot create new file - file already exists.")
        return Lines.of(new)
    if lines.whole and "\r\n" in lines.text() and "\r" not in old:  # `Read` shows no carriage returns
        old, new = old.replace("\n", "\r\n"), new.replace("\r\n", "\n").replace("\n", "\r\n")
    found = len(lines.places(old))
    if not lines.whole and not space.guessing:
        if not found or everywhere:
            raise Unknown
        space.assume(0.8)  # it may also be among the unseen lines
    if not found:
        raise _invalid(f"String to replace not found in file.\nString: {old}")
    if found > 1 and not everywhere:
        raise _invalid(
            f"Found {found} matches of the string to replace, but replace_all is false. To replace all occurrences, "
            "set replace_all to true. To replace only one occurrence, please provide more context to uniquely identify "
            f"the instance.\nString: {old}"
        )
    takes_newline = not new and not old.endswith("\n") and len(lines.places(f"{old}\n")) == found
    return lines.replace(f"{old}\n" if takes_newline else old, new)


def _check_seen(space: Workspace, path: str) -> None:
    if space.forced:
        return
    seen, strict = space.note("seen", path), space.style.read_first
    if seen is None and strict:
        raise _invalid(f"{NOT_READ} Read it first before writing to it.")
    if seen and (strict or space.note("disturbed", path)) and seen[0] != digest(space.held(path).to_json()):
        raise _invalid(
            "File has been modified since read, either by the user or by a linter. Read it again before attempting to "
            "write it."
        )


def _mark(space: Workspace, path: str, seen: list[object] | None = None) -> None:
    """The agent now knows the file as it is."""
    space.keep("seen", path, value=seen or [digest(space.held(path).to_json())])
    space.keep("disturbed", path, value=ABSENT)


def _missing(space: Workspace) -> str:
    return f"{_MISSING} Note: your current working directory is {space.shown(space.cwd)}."


def _invalid(message: str) -> ToolRefusal:
    return ToolRefusal(f"<tool_use_error>{message}</tool_use_error>")
