"""Reads that show no record, but something drawn from a collection: a list of names, a count, sums by group."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from simlayer.core.jsontext import Json
from simlayer.core.state import KeyPath, get_in
from simlayer.learn.records.effects import Effects
from simlayer.learn.records.model import Call, Outcome, Table
from simlayer.learn.records.queries import Listing, Query, fit_query, fit_summary
from simlayer.learn.records.views import spread

_MOST_CALLS = 240
_PROBED_ITEMS = 30
_MOST_FIELDS = 4  # of a reply, that are tried
_MOST_TABLES = 6  # that a number may be about; those that the tool's name speaks of come first, then the largest
_FEWEST_NUMBERS = 4  # calls; fewer would be matched by some count or other by chance


class PlainRead(NamedTuple):
    """An expression, the share of the calls for which it is right, and the tests that must hold for it to be sure."""

    source: str
    accuracy: float
    sure_if: list[str | None]
    hints: Sequence[str] = ()  # expressions for what the reply may say beside it


def is_plain_read(outcome: Outcome, effects: Effects) -> bool:
    """Whether a query or summary gives most of an outcome's replies, or most values of one of their fields."""
    first = outcome.calls[0].data
    paths = [(), *((name,) for name in list(first)[:_MOST_FIELDS])] if isinstance(first, dict) else [()]
    reads = (fit_plain_read(outcome.calls, [get_in(c.data, path) for c in outcome.calls], effects) for path in paths)
    return not outcome.shape.failed and any(read is not None and 2 * read.accuracy > 1 for read in reads)


def fit_plain_read(calls: Sequence[Call], values: Sequence[Json], effects: Effects) -> PlainRead | None:
    """The query or summary that best gives a value for each call."""
    calls, values = spread(calls, _MOST_CALLS), spread(values, _MOST_CALLS)
    if all(isinstance(value, list) and all(type(item) in (str, int) for item in value) for value in values):
        found = _columns(calls, values, effects)
    elif len(calls) >= _FEWEST_NUMBERS:
        found = _summaries(calls, values, effects)
    else:
        return None
    return max(found, key=lambda read: read.accuracy, default=None)


def doubts(query: Query, matching: str, is_complete: bool) -> list[str | None]:
    """What must hold for the rows that a query shows to be sure."""
    is_ordered = None if query.ordered else f"len({query.page(matching)}) < 2"
    return [query.understood, is_ordered, None if is_complete else "false"]


def _plain_lists(call: Call, effects: Effects) -> list[Table]:
    """The lists in the state that are no tables, since their items have no key."""
    places = {table.place for table in effects.tables}
    lists = [name for name, value in call.scope["state"].items() if isinstance(value, list) and (name,) not in places]
    return [Table((name,), is_list=True) for name in lists]


def _columns(calls: Sequence[Call], values: Sequence[Json], effects: Effects) -> Iterator[PlainRead]:
    """The items are one column of a table, or those of a plain list in the state."""
    probes = spread([(call, item) for call, value in zip(calls, values, strict=True) for item in value], _PROBED_ITEMS)
    if not probes:
        return
    places: list[tuple[Table, KeyPath]] = [(table, ()) for table in _plain_lists(probes[0][0], effects)]
    holders = Counter(holder for _, item in probes for holder in effects.unique_columns.get(item, ()))
    places += [(table, (column,)) for (table, column), _ in holders.most_common(2)]
    for table, column in places:
        held = (any(get_in(row, column) == item for row in table.rows(call.scope["state"])) for call, item in probes)
        if 2 * sum(held) < len(probes):
            continue
        listings = []
        for call, value in zip(calls, values, strict=True):
            rows = table.rows(call.scope["state"])
            positions = {cell: at for at, row in enumerate(rows) if type(cell := get_in(row, column)) in (str, int)}
            listings.append(Listing(call.args, rows, [positions.get(item) for item in value]))
        query = fit_query(listings, calls[0].outcome.input_schema)
        matching = query.matching(table.rows_source())
        source = f"pluck({query.page(matching)}, {column[0]!r})" if column else query.page(matching)
        known = sum(None not in listing.shown for listing in listings) / len(listings)
        yield PlainRead(
            source, min(known, query.accuracy), doubts(query, matching, table.complete), query.extras(matching)
        )


def _summaries(calls: Sequence[Call], values: Sequence[Json], effects: Effects) -> Iterator[PlainRead]:
    tool, state = calls[0].outcome.tool.lower(), calls[-1].scope["state"]
    tables = sorted(
        [*effects.tables, *_plain_lists(calls[-1], effects)],
        key=lambda table: (table.noun not in tool, -len(table.rows(state))),
    )
    for table in tables[:_MOST_TABLES]:
        examples = [(c.args, table.rows(c.scope["state"]), value) for c, value in zip(calls, values, strict=True)]
        if summary := fit_summary(examples, calls[0].outcome.input_schema):
            sure_if = [summary.understood, None if table.complete else "false"]
            yield PlainRead(summary.source(table.rows_source()), summary.accuracy, sure_if)
            if summary.accuracy == 1:
                return
