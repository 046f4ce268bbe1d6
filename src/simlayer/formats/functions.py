"""Tools as the functions that chat models call."""

import re
from collections.abc import Sequence

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Tool

SYSTEM = "Do what the user asks, using the tools. When you have finished, reply with the result and call no tool."


def by_function_name(tools: Sequence[Tool]) -> dict[str, Tool]:
    """The tools under unique names that model providers accept: at most 64 letters, digits, `_` and `-`."""
    names, named = [tool["name"] for tool in tools], dict[str, Tool]()
    for tool in tools:
        shared = names.count(tool["name"]) > 1 and tool.get("server")
        name = re.sub(r"[^A-Za-z0-9_-]", "_", f"{shared}__{tool['name']}" if shared else tool["name"])[:64]
        named[name if name not in named else f"{name[:58]}_{len(named)}"] = tool
    return named


def as_function(name: str, tool: Tool) -> JsonObject:
    """A tool as an entry of `tools` in OpenAI's chat API."""
    parameters = {"type": "object", "properties": {}, **(tool.get("inputSchema") or {})}
    fields = {"name": name, "description": tool.get("description") or "", "parameters": parameters}
    return {"type": "function", "function": fields}


def parse_arguments(arguments: Json) -> Json:
    """A call's arguments, which chat APIs give as JSON text: an object, or else what the model wrote in its place."""
    if isinstance(arguments, str) and isinstance(parsed := jsontext.parsed(arguments.strip() or "{}"), dict):
        return parsed
    return arguments


def as_listed(name: str, tool: Tool) -> JsonObject:
    """A tool as plain data, with the field names of the `Tool` classes in MCP libraries."""
    function = jsontext.copy(as_function(name, tool)["function"])
    return {"name": name, "description": function["description"], "input_schema": function["parameters"]}
