"""Making a predicted screen agree with what the episode has seen: earlier values, and ids."""

import re
from collections.abc import Sequence
from functools import lru_cache

from simlayer.domains.gui import align, local, roles
from simlayer.domains.gui.cases import Case, Move
from simlayer.domains.gui.edit import Made
from simlayer.domains.gui.tree import Screen, parse
from simlayer.domains.gui.visit import SAME_PAGE


def as_last_seen(move: Move, made: Made) -> Made:
    """Elements that come back into view are as the episode left them, and not as some recording had them."""
    now = {(node.role, node.name) for node in move.screen.nodes}
    wanted = {(made.nodes[at].role, made.nodes[at].name) for at in made.new} - now
    for text in reversed(move.visit.seen):
        if not text:
            continue
        earlier = parse(text).nodes
        there = {(node.role, node.name) for node in earlier}
        if len(wanted & there) > len(wanted) / 2 and align.likeness(earlier, made.nodes) >= SAME_PAGE:
            break
    else:
        return made
    nodes, habits = made.nodes, move.habits
    pairs = align.counterparts(nodes, earlier)
    new = set(made.new)
    for at in sorted(made.new & pairs.keys(), reverse=True):
        node, was = nodes[at], earlier[pairs[at]]
        if node.name != was.name:
            continue
        node = node.but(id=was.id)
        for key in ("checked", "selected") if roles.is_toggle(node) or node.role in roles.OPTIONS else ():
            node = habits.switch(node, key, was.has(key))
        if roles.kind(node) in roles.LISTS:
            node = node.but(value=was.value)
        size, nodes = len(nodes), (*nodes[:at], node, *nodes[at + 1 :])
        if roles.is_field(node) and node.value != was.value:
            nodes = local.with_text(habits, nodes, at, was.value or "")
            new = {place + (len(nodes) - size) * (place > at) for place in new}
    return Made(nodes, frozenset(new))


@lru_cache(maxsize=4096)
def forgets(case: Case) -> bool:
    """Whether the recording shows the program resetting what was entered before."""
    nodes = case.after.nodes
    new = frozenset(range(len(nodes))) - (frozenset() if case.leaves else frozenset(case.edit.kept.values()))
    recalled = as_last_seen(case, Made(nodes, new)).nodes
    return [node.but(id=None) for node in recalled] != [node.but(id=None) for node in nodes]


def entrance(entrances: Sequence[Case], screen: Screen) -> Screen | None:
    """The page from which the recordings first came to one like this."""
    scored = [
        (align.likeness(case.after.nodes, screen.nodes), case) for case in entrances if case.gesture.kind != "back"
    ]
    scored = [
        (score, case) for score, case in scored if score >= SAME_PAGE and not case.visit.steps_back_to(case.after)
    ]
    return max(scored, key=lambda pair: pair[0])[1].screen if scored else None


def numbering(screens: Sequence[Screen]) -> int | None:
    """The first id, if ids simply count the elements of each screen."""
    lists = [ids for screen in screens if len(ids := [node.id for node in screen.nodes if node.id]) > 1]
    for first in (0, 1):
        if lists and sum(ids == [str(first + n) for n in range(len(ids))] for ids in lists) > 0.9 * len(lists):
            return first
    return None


def numbered(made: Made, first: int | None) -> Made:
    """Elements keep their ids. A new one keeps the recorded id, unless that is taken."""
    nodes = list(made.nodes)
    holders = [at for at, node in enumerate(nodes) if node.id is not None]
    if first is not None:
        for number, at in enumerate(holders, first):
            nodes[at] = nodes[at].but(id=str(number))
        return Made(tuple(nodes), made.new)
    taken = {nodes[at].id for at in holders if at not in made.new}
    free = next_number(Screen(made.nodes))
    for at in holders:
        if at in made.new:
            if (id := nodes[at].id or "") in taken:
                nodes[at], free = nodes[at].but(id=f"{id.rstrip('0123456789')}{free}"), free + 1
            taken.add(nodes[at].id)
    return Made(tuple(nodes), made.new)


def next_number(screen: Screen) -> int:
    """A number above that in any id."""
    numbers = (re.search(r"\d{1,9}$", node.id or "") for node in screen.nodes)
    return 1 + max((int(number[0]) for number in numbers if number), default=0)
