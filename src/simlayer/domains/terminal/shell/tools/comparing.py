"""diff and cmp."""

import itertools
import posixpath
import re
from collections.abc import Sequence

from simlayer.domains.terminal.files import Entry
from simlayer.domains.terminal.shell.call import ProgramCall, tool
from simlayer.domains.terminal.shell.clock import format_date
from simlayer.domains.terminal.shell.options import Options, UsageError
from simlayer.domains.terminal.shell.outcome import CannotRun
from simlayer.domains.terminal.shell.patterns import glob_matches
from simlayer.domains.terminal.shell.text import quote_odd, to_bytes, whole_lines
from simlayer.domains.terminal.shell.tools.edits import Change, find_changes


@tool("cmp")
def cmp(call: ProgramCall) -> None:
    given = call.parse("sl")
    if not given.operands:
        raise UsageError("missing operand after 'cmp'")
    paths = [*call.operands(given, 1, 2), "-"][:2]
    if "s" in given and not all(path == "-" or path in call.session.pipes or call.disk.lookup(path) for path in paths):
        call.status = 2
        return
    old, new = (to_bytes(call.input(path, status=2)) for path in paths)
    call.status = int(old != new)
    if old == new or "s" in given:
        return
    shared = min(len(old), len(new))
    differing = (at for at in range(shared) if old[at] != new[at])
    if "l" in given:
        call.print(*(f"{at + 1:{len(str(shared))}} {old[at]:3o} {new[at]:3o}" for at in differing))
    elif (at := next(differing, None)) is not None:
        line, unit = old.count(b"\n", 0, at) + 1, "byte" if call.unicode else "char"
        call.print(f"{paths[0]} {paths[1]} differ: {unit} {at + 1}, line {line}")
        return
    if len(old) != len(new):
        ended, count = old[:shared].endswith(b"\n"), old.count(b"\n", 0, shared)
        line_note = "" if "l" in given else f", line {count}" if ended else f", in line {count + 1}"
        call.warn(
            f"EOF on {paths[len(new) < len(old)]} "
            + (f"after byte {shared}{line_note}" if shared else "which is empty")
        )


@tool("diff")
def diff(call: ProgramCall) -> None:
    long = ("unified", "strip-trailing-cr", "color", "suppress-common-lines", "normal")
    given = call.parse("qsrNuUiwbBZaxLyWcC", *long)
    if len(given.operands) < 2:
        raise UsageError(f"missing operand after '{(call.args or ['diff'])[-1]}'")
    if len(given.operands) > 2:
        raise UsageError(f"extra operand '{given.operands[2]}'")
    old, new = given.operands
    if call.disk.is_dir(old) and not call.disk.is_dir(new) and call.disk.lookup(new):
        old = posixpath.join(old, posixpath.basename(new))
    elif call.disk.is_dir(new) and not call.disk.is_dir(old) and call.disk.lookup(old):
        new = posixpath.join(new, posixpath.basename(old))
    _compare(call, given, old, new, inside=False)


def _compare(call: ProgramCall, given: Options, old: str, new: str, *, inside: bool) -> None:
    directories = [call.disk.is_dir(path) for path in (old, new)]
    absent = [
        path for path in (old, new) if path != "-" and path not in call.session.pipes and not call.disk.lookup(path)
    ]
    if absent and ("N" not in given or len(absent) == 2):
        for path in absent:
            call.error(f"{path}: No such file or directory", status=2)
    elif all(directories) or (any(directories) and absent):
        if inside and "r" not in given:
            call.print(f"Common subdirectories: {old} and {new}")
        else:
            _compare_directories(call, given, old, new)
    elif any(directories):
        kinds = ["directory" if directory else "regular file" for directory in directories]
        call.print(f"File {old} is a {kinds[0]} while file {new} is a {kinds[1]}")
        call.status = max(call.status, 1)
    else:
        texts = ["" if path in absent else call.input(path, status=2) for path in (old, new)]
        _compare_files(call, given, (old, new), texts, inside=inside)


def _compare_directories(call: ProgramCall, given: Options, old: str, new: str) -> None:
    left, right = (set(call.disk.listdir(path)) if call.disk.is_dir(path) else set() for path in (old, new))
    for name in sorted(left | right):
        if any(glob_matches(name, pattern) for pattern in given.all("x")):
            continue
        if (name in left and name in right) or "N" in given:
            _compare(call, given, posixpath.join(old, name), posixpath.join(new, name), inside=True)
        else:
            call.print(f"Only in {old if name in left else new}: {name}")
            call.status = max(call.status, 1)


def _compare_files(
    call: ProgramCall, given: Options, paths: tuple[str, str], texts: list[str], *, inside: bool
) -> None:
    old, new = map(whole_lines, texts)
    context = int(
        given.get("U") or given.get("C") or given.get("unified") or 3 * (given.any("uc") or "unified" in given)
    )
    left, right = ([_comparable(given, line) for line in side] for side in (old, new))
    changes = find_changes(left, right, context)
    if "B" in given:
        changes = [(a, b, c, d) for a, b, c, d in changes if set(old[a:b] + new[c:d]) != {"\n"}]
    call.status = max(call.status, int(bool(changes)))
    if "y" in given and "q" not in given:
        _side_by_side(call, given, old, new, changes)
    elif not changes:
        call.print(*[f"Files {paths[0]} and {paths[1]} are identical"] * ("s" in given))
    elif "q" in given or ("\0" in texts[0] + texts[1] and "a" not in given):
        call.print(f"{'Files' if 'q' in given else 'Binary files'} {paths[0]} and {paths[1]} differ")
    else:
        if inside:
            call.print(" ".join(["diff", *(quote_odd(w) for w in call.args if w not in given.operands), *paths]))
        if given.any("cC"):
            _heading(call, given, paths, ("***", "---"))
            _in_context(call, context, old, new, changes)
        elif given.any("uU") or "unified" in given:
            _heading(call, given, paths, ("---", "+++"))
            _unified(call, context, old, new, changes)
        else:
            _normal(call, old, new, changes)


def _comparable(given: Options, line: str) -> str:
    if not given.given:
        return line
    if "strip-trailing-cr" in given:
        line = line.replace("\r\n", "\n")
    if given.any("wbZ"):
        line = line.rstrip()
    if given.any("wb"):
        line = re.sub(r"\s+", "" if "w" in given else " ", line)
    return line.lower() if "i" in given else line


def _marked(mark: str, rows: Sequence[str]) -> str:
    return "".join(mark + (row if row.endswith("\n") else row + "\n\\ No newline at end of file\n") for row in rows)


def _span(start: int, end: int) -> str:
    return str(end) if end - start < 2 else f"{start + 1},{end}"


def _normal(call: ProgramCall, old: list[str], new: list[str], changes: list[Change]) -> None:
    for a, b, c, d in changes:
        kind = "a" if a == b else "d" if c == d else "c"
        call.print(f"{_span(a, b)}{kind}{_span(c, d)}")
        call.write(_marked("< ", old[a:b]) + "---\n" * (kind == "c") + _marked("> ", new[c:d]))


def _heading(call: ProgramCall, given: Options, paths: tuple[str, str], marks: tuple[str, str]) -> None:
    for mark, path, label in zip(marks, paths, [*given.all("L"), "", ""], strict=False):
        entry = None if path.startswith(("-", "/dev/")) else call.disk.lookup(path) or Entry()
        call.session.sure &= bool(label or (entry and (entry.mtime is None or call.disk.has_own_time(path))))
        stamp = format_date(
            "%c" if given.any("cC") and not call.unicode else "%F %T.%N %z", entry.mtime if entry else call.disk.now
        )
        call.print(f"{mark} {label}" if label else f"{mark} {path}\t{stamp}")


def _hunks(context: int, old: list[str], changes: list[Change]) -> list[tuple[int, list[Change], int]]:
    """Changes that lie close together, between the numbers of unchanged lines to show around them."""
    hunks: list[list[Change]] = []
    for change in changes:
        if not hunks or change[0] - hunks[-1][-1][1] > 2 * context:
            hunks.append([])
        hunks[-1].append(change)
    return [(min(context, hunk[0][0]), hunk, min(context, len(old) - hunk[-1][1])) for hunk in hunks]


def _in_context(call: ProgramCall, context: int, old: list[str], new: list[str], changes: list[Change]) -> None:
    for before, hunk, after in _hunks(context, old, changes):
        call.print("*" * 15)
        for rows, side, rule, mark in ((old, 0, "*", "- "), (new, 2, "-", "+ ")):
            spans = [(change[side], change[side + 1], change[2 - side] != change[3 - side]) for change in hunk]
            at, end = spans[0][0] - before, spans[-1][1] + after
            call.print(f"{rule * 3} {_span(at, end)} {rule * 4}")
            if any(start != stop for start, stop, _ in spans):
                for start, stop, replaced in spans:
                    call.write(_marked("  ", rows[at:start]) + _marked("! " if replaced else mark, rows[start:stop]))
                    at = stop
                call.write(_marked("  ", rows[at:end]))


def _unified(call: ProgramCall, context: int, old: list[str], new: list[str], changes: list[Change]) -> None:
    def span(start: int, end: int) -> str:
        return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"

    for before, hunk, after in _hunks(context, old, changes):
        at = hunk[0][0] - before
        call.print(f"@@ -{span(at, hunk[-1][1] + after)} +{span(hunk[0][2] - before, hunk[-1][3] + after)} @@")
        for a, b, c, d in hunk:
            call.write(_marked(" ", old[at:a]) + _marked("-", old[a:b]) + _marked("+", new[c:d]))
            at = b
        call.write(_marked(" ", old[at : at + after]))


def _side_by_side(call: ProgramCall, given: Options, old: list[str], new: list[str], changes: list[Change]) -> None:
    if any("\t" in row or not row.endswith("\n") for row in old + new):
        raise CannotRun("diff -y of these files")
    width = min(1000, int(given.get("W", "130")))
    offset = (width + 11) // 16 * 8
    half = min(offset - 3, width - offset)

    def pad(start: int, end: int) -> str:
        tabs = end // 8 - start // 8
        return "\t" * tabs + " " * (end % 8 if tabs else end - start)

    def show(left: str, mark: str, right: str) -> None:
        text = left[:-1][:half]
        at = len(text)
        if mark:
            text, at = text + pad(at, (half + offset - 1) // 2) + mark, (half + offset - 1) // 2 + 1
        call.print(text + (pad(at, offset) + right[:-1][:half] if right[:-1] else ""))

    left_at = right_at = 0
    for a, b, c, d in [*changes, (len(old), len(old), len(new), len(new))]:
        for left, right in (
            () if "suppress-common-lines" in given else zip(old[left_at:a], new[right_at:c], strict=False)
        ):
            show(left, "", right)
        for left, right in itertools.zip_longest(old[a:b], new[c:d], fillvalue=""):
            show(left, "|" if left and right else "<" if left else ">", right)
        left_at, right_at = b, d
