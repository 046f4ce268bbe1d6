"""Making a predicted screen agree with what the episode has already seen."""

from collections.abc import Callable

from simlayer.domains.gui import align, local, roles
from simlayer.domains.gui.align import Nodes
from simlayer.domains.gui.cases import Case, GestureContext
from simlayer.domains.gui.edit import EditResult
from simlayer.domains.gui.tree import parse
from simlayer.domains.gui.visit import SAME_PAGE, field_names

Varies = Callable[[str], bool]


def as_last_seen(move: GestureContext, made: EditResult, varies: Varies, *, entries: bool) -> EditResult:
    """Gives elements that come back into view their earlier ids and texts, and with `entries` what was entered."""
    if (earlier := _last_sight(move, made, varies)) is None:
        return made
    nodes, conventions, new = made.nodes, move.conventions, set(made.new)
    pairs = align.counterparts(nodes, earlier)
    taken = {node.id for at, node in enumerate(nodes) if at not in made.new | made.renamed}
    for at in sorted((made.new | made.renamed) & pairs.keys(), reverse=True):
        node, was = nodes[at], earlier[pairs[at]]
        if node.name != was.name and not varies(node.name):
            continue
        node = node.but(name=was.name)
        if was.id not in taken:
            node = node.but(id=was.id)
            new.discard(at)
        if entries and at in made.new:
            for key in ("checked", "selected") if roles.is_toggle(node) or node.role == "option" else ():
                node = conventions.switch(node, key, was.has(key))
            if not roles.is_field(node) and (roles.kind(node) in roles.LISTS or varies(node.value or "")):
                node = node.but(value=was.value)
        size, nodes = len(nodes), (*nodes[:at], node, *nodes[at + 1 :])
        if entries and at in made.new and roles.is_field(node) and node.value != was.value:
            nodes = local.with_text(conventions, nodes, at, was.value or "")
            new = {place + (len(nodes) - size) * (place > at) for place in new}
    return EditResult(nodes, frozenset(new))


def as_first_seen(move: GestureContext, case: Case, made: EditResult) -> EditResult:
    """Resets the fields that this episode sees for the first time, which hold what the recorded episode entered."""
    nodes, new = made.nodes, made.new
    for at, name in sorted(field_names(nodes).items(), reverse=True):
        first = case.visit.untouched.get(name)
        if at not in made.new or name in move.visit.fields or first is None or first == case.visit.fields.get(name):
            continue
        size, nodes = len(nodes), local.with_entry(move.conventions, nodes, at, first)
        new = frozenset(place + (len(nodes) - size) * (place > at) for place in new)
    return made if nodes is made.nodes else EditResult(nodes, new)


def _last_sight(move: GestureContext, made: EditResult, varies: Varies) -> Nodes | None:
    """The latest screen of the episode that showed what now comes into view."""
    now = {(node.role, node.name) for node in move.screen.nodes}
    come = [made.nodes[at] for at in made.new | made.renamed]
    wanted = {(node.role, node.name) for node in come if not varies(node.name)} - now
    for text in filter(None, reversed(move.visit.seen)) if come else ():
        earlier = parse(text).nodes
        if wanted:
            there = {(node.role, node.name) for node in earlier}
            if len(wanted & there) > 0.75 * len(wanted) and align.likeness(earlier, made.nodes) >= SAME_PAGE / 2:
                return earlier
        elif _frame(earlier, made) == _frame(made.nodes, made):
            return earlier
    return None


def _frame(nodes: Nodes, made: EditResult) -> list[object]:
    """All of a screen but the texts that the edit brought, the ids and the focus."""
    brought = made.new | made.renamed
    return [
        node.role if at in brought else (node.role, node.name, node.value, *map(node.has, ("selected", "expanded")))
        for at, node in enumerate(nodes)
    ]


def forgets(case: Case) -> bool:
    """Whether the recording shows the program resetting what was entered before."""
    nodes = case.after.nodes
    new = frozenset(range(len(nodes))) - frozenset(() if case.leaves else case.edit.kept.values())
    recalled = as_last_seen(case, EditResult(nodes, new), lambda _: False, entries=True).nodes
    return [(node.value, node.props) for node in recalled] != [(node.value, node.props) for node in nodes]
