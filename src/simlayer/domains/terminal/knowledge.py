"""What real output reveals about files that the state lacks, or has wrong."""

import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Final

from simlayer.core.state import FrozenDict, set_in
from simlayer.domains.terminal import files
from simlayer.domains.terminal.commands import SimpleCommand, outline
from simlayer.domains.terminal.files.entry import DIRECTORY
from simlayer.domains.terminal.files.tree import absolute, lineage
from simlayer.domains.terminal.notes import notes_of, with_notes
from simlayer.domains.terminal.shell import ShellResult
from simlayer.domains.terminal.trust import missing_paths

_PLAIN: Final = re.compile(r"[^-$*?\[{~`][^$*?\[{`]*")  # a word that the shell leaves as it is
_LONG: Final = re.compile(r"([-dl])[-rwxsStT]{9}\S*(?:\s+\S+){7} (.+?)(?: -> .*)?")


def note_writes(before: FrozenDict, command: str, after: FrozenDict) -> FrozenDict:
    """`after`, with notes that the directories which a command made and the files that it overwrote are fully known."""
    notes = notes_of(before)
    if not (notes.partial or notes.stale or notes.unread) or after.get("files") is before.get("files"):
        return after
    old, new = files.Tree(before.get("files", {})), files.Tree(after.get("files", {}))
    fresh = [path for path in after.get("files", {}) if old.kind(path) is None and path != files.cwd(before)]
    listed = {*notes.listed, *(path for path in fresh if new.kind(path) == "dir")}
    unread = {path for path in notes.unread if new.kind(path)}
    for simple in outline(command).simples:
        paths = [absolute(files.cwd(after), word) for word in ([simple.saves] if simple.saves else simple.words[1:])]
        if simple.saves and not simple.appends:
            unread -= set(paths)
        elif notes.partial and (simple.saves or simple.program == "touch"):  # it may have been there, with more in it
            unread |= {path for path in paths if path in fresh and posixpath.dirname(path) not in listed}
    return with_notes(after, listed=sorted(listed), unread=sorted(unread))


def note_compiled_programs(before: FrozenDict, after: FrozenDict) -> FrozenDict:
    """`after`, as a model wrote it, with compiled programs marked unread: their text is a stand-in, and no script."""
    old, unread = before.get("files", {}), set(notes_of(after).unread)
    for path, value in after.get("files", {}).items():
        entry = None if value == old.get(path) else files.decode(value)
        if entry and entry.type == "file" and entry.mode & 0o111 and not entry.data.startswith(b"#!"):
            unread.add(path)
    return with_notes(after, unread=sorted(unread)) if unread else after


def with_directories(state: FrozenDict, command: str, result: ShellResult) -> FrozenDict:
    """The state with the directories that a command must have found, since it really succeeded."""
    tree, here = files.Tree(state.get("files", {})), files.cwd(state)
    needed = [posixpath.dirname(path) for path in missing_paths(state, result.text)]
    for simple in outline(command).simples:
        if simple.program == "cd" and (operands := _operands(simple)):
            needed.append(here := absolute(here, operands[0]))
    for path in needed:
        if tree.kind(path) != "dir" and not _under_file(tree, path, notes_of(state).unread):
            _make_directory(tree, path)
    return _with(state, tree)


def learn_from_output(state: FrozenDict, command: str, output: str, failed: bool) -> FrozenDict:
    """The state after `command`, made to agree with what a closing `cat`, `ls` or `pwd` really printed."""
    *earlier, last = outline(command).simples or (SimpleCommand(()),)
    operands = _operands(last)
    if any(simple.program != "cd" for simple in earlier) or last.saves or operands is None or len(operands) > 1:
        return state
    path = absolute(files.cwd(state), operands[0] if operands else ".")
    if failed:
        if last.program in ("cat", "ls") and not earlier and output.endswith("No such file or directory\n"):
            with suppress(OSError):
                return files.remove(state, path)
    elif last.words == ("pwd",) and re.fullmatch(r"/.*\n?", output):
        return change_directory(state, output.rstrip("\n"))
    elif last.program == "cat" and len(last.words) == 2 and operands:
        return _with_text(state, path, output)
    elif last.program == "ls" and re.fullmatch(r"[-laAh1]*", flags := "".join(w for w in last.words if w[:1] == "-")):
        return _with_names(state, path, flags, output.splitlines())
    return state


def change_directory(state: FrozenDict, directory: str) -> FrozenDict:
    """The state of a shell that turns out to be in `directory`."""
    if (directory := absolute("/", directory)) == files.cwd(state):
        return state
    tree = files.Tree(state.get("files", {}))
    if files.lookup(state, directory) is None and not _under_file(tree, directory, notes_of(state).unread):
        _make_directory(tree, directory)
    there: FrozenDict = set_in(_with(state, tree), ["cwd"], directory)
    return there


def _with_text(state: FrozenDict, path: str, text: str) -> FrozenDict:
    if path.startswith(("/proc/", "/dev/", "/sys/")):
        return state
    tree, unread = files.Tree(state.get("files", {})), notes_of(state).unread
    if path in unread:
        tree.delete(path)
    if (parent := posixpath.dirname(path)) in unread:
        _make_directory(tree, parent)
    try:
        return with_notes(
            files.write(_with(state, tree), path, text), unread=[other for other in unread if other != path]
        )
    except OSError:
        return state


def _with_names(state: FrozenDict, directory: str, flags: str, lines: list[str]) -> FrozenDict:
    tree, notes = files.Tree(state.get("files", {})), notes_of(state)
    if "l" in flags:
        rows = [_LONG.fullmatch(line) for line in lines[1:]]
        if not (lines and lines[0].startswith("total ") and all(rows)):
            return state
        kinds = {row[2]: row[1] == "d" for row in rows if row}
    else:
        kinds = {name: False for line in lines for name in re.split(r"\s{2,}|\t", line) if name}
    of_file = [absolute(files.cwd(state), name) for name in kinds] == [directory]
    if of_file or any("/" in name or "\0" in name for name in kinds) or _under_file(tree, directory, notes.unread):
        return state
    _make_directory(tree, directory)
    for name in tree.names(directory):
        if name not in kinds and (not name.startswith(".") or "a" in flags.lower()):
            tree.delete(posixpath.join(directory, name))
    unread = [path for path in notes.unread if path != directory and tree.kind(path)]
    for name in sorted(kinds.keys() - {".", "..", *tree.names(directory)}):
        unread.append(path := posixpath.join(directory, name))
        tree.put(path, DIRECTORY if kinds[name] else files.Entry())
    return with_notes(_with(state, tree), unread=unread, listed=sorted({*notes.listed, directory}))


def _make_directory(tree: files.Tree, path: str) -> None:
    for each in lineage(path):
        if tree.kind(each) != "dir":
            tree.put(each, DIRECTORY)


def _under_file(tree: files.Tree, path: str, unread: Sequence[str]) -> bool:
    return any(tree.kind(each) not in ("dir", None) and each not in unread for each in lineage(path))


def _operands(simple: SimpleCommand) -> list[str] | None:
    operands = [word for word in simple.words[1:] if not word.startswith("-")]
    return operands if all(map(_PLAIN.fullmatch, operands)) else None


def _with(state: FrozenDict, tree: files.Tree) -> FrozenDict:
    return state if tree.files() == state.get("files", {}) else FrozenDict({**state, "files": tree.files()})
