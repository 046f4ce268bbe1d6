"""How a record differs before and after a call, as far as sightings tell."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from simlayer.core.compare.times import to_seconds
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import ABSENT, leaves
from simlayer.learn.generated import is_time
from simlayer.learn.records.histories import Event, History
from simlayer.learn.records.model import UNSHOWN_TIME, Call, Target
from simlayer.learn.sources import fields_of, run, same

_FURTHEST = 30  # events after a call at which a sighting is still looked for


class Difference(NamedTuple):
    """
    Attributes:
        old: The record before the call, by the rules so far.
        new: The columns whose value after the call is known.
        certain: Those of them that no other call may have written since they were last seen.
    """

    call: Call
    old: JsonObject
    new: JsonObject
    certain: frozenset[str] = frozenset()

    def changes(self, column: str) -> bool:
        return not same(self.old.get(column, ABSENT), self.new[column])


def difference(call: Call, target: Target, history: History, only_certain: bool) -> Difference | None:
    old = call.scope.get(target.variable)
    if not isinstance(old, dict) or not history.is_known_before(call):
        return None
    new: JsonObject = {}
    disturbed: set[str] = set()
    certain: set[str] = set()
    has_rival = False
    for event in history.events_from(call)[:_FURTHEST]:
        if event.call is not call and event.target is not None:
            if event.inserts or event.deletes:
                break
            has_rival = has_rival or event.may_write
            disturbed.update(_written(event))
        new = {column: value for column, value in (event.row or {}).items() if column not in disturbed} | new
        certain.update(() if has_rival else new)
        if len(disturbed.union(new)) >= len(history.table.columns):
            break
    certain &= _confirmed_before(call, history)
    known = [
        column for column in new if (column in certain or not only_certain) and not _is_unshown_time(old.get(column))
    ]
    return Difference(call, old, {column: new[column] for column in known}, frozenset(certain)) if known else None


def _confirmed_before(call: Call, history: History) -> set[str]:
    """The columns that were seen, given or made since the last call that may have written to the record."""
    seen: set[str] = set()
    for event in reversed(history.events_before(call)[-_FURTHEST:]):
        if event.inserts:
            return set(history.table.columns)
        seen.update(event.row or ())
        if event.may_write:
            return seen
    return seen.union(history.table.columns if history.given else ())


def _is_unshown_time(value: Json) -> bool:
    return is_time(value) and (to_seconds(str(value)) or 0) >= UNSHOWN_TIME - 86400


def _written(event: Event) -> Iterator[str]:
    """The columns that a call changed by the rules so far, or that its arguments are named after."""
    assert event.target is not None
    scope, picking = event.call.scope, event.target.by.values()
    if event.may_write and event.row is not None:
        yield from (column for column, value in event.row.items() if is_time(value))
    old, new = scope.get(event.target.variable), run(event.target.place, scope)
    if isinstance(old, dict) and isinstance(new, dict):
        yield from (column for column in old | new if not same(old.get(column, ABSENT), new.get(column, ABSENT)))
    for path, value in fields_of(event.call.args):
        if value is not None and ("args", *path) not in picking:
            yield str(path[-1])


def appendings(
    column: str, target: Target, known: Sequence[Difference], records: dict[Call, History]
) -> list[Difference]:
    """Where several calls added to a list between two sightings, each one's item is the one that holds its text."""
    for each in (each for each in known if column in each.certain):
        items, later = each.old.get(column) or [], each.new[column]
        if not isinstance(items, list) or not isinstance(later, list) or later[: len(items)] != items:
            return []
    found, told = [], {each.call for each in known if column in each.certain}
    for call, history in records.items():
        row, later = call.scope.get(target.variable), history.next_seen(call, column)
        if call in told or not isinstance(row, dict) or not isinstance(later, list) or history.events_from(call)[0].row:
            continue
        picking = target.by.values()
        texts = {value for path, value in fields_of(call.args) if type(value) is str and ("args", *path) not in picking}
        holders = [at for at, item in enumerate(later) if any(leaf in texts for _, leaf in leaves(item))]
        earlier = [event.row[column] for event in history.events_before(call) if event.row and column in event.row]
        if len(holders) == 1 and not any(isinstance(items, list) and later[holders[0]] in items for items in earlier):
            found.append(Difference(call, row | {column: later[: holders[0]]}, {column: later[: holders[0] + 1]}))
    return found if 4 * len(found) > len(records) - len(told) else []
