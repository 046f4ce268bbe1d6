"""Desktop menus, which take all input while they are open, and close at a click elsewhere."""

from collections.abc import Sequence

from simlayer.domains.gui import roles
from simlayer.domains.gui.actions import Gesture
from simlayer.domains.gui.tree import Screen, end_of, parents
from simlayer.formats.screen import Node


def find_open_menus(nodes: Sequence[Node]) -> list[int]:
    """The positions of the menus that show their items, outermost first."""
    return [at for at, node in enumerate(nodes[:-1]) if roles.kind(node) == "menu" and nodes[at + 1].depth > node.depth]


def item_at(screen: Screen, x: int, y: int) -> int | None:
    """The item under a point. Open menus lie over everything, wherever they are in the tree."""
    for menu in reversed(find_open_menus(screen.nodes)):
        inside = screen.showing(screen.nodes[menu + 1 : end_of(screen.nodes, menu)])
        if (at := inside.at(x, y)) is not None:
            return menu + 1 + at
    return None


def shut(nodes: Sequence[Node], menus: Sequence[int]) -> set[int]:
    """The positions that disappear when these menus close. A pop-up menu goes too; one with a title stays."""
    return {place for at in menus for place in range(at + bool(nodes[at].name), end_of(nodes, at))}


def is_covered(nodes: Sequence[Node], at: int | None) -> bool:
    """Whether an open menu or a modal dialog lies over this element."""
    covers = find_open_menus(nodes)[:1] or [place for place, node in enumerate(nodes) if node.has("modal")][-1:]
    if at is None or not covers or covers[0] <= at < end_of(nodes, covers[0]):
        return False
    above = parents(nodes)
    return not (roles.kind(nodes[at]) == "menu" and above[at] == above[covers[0]])


def find_closed_menus(nodes: Sequence[Node], gesture: Gesture, at: int | None) -> list[int]:
    """The open menus that a gesture closes."""
    menus = find_open_menus(nodes)
    if gesture.kind == "press":
        return menus if gesture.text == "Escape" else []
    if gesture.kind != "click":
        return []
    if at is None or is_covered(nodes, at):
        return menus
    if roles.is_disabled(nodes[at]):
        return []
    if roles.kind(nodes[at]) == "menu":
        return [menu for menu in menus if not menu < at < end_of(nodes, menu)]
    return menus
