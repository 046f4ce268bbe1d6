"""Which lines of a file changed, chosen as GNU's diff chooses among equally short edits."""

import itertools
import math
from collections.abc import Iterator
from typing import Final

from simlayer.domains.terminal.shell.outcome import CannotRun

Change = tuple[int, int, int, int]  # these lines of the old file became those of the new
_MOST_EDITS: Final = 2000


def find_changes(old: list[str], new: list[str], context: int) -> list[Change]:
    """Of the lines that both files begin or end with, only the `context` nearest take part."""
    skipped = max(0, _shared(old, new) - context)
    old, new = old[skipped:], new[skipped:]
    begun = _shared(old, new)
    left_off = max(0, _shared(old[begun:][::-1], new[begun:][::-1]) - context)
    old, new = old[: len(old) - left_off], new[: len(new) - left_off]
    changed = [[True] * len(old) + [False], [True] * len(new) + [False]]
    in_both = set(old) & set(new)
    places = [[at for at, row in enumerate(rows) if row in in_both] for rows in (old, new)]
    for left, right in _common([old[at] for at in places[0]], [new[at] for at in places[1]], 0, 0):
        changed[0][places[0][left]] = changed[1][places[1][right]] = False
    _slide(old, changed[0], changed[1])
    _slide(new, changed[1], changed[0])
    changes, left, right = [], 0, 0
    while left < len(old) or right < len(new):
        ends = changed[0].index(False, left), changed[1].index(False, right)
        if ends != (left, right):
            changes.append((skipped + left, skipped + ends[0], skipped + right, skipped + ends[1]))
        left, right = ends[0] + 1, ends[1] + 1
    return changes


def _shared(old: list[str], new: list[str]) -> int:
    return next(
        (at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), min(len(old), len(new))
    )


def _common(old: list[str], new: list[str], left: int, right: int) -> Iterator[tuple[int, int]]:
    """The places of a longest common subsequence, counted from `left` and `right`, by Myers's halving."""
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    yield from ((left + at, right + at) for at in range(head))
    yield from ((left + len(old) - at, right + len(new) - at) for at in range(1, tail + 1))
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    if old and new:
        x, y = _middle(old, new)
        yield from _common(old[:x], new[:y], left + head, right + head)
        yield from _common(old[x:], new[y:], left + head + x, right + head + y)


def _middle(old: list[str], new: list[str]) -> tuple[int, int]:
    """Where a search from the start meets one from the end. Each keeps its furthest `x` on each diagonal `x - y`."""
    width, height = len(old), len(new)
    forward, backward = {0: 0}, {width - height: width}

    def next_diagonals(front: dict[int, int]) -> list[int]:
        return [diagonal for diagonal in range(max(front) + 1, min(front) - 2, -2) if -height <= diagonal <= width]

    for _ in range(_MOST_EDITS // 2):
        before, forward = forward, {}
        for diagonal in next_diagonals(before):
            x = max(before.get(diagonal - 1, -2) + 1, before.get(diagonal + 1, -1))
            while x < width and x - diagonal < height and old[x] == new[x - diagonal]:
                x += 1
            forward[diagonal] = x
            if backward.get(diagonal, math.inf) <= x:
                return x, x - diagonal
        before, backward = backward, {}
        for diagonal in next_diagonals(before):
            x = min(before.get(diagonal - 1, width + 1), before.get(diagonal + 1, width + 2) - 1)
            while x > 0 and x - diagonal > 0 and old[x - 1] == new[x - diagonal - 1]:
                x -= 1
            backward[diagonal] = x
            if forward.get(diagonal, -1) >= x:
                return x, x - diagonal
    raise CannotRun("diff of files that differ so much")


def _slide(rows: list[str], changed: list[bool], other: list[bool]) -> None:
    """Moves each run of changed rows over equal ones, to join its neighbours or face a change in the other file."""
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
