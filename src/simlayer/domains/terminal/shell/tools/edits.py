"""Which lines of a file changed, chosen as GNU's diff chooses among equally short edits."""

import itertools
from typing import Final

from rapidfuzz.distance import Indel

from simlayer.domains.terminal.shell.outcome import CannotRun

Change = tuple[int, int, int, int]  # these lines of the old file became those of the new
_MOST_PAIRS: Final = 2_000_000_000


def find_changes(old: list[str], new: list[str]) -> list[Change]:
    if len(old) * len(new) > _MOST_PAIRS:
        raise CannotRun("diff of such long files")
    numbers: dict[str, int] = {}
    sides = [[numbers.setdefault(line, len(numbers)) for line in side] for side in (old, new)]
    changed = [[False] * (len(old) + 1), [False] * (len(new) + 1)]
    for edit in Indel.editops(*sides):
        side = edit.tag == "insert"
        changed[side][edit.dest_pos if side else edit.src_pos] = True
    for side in (False, True):
        _slide(sides[side], changed[side], changed[not side])
    changes, left, right = [], 0, 0
    while left < len(old) or right < len(new):
        ends = changed[0].index(False, left), changed[1].index(False, right)
        if ends != (left, right):
            changes.append((left, ends[0], right, ends[1]))
        left, right = ends[0] + 1, ends[1] + 1
    return changes


def _slide(rows: list[int], changed: list[bool], other: list[bool]) -> None:
    """Moves each run of changed rows over equal ones: to join its neighbours, then to face a change in the other file."""
    facing = {kept for kept, flag in zip(itertools.accumulate(not flag for flag in other), other, strict=True) if flag}
    end = kept = 0  # `kept` counts the unchanged rows before the run
    while end < len(rows):
        if not changed[end]:
            end, kept = end + 1, kept + 1
            continue
        start, end, length, best = end, changed.index(False, end), 0, None
        while length != end - start:
            length = end - start
            while start and rows[start - 1] == rows[end - 1]:
                start, end, kept = start - 1, end - 1, kept - 1
                changed[start], changed[end] = True, False
                while start and changed[start - 1]:
                    start -= 1
            best = end if kept in facing else None
            while end < len(rows) and rows[start] == rows[end]:
                changed[start], changed[end] = False, True
                start, end, kept = start + 1, changed.index(False, end), kept + 1
                best = end if kept in facing else best
        while best is not None and best < end:
            start, end, kept = start - 1, end - 1, kept - 1
            changed[start], changed[end] = True, False
