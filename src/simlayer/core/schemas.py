"""JSON Schemas of tools: checking values, and making one up."""

import logging

import jsonschema_rs

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import get_in

log = logging.getLogger(__name__)

_FORMATS = {
    "date": "2025-01-01",
    "date-time": "2025-01-01T00:00:00Z",
    "time": "00:00:00Z",
    "email": "user@example.com",
    "uri": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000000",
}


class Schema:
    """A compiled schema. It never fetches a `$ref`, and one that cannot be compiled accepts everything."""

    def __init__(self, data: JsonObject, owner: str) -> None:
        self.data: JsonObject = jsontext.copy(data)  # the validator takes plain containers only
        try:
            self._validator = jsonschema_rs.validator_for(self.data, validate_formats=False, offline=True)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            log.warning("%s is not valid JSON Schema, so it is not checked: %s", owner, str(error).split("\n")[0])
            self._validator = jsonschema_rs.validator_for({})

    def problem(self, value: Json) -> str | None:
        """Why `value` does not fit, or `None` if it does."""
        try:
            if self._validator.is_valid(value):
                return None
            error = next(self._validator.iter_errors(jsontext.copy(value)))
        except ValueError:  # a lone surrogate, which the validator cannot read
            return None
        place = ".".join(map(str, error.instance_path))
        return f"{place}: {error.message}" if place else error.message

    def example(self) -> Json:
        """The plainest value that fits, as far as it can be built without search (patterns are not followed)."""
        return _example(self.data, self.data, 0)


def _example(schema: Json, root: JsonObject, depth: int) -> Json:
    if not isinstance(schema, dict) or depth > 20:
        return None
    if isinstance(reference := schema.get("$ref"), str):
        return _example(get_in(root, reference.split("/")[1:], None), root, depth + 1)
    if "const" in schema:
        return schema["const"]
    if given := schema.get("enum") or schema.get("examples"):
        return given[0] if isinstance(given, list) else None
    if schema.get("default") is not None:
        return schema["default"]
    if options := schema.get("anyOf") or schema.get("oneOf"):
        rest = {k: v for k, v in schema.items() if k not in ("anyOf", "oneOf")}
        return _example(rest | options[0] if isinstance(options[0], dict) else rest, root, depth + 1)
    if parts := [_example(part, root, depth + 1) for part in schema.get("allOf", ())]:
        objects = [part for part in parts if isinstance(part, dict)]
        return {k: v for part in objects for k, v in part.items()} if objects else parts[0]
    kind = schema.get("type", "object" if "properties" in schema else None)
    match kind[0] if isinstance(kind, list) and kind else kind:
        case "object":
            fields = schema.get("properties", {})
            return {name: _example(fields.get(name), root, depth + 1) for name in schema.get("required", ())}
        case "array":
            first = [_example(item, root, depth + 1) for item in schema.get("prefixItems", ())]
            count = min(schema.get("minItems", 0), 1000) - len(first)
            return first + [_example(schema.get("items"), root, depth + 1) for _ in range(count)]
        case "string":
            return _FORMATS.get(schema.get("format", ""), "x" * min(schema.get("minLength", 0), 10_000))
        case "integer" | "number":
            return _number(schema)
        case "boolean":
            return False
    return None


def _number(schema: JsonObject) -> Json:
    low = schema.get("minimum", schema.get("exclusiveMinimum"))
    high = schema.get("maximum", schema.get("exclusiveMaximum"))
    if "exclusiveMinimum" in schema or "exclusiveMaximum" in schema:
        if low is not None and high is not None and schema["type"] == "number":
            return (low + high) / 2
        low, high = None if low is None else low + 1, None if high is None else high - 1
    if low is not None and low > 0:
        return low
    return high if high is not None and high < 0 else 0
