"""patch, for unified diffs."""

import re
from collections.abc import Sequence
from typing import Final, NamedTuple

from simlayer.domains.terminal.shell.call import ProgramCall, ProgramError, tool
from simlayer.domains.terminal.shell.options import Options
from simlayer.domains.terminal.shell.outcome import CannotRun
from simlayer.domains.terminal.shell.text import quote_odd, whole_lines

_FILE: Final = re.compile(
    r"^--- ([^\t\n]+).*\n\+\+\+ ([^\t\n]+).*\n((?:@@ .*\n(?:(?!--- .*\n\+\+\+ )[-+ \\].*\n|\n)*)+)", re.MULTILINE
)
_HUNK: Final = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@.*\n((?:(?!@@).*\n)*)", re.MULTILINE)
_MOST_FUZZ: Final = 2
_REVERSED: Final = "Reversed (or previously applied) patch detected!  "


class _Hunk(NamedTuple):
    start: int  # counted from 0
    old: list[str]
    new: list[str]
    context: tuple[int, int]  # the unchanged lines that it begins and ends with
    text: str


@tool("patch")
def patch(call: ProgramCall) -> None:
    given = call.parse("pRisuN", "dry-run")
    named, source = [*given.operands, "", ""][:2]
    try:
        text = call.read(source or given.get("i", "-"))
    except OSError as error:
        raise ProgramError(f"**** Can't open patch file {source or given.get('i')} : {error.strerror}", 2) from None
    changes = [(_target(call, given, named, old, new), old, new, hunks) for old, new, hunks in _FILE.findall(text)]
    if not changes:
        raise CannotRun("patch of this format")
    parsed = [[_hunk(match, "R" in given) for match in _HUNK.finditer(hunks)] for *_, hunks in changes]
    for (path, *names, _), hunks in zip(changes, parsed, strict=True):
        _patch_file(call, given, path, hunks, "--- {}\n+++ {}\n".format(*(_stripped(given, name) for name in names)))


def _patch_file(call: ProgramCall, given: Options, path: str, hunks: Sequence[_Hunk], header: str) -> None:
    text = call.read(path) if call.disk.lookup(path) else ""
    rows, trial = whole_lines(text), "dry-run" in given
    done_before = _applied_already(rows, hunks[0])
    if done_before and "R" in given:
        raise CannotRun("patch -R of a change that was not made")
    result, remarks, rejected = (text, [], list(hunks)) if done_before else _apply(rows, hunks)
    if "s" not in given:
        call.print(f"{'checking' if trial else 'patching'} file {quote_odd(path)}", *remarks)
    if done_before:
        call.print(_REVERSED + "Assume -R? [n] \nApply anyway? [n] \n" * ("N" not in given) + "Skipping patch.")
    if rejected:
        count = f"{len(rejected)} out of {len(hunks)} hunk{'s' * (len(hunks) > 1)}"
        saved = "" if trial else f" -- saving rejects to file {quote_odd(path + '.rej')}"
        call.print(f"{count} {'ignored' if done_before else 'FAILED'}{saved}")
        call.status = 1
    if not trial:
        if remarks:
            call.save(f"{path}.orig", text)
        if rejected:
            call.save(f"{path}.rej", header + "".join(hunk.text for hunk in rejected))
        call.save(path, result)


def _stripped(given: Options, path: str) -> str:
    return "/".join(path.split("/")[int(given.get("p", "-1")) :])


def _target(call: ProgramCall, given: Options, named: str, old: str, new: str) -> str:
    paths = [_stripped(given, path) for path in (old, new)]
    present = {path for path in ([named] if named else paths) if path and call.disk.lookup(path)}
    if old == "/dev/null" and not present and "R" not in given:
        return named or paths[1]
    if len(present) != 1 or "/dev/null" in (old, new):
        raise CannotRun("patch that must choose or remove a file")
    return present.pop()


def _hunk(match: re.Match[str], backwards: bool) -> _Hunk:
    marked = [row if row != "\n" else " \n" for row in whole_lines(match[5])]
    for number in reversed([number for number, row in enumerate(marked) if row[0] == "\\"]):
        marked[number - 1 : number + 1] = [marked[number - 1][:-1]]
    sides = [
        (int(start), int(count or 1), [row[1:] for row in marked if row[0] in marks])
        for start, count, marks in ((match[1], match[2], " -"), (match[3], match[4], " +"))
    ]
    (start, count, old), (_, added, new) = reversed(sides) if backwards else sides
    if (len(old), len(new)) != (count, added):
        raise CannotRun("patch whose counts of lines are wrong")
    marks = "".join(row[0] for row in marked)
    context = len(marks) - len(marks.lstrip()), len(marks) - len(marks.rstrip())
    return _Hunk(start - bool(count), old, new, context, match[0])


def _applied_already(rows: list[str], hunk: _Hunk) -> bool:
    ahead, back = (_find(rows, way, hunk.start, 0) for way in (hunk, hunk._replace(old=hunk.new, new=hunk.old)))
    return back is not None and (ahead is None or back[1] < ahead[1])


def _apply(rows: list[str], hunks: Sequence[_Hunk]) -> tuple[str, list[str], list[_Hunk]]:
    """The new text, what patch says of hunks that were not where they claim, and the hunks that fit nowhere."""
    result, remarks, rejected, copied, offset = list[str](), list[str](), list[_Hunk](), 0, 0
    for number, hunk in enumerate(hunks, 1):
        growth = len(result) - copied
        if (found := _find(rows, hunk, hunk.start + offset, copied)) is None:
            remarks.append(f"Hunk #{number} FAILED at {hunk.start + 1 + growth}.")
            rejected.append(hunk)
            continue
        (at, fuzz), (leading, trailing) = found, hunk.context
        if (offset := at - hunk.start) or fuzz:
            moved = f" (offset {offset} line{'s' * (offset != 1)})" * bool(offset)
            remarks.append(f"Hunk #{number} succeeded at {at + 1 + growth}{f' with fuzz {fuzz}' * bool(fuzz)}{moved}.")
        result += rows[copied : at + leading] + hunk.new[leading : len(hunk.new) - trailing]
        copied = at + len(hunk.old) - trailing
    return "".join(result + rows[copied:]), remarks, rejected


def _find(rows: list[str], hunk: _Hunk, expected: int, earliest: int) -> tuple[int, int] | None:
    """Where a hunk fits, and how many lines of context had to be ignored. Short context ties it to an end."""
    if not hunk.old:
        return expected, 0
    most = max(hunk.context)
    places = sorted(range(max(0, earliest - hunk.context[0]), len(rows)), key=lambda at: (abs(at - expected), -at))
    for fuzz in range(min(_MOST_FUZZ, most) + 1):
        leading, trailing = (fuzz + context - most for context in hunk.context)
        skipped = max(leading, 0)
        wanted = hunk.old[skipped : len(hunk.old) - max(trailing, 0)]
        for at in places:
            tied = (leading < 0 and hunk.start == 0 and at > 0) or (trailing < 0 and at + len(hunk.old) != len(rows))
            if not tied and rows[at + skipped : at + skipped + len(wanted)] == wanted:
                return at, fuzz
    return None
