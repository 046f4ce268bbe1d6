"""The schemas of every OpenAPI version as plain JSON Schema. A keyword that is misused is left out."""

import re
from collections.abc import Iterator

import jsonschema_rs

from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.schemas import or_null
from simlayer.core.state import KeyPath
from simlayer.formats.openapi.source import Node, SpecFile

_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")
_KEYWORDS: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("description", "format"), (str,)),
    **dict.fromkeys(("enum", "examples"), (list,)),
    **dict.fromkeys(("readOnly", "writeOnly", "uniqueItems"), (bool,)),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"), (int, float)),
    **dict.fromkeys(("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"), (int,)),
    **dict.fromkeys(("const", "default"), (str, int, float, bool, list, dict)),
}
_ONE_SCHEMA = ("items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames")
# The options of a `oneOf` often overlap, since a discriminator tells them apart.
_LISTS_OF_SCHEMAS = {"allOf": "allOf", "anyOf": "anyOf", "oneOf": "anyOf", "prefixItems": "prefixItems"}


class Schemas:
    """Converts the schemas of one spec. Their references point into the `$defs` of `root`."""

    def __init__(self) -> None:
        self.root: JsonObject = {"$defs": {}}
        self._names: dict[tuple[SpecFile, KeyPath], str] = {}
        self._pending: list[tuple[str, Node]] = []

    def convert(self, node: Node) -> JsonObject:
        schema = self._converted(node)
        while self._pending:
            name, target = self._pending.pop()
            self.root["$defs"][name] = self._converted(target)
        return schema

    def _converted(self, node: Node) -> JsonObject:
        if not isinstance(data := node.data, dict):
            return {}
        schema = dict(_plain_keywords(data))
        if isinstance(data.get("$ref"), str):
            schema["$ref"] = self._reference(node.resolved())
        for keyword in ("properties", "patternProperties"):
            if isinstance(data.get(keyword), dict):
                schema[keyword] = {name: self._converted(part) for name, part in node[keyword].fields()}
        for keyword in _ONE_SCHEMA:
            if isinstance(part := data.get(keyword), dict | bool):
                schema[keyword] = part if isinstance(part, bool) else self._converted(node[keyword])
        for keyword, name in _LISTS_OF_SCHEMAS.items():
            if isinstance(data.get(keyword), list) and data[keyword]:
                schema[name] = [self._converted(part) for part in node[keyword].items()]
        if isinstance(required := data.get("required"), list):
            schema["required"] = list(dict.fromkeys(map(str, required)))
        return or_null(schema) if True in (data.get("nullable"), data.get("x-nullable")) else schema

    def _reference(self, target: Node) -> str:
        if (name := self._names.get((target.file, target.place))) is None:
            name = re.sub(r"\W", "_", str(target.place[-1]) if target.place else target.file.path.stem, flags=re.ASCII)
            name += f"_{len(self._names)}" if name in self.root["$defs"] else ""
            self._names[target.file, target.place], self.root["$defs"][name] = name, {}
            self._pending.append((name, target))
        return f"#/$defs/{name}"


def _plain_keywords(data: JsonObject) -> Iterator[tuple[str, Json]]:
    """Those that hold no schema."""
    stated = data.get("type") if isinstance(data.get("type"), list) else [data.get("type")]
    if kinds := [kind for kind in (str(each).lower() if each else "" for each in stated or ()) if kind in _TYPES]:
        yield "type", kinds[0] if len(kinds) == 1 else list(dict.fromkeys(kinds))
    for keyword, value in data.items():
        if type(value) in _KEYWORDS.get(keyword, ()) and (value or keyword not in ("enum", "multipleOf")):
            yield keyword, value
    if kinds == ["string"] and isinstance(data.get("enum"), list) and data["enum"]:  # `[1, 2]` for `["1", "2"]`
        yield "enum", [str(value) if type(value) in (int, float) else value for value in data["enum"]]
    if data.get("example") is not None:
        yield "examples", [data["example"]]
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if data.get(flag) is True and type(data.get(bound)) in (int, float):
            yield flag, data[bound]
    if isinstance(pattern := data.get("pattern"), str) and _is_usable(pattern, data.get("example")):
        yield "pattern", pattern


def _is_usable(pattern: str, example: Json) -> bool:
    """One that refuses the spec's own example is probably wrong, and would refuse valid requests."""
    try:
        return jsonschema_rs.validator_for({"pattern": pattern}, offline=True).is_valid(example)
    except ValueError:
        return False
