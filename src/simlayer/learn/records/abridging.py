"""Cutting long logs and large states down to what it takes to learn from. The rules hold for the whole."""

from collections import Counter
from collections.abc import Sequence, Set

from simlayer.core.jsontext import Json
from simlayer.core.records import Episode
from simlayer.core.state import FrozenDict, FrozenList

_MOST_STEPS = 2500
_ENOUGH_CALLS = 20  # of one tool
_MOST_ROWS = 3000
_EDGE = 300  # rows that are kept at each end of a large collection, where the oldest and the newest are


def enough_episodes(episodes: Sequence[Episode]) -> list[Episode]:
    """The first ones, and later ones for the tools that those seldom call."""
    kept, calls = [], Counter[str]()
    for episode in episodes:
        tools = [step.action.tool_id for step in episode.steps]
        if calls.total() < _MOST_STEPS or any(calls[tool] < _ENOUGH_CALLS for tool in tools):
            kept.append(episode)
            calls.update(tools)
    return kept


def abridged(state: Json, mentioned: Set[Json], depth: int = 2) -> Json:
    """`state`, with only the ends of each large collection and the rows that calls or replies mention."""
    if not isinstance(state, dict | list):
        return state
    rows = list(state.values()) if isinstance(state, dict) else state
    if len(rows) <= _MOST_ROWS:
        parts = (
            {name: abridged(part, mentioned, depth - 1) for name, part in state.items()}
            if depth and isinstance(state, dict)
            else {}
        )
        return FrozenDict(parts) if any(part is not state[name] for name, part in parts.items()) else state
    ends = [*rows[:_EDGE], *rows[-_EDGE:]]
    if not all(isinstance(row, dict) for row in ends):
        return state
    ids = [name for name in ends[0] if len({v for row in ends if type(v := row.get(name)) in (str, int)}) == len(ends)]

    def is_kept(at: int, row: Json) -> bool:
        values = (row.get(name) for name in ids) if isinstance(row, dict) else ()
        return not _EDGE <= at < len(rows) - _EDGE or any(type(v) in (str, int) and v in mentioned for v in values)

    if isinstance(state, list):
        return FrozenList(row for at, row in enumerate(state) if is_kept(at, row))
    return FrozenDict((key, row) for at, (key, row) in enumerate(state.items()) if key in mentioned or is_kept(at, row))
