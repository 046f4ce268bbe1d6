"""The tasks that a server offers to trainers."""

from functools import cached_property
from typing import Any

from simlayer.adapters.world_set import EpisodeStart, WorldSet
from simlayer.core.jsontext import JsonObject
from simlayer.runtime.rollout import Rollout, RolloutConfig


class TaskPool:
    """Worlds, and the faults and settings with which their rollouts start. Raises `InputError` if these do not fit."""

    def __init__(self, worlds: WorldSet, faults: Any, config: RolloutConfig) -> None:
        self.worlds, self._faults, self._config = worlds, faults, config
        first = worlds.names[0]
        self.start(EpisodeStart(first, worlds.tasks(first)[0], 0))  # so that a mistake shows now, not at a reset

    @cached_property
    def tasks(self) -> list[JsonObject]:
        """The arguments of a reset, for each task. This opens every world."""
        return [start._asdict() for start in self.worlds.starts(0)]

    def start(self, start: EpisodeStart, faults: Any = None) -> Rollout:
        """`faults` take the place of the pool's."""
        world = self.worlds.world(start.world)
        self._config.check(world.task(start.task))
        return Rollout.start(world, start.task, start.seed, self._faults if faults is None else faults, self._config)
