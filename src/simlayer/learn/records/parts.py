"""Replies that show part of a record without its key, such as a document's paragraphs or the value under a name.

The arguments then say which record it is. The part joins the table that has that key, or else makes a new one.
"""

from collections.abc import Sequence
from itertools import permutations

from simlayer.core.jsontext import Json, JsonObject, canonical
from simlayer.core.state import KeyPath, leaves
from simlayer.learn.generated import is_time
from simlayer.learn.records.keys import CallsByValue, hidden_name, shown_as, usual_arguments
from simlayer.learn.records.model import WHOLE, Call, Outcome, Sighting, Site, Table
from simlayer.learn.records.naming import ENVELOPES, unused
from simlayer.world.dependence import words

_LONGEST_KEY = 3


def add_parts(tables: list[Table], outcomes: Sequence[Outcome], index: CallsByValue) -> None:
    found = [(outcome, key) for outcome in outcomes if (key := _key_arguments(outcome, index))]
    own: dict[frozenset[KeyPath], Table] = {}
    for outcome, arguments in sorted(found, key=lambda each: len(each[1])):
        shorter = [part for size in range(1, len(arguments)) for part in permutations(arguments, size)]
        if any(frozenset(part) in own or _table_keyed_by(tables, outcome, part) for part in shorter):
            continue  # the other arguments pick something inside that record
        orders = ((order, _table_keyed_by(tables, outcome, order)) for order in permutations(arguments))
        order, table = next((each for each in orders if each[1]), (tuple(arguments), own.get(frozenset(arguments))))
        if outcome.sites and (table is None or table.given or any(site.table is table for site in outcome.sites)):
            continue  # a search
        if table is None:
            names = list(map(hidden_name, order))
            tables.append(table := Table(key=tuple((name,) for name in names), columns=names))
        own[frozenset(arguments)] = table
        if not table.given and all(len(path) == 1 for path in table.key):
            _attach(outcome, table, {str(path[0]): argument for path, argument in zip(table.key, order, strict=True)})


def _key_arguments(outcome: Outcome, index: CallsByValue) -> list[KeyPath]:
    """The arguments of a reply that tells something, if other tools have the same values and there are no others."""
    calls = outcome.calls
    if (
        outcome.shape.failed
        or not all(map(_lacks_parent, outcome.sites))
        or len({canonical(_news(call, index)) for call in calls}) < 2
    ):
        return []
    arguments = usual_arguments(calls)
    if any(len(path) == 2 for path in arguments):  # else the tool takes all its arguments in one object
        arguments = [path for path in arguments if len(path) == 2]
    others = {frozenset(each for each in leaves(call.args) if ("args", *each[0]) not in arguments) for call in calls}
    if not 0 < len(arguments) <= _LONGEST_KEY or len(others) > 1:
        return []

    def is_used_elsewhere(call: Call) -> bool:
        key = set(call.key_at(arguments))
        users = min((index.calls.get(part, []) for part in key), key=len)
        near = (other for other in users if other.timeline is call.timeline and other.outcome.tool != outcome.tool)
        return any(key <= index.values[other] for other in near)

    return arguments if 2 * sum(map(is_used_elsewhere, calls)) > len(calls) else []


def _lacks_parent(site: Site) -> bool:
    """Whether a list's records do not hold the arguments that pick them, as a user's groups do not hold the user."""
    rows = [(sighting, site.row(sighting)) for sighting in site.sightings]
    return site.is_list and not any(shown_as(argument, rows) for argument in usual_arguments(site.outcome.calls))


def _news(call: Call, index: CallsByValue) -> list[Json]:
    """What a reply says besides its arguments and the time."""
    return [leaf for _, leaf in leaves(call.data) if leaf not in index.values[call] and not is_time(leaf)]


def _table_keyed_by(tables: Sequence[Table], outcome: Outcome, arguments: Sequence[KeyPath]) -> Table | None:
    keys = {call.key_at(arguments) for call in outcome.calls}
    is_number = all(type(key[-1]) is int for key in keys)
    for table in (table for table in tables if len(table.key) == len(arguments)):
        naming = [path for site in table.sites for path in usual_arguments(site.outcome.calls) if not site.is_list]
        if is_number and arguments[-1] not in naming:  # numbers are the keys of many tables
            continue
        known = keys & table.known_keys
        if 2 * len(known) > len(keys) or (known and not is_number):
            return table
    return None


def _attach(outcome: Outcome, table: Table, bound: dict[str, KeyPath]) -> None:
    site = Site(outcome, (), bound=bound)
    site.is_whole_reply = not all(isinstance(call.data, dict) for call in outcome.calls)
    for call in outcome.calls:
        value: JsonObject = {WHOLE: call.data} if site.is_whole_reply else call.data
        site.sightings.append(Sighting(call.timeline, call, value))
    for name in dict.fromkeys(name for sighting in site.sightings for name in sighting.value):
        echoed = (
            [c for c, path in bound.items() if all(each.data.get(name) == each.at(path) for each in outcome.calls)]
            if name != WHOLE
            else []
        )
        column = words(outcome.tool)[-1] if name == WHOLE or name in ENVELOPES else name
        if not echoed:
            site.columns[name] = unused(column, table.columns)
            table.columns.append(site.columns[name])
    site.table = table
    table.sites.append(site)
    for inner in outcome.sites:
        inner.embedded = True
    outcome.sites.append(site)
