"""Pydantic AI's tools."""

import copy
import dataclasses
from typing import Any

from pydantic_ai import FunctionToolset, Tool
from pydantic_ai.exceptions import ToolFailed

from simlayer.adapters.frameworks import OfferedTool, Wrap, offered_tools, shown_as, unsupported
from simlayer.core.environment import Environment


def copy_tool(tool: Any, wrap: Wrap) -> Any:
    """The tool or toolset with all its settings, around stand-ins."""
    copied = copy.copy(tool)
    if isinstance(tool, FunctionToolset):
        copied.tools = {name: copy_tool(each, wrap) for name, each in tool.tools.items()}
    elif isinstance(tool, Tool):
        copied.function = wrap(tool.function, shown_as(tool))
        copied.function_schema = dataclasses.replace(tool.function_schema, function=copied.function)
    else:
        raise unsupported(tool, "a Tool or a FunctionToolset")
    return copied


def make_tools(environment: Environment) -> list[Any]:
    return [_tool(offered) for offered in offered_tools(environment)]


def _tool(offered: OfferedTool) -> Any:
    async def call(**arguments: Any) -> str:
        if (reply := await offered.astep(arguments)).is_error:
            raise ToolFailed(reply.text)
        return reply.text

    return Tool.from_schema(call, offered.name, offered.description, offered.input_schema)
