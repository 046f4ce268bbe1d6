"""join."""

import itertools
import re
from collections.abc import Sequence
from functools import partial

from simlayer.domains.terminal.shell.call import ProgramCall, ProgramError, tool
from simlayer.domains.terminal.shell.options import Options
from simlayer.domains.terminal.shell.text import lines

_Row = Sequence[str]  # empty where a file has no line for a key


class _Side:
    """One file, read as far as the merge has come."""

    def __init__(self, call: ProgramCall, given: Options, number: str, path: str) -> None:
        self.path, self.lines = path, lines(call.input(path))
        self.rows = [line.split(given.get("t") or None) or [""] for line in self.lines]
        self.column = int(given.get(number) or given.get("j", "1")) - 1
        fold = str.lower if "i" in given else str
        self.keys = [fold(_field(row, self.column)) for row in self.rows]
        self.at = int("header" in given)
        self.alone_is_shown = number in given.all("a") + given.all("v")
        self.warned = "nocheck-order" in given

    def take(self, call: ProgramCall, *, checking: bool) -> _Row:
        self.at += 1
        if checking and not self.warned and self.at < len(self.rows) and self.keys[self.at - 1] > self.keys[self.at]:
            self.warned = True
            call.error(f"{self.path}:{self.at + 1}: is not sorted: {self.lines[self.at]}")
        return self.rows[self.at - 1]

    @property
    def key(self) -> str | None:
        return self.keys[self.at] if self.at < len(self.keys) else None


def _field(row: _Row, at: int) -> str:
    return row[at] if at < len(row) else ""


@tool("join")
def join(call: ProgramCall) -> None:
    given = call.parse("t12javeoi", "header", "nocheck-order")
    if len(given.get("t")) > 1:
        raise ProgramError(f"multi-character tab {call.cite(given.get('t'))}")
    sides = [_Side(call, given, number, path) for number, path in zip("12", call.operands(given, 2, 2), strict=True)]
    show = partial(_show, call, given, sides)
    if "header" in given:
        show([side.rows[0] for side in sides])
    unpaired = False  # disorder matters only once a line has found no partner
    while keys := [side.key for side in sides if side.key is not None]:
        holders = [side for side in sides if side.key == min(keys)]
        if len(holders) == 1:
            if holders[0].alone_is_shown:
                show([side.rows[side.at] if side in holders else [] for side in sides])
            holders[0].take(call, checking=unpaired)
            unpaired |= len(keys) == 2
            continue
        groups: list[list[_Row]] = [[], []]
        for side, group in zip(sides, groups, strict=True):
            while side.key == keys[0]:
                group.append(side.take(call, checking=unpaired))
        for pair in itertools.product(*groups) if "v" not in given else ():
            show(pair)
    if call.status:
        call.error("input is not in sorted order")


def _show(call: ProgramCall, given: Options, sides: Sequence[_Side], pair: Sequence[_Row]) -> None:
    shared = _field(pair[0], sides[0].column) if pair[0] else _field(pair[1], sides[1].column)
    if given.get("o", "auto") != "auto":
        layout = re.split("[, ]", ",".join(given.all("o")))
        cells = [shared if spec == "0" else _field(pair[int(spec[0]) - 1], int(spec[2:]) - 1) for spec in layout]
    else:
        cells = [shared]
        for side, row in zip(sides, pair, strict=True):
            count = len(side.rows[0] if "o" in given and side.rows else row)
            cells += [_field(row, at) for at in range(count) if at != side.column]
    call.print((given.get("t") or " ").join(cell or given.get("e") for cell in cells))
