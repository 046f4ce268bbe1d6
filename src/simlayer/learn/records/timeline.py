"""Piecing the records together: which were there before the first call, and what the tables hold at each call."""

from collections import defaultdict
from collections.abc import Sequence

from simlayer.core.jsontext import JsonObject, canonical
from simlayer.core.overlay import flatten
from simlayer.core.state import ABSENT, FrozenDict, freeze, set_in
from simlayer.learn.generated import is_time
from simlayer.learn.records.counters import IdCounter
from simlayer.learn.records.histories import Histories, History
from simlayer.learn.records.keys import CallsByValue
from simlayer.learn.records.model import UNSHOWN_TIME, Call, Key, Outcome, Table, Timeline, spelled
from simlayer.learn.records.observing import observe_spec
from simlayer.rules.observer import Observer
from simlayer.rules.rule import Rule
from simlayer.rules.spec import RuleSpec


class Origins:
    """Where the records that no call made came from.

    Attributes:
        seeds: The tables as they were before the first call.
        arrivals: The records that another writer or an unexplained tool made, by the call that first shows them.
    """

    def __init__(
        self, tables: Sequence[Table], histories: Histories, counters: dict[Table, list[IdCounter]], index: CallsByValue
    ) -> None:
        self.seeds: JsonObject = {}
        self.arrivals: dict[Call, list[tuple[Table, JsonObject]]] = defaultdict(list)
        for table in (table for table in tables if not table.given):
            made = [history for history in histories.of_table[table] if history.is_made]
            found: dict[Key, list[tuple[History, JsonObject]]] = defaultdict(list)
            for history in (history for history in histories.of_table[table] if not history.is_made):
                if row := _earliest_row(history):
                    found[history.key].append((history, row))
            lowest = _lowest_ids(made, counters.get(table, ()))
            rows = {}
            for key, sightings in found.items():
                if _differ(sightings) or all(_came_later(history, row, lowest, index) for history, row in sightings):
                    for history, row in sightings:
                        self.arrivals[history.events[0].call].append((table, row))
                else:
                    untouched = [row for history, row in sightings if not history.events[0].call.outcome.change]
                    rows[key] = {
                        name: value for row in reversed(untouched or [sightings[0][1]]) for name, value in row.items()
                    }
            in_order = (
                sorted(rows)
                if all(type(key[-1]) is int and type(key[0]) is type(next(iter(rows))[0]) for key in rows)
                else rows
            )
            self.seeds[table.name] = {spelled(key): rows[key] for key in in_order}


def _earliest_row(history: History) -> JsonObject:
    row: JsonObject = {}
    for event in history.events:
        if event.inserts:
            break
        row |= {name: value for name, value in (event.row or {}).items() if name not in row}
    return {name: value for name, value in row.items() if value is not ABSENT}


def _differ(sightings: Sequence[tuple[History, JsonObject]]) -> bool:
    """Whether a key stands for another record in each episode, as it does if something in the episodes makes it."""
    rows = [row for history, row in sightings if history.events[0].row and not history.events[0].call.outcome.change]
    names = (
        [name for name in rows[0] if all(name in row for row in rows) and not is_time(rows[0][name])] if rows else []
    )
    return len(rows) > 1 and len({canonical([row[name] for name in names]) for row in rows}) > max(1, len(rows) / 2)


def _lowest_ids(made: Sequence[History], counters: Sequence[IdCounter]) -> list[tuple[IdCounter, int]]:
    rows = [event.row or {} for history in made for event in history.events]
    numbers = [
        (counter, [counter.spelling.number(row.get(counter.column)) for row in rows])
        for counter in counters
        if not counter.parents
    ]
    return [
        (counter, min(known))
        for counter, found in numbers
        if (known := [number for number in found if number is not None])
    ]


def _came_later(
    history: History, row: JsonObject, lowest: Sequence[tuple[IdCounter, int]], index: CallsByValue
) -> bool:
    """Whether its id is past the first that a call made, or an earlier call gave its key."""
    if any((counter.spelling.number(row.get(counter.column)) or 0) >= number for counter, number in lowest):
        return True
    first = history.events[0].call
    earlier = (
        call
        for call in index.calls.get(history.key[-1], ())
        if call.timeline is first.timeline and call.number < first.number
    )
    return isinstance(history.key[-1], str) and any(
        not (call.outcome.sites or call.outcome.targets) for call in earlier
    )


def _observer(outcome: Outcome, counters: dict[Table, list[IdCounter]]) -> Observer:
    observe = observe_spec(outcome, counters)
    rule = Rule(RuleSpec(tool=outcome.tool, let=outcome.let, change=outcome.change, json=None, observe=observe))
    assert rule.observer is not None
    return rule.observer


def run_timelines(
    timelines: Sequence[Timeline],
    outcomes: Sequence[Outcome],
    origins: Origins,
    defaults: JsonObject,
    counters: dict[Table, list[IdCounter]],
) -> None:
    """Set each call's scope, by observing the calls in order with the changes that are known so far."""
    observers = {outcome: _observer(outcome, counters) for outcome in outcomes}
    start = freeze(origins.seeds | defaults)
    for timeline in timelines:
        state = FrozenDict(start | timeline.state)
        for call in timeline.calls:
            for table, row in origins.arrivals.get(call, ()):
                state = set_in(state, (*table.place, spelled(table.key_of(row) or ())), row)
            given = {
                "args": call.args,
                "state": state,
                "before": state,
                "now": UNSHOWN_TIME + call.number,
                "noise": str(call.number),
            }
            for each in (*call.items, call):
                scope = observers[each.outcome].replay(given | {"args": each.args}, each.data)
                each.scope = {name: flatten(value) for name, value in scope.items() if name != "reply"}
            state = flatten(observers[call.outcome].take_in(scope))
