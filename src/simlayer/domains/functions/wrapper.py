"""The one wrapper that records Python tool functions, or answers for them from a simulation."""

import asyncio
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar, cast

from simlayer.core.environment import Environment, Wrapper
from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Observation, Tool, qualified
from simlayer.domains.functions.function import Function
from simlayer.storage import recording
from simlayer.storage.files import PathLike

F = TypeVar("F", bound=Callable[..., Any])


class Functions(Wrapper):
    """Python functions as tools. It is an `Environment`, and `functions` holds a stand-in for each.

        tools = simlayer.Functions([get_order, refund], record="episodes.jsonl")
        tools = simlayer.Functions([get_order, refund], simulate=world.start())
        agent = Agent(tools=tools.functions)

    A parameter that a framework fills in, such as its run context, is no part of the schema or of a recorded call.

    Args:
        functions: The tools, sync or async. Their schemas are made from their annotations.
        record: An episode file to append the calls to, as one episode.
        simulate: An environment that answers in place of the functions, which then never run.
        episode: With `record`, the id of an episode to continue.
        redact: With `record`, regular expressions to keep off the disk, besides what looks like a secret.
    """

    def __init__(
        self,
        functions: Iterable[Callable[..., Any]] = (),
        *,
        record: PathLike | None = None,
        simulate: Environment | None = None,
        episode: str | None = None,
        redact: Iterable[str] = (),
    ) -> None:
        if simulate is not None and not isinstance(simulate, Environment):
            raise InputError('simulate takes a simulation, such as simlayer.load("world/").start()')
        self.functions: list[Callable[..., Any]] = []
        self._real = _Real()
        self._simulated = simulate is not None
        super().__init__(self._real if simulate is None else simulate)
        for function in functions:
            self.add(function)
        self._recording = None
        if record is not None:
            self.inner = self._recording = recording.record(self.inner, record, episode=episode, redact=redact)

    def add(self, function: F, *, read_only: bool = False) -> F:
        """Add a tool, and return its stand-in, which has the same signature. It also works as a decorator.

        Args:
            function: The tool. Its name must differ from the others'.
            read_only: Mark it as changing nothing, so that the explorer may call it.
        """
        tool = self._real.add(Function(function, read_only))

        def call(*args: Any, **kwargs: Any) -> Any:
            arguments = tool.arguments(args, kwargs)
            if self._simulated:
                return tool.outcome(self.step(tool.name, arguments))
            with self._recorded(tool, arguments) as keep:
                return keep(function(*args, **kwargs))

        async def acall(*args: Any, **kwargs: Any) -> Any:
            arguments = tool.arguments(args, kwargs)
            if self._simulated:
                return tool.outcome(await self.astep(tool.name, arguments))
            with self._recorded(tool, arguments) as keep:
                return keep(await function(*args, **kwargs))

        stand_in = functools.wraps(function)(acall if tool.is_async else call)
        self.functions.append(stand_in)
        return cast(F, stand_in)

    @property
    def tools(self) -> Sequence[Tool]:
        return self._real.tools

    @contextmanager
    def _recorded(self, tool: Function, arguments: JsonObject) -> Iterator[Callable[[Any], Any]]:
        """The caller's own objects and exceptions pass through; only their JSON is kept."""
        if (log := self._recording) is None:
            yield lambda value: value
            return
        action = log.begin(tool.name, arguments, None)

        def keep(value: Any) -> Any:
            log.finish(action, tool.returned(value))
            return value

        try:
            yield keep
        except Exception as error:
            log.finish(action, tool.raised(error))
            raise


class _Real:
    """The functions themselves as an environment. An exception from one is an error observation."""

    def __init__(self) -> None:
        self._by_name: dict[str, Function] = {}

    def add(self, function: Function) -> Function:
        if self._by_name.setdefault(function.name, function) is not function:
            raise InputError(f"two functions are called {function.name}; a tool's name must be its own")
        return function

    @property
    def tools(self) -> list[Tool]:
        return [function.definition for function in self._by_name.values()]

    def step(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        found = self._find(qualified(tool, server), arguments)
        if isinstance(found, Observation):
            return found
        if found.is_async:
            with ThreadPoolExecutor(1) as thread:  # the caller's thread may be running a loop
                return thread.submit(asyncio.run, self.astep(tool, arguments)).result()
        try:
            return found.returned(found.invoke(arguments or {}))
        except Exception as error:
            return found.raised(error)

    async def astep(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        found = self._find(qualified(tool, server), arguments)
        if isinstance(found, Observation):
            return found
        if not found.is_async:
            return await asyncio.to_thread(self.step, tool, arguments)
        try:
            return found.returned(await found.invoke(arguments or {}))
        except Exception as error:
            return found.raised(error)

    def close(self) -> None:
        """Functions hold nothing that needs closing."""

    def _find(self, name: str, arguments: JsonObject | None) -> Function | Observation:
        if name not in self._by_name:
            return Observation(f"Error: unknown tool {name}", is_error=True)
        if problem := self._by_name[name].schema.problem({} if arguments is None else arguments):
            return Observation(f"Error: invalid arguments for tool {name}: {problem}", is_error=True)
        self._by_name[name].check_invocable()
        return self._by_name[name]
