"""A theme, as typed records: a schema, ranges for its values, and ways to say them. See `docs/invent-search.md`."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from simlayer.invent.english import capitalized, plural, uncapitalized

Value = str | int | float
Row = dict[str, Value]  # `name` and every column; a reference holds the name of its parent
Rows = dict[str, dict[str, Row]]  # by table, then by name

LAST_YEAR, LARGEST = 9000, 1e12

Year = Annotated[int, Meta(ge=1000, le=LAST_YEAR)]
Amount = Annotated[float, Meta(ge=0, le=LARGEST)]
Line = Annotated[str, Meta(min_length=1)]
Templates = Annotated[list[str], Meta(min_length=1)]

TYPES = ("year", "date", "number", "choice", "text", "ref")
FEWEST_ROWS, MOST_ROWS = 300, 500


class Column(Struct, kw_only=True, eq=False, dict=True):
    label: Line
    asks: Templates
    says: Templates
    year: tuple[Year, Year] | None = None
    date: tuple[Year, Year] | None = None
    number: tuple[Amount, Amount] | None = None
    choice: Annotated[list[Line], Meta(min_length=2)] | None = None
    text: Templates | None = None
    ref: str | None = None
    after: dict[str, tuple[int, int]] = field(default_factory=dict)  # years since another column, least and most
    per: str | None = None  # `number` is a multiple of this other column
    step: Annotated[float, Meta(ge=0.001)] = 1
    most: Line | None = None
    least: Line | None = None
    of: list[str] = field(default_factory=list)
    which: list[str] = field(default_factory=list)

    def attach(self, name: str, table: "Table", parent: "Table | None") -> None:
        self.id, self.table, self._parent = name, table, parent

    @property
    def parent(self) -> "Table":
        """The table that a reference points to."""
        assert self._parent is not None
        return self._parent

    @property
    def ordered(self) -> bool:
        return bool(self.year or self.date or self.number)

    @property
    def topic(self) -> str:
        """The label as it reads inside a sentence."""
        return uncapitalized(re.sub(r" \(.*\)", "", self.label))


class Table(Struct, kw_only=True, eq=False, dict=True):
    noun: Line
    rows: Annotated[int, Meta(ge=1)]
    names: Templates
    is_: Templates = field(name="is")
    columns: dict[str, Column]
    nouns: str = ""
    short: str = ""
    kind: Literal["person", "organisation", "thing"] = "thing"
    the: bool = False
    reviewed: bool = False  # whether people write reviews of such a thing
    notes: list[str] = field(default_factory=list)
    views: list[str] = field(default_factory=list)
    news: list[str] = field(default_factory=list)
    given: list[Row] = field(default_factory=list)

    def attach(self, name: str) -> None:
        self.id = name
        self.children: list[Column] = []  # the references that point here
        self.short = self.short or self.noun.split()[-1]
        self.nouns = self.nouns or plural(self.noun)

    @property
    def label(self) -> str:
        return capitalized(self.noun)

    @property
    def references(self) -> list[Column]:
        return [column for column in self.columns.values() if column.ref]

    @property
    def attributes(self) -> list[Column]:
        return [column for column in self.columns.values() if not column.ref]

    def called(self, name: Value) -> str:
        """A name as it stands in a sentence."""
        return f"the {name}" if self.the else str(name)


class Theme(Struct, kw_only=True, eq=False, dict=True):
    """Made by `parse_theme`, which links its tables and columns to each other."""

    about: Line
    topic: Line
    tables: dict[str, Table]
    sites: list[str] = field(default_factory=list)
    words: dict[str, Templates] = field(default_factory=dict)
    background: list[Annotated[list[str], Meta(min_length=2)]] = field(default_factory=list)

    def attach(self, name: str, source: str) -> None:
        self.name = name
        self.source = source  # its data as JSON, which identifies it

    def sizes(self, total: int) -> dict[str, int]:
        """How many rows each table has in a world of `total`: its given rows or three, and its share of the rest."""
        sizes = {name: max(3, len(table.given)) for name, table in self.tables.items()}
        for _ in range(total - sum(sizes.values())):
            sizes[min(sizes, key=lambda name: sizes[name] / self.tables[name].rows)] += 1
        return sizes
