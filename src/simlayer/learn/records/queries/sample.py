"""The recorded calls of one read, indexed so that a filter is cheap to try.

Every version of a row that any call could have shown gets a number, and a set of rows is an integer with those bits.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.learn.records.queries.arguments import arguments_of
from simlayer.learn.sources import value_of
from simlayer.rules.expression import MISMATCH
from simlayer.rules.limits import this_thread
from simlayer.rules.rows import TESTS, cells, comparable, is_blank

_MOST_CALLS = 240
_MOST_ROWS = 1500  # of one call; of a larger table, the two ends and the rows shown are kept
_MOST_FIELDS = 160
_DEEPEST = 3  # levels of objects inside a row
_MOST_CATEGORIES = 12
NUMBER, TIME, TEXT, FLAG = range(4)

Field = str | tuple[str, ...]
Kept = tuple[int, ...]  # a set of rows for each call


class Listing(NamedTuple):
    """One recorded call of a read.

    Attributes:
        rows: The rows that it could have shown, in the order in which the state holds them.
        shown: The position in `rows` of each item of its reply; `None` for an item that is not among them.
    """

    args: JsonObject
    rows: Sequence[Json]
    shown: Sequence[int | None]


@dataclass(eq=False)
class Call:
    """A listing in a sample. `numbers` has the number of each of `rows`, and `shown` those of the rows shown."""

    args: JsonObject
    rows: list[Json]
    numbers: list[int]
    shown: list[int]
    length: int  # of the reply, which may have items that are not among the rows

    @cached_property
    def present(self) -> int:
        return bits(self.numbers)

    @cached_property
    def shown_bits(self) -> int:
        return bits(self.shown)


def bits(numbers: Sequence[int]) -> int:
    return sum(1 << number for number in set(numbers))


class Column:
    """One field of every row. `unknown` has the rows that lack it, as one does that was only seen in part."""

    def __init__(self, field: Field, rows: Sequence[Json]) -> None:
        names = [field] if isinstance(field, str) else field
        with this_thread.budget:
            self.cells = [
                [c for name in names for c in cells(row, name) if not isinstance(c, dict | list)] for row in rows
            ]
        owners = {*names, *(name.partition(".")[0] for name in names)}
        self.unknown = bits([at for at, row in enumerate(rows) if isinstance(row, dict) and owners.isdisjoint(row)])
        self._rows: dict[tuple[Json, ...], int] = {}
        for number, found in enumerate(self.cells):
            self._rows[tuple(found)] = self._rows.get(tuple(found), 0) | 1 << number
        self.counts = Counter(cell for found in self.cells for cell in found)
        kinds = Counter(map(kind_of, self.counts))
        self.kind = kinds.most_common(1)[0][0] if kinds else None
        self.is_many = any(len(found) > 1 for found in self.cells)
        self.varies = len(self._rows) > 1
        few = len(self.counts) <= min(_MOST_CATEGORIES, self.counts.total() / 2)
        self.is_category = self.kind == FLAG or (few and self.kind != TIME)
        self._passing: dict[tuple[str, str], int] = {}

    def passing(self, test: str, value: Json) -> int:
        """The rows that `where` would keep."""
        if is_blank(value):
            return -1
        if (key := (test, repr(value))) not in self._passing:
            try:
                passes = TESTS[test](value)
                self._passing[key] = sum(rows for found, rows in self._rows.items() if passes(list(found)))
            except MISMATCH:
                self._passing[key] = 0
        return self._passing[key]


def kind_of(value: Json) -> int:
    return FLAG if isinstance(value, bool) else comparable(value)[0]


class Sample:
    """Up to some hundred distinct calls.

    Attributes:
        rows: Every version of a row, by its number.
        kept: The position of each call among the listings that were given.
    """

    def __init__(self, listings: Sequence[Listing], schema: JsonObject | None) -> None:
        self.rows: list[Json] = []
        self._by_content: dict[bytes, int] = {}
        self._by_identity: dict[int, int] = {}
        self._columns: dict[Field, Column] = {}
        self._values: dict[str, list[Json]] = {}
        self.filtered: dict[object, Kept] = {}  # what each filter keeps, once it has been tried
        self.kept = _spread(listings)
        self.calls = [self._call(listings[at]) for at in self.kept]
        self.arguments = arguments_of([call.args for call in self.calls], schema)

    def _call(self, listing: Listing) -> Call:
        shown = [at for at in listing.shown if at is not None]
        count, half = len(listing.rows), _MOST_ROWS // 2
        kept = range(count) if count <= _MOST_ROWS else sorted({*range(half), *shown, *range(count - half, count)})
        numbers = {at: self.number(listing.rows[at]) for at in kept}
        rows = [self.rows[number] for number in numbers.values()]
        return Call(listing.args, rows, list(numbers.values()), [numbers[at] for at in shown], len(listing.shown))

    def number(self, row: Json) -> int:
        if (number := self._by_identity.get(id(row))) is None:
            number = self._by_identity[id(row)] = self._by_content.setdefault(jsontext.dumps(row), len(self.rows))
            if number == len(self.rows):
                self.rows.append(row)
        return number

    def column(self, field: Field) -> Column:
        if field not in self._columns:
            self._columns[field] = Column(field, self.rows)
        return self._columns[field]

    @cached_property
    def fields(self) -> list[str]:
        """The rows' fields, shallow and common ones first."""
        step = len(self.rows) // _MOST_ROWS + 1
        counts = Counter(path for row in self.rows[::step] for path in dict.fromkeys(_paths(row, ())))
        return [".".join(path) for path in sorted(counts, key=lambda path: (len(path), -counts[path]))][:_MOST_FIELDS]

    def values(self, source: str) -> list[Json]:
        """The value of an expression of the arguments, for each call."""
        if source not in self._values:
            self._values[source] = [value_of(source, {"args": call.args}) for call in self.calls]
        return self._values[source]


def _spread(listings: Sequence[Listing]) -> list[int]:
    """The listings to learn from: no repeats, and a fair share for each combination of arguments, however rare."""
    groups: dict[frozenset[str], dict[object, int]] = {}
    for at, (args, rows, shown) in enumerate(listings):
        key = jsontext.dumps([args, len(rows), [None if p is None else rows[p] for p in shown[:20]]])
        groups.setdefault(frozenset(args), {}).setdefault(key, at)
    kept: list[int] = []
    for done, group in enumerate(sorted(groups.values(), key=len)):
        members = list(group.values())
        room = min(len(members), max(1, (_MOST_CALLS - len(kept)) // (len(groups) - done)))
        kept += [members[at * len(members) // room] for at in range(room)]
    return sorted(kept)


def _paths(value: Json, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if isinstance(value, list):
        for item in value[:5]:
            if not isinstance(item, list):
                yield from _paths(item, path)
    elif not isinstance(value, dict):
        yield path
    elif len(path) < _DEEPEST:
        for name, item in value.items():
            yield from _paths(item, (*path, name))
