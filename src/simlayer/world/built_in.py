"""A domain's engine, bound to one world."""

import logging
from collections.abc import Iterator, Sequence
from functools import cached_property

from msgspec.structs import replace

from simlayer.core.errors import InputError
from simlayer.core.records import Action, Episode, Observation, Source
from simlayer.core.state import FrozenDict, freeze
from simlayer.domains.engine import NOTES, Engine, EngineRequest, EngineResult, without_notes
from simlayer.faults.fault import Fault
from simlayer.faults.injector import SECONDS_PER_CALL
from simlayer.world.recordings import Recordings
from simlayer.world.sim_state import EpisodeConfig, Outcome, SimState
from simlayer.world.toolbox import Toolbox, ToolEntry

log = logging.getLogger(__name__)


class BuiltIn:
    """Turns calls into the engine's requests, and its results into outcomes.

    Args:
        epoch: The world's clock at the start of an episode, in seconds since 1970.
        sources: The sources that may answer.
    """

    recordings: Recordings  # set by the world, which makes them with `keyed_replies`

    def __init__(self, engine: Engine, toolbox: Toolbox, epoch: float, sources: frozenset[str]) -> None:
        self.engine = engine
        self.tools = frozenset(tool.id for tool in toolbox.entries.values() if engine.handles(tool.name))
        self._toolbox, self._epoch, self._sources = toolbox, epoch, sources

    def reset(self, state: FrozenDict, observation: str | None) -> FrozenDict:
        """The state in which an episode begins, with the engine's notes."""
        if NOTES in state:  # a task's `setup` has begun it already
            return state
        world = self.engine.engine_config
        own = None if observation == world.initial_observation else observation
        return self._usual_start if state is world.state and own is None else freeze(self.engine.reset(state, own))

    @cached_property
    def _usual_start(self) -> FrozenDict:
        state: FrozenDict = freeze(self.engine.reset(self.engine.engine_config.state, None))
        return state

    def request(
        self,
        config: EpisodeConfig,
        sim_state: SimState,
        tool: ToolEntry,
        action: Action,
        conditions: Sequence[Fault] = (),
    ) -> EngineRequest:
        request = self._request(sim_state.state, tool, action, f"{config.seed} {sim_state.steps}", sim_state.clock)
        recorded = self.recorded if "recording" in self._sources else None
        return replace(request, conditions=conditions, sources=self._sources, recorded=recorded)

    def recorded(self, state: FrozenDict, action: Action) -> Observation | None:
        """The recorded reply that holds for a call in this state."""
        name = self.engine.replay_key(EngineRequest(action=action, state=state))
        return self.recordings.replay(self.recordings.engine_key(name, SimState(state)), action)

    def answer(self, request: EngineRequest) -> EngineResult:
        """The engine's result, less what the world's `answer_with` does not allow."""
        result = _as_simulated(self.engine.answer(request), "rule")
        if "rule" in self._sources or (result.reply and (result.struck or result.reply.source in self._sources)):
            return result
        return EngineResult(request.state, explained=False)

    def observe(self, request: EngineRequest, truth: Observation) -> Outcome:
        """The engine may tidy a replayed reply, as by dropping what a log added to it."""
        result = self.engine.observe(request, truth)
        if result.reply is not None and truth.source == "recording":
            truth = replace(truth, text=result.reply.text, is_error=result.reply.is_error)
        return engine_outcome(request, result, truth, self.engine.replay_key(request))

    def unseen(self, request: EngineRequest) -> Outcome:
        """A call that took place, and whose reply was lost."""
        result = _as_simulated(self.engine.answer(request), "rule")
        result = result if result.reply else self.guess(request, result)
        return engine_outcome(request, result, result.reply or Observation("", source="guess", confidence=0))

    def guess(self, request: EngineRequest, result: EngineResult) -> EngineResult:
        """`result` is from `answer`."""
        if result.reply is not None and result.reply.source == "guess":
            return result
        known = EngineResult(request.state, explained=False) if result.reply else result
        return _as_simulated(self.engine.guess(request, known), "guess")

    def keyed_replies(self, episode: Episode) -> list[tuple[str, Observation]]:
        """Each real reply of a recorded episode, under the engine's key for its call and the state that it met."""
        try:
            return list(self._keyed_replies(episode))
        except InputError as error:
            log.warning("the recorded episode %r is not replayed: %s", episode.id, error)
            return []

    def _keyed_replies(self, episode: Episode) -> Iterator[tuple[str, Observation]]:
        start = self.engine.engine_config.state if episode.state is None else freeze(episode.state)
        state = self.reset(start, episode.initial_observation)
        for number, step in enumerate(episode.steps):
            tool = self._toolbox.find(step.tool, step.server)
            if tool and tool.id in self.tools and step.took_place and not tool.inputs.problem(step.arguments):
                request = self._request(state, tool, step.performed, f"0 {number}", number * SECONDS_PER_CALL)
                outcome = self.unseen(request) if step.fault else self.observe(request, step.reply)
                if step.is_truth and outcome.remember is not None:
                    yield outcome.remember, step.reply
                state = outcome.state

    def _request(self, state: FrozenDict, tool: ToolEntry, action: Action, noise: str, clock: float) -> EngineRequest:
        action = Action(tool.name, tool.with_defaults(action.arguments), tool.server)
        sources = self._sources - {"sandbox"}  # indexing the recordings runs nothing
        return EngineRequest(action=action, state=state, noise=noise, now=self._epoch + clock, sources=sources)


def engine_outcome(request: EngineRequest, result: EngineResult, reply: Observation, key: str | None = None) -> Outcome:
    """`key` is the one under which to remember the reply."""
    state = freeze(result.state)
    changed = state is not request.state and without_notes(state) != without_notes(request.state)
    if result.struck is not None:
        reply = replace(reply, source="fault", fault={"kind": result.struck, "applied": not reply.failed})
    return Outcome(reply, state, result.explained, key, wrote=changed or not result.explained)


def _as_simulated(result: EngineResult, source: Source) -> EngineResult:
    """`Observation("text")` has the source `real`, which nothing that an engine makes may keep."""
    if result.reply is None or result.reply.source != "real":
        return result
    return replace(result, reply=replace(result.reply, source=source))
