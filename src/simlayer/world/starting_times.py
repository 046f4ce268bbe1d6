"""Keeping the starting records in order, when a real reply shows other times for some of them.

A back end that is reset makes its starting records anew for each episode, in the same order but at other times. If
only those that a reply shows took their real times, they would overtake the rest in any list that is sorted by time.
On a shared back end a new time is another writer's, and does change the order.
"""

import math
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime

from simlayer.core.compare.times import to_seconds
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.overlay import State, flatten
from simlayer.core.records import Observation
from simlayer.core.state import FrozenDict, Key, get_in, set_in
from simlayer.world.call import Call


def in_starting_order(call: Call, truth: Observation, taken_in: State) -> State:
    """The state after a read, with the starting records that it did not show moved along with those that it did."""
    fields = {value.field for value in call.world.generated.values() if value.kind == "time" and value.field}
    if not fields or taken_in is call.scope["state"] or call.world.spec.backend == "shared":
        return taken_in
    state: FrozenDict = flatten(taken_in)
    for table in [name for name, rows in state.items() if rows is not call.state.get(name)]:
        rows = dict(_unchanged(call.state.get(table), call.config.initial_state.get(table), fields))
        for field in fields:
            old = {key: row[field] for key, row in rows.items() if _seconds(row.get(field))}
            new = {key: time for key in old if (time := get_in(state, (table, key, field), None)) != old[key]}
            if not new or max(_seconds(time) or math.inf for time in new.values()) >= _first_write(call):
                continue
            for key in (key for key in old if key not in new and str(old[key]) not in truth.text):
                own = _seconds(old[key])
                passed = [k for k in new if _order(own, _seconds(old[k])) != _order(own, _seconds(new[k]))]
                with suppress(TypeError, ValueError):  # none passed it, or the time is neither a number nor ISO
                    nearest = min(passed, key=lambda k: abs(own - _seconds(old[k])))
                    state = set_in(state, (table, key, field), _moved(old[key], old[nearest], new[nearest]))
    return state


def _unchanged(rows: Json, first: Json, times: Collection[str]) -> Iterator[tuple[Key, JsonObject]]:
    """The records that are as they were at the start, apart from their times."""
    for key, row in rows.items() if isinstance(rows, dict) else enumerate(rows) if isinstance(rows, list) else ():
        if isinstance(row, dict) and isinstance(was := get_in(first, [key], None), dict):
            if row is was or all(row.get(name) == value for name, value in was.items() if name not in times):
                yield key, row


def _first_write(call: Call) -> float:
    """When the episode first wrote, or 0 if the reply did not say. A later time may be the effect of a write."""
    writers, latest = call.world.dependencies.writers, call.world.match_rules.latest_time
    writes = [
        (a.tool_id, reply.text) for a, reply in call.sim_state.history if a.tool_id in writers and not reply.failed
    ]
    return (latest(*writes[-1]) or 0) if writes else math.inf


def _seconds(time: Json) -> float:
    return to_seconds(str(time)) or 0


def _order(one: float, other: float) -> int:
    return (one > other) - (one < other)


def _moved(time: Json, start: Json, end: Json) -> Json:
    """`time`, later by as much as `end` is than `start`, and spelled as it was."""
    if not isinstance(time, str):
        return time + end - start
    moment = datetime.fromisoformat(time) + (datetime.fromisoformat(end) - datetime.fromisoformat(start))
    digits = iter(moment.strftime("%Y%m%d%H%M%S%f000"))
    return re.sub(r"([+-]\d\d:?\d\d$(?<=.{16}))|\d", lambda found: found[1] or next(digits), time)
