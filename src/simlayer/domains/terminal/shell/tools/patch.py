"""patch, for unified diffs that apply cleanly."""

import re
from typing import Final

from simlayer.domains.terminal.shell.call import Call, tool
from simlayer.domains.terminal.shell.options import Options
from simlayer.domains.terminal.shell.outcome import CannotRun
from simlayer.domains.terminal.shell.text import quote_odd, whole_lines

_FILE: Final = re.compile(
    r"^--- ([^\t\n]+).*\n\+\+\+ ([^\t\n]+).*\n((?:@@ .*\n(?:(?!--- .*\n\+\+\+ )[-+ \\].*\n|\n)*)+)", re.MULTILINE
)
_HUNK: Final = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@.*\n((?:(?!@@).*\n)*)", re.MULTILINE)


@tool("patch")
def patch(call: Call) -> None:
    given = call.parse("pRisuN", "dry-run")
    named, source = [*given.operands, "", ""][:2]
    text = call.read(source or given.get("i", "-"))
    changes = [(_target(call, given, named, old, new), hunks) for old, new, hunks in _FILE.findall(text)]
    if not changes:
        raise CannotRun("patch of this format")
    results = [
        (path, _apply(call.read(path) if call.disk.lookup(path) else "", hunks, "R" in given))
        for path, hunks in changes
    ]
    for path, result in results:
        if "s" not in given:
            call.print(f"{'checking' if 'dry-run' in given else 'patching'} file {quote_odd(path)}")
        if "dry-run" not in given:
            call.save(path, result)


def _target(call: Call, given: Options, named: str, old: str, new: str) -> str:
    paths = ["/".join(path.split("/")[int(given.get("p", "-1")) :]) for path in (old, new)]
    present = {path for path in ([named] if named else paths) if path and call.disk.lookup(path)}
    if old == "/dev/null" and not present and "R" not in given:
        return named or paths[1]
    if len(present) != 1 or "/dev/null" in (old, new):
        raise CannotRun("patch that must choose or remove a file")
    return present.pop()


def _apply(text: str, hunks: str, backwards: bool) -> str:
    rows, result, at = whole_lines(text), [], 0
    for old_start, old_count, new_start, new_count, body in _HUNK.findall(hunks):
        marked = [row if row != "\n" else " \n" for row in whole_lines(body)]
        for number in reversed([number for number, row in enumerate(marked) if row[0] == "\\"]):
            marked[number - 1 : number + 1] = [marked[number - 1][:-1]]
        sides = [
            (int(start), int(count or 1), [row[1:] for row in marked if row[0] in marks])
            for start, count, marks in ((old_start, old_count, " -"), (new_start, new_count, " +"))
        ]
        (start, count, old), (_, added, new) = reversed(sides) if backwards else sides
        start -= bool(count)
        if (len(old), len(new)) != (count, added) or start < at or rows[start : start + count] != old:
            raise CannotRun("patch that does not apply cleanly")
        result += rows[at:start] + new
        at = start + count
    return "".join(result + rows[at:])
