"""What an episode changed in its repository, as `git diff --binary` would write it."""

import base64
import hashlib
import logging
import zlib
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import pairwise
from typing import Final

from msgspec import Struct

from simlayer.core.errors import Unanswerable
from simlayer.core.jsontext import Json
from simlayer.core.state import EMPTY, FrozenDict, get_in
from simlayer.domains.engine import NOTES
from simlayer.domains.swe.lines import Lines, Piece, Unknown, length
from simlayer.domains.swe.patterns import gitignore_matcher
from simlayer.domains.swe.style import Style
from simlayer.domains.swe.workspace import Workspace
from simlayer.domains.terminal import files
from simlayer.domains.terminal.notes import notes_of, with_notes
from simlayer.domains.terminal.snapshot import OPAQUE, is_cache

log = logging.getLogger(__name__)

_CONTEXT: Final = 3
_ESCAPES: Final = dict(zip(b'\a\b\t\n\v\f\r"\\', 'abtnvfr"\\', strict=True))


class FileVersion(Struct, frozen=True):
    """A file as git sees it."""

    mode: str
    content: bytes | Lines  # lines only if some are unknown

    @classmethod
    def of(cls, value: Json) -> "FileVersion | None":
        """From an entry of `files`, or the pieces of `Lines`."""
        if isinstance(value, list):
            lines = Lines.from_json(value)
            return cls("100644", lines.text().encode(errors="replace") if lines.whole else lines)
        if value is None or (entry := files.decode(value)).type == "dir":
            return None
        if entry.type == "symlink":
            return cls("120000", entry.target.encode())
        return cls("100755" if entry.mode & 0o100 else "100644", entry.data)


class FileChange(Struct, frozen=True):
    path: str
    old: FileVersion | None
    new: FileVersion | None


def export(start: FrozenDict, state: FrozenDict) -> str:
    """The patch from an episode's first state to a later one. Raises `Unanswerable` if some of it is not known."""
    space, was = Workspace(state, Style()), None
    if get_in(state, (NOTES, "swe"), None) is None:  # a terminal's state
        space.keep("root", value=Workspace(start, Style()).root)
        space.state = with_notes(space.state, partial=False)
    if not space.open:  # rules and models change `files` too, and keep no notes
        begun = Workspace(files.validate(start), Style())
        was = {path: begun.as_it_is(path) for path in (*state.get("files", EMPTY), *begun.state.get("files", EMPTY))}
    if notes_of(state).stale:
        log.warning("a program ran that may have changed files; the patch lacks whatever it did")
    parts = []
    for change in in_repository(space, changes(space, was)):
        try:
            parts.append(diff(space, change))
        except Unknown:
            raise Unanswerable(
                f"the patch of {change.path} is not known: the episode changed lines that it never showed; "
                "start the world from the repository (`new swe --dir`, or `learn --state`)"
            ) from None
    return "".join(parts)


def changes(space: Workspace, was: dict[str, Json] | None = None) -> Iterator[FileChange]:
    for path, value in sorted((space.note("was", default={}) if was is None else was).items()):
        now = space.as_it_is(path)
        if now is not value or space.note("lost", path):
            if (old := FileVersion.of(value)) != (new := FileVersion.of(now)) or space.note("lost", path):
                yield FileChange(path, old, new)


def in_repository(space: Workspace, found: Iterator[FileChange]) -> Iterator[FileChange]:
    """The changes that `git add -A` would take: those inside the repository that are not ignored."""
    ignored = gitignore_matcher(space.root, space.text_or_nothing)
    for change in found:
        if change.path.startswith(f"{space.root.rstrip('/')}/"):
            if change.old or not (ignored(change.path) or OPAQUE.intersection(name_of(space, change).split("/"))):
                yield change


def name_of(space: Workspace, change: FileChange) -> str:
    return change.path.removeprefix(f"{space.root.rstrip('/')}/")


def fingerprint(space: Workspace, only: str | None = None) -> list[Json]:
    """The changes in a form that is equal after the same edits, in any order and whatever else the episode has seen."""
    found = (change for change in changes(space) if only in (None, change.path) and not is_cache(change.path))
    return [[_essence(change), space.note("lost", change.path)] for change in found]


def _essence(change: FileChange) -> Json:
    if change.old is None or change.new is None or _binary(change.old) or _binary(change.new):
        return [change.path, change.new and [change.new.mode, repr(change.new.content)]]
    old, new = _aligned(change.old, change.new)
    edits = (code for code in SequenceMatcher(None, old, new).get_opcodes() if code[0] != "equal")
    return [change.path, change.new.mode, [[_at(old, a), _at(old, b), repr(new[c:d])] for _, a, b, c, d in edits]]


def diff(space: Workspace, change: FileChange) -> str:
    """Raises `Unknown`."""
    old, new = change.old, change.new
    if space.note("lost", change.path) and not all(v is None or isinstance(v.content, bytes) for v in (old, new)):
        raise Unknown
    if old == new:
        return ""
    if old and new and (old.mode == "120000") != (new.mode == "120000"):
        return diff(space, FileChange(change.path, old, None)) + diff(space, FileChange(change.path, None, new))
    first, second = (quote_path(f"{side}/{name_of(space, change)}") for side in "ab")
    rows = [f"diff --git {first} {second}\n"]
    if old is None or new is None:
        rows += [f"{'new' if new else 'deleted'} file mode {version.mode}\n" for version in (old, new) if version]
    elif old.mode != new.mode:
        rows.append(f"old mode {old.mode}\nnew mode {new.mode}\n")
    if old and new and old.content == new.content:
        return "".join(rows)
    binary = _binary(old) or _binary(new)
    if all(ids := [_blob_id(version, 40 if binary else 7) for version in (old, new)]):
        rows.append(f"index {ids[0]}..{ids[1]}{f' {new.mode}' if old and new and old.mode == new.mode else ''}\n")
    if binary:
        return "".join([*rows, "GIT binary patch\n", _literal(new), _literal(old)])
    if hunks := list(_hunks(*_aligned(old, new))):
        tab = "\t" * (" " in first)
        rows.append(f"--- {first + tab if old else '/dev/null'}\n+++ {second + tab if new else '/dev/null'}\n")
    return "".join(rows + hunks)


def quote_path(name: str) -> str:
    data = name.encode(errors="replace")
    spelled = "".join(f"\\{_ESCAPES[c]}" if c in _ESCAPES else chr(c) if 32 <= c < 127 else f"\\{c:03o}" for c in data)
    return name if spelled == name else f'"{spelled}"'


def _binary(version: FileVersion | None) -> bool:
    """Text that is not UTF-8 counts too, so that a patch is always text."""
    data = version.content if version and isinstance(version.content, bytes) else b""
    return b"\0" in data or data.decode(errors="replace").encode() != data


def _blob_id(version: FileVersion | None, digits: int) -> str | None:
    if version is None:
        return "0" * digits
    if not isinstance(data := version.content, bytes):
        return None
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()[:digits]


def _literal(version: FileVersion | None) -> str:
    if not isinstance(data := version.content if version else b"", bytes):
        raise Unknown
    packed = zlib.compress(data)
    chunks = (packed[at : at + 52] for at in range(0, len(packed), 52))
    rows = (chr(len(c) + (64 if len(c) <= 26 else 70)) + base64.b85encode(c, pad=True).decode() for c in chunks)
    return "\n".join([f"literal {len(data)}", *rows, "\n"])


def _aligned(old: FileVersion | None, new: FileVersion | None) -> tuple[list[Piece], list[Piece]]:
    """The lines of each with their newlines, and gaps cut at the same places, so that they can be compared."""
    contents = [version.content if version else b"" for version in (old, new)]
    sides = [(Lines.of(text.decode()) if isinstance(text, bytes) else text).pieces for text in contents]
    cuts = sorted({end for side in sides for gap in side if isinstance(gap, range) for end in (gap.start, gap.stop)})

    def rows(pieces: tuple[Piece, ...]) -> Iterator[Piece]:
        for number, piece in enumerate(pieces, 1):
            if isinstance(piece, range):
                yield from (range(a, b) for a, b in pairwise(cuts) if a in piece)
            elif line := piece + "\n" * (number < len(pieces)):
                yield line

    return list(rows(sides[0])), list(rows(sides[1]))


def _at(rows: list[Piece], index: int) -> int:
    return sum(map(length, rows[:index]))


def _hunks(old: list[Piece], new: list[Piece]) -> Iterator[str]:
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT):
        marked: list[tuple[str, Piece]] = []
        for kind, a, b, c, d in group:
            marked += [(" " if kind == "equal" else "-", row) for row in old[a:b]]
            marked += [("+", row) for row in new[c:d] if kind != "equal"]
        changed = [at for at, (mark, _) in enumerate(marked) if mark != " "]
        gaps = [at for at, (_, row) in enumerate(marked) if isinstance(row, range)]
        if any(changed[0] <= at <= changed[-1] + 1 for at in gaps):  # git takes a hunk with no line after for the last
            raise Unknown
        skipped = max((at + 1 for at in gaps if at < changed[0]), default=0)
        marked = marked[skipped : min((at for at in gaps if at > changed[-1]), default=None)]
        before, after = group[0][1] + skipped, group[0][3] + skipped
        spans = _span(_at(old, before), marked, "+"), _span(_at(new, after), marked, "-")
        yield f"@@ -{spans[0]} +{spans[1]} @@{_function(old[:before])}\n"
        for mark, row in marked:
            yield f"{mark}{row}" if str(row).endswith("\n") else f"{mark}{row}\n\\ No newline at end of file\n"


def _span(start: int, marked: list[tuple[str, Piece]], other: str) -> str:
    count = sum(mark != other for mark, _ in marked)
    return str(start + 1) if count == 1 else f"{start + bool(count)},{count}"


def _function(above: list[Piece]) -> str:
    """The nearest line above that begins with a name."""
    for row in reversed(above):
        if isinstance(row, range):
            break
        if row[0].isascii() and (row[0].isalpha() or row[0] in "_$"):
            return f" {row[:80].rstrip()}"
    return ""
