"""The protocol that real environments and simulations share, and the base class of their wrappers."""

import asyncio
from collections.abc import Sequence
from typing import Protocol, Self, runtime_checkable

from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Action, Observation, Tool


@runtime_checkable
class Environment(Protocol):
    """Something that an agent acts in. Any object with these four members is one.

    A mistake by the agent comes back as an error observation. An exception means that the environment itself broke.
    An environment may also have `domain`, `episode_fields`, `secrets`, `passwords_in` and `sandboxed`, which `Wrapper`
    describes and gives defaults.
    """

    @property
    def tools(self) -> Sequence[Tool]:
        """MCP tool definitions, with `server` where there are several servers."""

    def step(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        """Call a tool and return its reply. `server` picks among tools of the same name."""

    async def astep(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        """`step`, without blocking the event loop."""

    def close(self) -> None:
        """Release what the environment holds. Closing twice does no harm."""


@runtime_checkable
class ClosingEnvironment(Environment, Protocol):
    """An environment that a `with` block closes."""

    def __enter__(self) -> Self: ...

    def __exit__(self, *_: object) -> None: ...


class Closing:
    """A base class that makes a `with` block call `close`."""

    def close(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Wrapper(Closing):
    """An environment that hands everything on to another one. Subclass it, and override what should differ.

        class Logged(simlayer.Wrapper):
            def step(self, tool, arguments=None, *, server=None):
                print(tool, arguments)
                return super().step(tool, arguments, server=server)

    It has every optional member of an environment, with a default where the wrapped one has none.

    Args:
        inner: The environment to wrap. Closing the wrapper closes it.
    """

    def __init__(self, inner: Environment) -> None:
        self.inner = inner

    @property
    def unwrapped(self) -> Environment:
        """The environment inside all the wrappers."""
        return self.inner.unwrapped if isinstance(self.inner, Wrapper) else self.inner

    @property
    def tools(self) -> Sequence[Tool]:
        """MCP tool definitions, with `server` where there are several servers."""
        return self.inner.tools

    @property
    def domain(self) -> str:
        """The name of the environment's domain; `mcp` by default."""
        return getattr(self.inner, "domain", "mcp")

    @property
    def episode_fields(self) -> JsonObject:
        """What a recording keeps besides the tools and steps, such as `state` and `initial_observation`."""
        return getattr(self.inner, "episode_fields", {})

    @property
    def secrets(self) -> Sequence[str]:
        """Credentials that the environment was given, which a recorder keeps off the disk."""
        return getattr(self.inner, "secrets", ())

    @property
    def sandboxed(self) -> bool:
        """Whether no call can do harm, so that the explorer may call every tool; false by default."""
        return getattr(self.inner, "sandboxed", False)

    def passwords_in(self, action: Action, *, performed: bool) -> Sequence[str]:
        """The passwords that `action` types, which a recorder keeps off the disk.

        A recorder asks twice: before the call, and with `performed` after it.
        """
        find = getattr(self.inner, "passwords_in", None)
        return () if find is None else find(action, performed=performed)

    def step(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        """Call a tool of the wrapped environment, and return its reply."""
        return self.inner.step(tool, arguments, server=server)

    async def astep(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        """`step`, without blocking. If a subclass overrides only `step`, that runs on a thread."""
        if type(self).step is not Wrapper.step and type(self).astep is Wrapper.astep:
            return await asyncio.to_thread(self.step, tool, arguments, server=server)
        return await self.inner.astep(tool, arguments, server=server)

    def close(self) -> None:
        """Close the wrapped environment."""
        self.inner.close()
