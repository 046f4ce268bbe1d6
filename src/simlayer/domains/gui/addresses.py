"""What any browser does with addresses: where a gesture leads, and what a page holds when it has just loaded."""

from collections.abc import Collection
from urllib.parse import urljoin

from simlayer.domains.gui import local, roles
from simlayer.domains.gui.actions import Gesture
from simlayer.domains.gui.align import Nodes
from simlayer.domains.gui.cases import Case, GestureContext
from simlayer.domains.gui.tree import Screen, end_of
from simlayer.domains.gui.visit import field_names, fields_of


def address(screen: Screen) -> str | None:
    """The screen's URL without a final slash, or `None` if it has none."""
    return screen.url and screen.url.rstrip("/")


def destination(move: GestureContext) -> str | None:
    """The address that a gesture asks for. A link to a place on its own page asks for none."""
    kind, here = move.gesture.kind, move.screen.url
    if kind in ("open", "reload"):
        return move.text.rstrip("/") if kind == "open" else address(move.screen)
    if move.verb != "click left 1" or move.at is None or move.role != "link" or not here:
        return None
    link, *inside = move.screen.nodes[move.at : end_of(move.screen.nodes, move.at)]
    written = link.get("url") or next((node.value for node in inside if node.role == "/url"), None)
    try:
        there = urljoin(here, written or "")
    except ValueError:
        return None
    return None if _document(there) == _document(here) else there.rstrip("/")


def differ(one: Screen, other: Screen) -> bool:
    """Whether these are two documents."""
    return _document(one.url or "") != _document(other.url or "")


def loads(case: Case) -> bool:
    """Whether a recorded gesture loaded a page anew. Back and Forward do not: they keep what had been typed."""
    if case.failed or case.gesture.kind in ("back", "forward") or not case.after.url:
        return False
    return case.gesture.kind in ("open", "reload") or differ(case.screen, case.after)


def reset_focus(move: GestureContext, page: Screen) -> Screen:
    """The page with the focus where loading puts it: Playwright marks the body, and other dialects nothing."""
    has_body = page.dialect == "aria" and page.nodes[0].role == "generic"
    return page.showing(move.conventions.focusing(page.nodes, [0] * has_body))


def without_entries(move: GestureContext, nodes: Nodes, kept: Collection[str]) -> Nodes:
    """The nodes with each field that the episode has changed set back to its first value, except those in `kept`."""
    visit, shown = move.visit, fields_of(nodes)
    for at, name in sorted(field_names(nodes).items(), reverse=True):
        if name not in kept and visit.untouched.get(name, shown[name]) != shown[name] == visit.fields.get(name):
            nodes = local.with_entry(move.conventions, nodes, at, visit.untouched[name])
    return nodes


def find_submit_click(move: GestureContext) -> GestureContext | None:
    """For Enter in a field of a page, the click on the next button."""
    if move.verb != "press Enter" or move.at is None or not move.screen.url:
        return None
    field, *later = move.screen.nodes[move.at :]
    button = next((node for node in later if roles.kind(node) == "button"), None)
    if not roles.is_field(field) or field.has("multiline") or button is None or button.id is None:
        return None
    return GestureContext(move.conventions, move.visit, Gesture("click", button.id))


def _document(url: str) -> str:
    return url.partition("#")[0].rstrip("/")
