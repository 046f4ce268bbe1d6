"""A recorded episode on a simulation's screens, whose elements may have other ids."""

import re

from simlayer.core.jsontext import Json
from simlayer.core.records import Action
from simlayer.domains.gui import align, ids
from simlayer.domains.gui.actions import ID_KEYS, readable_gestures
from simlayer.domains.gui.replies import format_reply, split
from simlayer.domains.gui.tree import Screen
from simlayer.domains.gui.visit import label

_DRAG_KEYS = ("from_bid", "to_bid", "startRef", "endRef", "startTarget", "endTarget")


def retargeted(action: Action, real: Screen, simulated: Screen) -> Action:
    """The action, made on `real`, with the ids that its elements have on `simulated`.

    An element that is not there gets an id that none has, so that the action does not land on another.
    """
    planned = readable_gestures(action)
    named = {*(each.target for each in planned), *(each.text for each in planned if each.kind == "drag")}
    unused = str(max(ids.highest(real.nodes), ids.highest(simulated.nodes)) + 1)
    changes = {
        id: _counterpart(real, at, simulated) or id.rstrip("0123456789") + unused
        for id in filter(None, named)
        if (at := real.find(id)) is not None
    }
    changes = {id: new for id, new in changes.items() if id != new}
    if not changes:
        return action
    return Action(action.tool, _with_ids(action.arguments, changes), action.server)


def renumbered(simulated: str, real: str) -> str:
    """A simulated reply with the real one's ids, if their screens have the same elements."""
    (message, own), theirs = split(simulated), split(real)[1]
    if own is None or theirs is None or _outline(own) != _outline(theirs):
        return simulated
    pairs = zip(own.nodes, theirs.nodes, strict=True)
    return format_reply(message, own.showing(node.but(id=node.id and other.id) for node, other in pairs))


def _outline(screen: Screen) -> list[tuple[str, str]]:
    return [(node.role, node.name) for node in screen.nodes]


def _counterpart(real: Screen, at: int, simulated: Screen) -> str | None:
    """The id of the element with this one's role and name: that in its place, or else the only one."""
    if _outline(real) == _outline(simulated):
        return simulated.nodes[at].id
    nodes, wanted = simulated.nodes, (real.nodes[at].role, label(real.nodes, at))
    alike = [n for n, node in enumerate(nodes) if node.id and (node.role, label(nodes, n)) == wanted]
    if (paired := align.changed_into(_anonymous(real), _anonymous(simulated)).get(at)) in alike:
        return nodes[paired].id
    is_unique = sum((node.role, label(real.nodes, n)) == wanted for n, node in enumerate(real.nodes)) == 1
    return nodes[alike[0]].id if len(alike) == 1 and is_unique else None


def _anonymous(screen: Screen) -> align.Nodes:
    return tuple(node.but(id=None) for node in screen.nodes)


def _with_ids(data: Json, changes: dict[str, str], key: str = "") -> Json:
    """In code, an id is a call's or a command's first argument, or has a keyword."""
    if isinstance(data, dict):
        return {name: _with_ids(value, changes, name) for name, value in data.items()}
    if isinstance(data, list):
        return [_with_ids(item, changes, key) for item in data]
    if key in (*ID_KEYS, *_DRAG_KEYS):
        new = changes.get(str(data), data)
        return int(str(new)) if isinstance(data, int) and str(new).isdecimal() else new
    if key in ("text", "value") or not isinstance(data, str):
        return data
    lead = rf"""\w\(\s*|^\w+ +\[?|\b(?:{"|".join((*ID_KEYS, *_DRAG_KEYS))})["']?\s*[=:]\s*"""
    old = "|".join(map(re.escape, changes))
    return re.sub(rf"""((?:{lead})["']?)({old})(?![\w.])""", lambda hit: hit[1] + changes[hit[2]], data)
