"""Shadowing as a wrapper of any `Environment`."""

import os
from collections.abc import Sequence
from contextlib import suppress

from simlayer.core import jsontext
from simlayer.core.environment import Environment, Wrapper
from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Action, Observation, Step, Tool
from simlayer.core.redaction import Redactor, secret_variables
from simlayer.domains import domain
from simlayer.fidelity.shadow.compare import Comparer
from simlayer.fidelity.shadow.observer import DRAIN_SECONDS, QUEUE, Shadow
from simlayer.fidelity.shadow.worker import WorldProcess
from simlayer.runtime.world import World
from simlayer.serve.world_options import WorldOptions
from simlayer.storage.files import PathLike
from simlayer.world.boundary import copy_observation, own_arguments

_EPISODE = "shadowed"


def shadow(environment: Environment, world: World | PathLike, *, seed: int = 0, queue: int = QUEUE) -> "Shadowed":
    """Compare a world with a live environment. The environment answers; the world predicts in the background.

        with simlayer.shadow(real, "world/") as env:
            env.step("get", {"key": "a"})
        print(env.report()["safe_to_simulate"])

    Args:
        environment: The real environment. Closing the result closes it.
        world: A world's folder, which runs in a process of its own, or a loaded world, which runs on a thread.
        seed: The seed of the world's simulation.
        queue: How many calls may wait for the world.

    Returns:
        A wrapper of the environment, whose `report()` says how far the world agreed.
    """
    if queue < 1:
        raise InputError(f"the queue must hold at least one call, not {queue}")
    examiner = (
        Comparer(world, seed)
        if isinstance(world, World)
        else WorldProcess(WorldOptions(world=os.fspath(world), seed=seed))
    )
    redactor = Redactor([*secret_variables(os.environ), *Wrapper(environment).secrets])
    return Shadowed(environment, Shadow(examiner, queue=queue, redactor=redactor), redactor)


class Shadowed(Wrapper):
    """A wrapper that shows each real step to a world, for one episode. Get one from `shadow`."""

    def __init__(self, environment: Environment, observer: Shadow, redactor: Redactor) -> None:
        super().__init__(environment)
        self._shadow, self._redactor = observer, redactor
        self._listed: Sequence[Tool] | None = None
        if domain(self.domain).engine is not None:
            observer.began(_EPISODE, self.episode_fields)

    @property
    def tools(self) -> Sequence[Tool]:
        tools = self.inner.tools
        if tools is not self._listed and tools != self._listed:
            self._listed = tools
            with suppress(TypeError, ValueError):
                self._shadow.listed(_EPISODE, jsontext.copy(list(tools)))
        return tools

    def step(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        asked = self._without_passwords(tool, own_arguments(arguments), server, performed=False)
        return self._report_step(tool, asked, server, self.inner.step(tool, arguments, server=server))

    async def astep(self, tool: str, arguments: JsonObject | None = None, *, server: str | None = None) -> Observation:
        asked = self._without_passwords(tool, own_arguments(arguments), server, performed=False)
        return self._report_step(tool, asked, server, await self.inner.astep(tool, arguments, server=server))

    def report(self, *, wait: float = DRAIN_SECONDS) -> JsonObject:
        """What `simlayer shadow-report --json` prints. The world first gets `wait` seconds to catch up."""
        self._shadow.drain(wait)
        report: JsonObject = jsontext.copy(self._shadow.report())
        return report

    def close(self) -> None:
        try:
            self.inner.close()
            self._shadow.drain(DRAIN_SECONDS)
        finally:
            self._shadow.close()

    def _without_passwords(
        self, tool: str, arguments: JsonObject | None, server: str | None, *, performed: bool
    ) -> JsonObject | None:
        if arguments is None or not (typed := self.passwords_in(Action(tool, arguments, server), performed=performed)):
            return arguments
        hidden: JsonObject = self._redactor.typed(typed, arguments)
        return hidden

    def _report_step(
        self, tool: str, arguments: JsonObject | None, server: str | None, reply: Observation
    ) -> Observation:
        with suppress(Exception):  # whatever goes wrong here, the real reply has been earned
            if self._listed is None:
                self._listed = self.tools
            if (arguments := self._without_passwords(tool, arguments, server, performed=True)) is not None:
                kept = copy_observation(reply)  # the caller may change its own
                self._shadow.called(_EPISODE, Step.of(Action(tool, arguments, server), kept))
        return reply
