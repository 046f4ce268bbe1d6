"""What the passes of the records learner hand to each other: calls, tables, and where replies show records."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Final, NamedTuple

from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import ABSENT, FrozenDict, KeyPath, get_in
from simlayer.learn.decode import Shape
from simlayer.learn.sources import joined_source, path_source, scalar_at
from simlayer.rules.expression import Scope
from simlayer.rules.spec import ChangeSpec

EACH: Final = -1  # in the path of a site, every item of a list
HIDDEN: Final = "_"  # begins the name of a column that calls give and replies do not show
WHOLE: Final = ""  # the one field of a site whose reply is a bare value or list
UNSHOWN_TIME: Final = 1.99e9  # `now` while the calls are pieced together: later than any time that a reply shows

Key = tuple[Json, ...]


def spelled(key: Key) -> str:
    """A key as the state has it."""
    return "/".join(map(str, key))


@dataclass(eq=False)
class Timeline:
    """The calls that one back end got, in order: an episode, or all of them if it was never reset."""

    state: FrozenDict  # as given by the episode or the world
    calls: list["Call"] = field(default_factory=list)


@dataclass(eq=False)
class Call:
    """A recorded call with its decoded reply."""

    timeline: Timeline
    episode: int
    number: int  # its place among all calls
    args: JsonObject
    text: str
    data: Json
    outcome: "Outcome"
    scope: Scope = field(default_factory=dict)  # what a rule would see; `state` is the state after the changes
    items: list["Call"] = field(default_factory=list)  # for a batch, a call for each item

    def at(self, path: KeyPath) -> Json:
        """The value at a path that starts with `args`, `reply` or a variable."""
        root = self.args if path[0] == "args" else self.data if path[0] == "reply" else self.scope.get(str(path[0]))
        return get_in(root, path[1:])

    def key_at(self, paths: Iterable[KeyPath]) -> Key:
        """The values at some paths, with `None` for any that cannot be part of a key."""
        return tuple(scalar_at(self.at(path), ()) for path in paths)


class ChosenFields(NamedTuple):
    """Where a reply shows the fields that an argument names, and an expression that picks them from `row`."""

    path: KeyPath
    source: str


class NewRecords(NamedTuple):
    """What a batch needs to make a record of each item, under a key that the server chooses."""

    variable: str  # that holds the records
    let: JsonObject
    shown_lets: JsonObject
    change: list[ChangeSpec]


@dataclass(eq=False)
class Outcome:
    """The calls of one tool that ended in the same way. It becomes a rule."""

    shape: Shape
    input_schema: JsonObject
    read_only: bool  # by the tool's own hint, or since no reply bore out its changes
    calls: list[Call] = field(default_factory=list)
    sites: list["Site"] = field(default_factory=list)
    targets: list["Target"] = field(default_factory=list)
    inserted: "Target | None" = None
    let: JsonObject = field(default_factory=dict)
    shown_lets: JsonObject = field(default_factory=dict)  # where a real reply shows the variables that are made up
    change: list[ChangeSpec] = field(default_factory=list)
    deleted: "Target | None" = None
    items: "Outcome | None" = None  # for a batch, the outcome of each item
    item_of: str | None = None  # for that one, the argument that holds the item in place of the list
    item_results: KeyPath | None = None  # and the reply's list with a result for each item, which is that call's data
    new_records: "NewRecords | None" = None  # for that one too, if the server chooses each item's key
    chosen: ChosenFields | None = None

    @property
    def tool(self) -> str:
        return self.shape.tool


class Sighting(NamedTuple):
    """An object in a reply, or with no call, a row of a given state."""

    timeline: Timeline
    call: Call | None
    value: JsonObject


@dataclass(eq=False)
class Site:
    """A place in the replies of one outcome at which there are objects."""

    outcome: Outcome
    path: KeyPath
    sightings: list[Sighting] = field(default_factory=list)
    table: "Table" = field(init=False)
    columns: dict[str, str] = field(default_factory=dict)  # the table's column, for each field that is one
    bound: dict[str, KeyPath] = field(default_factory=dict)  # the argument that gives each column that it does not show
    embedded: bool = False  # it lies inside another record
    is_whole_reply: bool = False  # the reply is no object, but the value of one column
    on_request: dict[str, str] = field(default_factory=dict)  # the argument that asks for each further field
    wrappers: dict[str, list[str]] = field(default_factory=dict)  # the fields under each name, if it groups them all

    @property
    def is_list(self) -> bool:
        return EACH in self.path

    @cached_property
    def usual_columns(self) -> list[str]:
        """The columns that it always shows."""
        return [column for name, column in self.columns.items() if all(name in each.value for each in self.sightings)]

    @cached_property
    def counts(self) -> Counter[Call | None]:
        """How many objects each call showed."""
        return Counter(sighting.call for sighting in self.sightings)

    def path_of(self, name: str) -> KeyPath:
        """Where a field is in one of its objects."""
        return next(((wrapper, name) for wrapper, names in self.wrappers.items() if name in names), (name,))

    def row(self, sighting: Sighting) -> JsonObject:
        """What a sighting tells of the record, under the table's names."""
        row = {self.columns[name]: value for name, value in sighting.value.items() if name in self.columns}
        if sighting.call is not None:
            row |= {name: value for name, path in self.bound.items() if (value := sighting.call.at(path)) is not ABSENT}
        return row


@dataclass(eq=False)
class Table:
    """A collection of records in the state. Unless a given state makes it a list, it is an object of rows by key."""

    place: KeyPath = ()
    key: tuple[KeyPath, ...] = ()
    columns: list[str] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)
    given: list[Sighting] = field(default_factory=list)  # a sample of its rows, if a given state has it
    is_list: bool = False
    complete: bool = True  # a record that is not in it does not exist
    noun: str = "record"

    @property
    def name(self) -> str:
        return str(self.place[-1])

    @cached_property
    def known_keys(self) -> set[Key]:
        """The keys that replies show or a state has. It is for use once the key is chosen."""
        rows = [each.value for each in self.given] + [site.row(each) for site in self.sites for each in site.sightings]
        return {key for row in rows if (key := self.key_of(row))}

    def key_of(self, row: JsonObject) -> Key | None:
        key = tuple(get_in(row, path) for path in self.key)
        return key if all(type(part) in (str, int) for part in key) else None

    def rows(self, state: Json) -> list[JsonObject]:
        rows = get_in(state, self.place, [])
        return list(rows.values()) if isinstance(rows, dict) else rows

    def row_in(self, state: Json, key: Key | None) -> JsonObject | None:
        if self.is_list or key is None:
            return next((row for row in self.rows(state) if self.key_of(row) == key), None)
        row: JsonObject | None = get_in(state, (*self.place, spelled(key)), None)
        return row

    def source(self, root: str = "state") -> str:
        return path_source(root, self.place)

    def rows_source(self, root: str = "state") -> str:
        return self.source(root) if self.is_list else f"values({self.source(root)})"

    def key_source(self, by: dict[KeyPath, str]) -> str:
        return joined_source([by[path] for path in self.key])

    def key_in(self, row: str) -> dict[KeyPath, str]:
        """Each part of the key, as an expression over the variable `row`."""
        return {path: path_source(row, path) for path in self.key}

    def row_source(self, by: dict[KeyPath, str], root: str = "state") -> str:
        """The row whose fields have the values of these expressions. By its key, it is also a place to change."""
        if self._is_indexed(by):
            return f"{self.source(root)}[{self.key_source(by)}]"
        ((path, value),) = by.items()
        return f"find({self.rows_source(root)}, {path[0]!r}, {value})"

    def has_source(self, by: dict[KeyPath, str], root: str = "state") -> str:
        if self._is_indexed(by):
            return f"{self.key_source(by)} in {self.source(root)}"
        ((path, value),) = by.items()
        return f"{value} in pluck({self.rows_source(root)}, {path[0]!r})"

    def _is_indexed(self, by: dict[KeyPath, str]) -> bool:
        return not self.is_list and by.keys() == set(self.key)


@dataclass(eq=False)
class Target:
    """The record that each call of an outcome names or makes."""

    table: Table
    by: dict[KeyPath, KeyPath]  # for each field that picks the record, where in the call or the reply its value is
    site: Site | None = None  # where the reply shows it
    variable: str = ""
    is_optional: bool = False  # the call succeeds without it, and its variable is then null

    @property
    def is_named(self) -> bool:
        """Whether the arguments pick it."""
        return bool(self.by) and all(path[0] == "args" for path in self.by.values())

    @property
    def is_given(self) -> bool:
        """Whether it is known before the reply: the arguments pick it, or a record that they pick refers to it."""
        return bool(self.by) and all(path[0] != "reply" for path in self.by.values())

    def uses_all_of(self, call: Call, others: Sequence["Target"] = ()) -> bool:
        """Whether a call has no arguments but those that pick this record, or the others, and fixed options."""
        picking = {path[1] for target in (self, *others) for path in (*target.by.values(), *target.bound)}
        alike = call.outcome.calls[:20]
        picking |= {
            name for name, value in call.args.items() if sum(c.args.get(name) == value for c in alike) == len(alike) > 2
        }
        return all(name in picking or value is None for name, value in call.args.items())

    @property
    def bound(self) -> list[KeyPath]:
        """The arguments that say where the record belongs."""
        return [path for site in self.table.sites for path in site.bound.values()]

    @property
    def sources(self) -> dict[KeyPath, str]:
        return {name: path_source(str(path[0]), path[1:]) for name, path in self.by.items()}

    @property
    def place(self) -> str:
        """Its place in the state, once its variable is set."""
        return self.table.row_source(self.table.key_in(self.variable))
