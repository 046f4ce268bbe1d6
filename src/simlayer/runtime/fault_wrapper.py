"""Faults on any environment, by wrapping it."""

import asyncio
import time
from collections.abc import Sequence

from simlayer.core.environment import Environment, Wrapper
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Action, Observation, Tool
from simlayer.domains import domain
from simlayer.faults.fault import FaultEffect
from simlayer.faults.kinds import KINDS, with_kinds
from simlayer.faults.live import LiveFaults, Passing, RealFaults, advance
from simlayer.faults.plan import FaultConfig, Faults
from simlayer.faults.profiles import PROFILES
from simlayer.runtime.simulation import Simulation
from simlayer.world.boundary import checked_seed, own_arguments
from simlayer.world.dependence import looks_like_write


def with_faults(environment: Environment, faults: Faults, *, seed: int = 0) -> "Faulty":
    """Make some calls to any environment fail.

        with simlayer.with_faults(simlayer.connect(command), [{"kind": "lost_reply", "at": [1]}]) as env:
            env.step("create_entities", {"entities": [...]})

    Args:
        environment: The environment to wrap. Closing the result closes it.
        faults: A list of faults, the name of a shipped profile, or the path of a YAML file.
        seed: The same seed and calls meet the same faults.

    Raises:
        InputError: If a fault is of a kind that needs a simulation; give those to `World.start`.
    """
    return Faulty(environment, real_faults(faults, seed, Wrapper(environment).domain))


def real_faults(faults: Faults, seed: int = 0, domain_name: str = "mcp") -> RealFaults:
    own = domain(domain_name)  # its kinds are known, so that they are refused for the right reason
    config = FaultConfig(
        faults, PROFILES | dict(own.profiles), with_kinds({k: v for k, v in own.faults.items() if k not in KINDS})
    )
    return RealFaults(config, checked_seed(seed), looks_like_write)


class Faulty(Wrapper):
    """A wrapper that injects faults into calls. Get one from `with_faults`."""

    def __init__(self, inner: Environment, faults: RealFaults) -> None:
        super().__init__(inner)
        self._tools = inner.tools
        faults.check(self._tools)
        self._live = LiveFaults(faults, self._tools, failures_write=domain(self.domain).prompt.failures_write)

    @property
    def tools(self) -> Sequence[Tool]:
        self._follow_tools()
        return self._live.plan.tools

    def step(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        if (passing := self._begin(tool, arguments, server)) is None:
            return self.inner.step(tool, arguments, server=server)
        result = advance(passing, None)
        while isinstance(result, Action):
            result = advance(passing, self.inner.step(result.tool, result.arguments, server=result.server))
        if seconds := self._delay(result):
            time.sleep(seconds)
        return result.reply

    async def astep(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        """Concurrent calls are counted in the order in which they began, and stay concurrent."""
        if (passing := self._begin(tool, arguments, server)) is None:
            return await self.inner.astep(tool, arguments, server=server)
        result = advance(passing, None)
        while isinstance(result, Action):
            result = advance(passing, await self.inner.astep(result.tool, result.arguments, server=result.server))
        if seconds := self._delay(result):
            await asyncio.sleep(seconds)
        return result.reply

    def _begin(self, tool: str, arguments: Json, server: str | None) -> Passing | None:
        self._follow_tools()
        copied = own_arguments(arguments)
        return None if copied is None else self._live.call(Action(str(tool), copied, server))

    def _follow_tools(self) -> None:
        if (tools := self.inner.tools) is not self._tools and tools != self._tools:
            self._tools = tools
            self._live.fit(tools)

    def _delay(self, effect: FaultEffect) -> float:
        if isinstance(self.inner, Simulation):  # its clock is virtual
            self.inner.wait(effect.seconds)
            return 0
        return effect.seconds if effect.delays else 0
