"""The state under the rules that the search builds on, carried from one searched call to the next."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Episode
from simlayer.core.state import FrozenDict, apply_patch, diff, freeze
from simlayer.runtime.replay import replay_all
from simlayer.runtime.world import World


class Carry:
    """What the base rules did between two calls, to be done again to a state that the search may have changed."""

    def __init__(self, old: FrozenDict, new: FrozenDict) -> None:
        self._old = {key: old.get(key) for key, value in new.items() if old.get(key) is not value}
        self._new = {key: new[key] for key in self._old}

    @cached_property
    def _patch(self) -> list[JsonObject]:
        return diff(self._old, self._new)

    def apply(self, state: FrozenDict) -> FrozenDict:
        if any(state.get(key) is not value for key, value in self._old.items()):
            with suppress(ValueError):  # the two changed the same record, and then the base rules are believed
                return apply_patch(state, self._patch)
        return FrozenDict(state | self._new) if self._new else state


def states_before(world: World, episodes: Sequence[Episode]) -> list[list[FrozenDict]]:
    """The state before each step of each episode, as the world's rules follow the recordings."""
    if not world.rules:
        starts = [world.stored_state if episode.state is None else freeze(episode.state) for episode in episodes]
        return [[start] * len(episode.steps) for start, episode in zip(starts, episodes, strict=True)]
    replays = replay_all(world, episodes, predict=False)
    return [[world.with_defaults(step.before.sim_state.state) for step in steps] for _, steps in replays]
