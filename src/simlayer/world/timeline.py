"""Following recorded steps, and the timeline of a back end that was never reset.

With `backend: shared`, `state.json` is the state before the first recording. Each recording starts where the one
before it ended, and a simulation starts where the last one did.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from msgspec.structs import replace

from simlayer.code.runner import CodeError, CodeStopped
from simlayer.core.records import Episode, Step
from simlayer.core.state import FrozenDict
from simlayer.faults.injector import SECONDS_PER_CALL
from simlayer.world import stepping, transitions
from simlayer.world.definition import WorldDefinition
from simlayer.world.recordings import origin_before, wrote
from simlayer.world.sim_state import EpisodeConfig, SimState
from simlayer.world.writes import NO_WRITES, Writes

log = logging.getLogger(__name__)

_SEED = -1  # so that an id which no reply showed is unlike any that a simulation makes
_TICK = 0.001  # seconds between recorded calls whose replies show no new time


def is_observed(step: Step) -> bool:
    """Whether a recorded reply says what its call did. One that a fault changed, or a guess, does not."""
    return step.fault is None and step.source != "guess"


def follow(world: WorldDefinition, config: EpisodeConfig, sim_state: SimState, step: Step) -> SimState:
    """The simulation's state after a step as it was recorded."""
    if not step.took_place:
        return sim_state
    action, problem = world.parse_call(step.tool, step.performed.arguments, step.server)
    tool = world.toolbox.find(action.tool, action.server)
    if problem or tool is None:
        return transitions.refuse(sim_state, action, step.reply)[1]
    if is_observed(step):
        # What a model or a rule said is all that is left of its step, so it counts as a real reply would.
        return stepping.observe(world, config, sim_state, action, replace(step.reply, source="real"))
    action, paired, _ = stepping.pair_secrets(world, sim_state, action)
    return transitions.unseen(world, config, paired, tool, action)


class Timeline:
    """The states between a world's recordings. Each is worked out when it is first needed."""

    def __init__(self, world: WorldDefinition) -> None:
        self._world, self._episodes = world, world.recordings.timeline
        self._positions = {episode.id: position for position, episode in enumerate(self._episodes)}
        # Before each recording, and after the last. Threads may work out the same one, and get the same.
        self._reached: dict[int, SimState] = {}
        self._has_warned = False

    def __contains__(self, episode: Episode) -> bool:
        """Whether this is one of the timeline's recordings, and not another episode with its id."""
        position = self._positions.get(episode.id)
        return position is not None and episode.state is None and self._episodes[position].steps == episode.steps

    def state_before(self, episode_id: str) -> FrozenDict | None:
        """Where a recording began, or `None` if it is not on the timeline."""
        return None if (position := self._positions.get(episode_id)) is None else self._state_at(position)

    def clock_before(self, episode_id: str) -> float:
        """The simulation's clock when one of the recordings began. It is negative, as simulations start after them."""
        self._state_at(position := self._positions[episode_id])
        return max(self._reached[position].clock, self._first_reading)

    def final_state(self) -> FrozenDict:
        return self._state_at(len(self._episodes))

    def missed_writes(self) -> Writes:
        """The recorded writes that `final_state` lacks because `tools.py` raised on them."""
        self.final_state()
        return self._reached[len(self._episodes)].unexplained

    def starts(self, episodes: Iterable[Episode]) -> Iterator[SimState | None]:
        """For episodes that followed the recordings in this order: where each began. `None` for any other."""
        world, reached = self._world, None
        pending: Sequence[Step] = ()  # followed only when another episode needs it
        for episode in episodes:
            if not world.recordings.is_on_timeline(episode) or episode in self:
                yield None
                continue
            config = world.config(seed=_SEED)
            reached = reached or world.opening(config)
            for step in pending:
                reached = self._follow(config, reached, step)[0]
            pending = episode.steps
            yield reached

    def _state_at(self, position: int) -> FrozenDict:
        reached = self._reached
        if not reached:
            steps = sum(len(episode.steps) for episode in self._episodes)
            reached[0] = SimState(self._world.stored_state, clock=self._first_reading - _TICK * steps)
        for done in range(len(reached) - 1, position):
            reached[done + 1] = self._after(reached[done], self._episodes[done])
        return reached[position].state

    @cached_property
    def _first_reading(self) -> float:
        world = self._world
        steps = [step for episode in self._episodes for step in episode.steps]
        times = (world.match_rules.latest_time(step.action.tool_id, step.observation) for step in steps)
        return next(filter(None, times), world.epoch) - world.epoch

    def _after(self, start: SimState, episode: Episode) -> SimState:
        sim_state, missed = replace(start, unexplained=NO_WRITES), start.unexplained
        config = EpisodeConfig(
            seed=_SEED,
            strict=False,
            instruction=None,
            initial_observation=episode.initial_observation,
            initial_state=start.state,
            origin=origin_before(episode.id),
        )
        for step in episode.steps:
            sim_state, failed = self._follow(config, sim_state, step)
            missed = Writes(step.performed, missed) if failed else missed
            # The real calls may have come much faster than simulated ones do.
            sim_state = replace(sim_state, clock=sim_state.clock - SECONDS_PER_CALL * step.took_place + _TICK)
        return SimState(sim_state.state, unexplained=missed, steps=sim_state.steps, clock=sim_state.clock)

    def _follow(self, config: EpisodeConfig, sim_state: SimState, step: Step) -> tuple[SimState, bool]:
        """`follow`, and whether a write was missed because `tools.py` raised. One such call must not lose the rest."""
        world, action = self._world, step.performed
        has_code = world.code is not None  # a file that does not load raises here
        try:
            return follow(world, config, sim_state, step), False
        except CodeError as error:
            if not has_code or isinstance(error, CodeStopped):
                raise
            if not self._has_warned:
                self._has_warned = True
                log.warning("%s; the state lacks what this recorded call of %s did or showed", error, action.tool_id)
        after = transitions.refuse(sim_state, action, step.reply)[1]
        if not wrote(step, world.dependencies):
            return after, False
        return replace(after, writes=Writes(action, after.writes), unexplained=Writes(action, after.unexplained)), True
