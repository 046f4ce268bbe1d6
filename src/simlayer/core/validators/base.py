"""The walk over a value and its schema that all validators share."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple, get_args

import jsonschema_rs

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.schemas import Schema
from simlayer.core.state import get_in

Path = tuple[str | int, ...]
Keyword = Literal[
    "required", "additionalProperties", "anyOf", "type", "enum", "const", "pattern", "multipleOf",
    "minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "minLength", "maxLength", "minItems", "maxItems",
]  # fmt: skip
LENGTHS = ("minLength", "maxLength", "minItems", "maxItems")
SHAPES = ("const", "enum", "type")  # narrowest first
_OWN_KEYWORDS = frozenset(get_args(Keyword)) - {"required", "additionalProperties", "anyOf"}


class Issue(NamedTuple):
    """One way in which a value breaks its schema.

    For `required`, `path` and `schema` are the missing field's and `value` is the object. For `additionalProperties`,
    `path` and `value` are the unknown field's. For `anyOf`, `branches` has each option with its issues.
    """

    keyword: str
    path: Path
    schema: JsonObject
    value: Json
    branches: Sequence[tuple[JsonObject, list["Issue"]]] = ()

    @property
    def expected(self) -> Json:
        """The keyword's value in the schema: the type, the options, the bound or the pattern."""
        return None if self.keyword == "required" else self.schema.get(self.keyword)


class Validator(Schema):
    """A tool's input schema as a server reads it. This base only finds the issues: it converts and words nothing."""

    def __init__(self, data: JsonObject, tool: str, version: str | None = None) -> None:
        super().__init__(data, f"the inputSchema of {tool}")
        self.tool, self.version = tool, version

    def problem(self, value: Json) -> str | None:
        return self.refusal(value)[0]

    def refusal(self, arguments: Json) -> tuple[str | None, bool]:
        """The library's message, if it refuses, and whether the schema tells enough to be sure of the words."""
        taken, issues = self.parse(arguments)
        return self.message(issues) if issues else (super().problem(taken), False)

    def parse(self, arguments: Json) -> tuple[Json, list[Issue]]:
        """The arguments as the tool gets them, and what is wrong with them."""
        try:
            return self.read(arguments, self._checked, ())
        except (RecursionError, ValueError):  # a schema that is its own option, or a lone surrogate
            return arguments, []

    def message(self, issues: list[Issue]) -> tuple[str, bool]:
        raise NotImplementedError

    def read(self, value: Json, schema: Json, path: Path) -> tuple[Json, list[Issue]]:
        schema = self.resolved(schema)
        if options := self.options(schema):
            return self.read_union(value, schema, options, path)
        taken = self.converted(value, schema)
        issues = [Issue(keyword, path, schema, value) for keyword in self.broken(taken, schema)]
        if isinstance(taken, dict) and schema.get("type", "object") in ("object", ["object", "null"]):
            return self._read_object(taken, schema, path, issues), issues
        if isinstance(taken, list) and isinstance(items := schema.get("items"), dict) and "prefixItems" not in schema:
            parts = [self.read(item, items, (*path, index)) for index, item in enumerate(taken)]
            return [item for item, _ in parts], issues + [issue for _, found in parts for issue in found]
        return taken, issues

    def resolved(self, schema: Json) -> JsonObject:
        if not isinstance(schema, dict):
            return {}
        if not isinstance(reference := schema.get("$ref"), str):
            return schema
        target = self.resolved(get_in(self._checked, reference.split("/")[1:], None))
        return target | {key: part for key, part in schema.items() if key != "$ref"}

    def options(self, schema: JsonObject) -> list[JsonObject]:
        return [self.resolved(option) for option in schema.get("anyOf") or schema.get("oneOf") or ()]

    def read_union(
        self, value: Json, schema: JsonObject, options: list[JsonObject], path: Path
    ) -> tuple[Json, list[Issue]]:
        tries = [self.read(value, option, path) for option in options]
        if fitting := [taken for taken, issues in tries if not issues]:
            return next((taken for taken in fitting if type(taken) is type(value)), fitting[0]), []
        branches = [(option, issues) for option, (_, issues) in zip(options, tries, strict=True)]
        return value, [Issue("anyOf", path, schema, value, branches)]

    def converted(self, value: Json, schema: JsonObject) -> Json:
        return value

    def broken(self, value: Json, schema: JsonObject) -> list[str]:
        """The keywords that `value` itself breaks, whatever its parts do."""
        return [
            keyword for keyword in schema if keyword in _OWN_KEYWORDS and not holds(keyword, schema[keyword], value)
        ]

    def drops_unknown_keys(self, schema: JsonObject, path: Path) -> bool:
        return False

    def _read_object(self, value: JsonObject, schema: JsonObject, path: Path, issues: list[Issue]) -> JsonObject:
        fields, required, taken = schema.get("properties", {}), schema.get("required", ()), dict(value)
        for name in dict.fromkeys((*fields, *required)):
            if name in value:
                taken[name], found = self.read(value[name], fields.get(name), (*path, name))
                issues += found
            elif name in required:
                issues.append(Issue("required", (*path, name), self.resolved(fields.get(name)), value))
        rest = schema.get("additionalProperties")
        for name in (name for name in value if name not in fields and "patternProperties" not in schema):
            if "properties" in schema and self.drops_unknown_keys(schema, path):
                del taken[name]
            elif rest is False:
                issues.append(Issue("additionalProperties", (*path, name), schema, value[name]))
            else:
                taken[name], found = self.read(value[name], rest, (*path, name))
                issues += found
        return taken


def holds(keyword: str, expected: Json, value: Json) -> bool:
    return _check(keyword, jsontext.dumps(expected)).is_valid(value)


@lru_cache(maxsize=4096)
def _check(keyword: str, expected: bytes) -> jsonschema_rs.Validator:
    return jsonschema_rs.validator_for({keyword: jsontext.parsed(expected.decode())}, validate_formats=True)


def not_null(options: Sequence[JsonObject]) -> list[JsonObject]:
    return [option for option in options if option.get("type") != "null"]


def unknown_keys(issue: Issue, issues: Sequence[Issue]) -> list[str]:
    """All the unknown keys of the object in which `issue` is one."""
    return [
        str(other.path[-1]) for other in issues if other.keyword == issue.keyword and other.path[:-1] == issue.path[:-1]
    ]
