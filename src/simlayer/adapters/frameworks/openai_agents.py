"""The OpenAI Agents SDK's tools."""

import dataclasses
import functools
import inspect
import json
from typing import Any

from agents import FunctionTool, function_tool
from agents.tool import maybe_invoke_function_tool_failure_error_function, set_function_tool_failure_error_function
from agents.tool_context import ToolContext

from simlayer.adapters.frameworks import OfferedTool, Wrap, offered_tools, shown_as, unsupported
from simlayer.core import jsontext
from simlayer.core.environment import Environment
from simlayer.core.errors import SimlayerError


def copy_tool(tool: Any, wrap: Wrap) -> Any:
    """The tool with all its settings, such as its guardrails and its handler of errors, around a stand-in."""
    if not isinstance(tool, FunctionTool):
        raise unsupported(tool, "a FunctionTool")
    if inspect.isroutine(function := getattr(tool, "__wrapped__", None)):
        fresh = function_tool(
            wrap(function, shown_as(tool)), name_override=tool.name, strict_mode=tool.strict_json_schema
        )
        copied = dataclasses.replace(tool, on_invoke_tool=fresh.on_invoke_tool)
        return set_function_tool_failure_error_function(copied, functools.partial(_handle_error, tool))

    # It was made by hand, so there is no function with named parameters inside.
    async def call(tool_context: ToolContext, /, **arguments: Any) -> Any:
        return await tool.on_invoke_tool(tool_context, json.dumps(arguments))

    stand_in = wrap(call, shown_as(tool) | {"inputSchema": tool.params_json_schema})

    async def invoke(context: Any, text: str) -> Any:
        return await stand_in(context, **json.loads(text or "{}"))

    return dataclasses.replace(tool, on_invoke_tool=invoke)


def make_tools(environment: Environment) -> list[Any]:
    return [_tool(offered) for offered in offered_tools(environment)]


async def _handle_error(tool: Any, context: Any, error: Exception) -> Any:
    """As the tool does, but a failure of the simulator must not reach the model as if it were the tool's."""
    if isinstance(error, SimlayerError):
        raise error
    return await maybe_invoke_function_tool_failure_error_function(function_tool=tool, context=context, error=error)


def _tool(offered: OfferedTool) -> Any:
    async def invoke(_context: Any, text: str) -> str:
        if not isinstance(arguments := jsontext.parsed(text or "{}"), dict):
            return "Error: the arguments must be a JSON object"
        return (await offered.astep(arguments)).text

    # A strict schema would make every optional argument required.
    return FunctionTool(offered.name, offered.description, offered.input_schema, invoke, strict_json_schema=False)
