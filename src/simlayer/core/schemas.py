"""JSON Schemas of tools: checking values, and making one up."""

import json
import logging
import math
from functools import cached_property

import jsonschema_rs

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Tool, tool_id
from simlayer.core.state import get_in

log = logging.getLogger(__name__)

_FAR = 10**400
_FORMATS = {
    "date": "2025-01-01",
    "date-time": "2025-01-01T00:00:00Z",
    "time": "00:00:00Z",
    "email": "user@example.com",
    "uri": "https://example.com/",
    "url": "https://example.com/",
    "hostname": "example.com",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "duration": "PT0S",
    "uuid": "00000000-0000-4000-8000-000000000000",
}


class Schema:
    """A compiled schema. It never fetches a `$ref`, and one that cannot be compiled accepts everything."""

    def __init__(self, data: JsonObject, owner: str) -> None:
        self.data: JsonObject = jsontext.copy(data)  # the validator takes plain containers only
        self._checked: JsonObject = honour_nullable(self.data)
        try:
            self._validator = jsonschema_rs.validator_for(self._checked, validate_formats=False, offline=True)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            log.warning("%s is not valid JSON Schema, so it is not checked: %s", owner, str(error).split("\n")[0])
            self._validator, self._checked = jsonschema_rs.validator_for({}), {}

    def problem(self, value: Json) -> str | None:
        """Why `value` does not fit, or `None` if it does."""
        try:
            if self._validator.is_valid(value):
                return None
            error = next(self._validator.iter_errors(jsontext.copy(value)))
        except ValueError:  # a lone surrogate, which the validator cannot read
            text = json.dumps(value, ensure_ascii=False, default=str)
            readable = jsontext.encodable(text)
            return None if readable == text else self.problem(json.loads(readable))
        place = ".".join(map(str, error.instance_path))
        return f"{place}: {error.message}" if place else error.message

    def example(self) -> Json:
        """The plainest value that fits, as far as it can be built without search (patterns are not followed)."""
        return _example(self._checked, self._checked, ())


class Signature:
    """A tool's names, and its schemas compiled on first use."""

    def __init__(self, definition: Tool) -> None:
        self.definition = definition
        self.name: str = definition["name"]
        self.server: str | None = definition.get("server")
        self.id = tool_id(definition)

    @cached_property
    def parameters(self) -> dict[str, Json]:
        fields = (self.definition.get("inputSchema") or {}).get("properties")
        return fields if isinstance(fields, dict) else {}

    @cached_property
    def inputs(self) -> Schema:
        return Schema(self.definition.get("inputSchema") or {}, f"the inputSchema of {self.id}")

    @cached_property
    def outputs(self) -> Schema | None:
        schema = self.definition.get("outputSchema")
        return Schema(schema, f"the outputSchema of {self.id}") if schema else None


def honour_nullable(schema: Json) -> Json:
    """The schema with OpenAPI's `nullable`, which tool lists borrow, in JSON Schema's own words."""
    if isinstance(schema, list):
        return [honour_nullable(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    copy = {key: honour_nullable(part) for key, part in schema.items()}
    return or_null(copy) if copy.get("nullable") is True else copy


def or_null(schema: JsonObject) -> JsonObject:
    """A schema that also takes null."""
    if not schema.keys().isdisjoint(("$ref", "allOf", "anyOf", "oneOf", "const")):
        return {"anyOf": [schema, {"type": "null"}]}
    added = {}
    for keyword, null in (("type", "null"), ("enum", None)):
        listed = given if isinstance(given := schema.get(keyword), list) else [given]
        if given is not None and null not in listed:
            added[keyword] = [*listed, null]
    return schema | added


def _example(schema: Json, root: JsonObject, inside: tuple[str, ...]) -> Json:
    """`inside` are the references being followed, at which a recursive schema stops."""
    if not isinstance(schema, dict) or schema.get("$ref") in inside or len(inside) > 20:
        return None
    if isinstance(reference := schema.get("$ref"), str):
        return _example(get_in(root, reference.split("/")[1:], None), root, (*inside, reference))
    if "const" in schema:
        return schema["const"]
    if given := schema.get("enum") or schema.get("examples"):
        return given[0] if isinstance(given, list) else None
    if schema.get("default") is not None:
        return schema["default"]
    if options := schema.get("anyOf") or schema.get("oneOf"):
        rest = {k: v for k, v in schema.items() if k not in ("anyOf", "oneOf")}
        return _example(rest | options[0] if isinstance(options[0], dict) else rest, root, inside)
    if parts := [_example(part, root, inside) for part in schema.get("allOf", ())]:
        objects = [part for part in parts if isinstance(part, dict)]
        return {k: v for part in objects for k, v in part.items()} if objects else parts[0]
    kind = schema.get("type", "object" if "properties" in schema else None)
    match kind[0] if isinstance(kind, list) and kind else kind:
        case "object":
            fields = schema.get("properties", {})
            return {name: _example(fields.get(name), root, inside) for name in schema.get("required", ())}
        case "array":
            first = [_example(item, root, inside) for item in schema.get("prefixItems", ())]
            count = min(schema.get("minItems", 0), 1000) - len(first)
            return first + [_example(schema.get("items"), root, inside) for _ in range(count)]
    return plainest(schema, kind[0] if isinstance(kind, list) and kind else kind)


def plainest(schema: JsonObject, kind: Json) -> Json:
    """The plainest text, number or boolean within the schema's bounds; `None` for any other `kind`."""
    match kind:
        case "string":
            return _FORMATS.get(schema.get("format", ""), "x" * min(schema.get("minLength", 0), 10_000))
        case "integer" | "number":
            return _number(schema)
        case "boolean":
            return False
    return None


def _number(schema: JsonObject) -> Json:
    # Draft 4 spells the exclusive bounds as flags beside the inclusive ones.
    above, below = (
        schema.get(bound) if (given := schema.get(name)) is True else None if given is False else given
        for name, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum"))
    )
    low = math.floor(above) + 1 if above is not None else math.ceil(schema.get("minimum", -_FAR))
    high = math.ceil(below) - 1 if below is not None else math.floor(schema.get("maximum", _FAR))
    if low <= high:
        return max(low, min(0, high))
    bounds: list[Json] = [schema.get("minimum", above), schema.get("maximum", below)]
    return sum(bounds) / 2
