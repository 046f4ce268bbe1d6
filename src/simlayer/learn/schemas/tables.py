"""Where a resource's records are in the state: in a table of the drafted rules, or in one that learned rules keep.

Each method takes expressions for the ids of a record's scope, outermost first, and gives an expression or a template.
"""

from dataclasses import dataclass

from simlayer.core.jsontext import JsonObject
from simlayer.learn.schemas.values import hole, member

_PARENT = "_parent"


@dataclass
class Table:
    """A record's key is the first `depth` ids of its scope and then its own, with slashes between them."""

    name: str
    depth: int
    has_further_parent: bool = False

    @property
    def source(self) -> str:
        return member("state", self.name)

    @property
    def hidden(self) -> list[str]:
        """The fields that no reply shows."""
        return [_PARENT] * self.has_further_parent

    def key(self, scope: list[str], own: str | None) -> str:
        """Of the record with this id."""
        return _joined([*scope[: self.depth], *([own] if own else [])]) or self.name

    def key_by(self, scope: list[str], field: str, value: str | None) -> str:
        """Of the record that has this value in a field."""
        tests = [f"str(x.get({field!r})) == str({value})", *self.within(scope, "k", "x")]
        return hole(f"get([k for k, x in items({self.source}) if {' and '.join(tests)}], 0, '')")

    def new_key(self, scope: list[str], own: str | None, record: JsonObject) -> str:
        return self.key(scope, own)

    def links(self, scope: list[str]) -> JsonObject:
        """The fields by which a new record belongs to its scope."""
        return {_PARENT: _joined(scope[self.depth :])} if scope[self.depth :] else {}

    def within(self, scope: list[str], key: str, record: str) -> list[str]:
        """The tests that a record passes if it is in this scope."""
        prefix = ", ".join(scope[: self.depth])
        tests = [f"({key} + '/').startswith(join('/', [{prefix}, '']))"] if prefix else []
        further = ", ".join(scope[self.depth :])
        return tests + [f"{record}.get({_PARENT!r}) == join('/', [{further}])"] * bool(further)


@dataclass(kw_only=True)
class LearnedTable(Table):
    """A record's key is made of its `key_fields`. `scope_fields` hold the ids of its scope, by their position."""

    id_field: str
    key_fields: list[str]
    scope_fields: dict[int, str]
    private_fields: list[str]

    @property
    def hidden(self) -> list[str]:
        return self.private_fields

    def key(self, scope: list[str], own: str | None) -> str:
        return self.key_by(scope, self.id_field, own)

    def new_key(self, scope: list[str], own: str | None, record: JsonObject) -> str:
        return "/".join(str(record.get(name, hole(own or "id"))) for name in self.key_fields)

    def links(self, scope: list[str]) -> JsonObject:
        return {name: hole(scope[at]) for at, name in self.scope_fields.items() if at < len(scope)}

    def within(self, scope: list[str], key: str, record: str) -> list[str]:
        fields = self.scope_fields.items()
        return [f"str({record}.get({name!r})) == str({scope[at]})" for at, name in fields if at < len(scope)]


def _joined(expressions: list[str]) -> str:
    return hole(f"str({expressions[0]})") if len(expressions) == 1 else "/".join(map(hole, expressions))
