"""The tools of a sample's world, in the form that Inspect requires."""

import re
from typing import Any

from inspect_ai.tool import Tool, ToolDef, ToolError, ToolParam, ToolParams, ToolSource
from inspect_ai.util import store

from simlayer.adapters.inspect_ai import episode
from simlayer.core import records
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.schemas import honour_nullable
from simlayer.core.state import get_in
from simlayer.formats.functions import as_listed
from simlayer.runtime.rollout import OVER, EpisodeOver

_NESTING = ("$ref", "$defs", "definitions", "allOf", "anyOf", "oneOf", "properties", "items", "additionalProperties")
_DEEPEST_REFERENCE = 4  # written out, types that all refer to each other grow exponentially
_SOURCE_USED = "simlayer:source_used"


class WorldTools(ToolSource):
    """Samples differ in their tools, so an agent asks this for the current sample's."""

    async def tools(self) -> list[Tool]:
        tools = await sample_tools()
        store().set(_SOURCE_USED, True)
        return tools


def source_was_used() -> bool:
    """Whether the sample's solver asked `WorldTools`. It may then show the tools to its model in any form."""
    return _SOURCE_USED in store()


async def sample_tools() -> list[Tool]:
    return [_as_tool(name, tool) for name, tool in (await episode.current()).functions.items()]


def _as_tool(name: str, tool: records.Tool) -> Tool:
    async def execute(**kwargs: Any) -> str:  # Inspect passes arguments on unchanged only to this signature
        try:
            reply = await episode.advance(lambda rollout: rollout.call(name, kwargs))
        except EpisodeOver:
            raise ToolError(OVER) from None
        except Exception as error:  # Inspect would show some, such as a `PermissionError`, as the tool's reply
            raise RuntimeError(f"the simulator failed on a call of {name}: {error!r}") from error
        if reply.is_error or reply.error is not None:
            raise ToolError(reply.text)
        return reply.text

    listed = as_listed(name, tool)
    schema = honour_nullable(listed["input_schema"])
    parameters: JsonObject = {"additionalProperties": None} | _written_out(schema, schema, ()) | {"type": "object"}
    for key, field in parameters.get("properties", {}).items():  # Inspect refuses what has no description
        field["description"] = field.get("description") or key
    return ToolDef(execute, name, listed["description"] or name, ToolParams(**parameters), max_output=0).as_tool()


def _written_out(schema: Json, root: JsonObject, inside: tuple[str, ...]) -> JsonObject:
    """The schema in the keywords that Inspect knows. It checks calls by those alone, and most models see no others.

    The result accepts all that the original does. `inside` are the references being followed.
    """
    if not isinstance(schema, dict):
        return {}
    plain = {key: part for key, part in schema.items() if key not in _NESTING and _is_usable(key, part)}
    if isinstance(fields := schema.get("properties"), dict):
        plain["properties"] = {key: _written_out(part, root, inside) for key, part in fields.items()}
    for keyword, exceptions in (("items", "prefixItems"), ("additionalProperties", "patternProperties")):
        if keyword in schema and exceptions not in schema:  # Inspect would drop the exceptions, and keep the rule
            is_flag = keyword != "items" and isinstance(schema[keyword], bool)
            plain[keyword] = schema[keyword] if is_flag else _written_out(schema[keyword], root, inside)
    if options := schema.get("anyOf") or schema.get("oneOf"):
        plain["anyOf"] = [_written_out(option, root, inside) for option in options]
    if "const" in plain:
        plain["enum"] = [plain.pop("const")]
    bases = [_written_out(part, root, inside) for part in schema.get("allOf", ())]
    if (
        isinstance(reference := schema.get("$ref"), str)
        and reference not in inside
        and len(inside) < _DEEPEST_REFERENCE
    ):
        bases.append(_written_out(get_in(root, reference.split("/")[1:], None), root, (*inside, reference)))
    for base in bases:
        merged = {"properties": base.get("properties", {}) | plain.get("properties", {})}
        merged["required"] = list(dict.fromkeys([*base.get("required", ()), *plain.get("required", ())]))
        plain = base | plain | {key: part for key, part in merged.items() if part}
    return plain


def _is_usable(keyword: str, value: Json) -> bool:
    """Real servers list types such as `any`, and patterns that Python cannot read. Either would end the sample."""
    try:
        ToolParam(**{keyword: value})
        if keyword == "pattern":
            re.compile(value)
    except (ValueError, TypeError, re.error):
        return False
    return True
