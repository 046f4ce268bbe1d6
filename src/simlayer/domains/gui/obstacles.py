"""Acting out the faults: putting an obstacle up, and what it takes to get past it."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.records import Action
from simlayer.domains.gui import faults, ids, local, roles
from simlayer.domains.gui.actions import Gesture
from simlayer.domains.gui.local import ScreenConventions
from simlayer.domains.gui.platform import Notice, Platform
from simlayer.domains.gui.replies import without_code
from simlayer.domains.gui.tree import Screen, parse
from simlayer.domains.gui.visit import Obstacle, Visit, fields_of, leaves
from simlayer.faults.fault import Fault
from simlayer.formats.screen import Node
from simlayer.formats.screen_lines import MASK

_USER, _PASSWORD = "Username", "Password"
_ROW, _WIDTH = 40, 280  # pixels, of an obstacle's elements where elements have boxes


class FaultResult(Struct, frozen=True):
    """What a fault made of a call. The reply is the error, if any, and the screen that `visit` shows."""

    kind: str
    visit: Visit
    error: str = ""


def strike(platform: Platform, visit: Visit, action: Action, gesture: Gesture, fault: Fault) -> FaultResult | None:
    """`gesture` is the action's first. `None` if the fault cannot happen to it."""
    screen, at, acts = without_code(visit.screen), visit.locate(gesture), gesture.kind != "wait"
    if not screen.nodes or (visit.spared and fault.at is None and fault.rate is None):
        return None  # a fault on every call must let the second try through, or nothing could ever be done
    if isinstance(fault, faults.StaleElement):
        if at is None or gesture.target is None:
            return None
        nodes = list(screen.nodes)
        nodes[at] = nodes[at].but(id=_ids(screen, 1)[0])
        redrawn = replace(visit, text=screen.showing(nodes).text, spared=True)
        return FaultResult(fault.kind, redrawn, platform.stale.format(id=gesture.target))
    if isinstance(fault, faults.SlowLoad):
        if not acts:
            return None
        shown = _instead(screen, [Node(platform.progress, "Loading…")])
        return _with_obstacle(visit, Obstacle(fault.kind, shown.text, fault.waits, (action.tool, action.arguments)))
    if isinstance(fault, faults.Dialog):
        notice = platform.consent if fault.style == "cookie_banner" else platform.popup
        nodes = _notice(platform, screen, replace(notice, message=fault.message or notice.message))
        shown = screen.showing([*screen.nodes, *_inside(screen, nodes)])
        return _with_obstacle(visit, Obstacle(fault.kind, shown.text), platform.blocked * acts)
    if isinstance(fault, faults.LoggedOut):
        given = {_USER: fault.username, _PASSWORD: fault.password}
        saved = {_USER: "user", _PASSWORD: MASK}
        fields = [Node(platform.field, name, value=None if given[name] else saved[name]) for name in given]
        shown = _instead(screen, _notice(platform, screen, platform.signed_out, fields))
        wanted = {name: text for name, text in given.items() if text}
        error = f"Error: {platform.signed_out.message}" * acts
        return _with_obstacle(visit, Obstacle(fault.kind, shown.text, wanted=wanted), error)
    if isinstance(fault, faults.AppCrash):
        shown = _instead(screen, _notice(platform, screen, platform.crash))
        restarted = _restarted(platform, visit)
        return _with_obstacle(restarted, Obstacle(fault.kind, shown.text), f"Error: {platform.crash.message}" * acts)
    return None


def meet(platform: Platform, conventions: ScreenConventions, visit: Visit, gesture: Gesture) -> FaultResult:
    """A gesture while an obstacle is up."""
    obstacle = visit.obstacle
    assert obstacle is not None
    shown, kind = parse(obstacle.shown), obstacle.kind
    if obstacle.pending is not None:
        error = "" if gesture.kind == "wait" else "Error: the screen is still loading"
        return _with_obstacle(visit, replace(obstacle, left=obstacle.left - 1), error)
    if gesture.kind == "wait":
        return FaultResult(kind, visit)
    at, past = (
        replace(visit, text=obstacle.shown).locate(gesture),
        FaultResult(kind, replace(visit, obstacle=None, spared=True)),
    )
    if gesture.target is not None and at is None:
        return FaultResult(kind, visit, platform.missing.format(id=gesture.target))
    start = max(place for place, node in enumerate(shown.nodes) if node.role == platform.dialog)
    node = shown.nodes[at] if at is not None and at >= start else None
    enters = gesture.kind == "press" and gesture.text == "Enter"
    confirms = enters or (gesture.kind == "click" and node is not None and node.role == platform.button)
    if kind == "logged_out":
        if confirms:
            correct = all(obstacle.typed.get(name) == text for name, text in obstacle.wanted.items())
            return past if correct else FaultResult(kind, visit, "Error: the username or the password is wrong")
        if node is None and gesture.text != "Tab":
            return FaultResult(kind, visit, f"Error: {platform.signed_out.message}")
        return _with_obstacle(visit, _signing_in(conventions, obstacle, gesture, at))
    if kind == "app_crash":
        leaves_it = gesture.kind in ("reload", "open") or (gesture.kind == "press" and gesture.text == "F5")
        return past if confirms or leaves_it else FaultResult(kind, visit, f"Error: {platform.crash.message}")
    cancels = (gesture.kind == "press" and gesture.text == "Escape") or (gesture.kind == "back" and platform.touch)
    return past if confirms or cancels else FaultResult(kind, visit, "" if node else platform.blocked)


def _with_obstacle(visit: Visit, obstacle: Obstacle, error: str = "") -> FaultResult:
    return FaultResult(obstacle.kind, replace(visit, obstacle=obstacle), error)


def _signing_in(conventions: ScreenConventions, obstacle: Obstacle, gesture: Gesture, at: int | None) -> Obstacle:
    """The rules work on what was really typed, and the password is masked afterwards."""
    shown = parse(obstacle.shown)
    fields = [node.but(value=obstacle.typed.get(node.name, node.value)) for node in shown.nodes]
    nodes = local.apply(conventions, tuple(fields), gesture, at)
    typed = {node.name: node.value or "" for node in nodes if roles.is_field(node)}
    masked = (
        node.but(value=MASK) if node.name == _PASSWORD and node.value else node
        for before, node in zip((nodes[0], *nodes), nodes, strict=False)
        if not (roles.is_field(before) and node.depth > before.depth)
    )
    return replace(obstacle, shown=shown.showing(masked).text, typed=typed)


def _restarted(platform: Platform, visit: Visit) -> Visit:
    texts = [text for text in (visit.first, *visit.seen, visit.text) if text]
    text = next(
        each for each in texts if not platform.reloads or each == visit.text or not leaves(parse(each), visit.screen)
    )
    fresh = Visit.at(without_code(parse(text)).text)
    if not platform.reloads:
        return fresh
    kept = {name: value for name, value in visit.fields.items() if name not in fields_of(visit.screen.nodes)}
    return replace(fresh, behind=visit.behind, first=visit.first, fields=kept | fresh.fields)


def _notice(platform: Platform, screen: Screen, notice: Notice, fields: Sequence[Node] = ()) -> list[Node]:
    rows = [Node(platform.text, notice.message), *fields, *(Node(platform.button, name) for name in notice.buttons)]
    nodes = [Node(platform.dialog, notice.title, props=(("modal", ""),) * (screen.dialect != "aria"))]
    nodes += [row.but(depth=1) for row in rows]
    nodes = [node.but(id=id) for node, id in zip(nodes, _ids(screen, len(nodes)), strict=True)]
    if not (frame := next((node.box for node in screen.nodes if node.box), None)):
        return nodes
    left, top = frame[0] + max(0, (frame[2] - _WIDTH) // 2), frame[1] + max(0, (frame[3] - _ROW * len(nodes)) // 2)
    boxes = [(left, top + _ROW * row, _WIDTH, _ROW if row else _ROW * len(nodes)) for row in range(len(nodes))]
    return [node.but(props=(*node.props, ("box", repr(box)))) for node, box in zip(nodes, boxes, strict=True)]


def _ids(screen: Screen, count: int) -> list[str]:
    first = ids.highest(screen.nodes) + 1
    return [f"{'e' * (screen.dialect == 'aria')}{first + n}" for n in range(count)]


def _has_root(screen: Screen) -> bool:
    return len(screen.nodes) > 1 and all(node.depth for node in screen.nodes[1:])


def _inside(screen: Screen, nodes: Sequence[Node]) -> list[Node]:
    return [node.but(depth=node.depth + _has_root(screen)) for node in nodes]


def _instead(screen: Screen, nodes: Sequence[Node]) -> Screen:
    return screen.showing([*screen.nodes[: _has_root(screen)], *_inside(screen, nodes)])
