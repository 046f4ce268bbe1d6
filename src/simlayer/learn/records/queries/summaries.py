"""Reads that show no rows, but a count, sum, mean or extreme of some, in all or for each group."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from simlayer.core.jsontext import Json, JsonObject
from simlayer.learn.records.queries.analogy import by_analogy, filtered
from simlayer.learn.records.queries.doubts import understood_calls
from simlayer.learn.records.queries.filters import Filter, proposals
from simlayer.learn.records.queries.fit import choose_filters, distinct, passing, penalty
from simlayer.learn.records.queries.sample import NUMBER, TIME, Kept, Listing, Sample, bits
from simlayer.learn.sources import literal
from simlayer.rules.rows import group_by, is_blank, numbers

_TESTS = ("==", "is like", "in", "contains", ">=", "<=", ">", "<")  # with no rows to see, only the usual ones
_OF_A_FIELD = 0.7  # the cost, in calls, of an aggregate that names a field
_MOST_FIELDS = 12
_PROBES = 4  # calls
_AGGREGATES: dict[str, Callable[[list[float]], float]] = {
    "sum({0})": sum,
    "sum({0}) / len({0})": lambda found: sum(found) / len(found),
    "round(sum({0}) / len({0}), 2)": lambda found: round(sum(found) / len(found), 2),
    "max({0})": max,
    "min({0})": min,
}


@dataclass(frozen=True)
class Summary:
    """A fitted summary. `understood` and `accuracy` are as in a `Query`."""

    filters: tuple[Filter, ...]
    form: str  # an expression in which `_ROWS` stands for the rows selected
    understood: str | None
    accuracy: float

    def source(self, rows: str) -> str:
        return self.form.replace(_ROWS, filtered(rows, self.filters))


_ROWS = "\0"


@dataclass
class _Aggregate:
    form: str
    of: Callable[[int], float | None]  # its value for a set of rows
    cost: float
    _known: dict[int, float | None] = field(default_factory=dict)

    def distance(self, rows: int, wanted: float) -> float:
        if rows not in self._known:
            self._known[rows] = self.of(rows)
        value = self._known[rows]
        return (
            1
            if value is None
            else 0
            if math.isclose(value, wanted)
            else abs(value - wanted) / max(abs(value), abs(wanted))
        )


def fit_summary(
    calls: Sequence[tuple[JsonObject, Sequence[Json], Json]], schema: JsonObject | None = None
) -> Summary | None:
    """The summary that gives each call's value from its rows; `None` if none gives most of them.

    Args:
        calls: The arguments, the rows and the value: a number, or an object with a number for each group.
    """
    values = [value for _, _, value in calls]
    is_grouped = all(isinstance(value, dict) for value in values)
    shown = [number for value in values for number in (value.values() if is_grouped else [value])]
    if len(set(map(repr, shown))) < 2 or any(type(number) not in (int, float) for number in shown):
        return None
    sample = Sample([Listing(args, rows, []) for args, rows, _ in calls], schema)
    wanted = [values[at] if is_grouped else {"": values[at]} for at in sample.kept]
    key, groups = _groups(sample, wanted) if is_grouped else (None, {"": -1})
    if not groups:
        return None
    probes = [at for at, value in enumerate(wanted) if any(value.values())][:_PROBES]
    proposed = (one for each in sample.arguments if each.kind not in (None, dict) for one in proposals(sample, each))
    offered = distinct(sample, (one for one in proposed if one.test in _TESTS and _keeps_rows(sample, one, probes)))
    # The groups that each reply has not shown, and the rows and the number of each that it has.
    hidden = [~sum(rows for name, rows in groups.items() if name in value) for value in wanted]
    parts = [[(groups.get(name, 0), number) for name, number in value.items()] for value in wanted]

    def wrong_groups(kept: Kept) -> list[float]:
        missing = (
            sum(not rows & group for group, _ in part) * is_grouped for rows, part in zip(kept, parts, strict=True)
        )
        return [(rows & others).bit_count() + count for rows, others, count in zip(kept, hidden, missing, strict=True)]

    def errors(kept: Kept, aggregate: _Aggregate) -> list[float]:
        distances = (
            sum(aggregate.distance(rows & g, n) for g, n in part) for rows, part in zip(kept, parts, strict=True)
        )
        return [count + 10 * distance for count, distance in zip(wrong_groups(kept), distances, strict=True)]

    def refined(aggregate: _Aggregate) -> tuple[float, _Aggregate, list[Filter]]:
        chosen = choose_filters(sample, offered, start, lambda kept: penalty(errors(kept, aggregate)))
        cost = aggregate.cost + sum(one.cost for one in chosen)
        return cost + penalty(errors(passing(sample, chosen), aggregate)), aggregate, chosen

    start = choose_filters(sample, offered, [], lambda kept: penalty(wrong_groups(kept))) if is_grouped else []
    kept = passing(sample, start)
    count, *others = _aggregates(sample, key)
    others.sort(key=lambda aggregate: aggregate.cost + penalty(errors(kept, aggregate)))
    _, aggregate, filters = min(map(refined, [count, *others[: 1 if is_grouped else 6]]), key=lambda fit: fit[0])
    right = [not count for count in errors(passing(sample, filters), aggregate)]
    if 2 * sum(right) <= len(right) + 2 * aggregate.cost:
        return None
    form = aggregate.form
    if key is not None:
        order = f".order_by({key!r})" if all(list(value) == sorted(value) for value in wanted) else ""
        form = f"{{key: {form.replace(_ROWS, 'rows')} for key, rows in items({_ROWS}{order}.group_by({key!r}))}}"
    understood = understood_calls(sample, filters, [], right)
    return Summary((*filters, *by_analogy(sample, filters)), form, understood, sum(right) / len(right))


def _keeps_rows(sample: Sample, one: Filter, calls: Sequence[int]) -> bool:
    """A quick test of a filter: a number other than 0 comes from some rows."""
    column, values = sample.column(one.field), sample.values(one.value)
    given = [values[at] for at in calls if not is_blank(values[at])]
    return not given or any(column.passing(one.test, value) for value in given)


def _groups(sample: Sample, wanted: list[JsonObject]) -> tuple[str | None, dict[str, int]]:
    """The field whose values are the keys of the replies, and the rows that have each value."""
    keys = {name for value in wanted for name in value}
    for name in sample.fields + [f"{name}.date" for name in sample.fields if sample.column(name).kind == TIME]:
        if 10 * len(keys & {str(value) for value in sample.column(name).counts}) >= 9 * len(keys):
            return name, {key: bits([*map(sample.number, rows)]) for key, rows in group_by(sample.rows, name).items()}
    return None, {}


def _aggregates(sample: Sample, key: str | None) -> Iterator[_Aggregate]:
    yield _Aggregate(f"len({_ROWS})", int.bit_count, 0)
    for name in [name for name in sample.fields if name != key and sample.column(name).varies][:_MOST_FIELDS]:
        column = sample.column(name)
        for value in column.counts if column.is_category else ():
            form = f"len({_ROWS}.where({name!r}, '==', {literal(value)}))"
            yield _Aggregate(form, _counter(column.passing("==", value)), _OF_A_FIELD)
        if column.kind == NUMBER:
            found = [numbers([cells], "") for cells in column.cells]
            for form, combine in _AGGREGATES.items():
                yield _Aggregate(form.format(f"{_ROWS}.numbers({name!r})"), _combiner(found, combine), _OF_A_FIELD)


def _counter(matching: int) -> Callable[[int], float | None]:
    return lambda rows: (rows & matching).bit_count()


def _combiner(found: list[list[float]], combine: Callable[[list[float]], float]) -> Callable[[int], float | None]:
    def value(rows: int) -> float | None:
        picked = []
        while rows:
            picked += found[at := rows.bit_length() - 1]
            rows ^= 1 << at
        return combine(picked) if picked or combine is sum else None

    return value
