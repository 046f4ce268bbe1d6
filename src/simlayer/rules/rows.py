"""Selecting and ordering rows: the functions that make a rule read like a query.

A field is a name, or a path with dots. A path goes through every item of a list (`labels.name`), and ends in `date` or
`hour` for that part of a time. The empty path is the row itself.
"""

import fnmatch
import operator
import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import FrozenList
from simlayer.rules.limits import ITEM, bounded, this_thread

CellTest = Callable[[list[Json]], bool]  # judges the values that a row has for a field

_FEWEST_REMEMBERED, _MOST_REMEMBERED = 30, 2000  # rows; fewer are quick to filter, and more would hold much memory
_MOST_HELD = 500_000  # rows in all; each is a reference of 8 bytes
_NUMBER = re.compile(r"-?\d{1,18}(\.\d+)?")
_TIME = re.compile(r"\d{4}-\d\d-\d\d")
_SORT_KEY = re.compile(r"([-+]?)(.*?)(?:[: ](asc|desc))?", re.IGNORECASE | re.DOTALL)
_TIME_PARTS: dict[str, Callable[[datetime], Json]] = {
    "date": lambda moment: moment.date().isoformat(),
    "hour": lambda moment: moment.hour,
}


def cells(row: Json, field: str) -> list[Json]:
    """The values that `row` has for `field`, nulls apart."""
    if not field or (isinstance(row, dict) and field in row):
        value = row[field] if field else row
        if not isinstance(value, list):
            return [] if value is None else [value]
        return _spread([value])
    found = [row]
    for name in field.split("."):
        found = _spread([_part(value, name) for value in found])
    return found


def _part(value: Json, name: str) -> Json:
    if isinstance(value, dict):
        return value.get(name)
    if name in _TIME_PARTS and isinstance(value, str) and (moment := _time(value)):
        return _TIME_PARTS[name](moment)
    return None


def _spread(values: list[Json]) -> list[Json]:
    spread = []
    for value in values:
        if isinstance(value, list):
            this_thread.budget.spend(ITEM * len(value))
            spread += [item for item in value if item is not None]
        elif value is not None:
            spread.append(value)
    return spread


def _time(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text) if _TIME.match(text) else None
    except ValueError:
        return None


def comparable(value: Json) -> tuple[int, Json]:
    """A kind (0 for numbers, 1 for times, 2 for text) and a value to order by. Text may spell a number or a time."""
    if isinstance(value, int | float):
        return 0, value
    if not isinstance(value, str):
        raise TypeError("a list or an object has no order")
    return _comparable_text(value) if len(value) < 40 else (2, value)


@lru_cache(maxsize=1 << 16)
def _comparable_text(text: str) -> tuple[int, Json]:
    if number := _NUMBER.fullmatch(text):
        return 0, float(text) if number[1] else int(text)
    return (1, seconds(text)) if _time(text) else (2, text)


def _texts(values: list[Json]) -> list[str]:
    return [str(value).lower() for value in values if not isinstance(value, dict | list)]


def _wanted(value: Json) -> list[Json]:
    """A list's items, or the parts of text with commas between them."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",")]
    return value if isinstance(value, list) else [value]


def _ordered(compare: Callable[[Json, Json], bool]) -> Callable[[Json], CellTest]:
    def build(value: Json) -> CellTest:
        kind, bound = comparable(value)
        return lambda found: any(k == kind and compare(cell, bound) for k, cell in map(comparable, found))

    return build


def _any_of(value: Json) -> CellTest:
    wanted = _wanted(value)
    return lambda found: any(cell in wanted for cell in found)


def _all_of(value: Json) -> CellTest:
    wanted = _wanted(value)
    return lambda found: all(item in found for item in wanted)


def _none_of(value: Json) -> CellTest:
    has_any = _any_of(value)
    return lambda found: not has_any(found)


def _text(compare: Callable[[str, str], bool]) -> Callable[[Json], CellTest]:
    def build(value: Json) -> CellTest:
        (needle,) = _texts([value])
        return lambda found: any(compare(text, needle) for text in _texts(found))

    return build


def _words(combine: Callable[..., bool]) -> Callable[[Json], CellTest]:
    def build(value: Json) -> CellTest:
        words = str.lower(value).split()
        return lambda found: combine(map(" ".join(_texts(found)).__contains__, words))

    return build


def _exact_text(compare: Callable[[str, str], bool]) -> Callable[[Json], CellTest]:
    return lambda value: lambda found: any(isinstance(cell, str) and compare(cell, value) for cell in found)


# Each builds a test of a row's cells from the value that the query gives.
TESTS: dict[str, Callable[[Json], CellTest]] = {
    "==": lambda value: lambda found: value in found,
    "!=": lambda value: lambda found: value not in found,
    "<": _ordered(operator.lt),
    "<=": _ordered(operator.le),
    ">": _ordered(operator.gt),
    ">=": _ordered(operator.ge),
    "in": _any_of,
    "not in": _none_of,
    "has all": _all_of,
    "is set": lambda value: lambda found: any(cell not in ("", False) for cell in found) == bool(value),
    "is like": _text(operator.eq),
    "contains": _text(operator.contains),
    "has all words": _words(all),
    "has any word": _words(any),
    "contains exactly": _exact_text(operator.contains),
    "starts with": _exact_text(str.startswith),
    "matches": _exact_text(fnmatch.fnmatchcase),
}


def is_blank(value: Json) -> bool:
    """Whether a filter with this value is one that the caller left out."""
    return value is None or value in ("", [])


def where(rows: list[Json], field: str | list[str], test: str, value: Json, unless: Json = None) -> list[Json]:
    """The rows whose `field`, or one of several, passes `test`. A blank value, or the value `unless`, keeps all."""
    if test not in TESTS:
        raise ValueError(f"{test!r} is not a test; use one of {', '.join(TESTS)}")
    if is_blank(value) or value == unless:
        return rows if type(rows) is FrozenList else list(rows)
    this_thread.budget.spend(ITEM * len(rows))
    if type(rows) is not FrozenList or not _FEWEST_REMEMBERED <= len(rows) <= _MOST_REMEMBERED:
        return _selected(rows, field, test, value)
    return _remembered.selected(rows, field, test, value)


class _Selections:
    """Results of `where` on lists that cannot change, since learning replays each query many times on one table.

    A table is held so that its `id` stays its own. Each write makes a new one, so all is dropped at `_MOST_HELD` rows.
    """

    def __init__(self) -> None:
        self._tables: dict[int, tuple[list[Json], dict[str, list[Json]]]] = {}
        self._held = 0

    def selected(self, rows: list[Json], *query: Json) -> list[Json]:
        if self._held > _MOST_HELD:
            self._tables, self._held = {}, 0
        results = self._tables.setdefault(id(rows), (rows, {}))[1]
        if (spelling := repr(bounded(list(query)))) not in results:
            self._held += 0 if results else len(rows)
            results[spelling] = FrozenList(_selected(rows, *query))
            self._held += len(results[spelling]) + len(spelling)
        return results[spelling]


_remembered = _Selections()


def _selected(rows: list[Json], field: str | list[str], test: str, value: Json) -> list[Json]:
    passes = TESTS[test](value)
    if test == "==" and isinstance(field, str) and field and "." not in field:
        # Most rows of a large table fail the first equality, and this drops them with no call each.
        rows = [row for row in rows if (cell := dict.get(row, field)) == value or isinstance(cell, list)]
    if isinstance(field, str):
        return _passing(rows, field, passes)
    this_thread.budget.spend(len(rows) * len(field))
    return [row for row in rows if passes([cell for name in field for cell in cells(row, name)])]


def _passing(rows: list[Json], field: str, passes: CellTest) -> list[Json]:
    """The rows of a large table share few dates and categories, so each text is judged once."""
    kept, verdicts = [], dict[str, bool]()
    for row in rows:
        cell = row.get(field) if field and isinstance(row, dict) else None
        if type(cell) is not str:
            verdict = passes(cells(row, field))
        elif cell in verdicts:
            verdict = verdicts[cell]
        else:
            verdict = verdicts[cell] = passes([cell])
        if verdict:
            kept.append(row)
    return kept


def where_each(rows: list[Json], filters: JsonObject | None, tests: dict[str, str] | None = None) -> list[Json]:
    """The rows that equal each entry of `filters`. `tests` has other tests by a key's form: `{'min_*': '>='}`."""
    for key, value in dict.items(filters or {}):
        field, test = key, "=="
        for form, other in dict.items(tests or {}):
            prefix, _, suffix = form.partition("*")
            if key.startswith(prefix) and key.endswith(suffix):
                field, test = key.removeprefix(prefix).removesuffix(suffix), other
                break
        rows = where(rows, field, test, value)
    return rows


def sort_keys(fields: str | list[str]) -> list[tuple[str, bool]]:
    """Each field that text such as `-age,name`, `age desc` or `age:desc` names, and whether it descends."""
    keys = [_SORT_KEY.fullmatch(part) for part in _wanted(fields)]
    return [(key[2], key[1] == "-" or (key[3] or "").lower() == "desc") for key in keys if key]


def order_by(rows: list[Json], fields: str | list[str] | None, reverse: bool = False, by: Json = None) -> list[Json]:
    """The rows in the order of `fields`. Ties keep their order, and rows that lack the field come last.

    `by` is `natural` to ignore case and read digits as numbers, or a list of the field's values in their order.
    """
    rows = list(rows)
    rank = _natural if by == "natural" else comparable if by is None else _ranking(by)
    for field, descending in reversed([] if fields is None else sort_keys(fields)):
        this_thread.budget.spend(ITEM * len(rows))
        ranks: list[Json] = [rank(found[0]) if (found := cells(row, field)) else None for row in rows]
        ranked = [at for at, value in enumerate(ranks) if value is not None]
        ranked.sort(key=ranks.__getitem__, reverse=descending != bool(reverse))
        rows = [rows[at] for at in ranked] + [row for row, value in zip(rows, ranks, strict=True) if value is None]
    return rows


def group_by(rows: list[Json], field: str) -> dict[str, list[Json]]:
    """The rows that have each value of `field`."""
    this_thread.budget.spend(ITEM * len(rows))
    groups: dict[str, list[Json]] = {}
    for row in rows:
        for value in cells(row, field):
            groups.setdefault(value if isinstance(value, str) else jsontext.canonical(bounded(value)), []).append(row)
    return groups


def numbers(rows: list[Json], field: str) -> list[float]:
    """The numbers that the rows have for `field`, also where text spells them."""
    return [value for row in rows for kind, value in map(comparable, cells(row, field)) if kind == 0]


def seconds(text: str) -> float:
    """An ISO time or date in seconds since 1970. One that names no zone is in UTC."""
    moment = datetime.fromisoformat(text)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _natural(value: Json) -> Json:
    parts = re.split(r"(\d{1,18})", str(bounded(value)).lower())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)]


def _ranking(values: list[Json]) -> Callable[[Json], Json]:
    ranks = {value: at for at, value in enumerate(values)}
    return lambda value: ranks.get(value, len(ranks))
