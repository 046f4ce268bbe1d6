"""Choosing a read's filters, order and paging together, by changing one at a time while fewer calls come out wrong."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby
from typing import NamedTuple

from simlayer.core.jsontext import JsonObject
from simlayer.learn.records.queries.analogy import by_analogy, filtered
from simlayer.learn.records.queries.doubts import RELIABLE, understood_calls
from simlayer.learn.records.queries.filters import Filter, candidates
from simlayer.learn.records.queries.order import Order, cost_of, likely_orders, ordered
from simlayer.learn.records.queries.paging import Paging, pagings
from simlayer.learn.records.queries.sample import Call, Kept, Listing, Sample, bits
from simlayer.learn.sources import value_of

_ROUNDS = 3
_STYLES = ("contains", "is like")
_SAME_STYLE = 0.15  # a tool that searches one field by substring is likely to search its other fields so


@dataclass(frozen=True)
class Query:
    """A fitted read. Its methods take and give the source of expressions.

    Attributes:
        understood: A test of the arguments that fails where the recordings do not show what they mean.
        accuracy: The share of the calls that it reproduces.
        ordered: Whether it knows the order of the rows.
    """

    filters: tuple[Filter, ...]
    order: Order
    paging: Paging
    understood: str | None
    accuracy: float
    ordered: bool

    def matching(self, rows: str) -> str:
        """The rows that it selects, in order."""
        return ordered(filtered(rows, self.filters), self.order)

    def page(self, matching: str) -> str:
        return self.paging.applied_to(matching)

    def extras(self, matching: str) -> list[str]:
        """What a reply may say beside its rows: totals, whether there are more, and where the next page starts."""
        total, size, skip = f"len({matching})", self.paging.size, self.paging.skip
        found = [total, f"len({self.page(matching)})"]
        # The rows that were looked at: those that passed the earlier filters.
        found += [f"len({matching[: match.start()]})" for match in re.finditer(r"\.where\(", matching)]
        if size != "None":
            end = found[1] if skip == "0" else f"{skip} + {found[1]}"
            found += [size, skip, f"{end} < {total}", end, f"{end} if {end} < {total} else None"]
            found += [f"-(-{total} // {size})", f"max(1, -(-{total} // {size}))"]
            if page := self.paging.number:
                found += [page, f"{page} + 1 if {end} < {total} else None", f"{page} - 1 if {skip} else None"]
            found += [f"{skip} > 0", f"{end} >= {total}"]
        return list(dict.fromkeys(found))


class _Layout(NamedTuple):
    """The rows that a call did not show, by where an order puts them among those that it did."""

    before: int
    between: int
    after: int
    in_order: bool


def fit_query(listings: Sequence[Listing], schema: JsonObject | None = None) -> Query:
    """The query that best gives the rows that each listing showed. `schema` is the tool's input schema."""
    sample = Sample(listings, schema)
    offered, orders, pages = distinct(sample, candidates(sample)), likely_orders(sample), list(pagings(sample))

    @cache
    def layouts(order: Order) -> list[_Layout]:
        return [_layout(sample, call, order) for call in sample.calls]

    def errors(kept: Kept, order: Order, paging: Paging) -> list[int]:
        sizes, skips = ([n if type(n) is int else None for n in sample.values(s)] for s in (paging.size, paging.skip))
        parts = zip(sample.calls, kept, layouts(order), sizes, skips, strict=True)
        return [_errors(*part, paging.from_end) for part in parts]

    def loss(kept: Kept, order: Order, paging: Paging) -> float:
        return cost_of(order) + paging.cost + penalty(errors(kept, order, paging))

    def improved(first_pages: list[Paging]) -> tuple[float, list[Filter], Order, Paging]:
        filters: list[Filter] = []
        order, paging, kept = orders[0], Paging(), passing(sample, [])
        for turn in range(_ROUNDS):
            earlier = filters, order, paging
            paging = min(pages if turn else first_pages, key=partial(loss, kept, order))
            filters = choose_filters(sample, offered, filters, partial(loss, order=order, paging=paging))
            kept = passing(sample, filters, excuse_unknown=True)
            order = min(orders, key=partial(loss, kept, paging=paging))
            if turn and earlier == (filters, order, paging):
                break
        return loss(kept, order, paging) + sum(one.cost for one in filters), filters, order, paging

    # Before any filter is known, skipping rows by some number may look better than it is.
    unskipped = [paging for paging in pages if paging.skip == "0" and not paging.from_end]
    starts = [unskipped, pages] if len(unskipped) < len(pages) else [pages]
    _, filters, order, paging = min(map(improved, starts), key=lambda fit: fit[0])
    kept = passing(sample, filters)
    in_order = [layout.in_order for call, layout in zip(sample.calls, layouts(order), strict=True) if call.length > 1]
    counts = errors(kept, order, paging)
    selected = [count == (not layout.in_order) for count, layout in zip(counts, layouts(order), strict=True)]
    used = [*paging.arguments, *(argument for sort in order for argument in sort.arguments)]
    understood = understood_calls(sample, filters, used, selected)
    filters.sort(key=lambda one: (one.argument is None or one.argument.is_optional, one.test != "=="))
    filters += by_analogy(sample, filters)
    is_ordered = sum(in_order) >= RELIABLE * len(in_order)
    return Query(tuple(filters), order, paging, understood, counts.count(0) / len(counts), is_ordered)


def penalty(errors: Iterable[float]) -> float:
    """A wrong call counts as one, and a little more for each wrong row, so that one filter of two is a step forward."""
    return sum(1 + 0.3 * math.log(1 + count) for count in errors if count)


def passing(sample: Sample, filters: Iterable[Filter], excuse_unknown: bool = False) -> Kept:
    """The rows that pass all the filters, for each call."""
    kept = tuple(call.present for call in sample.calls)
    for one in filters:
        kept = tuple(map(int.__and__, kept, one.passing(sample, excuse_unknown)))
    return kept


def choose_filters(
    sample: Sample, offered: Sequence[Filter], chosen: list[Filter], loss: Callable[[Kept], float]
) -> list[Filter]:
    """Add, replace or drop one filter at a time while that pays. `loss` judges the rows kept for each call."""
    losses: dict[Kept, float] = {}

    def total(filters: list[Filter], kept: Kept) -> float:
        if kept not in losses:
            losses[kept] = loss(kept)
        styled = [one.test for one in filters if one.test in _STYLES]
        return losses[kept] + sum(one.cost for one in filters) - _SAME_STYLE * (len(styled) - len(set(styled)))

    def moves() -> Iterator[tuple[list[Filter], Kept]]:
        for one in chosen:
            yield (rest := [other for other in chosen if other is not one]), passing(sample, rest, excuse_unknown=True)
        for argument, rivals in groupby(offered, key=lambda one: one.argument):
            rest = [other for other in chosen if argument is None or other.argument is not argument]
            kept = passing(sample, rest, excuse_unknown=True)
            for one in (one for one in rivals if one not in chosen):
                yield [*rest, one], tuple(map(int.__and__, kept, one.passing(sample, excuse_unknown=True)))

    while True:
        present = chosen, passing(sample, chosen, excuse_unknown=True)
        best = min(moves(), key=lambda move: total(*move), default=present)
        if total(*best) > total(*present) - 1e-6:
            return chosen
        chosen = best[0]


def distinct(sample: Sample, filters: Iterable[Filter]) -> list[Filter]:
    """Of the filters of one argument that keep the same rows in every call, only the cheapest can be chosen."""
    cheapest: dict[object, Filter] = {}
    for one in filters:
        key = one.argument, one.test in _STYLES and one.test, one.passing(sample, excuse_unknown=True)
        if key not in cheapest or one.cost < cheapest[key].cost:
            cheapest.pop(key, None)
            cheapest[key] = one
    return list(cheapest.values())


def _layout(sample: Sample, call: Call, order: Order) -> _Layout:
    rows = value_of(ordered("rows", order), {"args": call.args, "rows": call.rows}) or []
    numbers = [sample.number(row) for row in rows]
    places = [at for at, number in enumerate(numbers) if call.shown_bits >> number & 1]
    if [numbers[at] for at in places] != call.shown or not places:
        return _Layout(0, 0, call.present & ~call.shown_bits, not call.shown)
    before, after = bits(numbers[: places[0]]), bits(numbers[places[-1] + 1 :])
    return _Layout(before, call.present & ~(before | after | call.shown_bits), after, True)


def _errors(call: Call, kept: int, layout: _Layout, size: int | None, skip: int | None, from_end: bool) -> int:
    """How many rows would have to be kept or dropped for the call to come out right."""
    before, between, after, in_order = layout
    if from_end and call.shown and in_order:
        before, after = after, before
    skip = skip or 0
    wrong = 3 * (call.shown_bits & ~kept).bit_count() + (kept & between).bit_count() + (not in_order)
    is_full = size is not None and call.length == size
    wrong += size is not None and call.length > size
    if not call.shown or not in_order:
        return wrong + (0 if is_full else max(0, (kept & after).bit_count() - skip))
    return wrong + abs((kept & before).bit_count() - skip) + (0 if is_full else (kept & after).bit_count())
