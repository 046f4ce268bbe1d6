"""LangChain's tools, which are also LangGraph's."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool, Tool, ToolException

from simlayer.adapters.frameworks import OfferedTool, Wrap, offered_tools, shown_as, unsupported
from simlayer.core.environment import Environment
from simlayer.core.records import Observation


def copy_tool(tool: Any, wrap: Wrap) -> Any:
    """The tool with all its settings, around stand-ins for its sync and async forms."""
    if not isinstance(tool, BaseTool):
        raise unsupported(tool, "a BaseTool, as @tool makes")
    if isinstance(tool, StructuredTool | Tool):
        forms = [name for name in ("func", "coroutine") if getattr(tool, name)]
    else:
        forms = ["_run", "_arun"] if type(tool)._arun is not BaseTool._arun else ["_run"]
    copied = tool.model_copy()
    for name in forms:
        stand_in = wrap(getattr(tool, name), shown_as(tool), is_twin=name != forms[0])
        is_pair = tool.response_format == "content_and_artifact"
        object.__setattr__(copied, name, _returning_tuple(stand_in) if is_pair else stand_in)
    return copied


def make_tools(environment: Environment) -> list[Any]:
    return [_tool(offered) for offered in offered_tools(environment)]


def _returning_tuple(function: Callable[..., Any]) -> Callable[..., Any]:
    """JSON has only lists, and the function may have no annotation that says otherwise."""

    def call(*args: Any, **kwargs: Any) -> Any:
        return tuple(function(*args, **kwargs))

    async def acall(*args: Any, **kwargs: Any) -> Any:
        return tuple(await function(*args, **kwargs))

    return functools.wraps(function)(acall if inspect.iscoroutinefunction(function) else call)


def _tool(offered: OfferedTool) -> Any:
    class EnvironmentTool(BaseTool):  # type: ignore[misc]
        """A `StructuredTool` would keep an argument called `config` for itself."""

        def _run(self, /, **arguments: Any) -> str:
            return _text(offered.step(arguments))

        async def _arun(self, /, **arguments: Any) -> str:
            return _text(await offered.astep(arguments))

    return EnvironmentTool(
        name=offered.name, description=offered.description, args_schema=offered.input_schema, handle_tool_error=True
    )


def _text(reply: Observation) -> str:
    if reply.is_error:
        raise ToolException(reply.text)
    return reply.text
