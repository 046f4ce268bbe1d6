"""The OpenAI Agents SDK's tools."""

import dataclasses
import inspect
import json
from typing import Any

from agents import FunctionTool, function_tool
from agents.tool_context import ToolContext

from simlayer.adapters.frameworks import OfferedTool, Wrap, offered_tools, shown_as, unsupported
from simlayer.core import jsontext
from simlayer.core.environment import Environment


def copy_tool(tool: Any, wrap: Wrap) -> Any:
    """The tool with all its settings, such as its guardrails and its handler of errors, around a stand-in."""
    if not isinstance(tool, FunctionTool):
        raise unsupported(tool, "a FunctionTool")
    if inspect.isroutine(function := getattr(tool, "__wrapped__", None)):
        fresh = function_tool(
            wrap(function, shown_as(tool)), name_override=tool.name, strict_mode=tool.strict_json_schema
        )
        return dataclasses.replace(tool, on_invoke_tool=fresh.on_invoke_tool)

    # It was made by hand, so there is no function with named parameters inside.
    async def call(tool_context: ToolContext, /, **arguments: Any) -> Any:
        return await tool.on_invoke_tool(tool_context, json.dumps(arguments))

    stand_in = wrap(call, shown_as(tool) | {"inputSchema": tool.params_json_schema})

    async def invoke(context: Any, text: str) -> Any:
        return await stand_in(context, **json.loads(text or "{}"))

    return dataclasses.replace(tool, on_invoke_tool=invoke)


def make_tools(environment: Environment) -> list[Any]:
    return [_tool(offered) for offered in offered_tools(environment)]


def _tool(offered: OfferedTool) -> Any:
    async def invoke(_context: Any, text: str) -> str:
        if not isinstance(arguments := jsontext.parsed(text or "{}"), dict):
            return "Error: the arguments must be a JSON object"
        return (await offered.astep(arguments)).text

    # A strict schema would make every optional argument required.
    return FunctionTool(offered.name, offered.description, offered.input_schema, invoke, strict_json_schema=False)
