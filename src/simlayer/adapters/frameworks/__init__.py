"""Agent frameworks. Each module imports its own, and has `copy_tool` for `Functions` and `make_tools`."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

from simlayer.adapters.failures import FailureWatch
from simlayer.core.environment import Environment
from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Observation, Tool
from simlayer.formats.functions import as_listed, by_function_name


class Wrap(Protocol):
    """Gives a function's stand-in. A twin is the async form of a tool whose sync form has been given already."""

    def __call__(self, function: Any, shown: Tool, /, is_twin: bool = False) -> Callable[..., Any]: ...


class OfferedTool(NamedTuple):
    """An environment's tool, under a name that models accept."""

    name: str
    description: str
    input_schema: JsonObject
    environment: Environment
    tool: Tool

    def step(self, arguments: JsonObject) -> Observation:
        with FailureWatch(self.environment):
            return self.environment.step(self.tool["name"], arguments, server=self.tool.get("server"))

    async def astep(self, arguments: JsonObject) -> Observation:
        with FailureWatch(self.environment):
            return await self.environment.astep(self.tool["name"], arguments, server=self.tool.get("server"))


def offered_tools(environment: Environment) -> Iterator[OfferedTool]:
    if not isinstance(environment, Environment):
        raise InputError('give a simulation, such as simlayer.load("world/").start()')
    for name, tool in by_function_name(environment.tools).items():
        description = tool.get("description") or tool["name"]
        yield OfferedTool(name, description, as_listed(name, tool)["input_schema"], environment, tool)


def shown_as(tool: Any) -> Tool:
    """All three frameworks use these two attributes."""
    return {"name": tool.name, "description": tool.description or ""}


def unsupported(tool: object, wanted: str) -> InputError:
    return InputError(f"cannot stand in for a {type(tool).__name__}; give {wanted}, or a plain function")
