"""What real environments, simulations and their wrappers have in common."""

from collections.abc import Sequence
from typing import Protocol, Self, runtime_checkable

from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Observation, Tool


@runtime_checkable
class Environment(Protocol):
    """Something that an agent acts in.

    A mistake by the agent comes back as an error observation. An exception means that the environment itself broke.
    `server` picks among tools of the same name.
    """

    @property
    def tools(self) -> Sequence[Tool]: ...

    def step(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation: ...

    async def astep(
        self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None
    ) -> Observation: ...

    def close(self) -> None: ...


class ClosingEnvironment(Environment, Protocol):
    """One that a `with` block closes."""

    def __enter__(self) -> Self: ...

    def __exit__(self, *_: object) -> None: ...
