"""How far the shell's answer holds where the state may lack files."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from enum import Enum
from itertools import pairwise
from typing import Final

from simlayer.core.state import FrozenDict
from simlayer.domains.terminal import files
from simlayer.domains.terminal.commands import Reach, outline
from simlayer.domains.terminal.files.tree import absolute, lineage
from simlayer.domains.terminal.notes import Notes, notes_of
from simlayer.domains.terminal.shell import ShellResult
from simlayer.domains.terminal.snapshot import OPAQUE

_MISSING: Final = re.compile(r"([^\s:'\u2018]+)['\u2019]?(?: for reading)?: (?:No such file or|Not a) directory")
_GLOB: Final = re.compile(r"[^\s*?]*[*?]\S*")
_WALKS: Final = re.compile(r"(?:find|du|tree|rg|tar)\b.*|(?:ls|grep|cp|diff|zip) (?:.* )?-\w*[rR].*", re.DOTALL)
_SETS: Final = re.compile(r"""(?<![\w$-])(?:(\w+)=|cd +(?=["']?[/$`]))("[^"]*"|\S*)""")
_EXCLUDES: Final = re.compile(r"--exclude[\w-]*|-(?:i?path|i?name|wholename|I|g)")  # the next word is not looked into
_PROBES: Final = ("-e", "-f", "-d", "-s", "-r", "-x", "-L")


class Trust(Enum):
    """The value is a reply's confidence."""

    FULL = 1.0
    MOST = 0.9  # the files are known, but not the machine
    SOME = 0.6
    NONE = 0.2


def assess_trust(before: FrozenDict, command: str, result: ShellResult) -> Trust:
    """How far `result` can be believed, given the files that the command looked at and what is known of them."""
    notes, tree = notes_of(before), files.Tree(before.get("files", {}))
    if ": command not found" in result.text and (notes.trail or notes.partial):
        return Trust.NONE
    if _expands(command, unsure_variables(notes, command)):
        return Trust.NONE
    after = files.Tree(result.state.get("files", {}))
    replaced = {absolute(files.cwd(before), s.saves) for s in outline(command).simples if s.saves and not s.appends}
    levels = [
        Trust.SOME if path in replaced or (tree.kind(path) is None and after.kind(path)) else level
        for path in {*result.touched, *missing_paths(before, result.text), *_looked_at(before, tree, command, result)}
        if (level := _of_path(notes, tree, path)) != Trust.FULL
    ]
    if result.unseen:  # one that a search only came across leaves the rest of its answer standing
        named = any(posixpath.basename(path) in command for path in result.unseen)
        levels.append(Trust.NONE if named or outline(command).reach == Reach.WRITES else Trust.SOME)
    if notes.stale and levels and any(simple.program in ("diff", "cmp") for simple in outline(command).simples):
        return Trust.NONE  # it asks what the unknown program has changed
    if "PWD" in unsure_variables(notes, command):
        levels.append(Trust.SOME)
    if notes.partial:
        changed = outline(command).reach == Reach.WRITES
        levels.append(Trust.SOME if changed or result.status else Trust.MOST)
        if "No such file" in result.text and not missing_paths(before, result.text):
            return Trust.NONE
    return min(levels, key=lambda level: level.value, default=Trust.FULL)


def unsure_variables(notes: Notes, command: str, *, guessed: bool = False) -> Sequence[str]:
    """Those that rest on a guess after `command`, such as `x` in `x=$(python3 a.py)`. A later value ends that."""
    if not (guessed or notes.unsure):
        return notes.unsure
    values = [(name or "PWD", value) for name, value in _SETS.findall(command)]
    computed = {name for name, value in values if guessed and re.search(r"\$\(|`", value)}
    derived = {name for name, value in values if _expands(value, notes.unsure)}
    return tuple(sorted(set(notes.unsure).difference(dict(values)) | computed | derived))


def _expands(text: str, names: Sequence[str]) -> bool:
    return any(re.search(rf"\$\{{?{name}\b", text) for name in names)


def missing_paths(state: FrozenDict, output: str) -> list[str]:
    """The paths that error messages in `output` call missing."""
    found = _MISSING.findall(output[:10_000]) if " directory" in output else []
    return [absolute(files.cwd(state), path) for path in found]


def _of_path(notes: Notes, tree: files.Tree, path: str) -> Trust:
    kind = tree.kind(path)
    for above in lineage(path):
        if above in notes.unread:
            return Trust.NONE
        if posixpath.basename(above) in OPAQUE and tree.kind(above) == "dir" and not tree.names(above):
            return Trust.SOME if above == path else Trust.NONE
    if not (notes.partial or notes.stale) or (posixpath.dirname(path) if kind is None else path) in notes.listed:
        return Trust.FULL
    if kind is None or (kind == "dir" and notes.partial):
        return Trust.NONE
    return Trust.SOME if notes.stale else Trust.FULL


def _entered(words: Sequence[str], here: str) -> list[str]:
    """The paths whose content a program that lists or searches is asked for by name."""
    if words[0] == "ls" and any(re.fullmatch(r"-\w*d\w*", word) for word in words):
        return []
    return [absolute(here, word) for flag, word in pairwise(words) if not _EXCLUDES.fullmatch(flag)]


def _looked_at(state: FrozenDict, tree: files.Tree, command: str, result: ShellResult) -> Iterator[str]:
    """The directories whose names a command may have read, and the paths that it may have sought in silence."""
    here = files.cwd(state)
    for simple in outline(command).simples:
        operands = [word for word in simple.words[1:] if not word.startswith("-")]
        paths = [absolute(here, word) for word in operands]
        if simple.program == "cd":
            here = paths[0] if paths else here
            continue
        walks = _WALKS.fullmatch(" ".join(simple.words)) is not None
        if walks or simple.program == "ls":
            named = [path for path, word in zip(paths, operands, strict=True) if tree.kind(path) or word[:1] == "/"]
            yield from (f"{path}/*" for path in _entered(simple.words, here) if posixpath.basename(path) in OPAQUE)
            for path in named or [here]:
                yield from tree.walk(path) if walks else (path,)
                if any(re.fullmatch(r"-\w*[lFpsS]\w*", word) for word in simple.words):
                    yield from (posixpath.join(path, name) for name in tree.names(path))
        elif simple.program in ("test", "[", "[["):
            pairs = zip(simple.words, simple.words[1:], strict=False)
            yield from (absolute(here, word) for flag, word in pairs if flag in _PROBES)
        elif simple.program not in ("grep", "sed", "awk", "tr", "expr"):
            yield from (absolute(here, posixpath.dirname(word)) for word in operands if _GLOB.fullmatch(word))
        if simple.reach == Reach.READS and result.status and not result.text and "2>" in command:
            yield from paths[-1:]
