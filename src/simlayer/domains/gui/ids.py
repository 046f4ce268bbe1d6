"""Ids for the elements of a predicted screen, given as the environment gives them."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal

from simlayer.formats.screen import Node

# Ids count each screen's elements from 0 or from 1; or each new element takes the next number; or nothing is known.
Style = Literal["from 0", "from 1", "running", "recorded"]

_NUMBERED = re.compile(r"(.*?)(\d{1,9})")


def style_of(changes: Iterable[tuple[int, Sequence[Node], Sequence[Node]]]) -> Style:
    """How an environment numbers its elements.

    Each of `changes` has the highest number that its episode had seen so far, and the screen before and after.
    """
    running, places = [], []
    for top, before, after in changes:
        ids = [node.id for node in after if node.id]
        if ids != [node.id for node in before if node.id]:
            places.append(next((n for n in (0, 1) if ids == [str(n + at) for at in range(len(ids))]), None))
            if fresh := [number for id in ids if (number := _number(id)) > top]:
                running.append(min(fresh) == top + 1)
    if places and places.count(0) > 0.9 * len(places):
        return "from 0"
    if places and places.count(1) > 0.9 * len(places):
        return "from 1"
    return "running" if sum(running) > len(running) / 2 else "recorded"


def assign_ids(nodes: Sequence[Node], new: frozenset[int], style: Style, top: int) -> tuple[Node, ...]:
    """The nodes with ids in this style. Unless ids are positions, only the `new` elements get other ones."""
    result, holders = list(nodes), [at for at, node in enumerate(nodes) if node.id is not None]
    if style.startswith("from"):
        for number, at in enumerate(holders, int(style[-1])):
            result[at] = nodes[at].but(id=str(number))
        return tuple(result)
    top = max(top, highest(node for at, node in enumerate(nodes) if style != "running" or at not in new))
    taken: set[str | None] = set()
    for at in sorted(holders, key=new.__contains__):
        if (id := nodes[at].id or "") in taken or (style == "running" and at in new):
            top += 1
            result[at] = nodes[at].but(id=f"{id.rstrip('0123456789')}{top}")
        taken.add(result[at].id)
    return tuple(result)


def highest(nodes: Iterable[Node]) -> int:
    return max((_number(node.id) for node in nodes if node.id), default=0)


def _number(id: str) -> int:
    return int(found[2]) if (found := _NUMBERED.fullmatch(id)) else 0
