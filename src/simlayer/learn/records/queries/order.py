"""The order of a read's rows, as a series of stable sorts. It shows in the replies alone, whatever the filters are."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, pairwise

from simlayer.core.jsontext import Json
from simlayer.learn.records.queries.arguments import Argument
from simlayer.learn.records.queries.filters import name_match
from simlayer.learn.records.queries.sample import TEXT, Call, Sample
from simlayer.learn.sources import literal, value_of
from simlayer.rules.rows import comparable, sort_keys

_MOST_CALLS = 50
_MOST_ITEMS = 12  # of each reply
_MOST_FIELDS = 30
_MOST_SORTS = 3
_MOST_RIVALS = 5
# What each costs, in replies whose order it must set right. A reply of two items is in any order by chance.
_REVERSAL, _FIELD, _NAMED_FIELD, _RANKING = 0.4, 0.7, 0.3, 1.5
_TIE_BREAK = 0.8


@dataclass(frozen=True)
class Sort:
    """`call` is the source that follows the rows, such as `.order_by('id')`."""

    call: str
    cost: float
    arguments: tuple[Argument, ...] = ()


Order = tuple[Sort, ...]


def ordered(rows: str, order: Order) -> str:
    return rows + "".join(sort.call for sort in order)


def cost_of(order: Order) -> float:
    return sum(sort.cost for sort in order) + _TIE_BREAK * max(0, sum(not sort.arguments for sort in order) - 1)


def likely_orders(sample: Sample) -> list[Order]:
    """The orders that best fit the replies, best first. Which rows a limit cuts off may yet tell them apart."""
    calls = [call for call in sample.calls if len(call.shown) > 1]
    calls = calls[:: len(calls) // _MOST_CALLS + 1]
    replies = [(call.args, *_items(sample, call)) for call in calls]
    losses: dict[Order, float] = {}

    def loss(order: Order) -> float:
        if order not in losses:
            source = ordered("rows", order)
            disorder = (_disorder(value_of(source, {"args": args, "rows": rows}), at) for args, rows, at in replies)
            losses[order] = cost_of(order) + sum(disorder)
        return losses[order]

    sorts = list(_sorts(sample, calls))
    rivals: list[Order] = sorted([(), *((sort,) for sort in sorts)], key=loss)[:_MOST_RIVALS]
    for best in rivals[:2]:
        while len(best) < _MOST_SORTS and loss(best) > cost_of(best):
            longer = min((order for sort in sorts for order in ((*best, sort), (sort, *best))), key=loss)
            if loss(longer) >= loss(best):
                break
            rivals.append(best := longer)
    return sorted(dict.fromkeys([*rivals, (), (sorts[0],)]), key=loss)


def _items(sample: Sample, call: Call) -> tuple[list[Json], dict[int, int]]:
    """Some of the rows shown, in the state's order, and the place of each in the reply by its identity."""
    places = {row: at for at, row in enumerate(call.shown[:: len(call.shown) // _MOST_ITEMS + 1])}
    rows = [sample.rows[row] for row in call.numbers if row in places]
    return rows, {id(sample.rows[row]): at for row, at in places.items()}


def _disorder(rows: list[Json] | None, places: dict[int, int]) -> float:
    """0 for the reply's order. Otherwise the share of pairs out of order counts too, to reward a first sort of two."""
    pairs = [places[id(a)] > places[id(b)] for a, b in combinations(rows or (), 2)]
    return 2 if not pairs else 0.5 + 2 * sum(pairs) / len(pairs) if any(pairs) else 0


def _sorts(sample: Sample, calls: list[Call]) -> Iterator[Sort]:
    yield Sort("[::-1]", _REVERSAL)
    directions = list(_directions(sample))
    for test, argument in directions:
        yield Sort(f"[::-1 if {test} else 1]", _REVERSAL, (argument,))
    fields = [field for field in sample.fields if sample.column(field).varies and not sample.column(field).is_many]
    fields = fields[:_MOST_FIELDS]
    keys: list[tuple[str, float, tuple[Argument, ...]]] = []
    for argument in sample.arguments:
        if named := _named_fields(sample, argument, fields):
            keys.append((named, _NAMED_FIELD if named == argument.source else _RANKING, (argument,)))
    for at, field in enumerate(fields):
        # Of fields that rise together, the first number or time is likelier to be the key than an address made from it.
        cost = _FIELD + 0.001 * at + 0.05 * (sample.column(field).kind == TEXT)
        keys.append((repr(field), cost, ()))
        if ranks := _ranks(sample, field, calls):
            yield Sort(f".order_by({field!r}, by={literal(ranks)})", _RANKING)
    texts = {repr(field) for field in fields if sample.column(field).kind == TEXT}
    for key, cost, arguments in keys:
        for by in ("", ", by='natural'")[: 1 + (key in texts or bool(arguments))]:
            extra = cost + 0.1 * bool(by)
            yield Sort(f".order_by({key}{by})", extra, arguments)
            yield Sort(f".order_by({key}, reverse=True{by})", extra + 0.01, arguments)
            for test, argument in directions:
                yield Sort(f".order_by({key}, reverse={test}{by})", extra + 0.1, (*arguments, argument))


def _directions(sample: Sample) -> Iterator[tuple[str, Argument]]:
    """Tests of an argument with two values, which may say that the order descends."""
    for argument in sample.arguments:
        if argument.kind is bool:
            yield f"bool({argument.source})", argument
            yield f"not {argument.or_default(True)}", argument
        elif argument.kind is str and any(str(value).lower().startswith(("asc", "desc")) for value in argument.counts):
            for value in list(dict.fromkeys([*argument.counts, *argument.enum]))[:3]:
                yield f"{argument.source} {'==' if str(value).lower().startswith('desc') else '!='} {value!r}", argument


def _named_fields(sample: Sample, argument: Argument, fields: list[str]) -> str | None:
    """An expression for the fields that an argument says to sort by: its own value, or what that stands for."""
    if argument.kind not in (str, list) or not fields:
        return None
    texts = [
        v for value in argument.given for v in (value if isinstance(value, list) else [value]) if isinstance(v, str)
    ]
    if 2 * sum(all(field in sample.fields for field, _ in sort_keys(text)) for text in texts) > len(texts):
        return argument.source
    if not argument.is_choice:
        return None
    table = {}
    for value in argument.counts:
        calls = [call for given, call in zip(argument.values, sample.calls, strict=True) if given == value]
        steps = [step for call in calls for step in pairwise(call.shown[:_MOST_ITEMS])]
        keys = [sign + field for field in fields for sign in ("", "-") if _rises(sample, field, steps, sign)]
        if keys:
            table[value] = max(keys, key=lambda key: name_match(str(value), key))
    return f"{literal(table)}.get(str({argument.source}))" if len(set(table.values())) > 1 else None


def _rises(sample: Sample, field: str, steps: list[tuple[int, int]], sign: str) -> bool:
    found = sample.column(field).cells
    pairs = [(comparable(found[a][0]), comparable(found[b][0])) for a, b in steps if found[a] and found[b]]
    moves = [(a < b) != bool(sign) for a, b in pairs if a != b]
    return len(moves) > 1 and all(moves)


def _ranks(sample: Sample, field: str, calls: list[Call]) -> list[Json]:
    """The values of a field such as a priority, in the order in which the replies have them, if they agree on one."""
    column = sample.column(field)
    if not column.is_category or column.kind != TEXT:
        return []
    earlier = Counter[tuple[Json, Json]]()
    for call in calls:
        earlier.update(combinations(dict.fromkeys(cell for row in call.shown for cell in column.cells[row]), 2))
    values = list(dict.fromkeys(value for pair in earlier for value in pair))
    return sorted(values, key=lambda value: sum(earlier[other, value] > earlier[value, other] for other in values))
