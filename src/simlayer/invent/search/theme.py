"""A theme, as typed records: a schema, ranges for its values, and ways to say them. See `docs/reference/schema.md`."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from simlayer.core.english import capitalize, plural, uncapitalize

Value = str | int | float
Row = dict[str, Value]  # `name` and every column; a reference holds the name of its parent
Rows = dict[str, dict[str, Row]]  # by table, then by name

LAST_YEAR, LARGEST = 9000, 1e12

Year = Annotated[int, Meta(ge=1000, le=LAST_YEAR)]
Amount = Annotated[float, Meta(ge=0, le=LARGEST)]
Line = Annotated[str, Meta(min_length=1)]
Templates = Annotated[list[str], Meta(min_length=1)]
Case = Literal["lower", "upper"]

TYPES = ("year", "date", "number", "choice", "text", "ref")
FEWEST_ROWS, MOST_ROWS = 300, 500
CODE = r"[^\s|']*\w"  # the form of an identifier or a version

_UNIT = re.compile(r" \((.*)\)")


class Column(Struct, kw_only=True, eq=False, dict=True):
    """One fact about a row. It has exactly one of `year`, `date`, `number`, `choice`, `text` and `ref`.

    Attributes:
        label: The heading, with its unit in parentheses.
        asks: Questions for the value.
        says: Statements of it: a predicate, or a sentence that has `<it>` or `<its>` or starts with `<>`.
        year: The lowest and highest year.
        date: The lowest and highest year.
        number: The lowest and highest value.
        choice: The possible values.
        text: Templates for the value.
        code: The `text` is an identifier or a version: one word, in this case wherever it stands.
        ref: The table of the row's parent. It needs `of` and `which`.
        after: The least and most years since an earlier column, as in `{maker.founded: [1, 90]}`. The least wins over
            the range.
        per: An earlier number that the range multiplies.
        step: The value is rounded to a multiple of this.
        most: The superlative for the highest, used in comparisons.
        least: The same for the lowest.
        of: The parent, described by its child.
        which: The children, described by their parent.
    """

    label: Line
    asks: Templates
    says: Templates
    year: tuple[Year, Year] | None = None
    date: tuple[Year, Year] | None = None
    number: tuple[Amount, Amount] | None = None
    choice: Annotated[list[Line], Meta(min_length=2)] | None = None
    text: Templates | None = None
    code: Case | None = None
    ref: str | None = None
    after: dict[str, tuple[int, int]] = field(default_factory=dict)
    per: str | None = None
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
        return uncapitalize(_UNIT.sub("", self.label))

    @property
    def headings(self) -> dict[str, str]:
        """What a list of fields may call it, by the slot's name in `styles.yaml`."""
        unit = _UNIT.search(self.label) if self.number else None
        return {
            "label": self.label,
            "measure": _UNIT.sub("", self.label) if unit else self.label,
            "unit": f" {unit[1]}" if unit else "",
            "key": "_".join(re.findall(r"\w+", self.label.lower().replace("'", ""))) or self.id,
        }


class Table(Struct, kw_only=True, eq=False, dict=True):
    """One kind of thing in a theme. Every row has a unique `name`.

    Attributes:
        noun: What a row is called.
        rows: The table's size relative to the others.
        names: Templates for a row's name.
        is_: Templates that describe a row, such as "a church bell".
        code: Names are identifiers: one word, in this case wherever they stand.
        variants: With `code`, templates for a name that is nearly another row's, such as `<name>-mini`.
        nouns: The plural, if it is irregular.
        short: The noun for a second mention, if it is not the last word.
        the: Whether names take "the".
        reviewed: Whether people review such a thing.
        notes: Neutral sentences that give no column away.
        views: The same in the first person.
        news: Each is `HEADLINE // FIRST SENTENCE`, with `<name>` in the headline.
        given: Rows that every world has. Columns left out are drawn, and a `ref` names a given row.
    """

    noun: Line
    rows: Annotated[int, Meta(ge=1)]
    names: Templates
    is_: Templates = field(name="is")
    columns: dict[str, Column]
    code: Case | None = None
    variants: list[str] = field(default_factory=list)
    nouns: str = ""
    short: str = ""
    kind: Literal["person", "organisation", "thing"] = "thing"
    the: bool = False
    reviewed: bool = False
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
        return capitalize(self.noun)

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
    """The top level of a theme's file: a schema, ranges for its values, and ways to say them.

    Attributes:
        about: The subject, in a line.
        topic: The subject, as a word or two in lower case.
        tables: Each comes after those that it refers to.
        sites: Stems for the names of sites.
        words: Further template slots, each a list of templates.
        background: Articles, each a list of a title and paragraphs.
    """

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
