"""Reads that show no record, but something drawn from a collection: a list of names, a count, sums by group."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from simlayer.core.jsontext import Json
from simlayer.core.state import KeyPath, get_in
from simlayer.learn.records.effects import Effects
from simlayer.learn.records.model import Call, Outcome, Table
from simlayer.learn.records.queries import Listing, Query, fit_query, fit_summary
from simlayer.learn.records.views import spread
from simlayer.learn.sources import run
from simlayer.rules.rows import cells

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
    known: dict[object, PlainRead | None] = effects.plain_reads
    if (key := (*calls, repr(values))) not in known:
        known[key] = _fit(calls, values, effects)
    return known[key]


def _fit(calls: Sequence[Call], values: Sequence[Json], effects: Effects) -> PlainRead | None:
    if all(isinstance(value, list) and all(type(item) in (str, int) for item in value) for value in values):
        found = _columns(calls, values, effects)
    elif (chosen := calls[0].outcome.chosen) and all(isinstance(value, list) for value in values):
        found = _chosen_fields(calls, values, effects, chosen.source)
    elif len(calls) < _FEWEST_NUMBERS:
        return None
    elif all(isinstance(value, list) for value in values):
        found = _group_rows(calls, values, effects)
    else:
        found = _summaries(calls, values, effects)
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
    if not holders:
        yield from _distinct_values(calls, values, effects)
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
        read = _listed(listings, table, calls[0].outcome)
        yield read._replace(source=f"pluck({read.source}, {column[0]!r})") if column else read


def _distinct_values(calls: Sequence[Call], values: Sequence[Json], effects: Effects) -> Iterator[PlainRead]:
    """The values that a column has, each once."""
    for table in _likely_tables(calls, effects):
        for column in table.columns:
            listings = []
            for call, value in zip(calls, values, strict=True):
                rows = table.rows(call.scope["state"])
                listings.append(
                    Listing(
                        call.args, rows, [at for at, r in enumerate(rows) if any(c in value for c in cells(r, column))]
                    )
                )
                if bool(listings[-1].shown) != bool(value):
                    break
            else:
                read = _listed(listings, table, calls[0].outcome)
                source = f"keys({read.source}.group_by({column!r}))"
                source = f"sorted({source})" if all(value == sorted(value, key=str) for value in values) else source
                right = sum(run(source, call.scope) == value for call, value in zip(calls, values, strict=True))
                yield PlainRead(source, right / len(calls), read.sure_if)


def _likely_tables(calls: Sequence[Call], effects: Effects) -> list[Table]:
    tool, state = calls[0].outcome.tool.lower(), calls[-1].scope["state"]
    tables = [*effects.tables, *_plain_lists(calls[-1], effects)]
    return sorted(tables, key=lambda table: (table.noun not in tool, -len(table.rows(state))))[:_MOST_TABLES]


def _chosen_fields(calls: Sequence[Call], values: Sequence[Json], effects: Effects, picked: str) -> Iterator[PlainRead]:
    """The items are parts of rows. Each is taken for the first row with its values that no earlier item took."""
    items = [item for value in values for item in value]
    names = {name for item in items if isinstance(item, dict) for name in item}
    for table in (t for t in effects.tables if names <= set(t.columns) and all(isinstance(i, dict) for i in items)):
        listings = []
        for call, value in zip(calls, values, strict=True):
            rows, shown = table.rows(call.scope["state"]), list[int | None]()
            for item in value:
                matches = (at for at, row in enumerate(rows) if item.items() <= row.items() and at not in shown)
                shown.append(next(matches, None))
            listings.append(Listing(call.args, rows, shown))
        read = _listed(listings, table, calls[0].outcome)
        yield read._replace(source=f"[{picked} for row in {read.source}]")


def _listed(listings: Sequence[Listing], table: Table, outcome: Outcome) -> PlainRead:
    query = fit_query(listings, outcome.input_schema)
    matching = query.matching(table.rows_source())
    accuracy = min(query.accuracy, sum(None not in listing.shown for listing in listings) / len(listings))
    return PlainRead(query.page(matching), accuracy, doubts(query, matching, table.complete), query.extras(matching))


def _group_rows(calls: Sequence[Call], values: Sequence[Json], effects: Effects) -> Iterator[PlainRead]:
    """Each item has a group's name and its number."""
    items = [item for value in values for item in value]
    if not items or not all(
        isinstance(item, dict) and len(item) == 2 and item.keys() == items[0].keys() for item in items
    ):
        return
    name, number = sorted(items[0], key=lambda field: not isinstance(items[0][field], str))
    item = "{" + ", ".join(f"{field!r}: {'key' if field == name else 'number'}" for field in items[0]) + "}"
    largest_first = all(
        a[number] >= b[number] for v in values for a, b in pairwise(v) if type(a[number]) is type(b[number]) is int
    )
    order = f".order_by({number!r}, reverse=True)" * largest_first
    for read in _summaries(calls, [{str(item[name]): item[number] for item in value} for value in values], effects):
        yield read._replace(source=f"[{item} for key, number in items({read.source})]{order}")


def _summaries(calls: Sequence[Call], values: Sequence[Json], effects: Effects) -> Iterator[PlainRead]:
    for table in _likely_tables(calls, effects):
        examples = [(c.args, table.rows(c.scope["state"]), value) for c, value in zip(calls, values, strict=True)]
        if summary := fit_summary(examples, calls[0].outcome.input_schema):
            sure_if = [summary.understood, None if table.complete else "false"]
            yield PlainRead(summary.source(table.rows_source()), summary.accuracy, sure_if)
            if summary.accuracy == 1:
                return
