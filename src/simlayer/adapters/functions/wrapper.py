"""The one wrapper that records Python tool functions, or answers for them from a simulation."""

import asyncio
import functools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from typing import Any, TypeVar, cast

from simlayer.adapters.failures import FailureWatch
from simlayer.adapters.functions.client_errors import package_of
from simlayer.adapters.functions.function import Function
from simlayer.core.environment import Environment, Wrapper
from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Observation, Tool, qualified
from simlayer.faults.kinds.paginate import declining_pages
from simlayer.fidelity.shadow.environment import shadow as shadowed
from simlayer.runtime.simulation import Simulation
from simlayer.runtime.world import World
from simlayer.storage import recording
from simlayer.storage.files import PathLike

T = TypeVar("T")

# The package that defines a tool's class, and the module of `adapters.frameworks` that knows it.
_FRAMEWORKS = {"pydantic_ai": "pydantic_ai", "langchain_core": "langchain", "agents": "openai_agents"}

# The reply to a call that the caller's own objects have made already, on its way through the recorder and the shadow.
_MADE: ContextVar[Observation | None] = ContextVar("made", default=None)


class Functions(Wrapper):
    """Python functions as tools. It is an `Environment`, and `functions` holds a stand-in for each.

        tools = simlayer.Functions([get_order, refund], record="episodes.jsonl")
        tools = simlayer.Functions([get_order, refund], simulate=world.start())
        agent = Agent(tools=tools.functions)

    A parameter that a framework fills in, such as its run context, is no part of the schema or of a recorded call.

    Args:
        functions: The tools, sync or async. Their schemas are made from their annotations. A tool object of
            Pydantic AI, LangChain or the OpenAI Agents SDK gets a copy of itself as its stand-in.
        record: An episode file to append the calls to, as one episode.
        simulate: An environment that answers in place of the functions, which then never run.
        shadow: A world or its folder, to compare with the real functions as they run. See `report`.
        raises: Exception classes of the functions. Faults raise the first, whatever the recordings and the code show.
        episode: With `record`, the id of an episode to continue.
        redact: With `record`, regular expressions to keep off the disk, besides what looks like a secret.
    """

    def __init__(
        self,
        functions: Iterable[Any] = (),
        *,
        record: PathLike | None = None,
        simulate: Environment | None = None,
        shadow: World | PathLike | None = None,
        raises: type[Exception] | Iterable[type[Exception]] = (),
        episode: str | None = None,
        redact: Iterable[str] = (),
    ) -> None:
        if simulate is not None and not isinstance(simulate, Environment):
            raise InputError('simulate takes a simulation, such as simlayer.load("world/").start()')
        if simulate is not None and shadow is not None:
            raise InputError("shadow compares a world with the real functions, so it cannot go with simulate")
        self._raises = list(raises) if isinstance(raises, Iterable) else [raises]
        if not all(isinstance(kind, type) and issubclass(kind, Exception) for kind in self._raises):
            raise InputError(f"raises takes exception classes, not {raises!r}")
        self.functions: list[Any] = []
        self._real = _Real()
        self._simulated = simulate is not None
        self._last_reply = time.monotonic()
        super().__init__(self._real if simulate is None else simulate)
        self._watch = FailureWatch(self.inner)
        for function in functions:
            self.add(function)
        if record is not None:
            self.inner = recording.record(self.inner, record, episode=episode, redact=redact)
        self._shadow = None
        if shadow is not None:
            self.inner = self._shadow = shadowed(self.inner, shadow)

    def add(self, function: T, *, read_only: bool = False) -> T:
        """Add a tool, and return its stand-in, which has the same signature. It also works as a decorator.

        Args:
            function: The tool. Its name must differ from the others'.
            read_only: Mark it as changing nothing, so that the explorer may call it.
        """

        def wrap(callable_: Any, shown: Tool | None = None, is_twin: bool = False) -> Any:
            tool = Function(callable_, read_only, self._raises, shown)
            return self._stand_in(tool if is_twin else self._real.add(tool))

        packages = (package for package in map(package_of, type(function).__mro__) if package in _FRAMEWORKS)
        if package := next(packages, None):
            stand_in = import_module(f"simlayer.adapters.frameworks.{_FRAMEWORKS[package]}").copy_tool(function, wrap)
        else:
            stand_in = wrap(function)
        self.functions.append(stand_in)
        return cast(T, stand_in)

    def report(self) -> JsonObject:
        """How far the world in `shadow` agreed with the functions, as `simlayer shadow-report --json` prints it."""
        if self._shadow is None:
            raise InputError("there is a report only with shadow=WORLD")
        return self._shadow.report()

    @property
    def tools(self) -> Sequence[Tool]:
        return self._real.tools

    def _stand_in(self, tool: Function) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            arguments = tool.arguments(args, kwargs)
            if not self._simulated:
                with self._watched(tool, arguments) as keep:
                    return keep(tool.call(*args, **kwargs))
            with self._watch, self._after_waiting():
                reply = self.step(tool.name, arguments | declining_pages(self.inner.tools, tool.name))
            return tool.outcome(reply)

        async def acall(*args: Any, **kwargs: Any) -> Any:
            arguments = tool.arguments(args, kwargs)
            if not self._simulated:
                with self._watched(tool, arguments) as keep:
                    return keep(await tool.call(*args, **kwargs))
            with self._watch, self._after_waiting():
                reply = await self.astep(tool.name, arguments | declining_pages(self.inner.tools, tool.name))
            return tool.outcome(reply)

        return functools.wraps(tool.call)(acall if tool.is_async else call)

    @contextmanager
    def _after_waiting(self) -> Iterator[None]:
        """A caller that has slept, as a rate limit asks, is credited with it."""
        if isinstance(simulation := self.unwrapped, Simulation):
            simulation.idled(time.monotonic() - self._last_reply)
        yield
        self._last_reply = time.monotonic()

    @contextmanager
    def _watched(self, tool: Function, arguments: JsonObject) -> Iterator[Callable[[Any], Any]]:
        """The caller's own objects and exceptions pass through; only their JSON is recorded or shadowed."""

        def show(describe: Callable[[Any], Observation], value: Any) -> Any:
            if self.inner is not self._real:
                token = _MADE.set(describe(value))
                try:
                    self.inner.step(tool.name, arguments)
                finally:
                    _MADE.reset(token)
            return value

        try:
            yield functools.partial(show, tool.returned)
        except Exception as error:
            show(tool.raised, error)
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
        found = _MADE.get() or self._find(qualified(tool, server), arguments)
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
