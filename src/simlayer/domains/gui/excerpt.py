"""The part of a screen that a language model is shown."""

from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Action
from simlayer.domains.gui import roles
from simlayer.domains.gui.actions import readable_gestures
from simlayer.domains.gui.cases import steps_of
from simlayer.domains.gui.local import find_focused
from simlayer.domains.gui.tree import end_of
from simlayer.domains.gui.visit import Visit
from simlayer.models.state_slice import StateSlice

_GAP = "..."
_SMALL = 800  # characters of a screen that even a terse prompt shows whole


def show_state(
    state: JsonObject, initial: JsonObject, action: Action | None, room: int, *, only_likely: bool = False
) -> StateSlice:
    """The screen as it is, and not as a JSON string. If it is too long, the lines that are likeliest to change."""
    if len(text := str(state.get("screen") or "")) <= (min(room, _SMALL) if only_likely else room):
        return StateSlice(text, [])
    lines, left = (visit := Visit.at(text)).screen.lines(), room - len(_GAP) - 1
    likely, others = _ranked(visit, action)
    kept: set[int] = set()
    for at in likely if only_likely else [*likely, *others]:
        if (size := len(lines[at]) + 1 + (len(_GAP) + 1) * kept.isdisjoint((at - 1, at + 1))) <= left:
            kept.add(at)
            left -= size
    shown = [line if at in kept else _GAP for at, line in enumerate(lines) if at in kept or at - 1 in kept or not at]
    return StateSlice("\n".join(shown) if kept else text[:room], [])


def show_least(state: JsonObject, initial: JsonObject, action: Action | None, room: int) -> StateSlice:
    return show_state(state, initial, action, room, only_likely=True)


def _ranked(visit: Visit, action: Action | None) -> tuple[list[int], list[int]]:
    """The action's elements, the focus, the root, the fields and what is open; and the rest. The nearest come first."""
    if not (nodes := visit.screen.nodes):
        return [], []
    planned = steps_of(readable_gestures(action)) if action else []
    aimed = [at for gesture in planned if (at := visit.locate(gesture)) is not None]
    first = [*aimed, *find_focused(nodes), 0]
    near = sorted(range(len(nodes)), key=lambda at: abs(at - first[0]))
    fields = [at for at in near if roles.is_field(nodes[at]) or nodes[at].value is not None]
    opened = [at for at in near if at in aimed or nodes[at].has("selected") or nodes[at].has("expanded")]
    likely = dict.fromkeys(
        [*first, *fields, *(at for top in opened for at in range(top, end_of(nodes, top))), *near[:3]]
    )
    return list(likely), [at for at in near if at not in likely]
