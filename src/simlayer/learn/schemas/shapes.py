"""What a JSON Schema says of a value's form, once its references and combinations are followed."""

from functools import cached_property
from urllib.parse import unquote

import jsonschema_rs

from simlayer.core.jsontext import Json, JsonObject, as_object, dumps
from simlayer.core.schemas import honour_nullable
from simlayer.core.state import get_in

_MOST_BYTES = 10_000  # of the definitions that go with one schema; those further away only state their type
_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer", float: "number"}
_DATA = ("const", "default", "enum", "examples")


class Shapes:
    """The shapes of the schemas whose references point into one `root`."""

    def __init__(self, root: JsonObject) -> None:
        self.root = root
        self._known: dict[bytes, Shape] = {}

    def of(self, schema: Json) -> "Shape":
        if (key := dumps(schema)) not in self._known:
            self._known[key] = Shape(as_object(schema), self)
        return self._known[key]

    def like(self, example: Json) -> "Shape":
        """The shape of a value for which there is only an example."""
        return self.of(_schema_like(example))

    def target(self, reference: str) -> JsonObject:
        parts = [part.replace("~1", "/").replace("~0", "~") for part in unquote(reference).split("/")[1:]]
        return as_object(get_in(self.root, parts, None))

    def standalone(self, schema: JsonObject) -> JsonObject:
        """The schema with `$defs` of its own, which hold what it refers to."""
        names: dict[str, str] = {}
        pending: list[str] = []

        def copied(part: Json, are_names: bool = False) -> Json:
            if isinstance(part, list):
                return [copied(item) for item in part]
            if not isinstance(part, dict):
                return part
            if are_names:
                return {name: copied(value) for name, value in part.items()}
            copy = {k: v if k in _DATA else copied(v, k == "properties") for k, v in part.items() if k != "$defs"}
            if isinstance(reference := part.get("$ref"), str):
                if reference not in names:
                    name = reference.rpartition("/")[2]
                    names[reference] = name if name.isidentifier() and name not in names.values() else f"_{len(names)}"
                    pending.append(reference)
                copy["$ref"] = f"#/$defs/{names[reference]}"
            return copy

        whole, definitions, size = copied(schema), {}, 0
        for reference in pending:  # it grows meanwhile, nearest first
            target = self.target(reference)
            definitions[names[reference]] = copied(target) if size < _MOST_BYTES else _only(target, "type")
            size += len(dumps(target))
        return {**whole, **({"$defs": definitions} if definitions else {})}


class Shape:
    """Of a choice between schemas, it describes the first that is not null.

    Attributes:
        schema: As it was given.
        keywords: Its own, with those of what it refers to and is combined of.
    """

    def __init__(self, schema: JsonObject, shapes: Shapes) -> None:
        self.schema, self.shapes = schema, shapes
        self.keywords = self._merged(schema, ())

    def _merged(self, schema: JsonObject, inside: tuple[str, ...]) -> JsonObject:
        parts = list(map(as_object, _listed(schema.get("allOf"))))
        if options := list(map(as_object, _listed(schema.get("anyOf") or schema.get("oneOf")))):
            parts.append(min(options, key=lambda option: option.get("type") == "null"))
        if isinstance(reference := schema.get("$ref"), str) and reference not in inside:
            parts, inside = [self.shapes.target(reference), *parts], (*inside, reference)
        merged: JsonObject = {}
        for part in [*(self._merged(part, inside) for part in parts), schema]:
            old, new = as_object(merged.get("properties")), as_object(part.get("properties"))
            both = {name: {"allOf": [old[name], new[name]]} for name in new if old.get(name, new[name]) != new[name]}
            required = [*merged.get("required", ()), *_listed(part.get("required"))]
            merged |= part | {"properties": old | new | both, "required": required}
        return merged

    @cached_property
    def type(self) -> str | None:
        stated = self.keywords.get("type")
        if kinds := [kind for kind in _listed(stated) or [stated] if isinstance(kind, str) and kind != "null"]:
            return kinds[0]
        if self.keywords["properties"] or self.keywords.get("additionalProperties"):
            return "object"
        return "array" if "items" in self.keywords else _TYPES.get(type(next(iter(self.choices), None)))

    @cached_property
    def fields(self) -> dict[str, "Shape"]:
        named = self.keywords["properties"] | {k: {} for k in self.required if k not in self.keywords["properties"]}
        return {name: self.shapes.of(schema) for name, schema in named.items()}

    @property
    def required(self) -> list[str]:
        return [name for name in self.keywords["required"] if isinstance(name, str)]

    @property
    def item(self) -> "Shape":
        return self.shapes.of(self.keywords.get("items"))

    @property
    def choices(self) -> list[Json]:
        return [self.keywords["const"]] if "const" in self.keywords else _listed(self.keywords.get("enum"))

    @property
    def format(self) -> str:
        return str(self.keywords.get("format", ""))

    @property
    def takes_any_field(self) -> bool:
        """Whether it is a document of the client's own making."""
        rest = self.keywords.get("additionalProperties")
        return self.type in ("object", None) and (rest in (True, {}) or (rest is None and not self.fields))

    def says(self, flag: str) -> bool:
        return self.keywords.get(flag) is True

    def fits(self, value: Json) -> bool:
        try:
            return self._validator.is_valid(value)
        except ValueError:  # a lone surrogate
            return False

    @cached_property
    def _validator(self) -> jsonschema_rs.Validator:
        try:
            return jsonschema_rs.validator_for(honour_nullable(self.shapes.standalone(self.schema)), offline=True)
        except (ValueError, jsonschema_rs.ReferencingError):
            return jsonschema_rs.validator_for({})


def _listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else []


def _only(schema: JsonObject, keyword: str) -> JsonObject:
    return {keyword: schema[keyword]} if keyword in schema else {}


def _schema_like(value: Json) -> JsonObject:
    if isinstance(value, dict):
        return {"type": "object", "properties": {k: _schema_like(v) for k, v in value.items()}, "examples": [value]}
    if isinstance(value, list):
        return {"type": "array", "items": _schema_like(value[0]) if value else {}}
    return {} if value is None else {"type": _TYPES[type(value)], "examples": [value]}
