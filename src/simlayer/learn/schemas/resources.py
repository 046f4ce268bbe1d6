"""A resource: records of one kind, and the tools that work on them."""

from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, field
from typing import Literal

from simlayer.core.english import plural, singular
from simlayer.core.jsontext import Json, JsonObject, as_object
from simlayer.core.state import get_in
from simlayer.learn.schemas.shapes import Shape
from simlayer.learn.schemas.tables import LearnedTable, Table
from simlayer.learn.schemas.values import snake, stated

Role = Literal["create", "read", "list", "update", "replace", "delete", "clear", "count", "act"]
Reply = Callable[[Json], JsonObject]  # from the template of a body, the keys of a rule that replies with it

_ENVELOPES = ("data", "result", "results", "item", "items", "record", "records", "payload", "value", "values")
_LISTS = (*_ENVELOPES, "entries", "rows", "content", "elements", "nodes", "hits")
_NAMES = ("name", "slug", "key", "username", "login", "code", "sku", "handle")
_NUMBERS = ("number", "index", "iid", "no")


@dataclass
class View:
    """A request or a reply that may hold a record, or a list of them, at `path`."""

    shape: Shape
    example: Json = None
    path: tuple[str, ...] = ()
    is_form: bool = False  # in a form, text that looks like a number arrives as one

    @property
    def inner(self) -> Shape:
        shape = self.shape
        for name in self.path:
            shape = shape.fields[name]
        return shape

    @property
    def record(self) -> Shape:
        return self.inner.item if self.inner.type == "array" else self.inner

    @property
    def record_example(self) -> JsonObject:
        shown = [self.example, *stated(self.shape)]
        found = [*(get_in(each, self.path, None) for each in shown), *stated(self.inner), *stated(self.record)]
        return as_object(next((each[0] if isinstance(each, list) else each for each in found if each), None))


@dataclass
class Access:
    """What one tool does with a resource.

    Attributes:
        scope: Expressions for the ids of what its records belong to, outermost first.
        key: An expression for the id of the record that it names.
        by: The field that `key` is a value of, where that is not the id.
        sent: An expression for what the caller sends, which `request` describes.
        options: The arguments that may filter, order and page a list.
        required: The names of those that a call must have.
        asked: An expression for the object that holds the options.
        missing: The keys of a rule that says that there is no such record.
        taken: Those of one that says that the id is in use.
        found: In place of that, the reply with the existing record.
        created: For a tool that also makes the record that it names, the reply when it does.
        verb: The word that names an action, such as `close`.
    """

    tool: str
    role: Role
    succeed: Reply
    missing: JsonObject
    scope: list[str] = field(default_factory=list)
    key: str | None = None
    by: str | None = None
    sent: str = "args"
    request: View | None = None
    reply: View | None = None
    options: dict[str, Shape] = field(default_factory=dict)
    required: list[str] = field(default_factory=list)
    asked: str = "args"
    taken: JsonObject | None = None
    found: Reply | None = None
    created: Reply | None = None
    verb: str = ""

    @property
    def is_batch(self) -> bool:
        return self.request is not None and self.request.inner.type == "array"


@dataclass(eq=False)
class Resource:
    """Its records are stored in `state[table]`, unless `learned` rules keep them already.

    Attributes:
        depth: How many ids its scope has. A tool with more names a parent that the record's own address leaves out.
        parameter: The name and shape of the argument that names a record, if any tool has one.
        is_single: Whether there is one record in each scope, such as a user's settings.
    """

    table: str
    noun: str
    depth: int
    accesses: list[Access] = field(default_factory=list)
    parameter: tuple[str, Shape] | None = None
    parent: "Resource | None" = None
    is_single: bool = False
    learned: LearnedTable | None = None

    @property
    def storage(self) -> Table:
        has_further_parent = any(len(access.scope) > self.depth for access in self.accesses)
        return self.learned or Table(self.table, self.depth, has_further_parent)

    def having(self, *roles: Role) -> Iterator[Access]:
        return (access for role in roles for access in self.accesses if access.role == role)

    @property
    def can_be_made(self) -> bool:
        return bool(self.learned) or any(access.role == "create" or access.created for access in self.accesses)

    def field_named_by_parameter(self, fields: dict[str, Shape]) -> str | None:
        """The field that holds a record's id: `id` for `{petId}`, `number` for `{index}`, `name` for `{repo}`."""
        name, shape = self.parameter or ("id", None)
        name, noun = snake(name), self.noun
        last = name.rpartition("_")[2]
        ids = ("id", f"{noun}_id", "uuid", "uid")
        if last in ("id", "uuid", "uid"):
            likely = [name, last, *ids, "key"]
        elif shape is not None and shape.type == "integer":
            likely = [name, last, *_NUMBERS, f"{noun}_number", *ids]
        else:
            likely = [name, last, f"{name}_name", f"{noun}_name", *_NAMES, *ids]
        by_name = {snake(key): key for key, field in fields.items() if field.type not in ("object", "array", "boolean")}
        return next((by_name[each] for each in likely if each in by_name), None)


def record_view(shape: Shape, noun: str, example: Json = None) -> View:
    """Finds the record inside an envelope such as `{"data": ...}`."""
    if "id" not in shape.fields or "id" not in shape.required:
        objects = [name for name, part in shape.fields.items() if part.type == "object"]
        named = [name for name in objects if _names(name, noun) or snake(name) in _ENVELOPES]
        named += [name for name in objects if len(shape.fields) == 1 and len(shape.fields[name].fields) > 1]
        if named and shape.fields.keys().isdisjoint(("id", "name", "title", "key")):
            return View(shape, example, (named[0],))
    return View(shape, example)


def list_view(shape: Shape, noun: str, example: Json = None) -> View | None:
    """Finds a list of records, alone or in an envelope."""
    if shape.type == "array":
        return View(shape, example) if shape.item.type in ("object", None) else None
    paths = [
        (*outer, name)
        for outer, holder in [
            ((), shape),
            *(((k,), v) for k, v in shape.fields.items() if k.strip("_") in (*_ENVELOPES, "embedded")),
        ]
        for name, part in holder.fields.items()
        if part.type == "array" and part.item.type in ("object", None) and name not in ("errors", "links", "warnings")
    ]
    named = [path for path in paths if _names(path[-1], plural(noun)) or snake(path[-1]) in _LISTS]
    found = named or (paths if len(paths) == 1 else [])
    return View(shape, example, found[0]) if found and "id" not in shape.fields else None


def batch_view(shape: Shape, noun: str, example: Json = None) -> View | None:
    """Finds a list of new records in a request. One among a record's own fields, such as an order's items, is none."""
    view = list_view(shape, noun, example)
    if view is None or view.record.type != "object":
        return None
    if not view.path:
        return view
    is_named = _names(view.path[-1], plural(noun)) or (snake(view.path[-1]) in _LISTS and len(shape.fields) == 1)
    return view if is_named and shape.fields.keys().isdisjoint(("name", "title", "key")) else None


def _names(field_name: str, noun: str) -> bool:
    """Whether they end in the same word, as `ssh_key` and `key` do."""
    return snake(field_name).rpartition("_")[2] == noun.rpartition("_")[2]


def noun_for(name: str) -> str:
    """`pull_request` for `pullRequests`."""
    return singular(snake(name)) or "item"


def name_tables(resources: list[Resource], taken: Set[str]) -> None:
    """Tells apart the tables that have one name, by their parents or else by a number."""
    used = set(taken)
    for resource in sorted((each for each in resources if not each.learned), key=lambda each: not each.can_be_made):
        base = f"{resource.parent.noun}_{resource.table}" if resource.parent else resource.table
        names = (resource.table, base, *(f"{base}_{number}" for number in range(2, len(used) + 3)))
        used.add(table := next(name for name in names if name not in used))
        resource.table = table
