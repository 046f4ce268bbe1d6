"""The order of sources for a tool that the domain's engine handles, and that no written rule has answered."""

import logging
from collections.abc import Generator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from simlayer.core.errors import InputError
from simlayer.core.records import Action, Episode, Observation
from simlayer.core.state import FrozenDict, freeze
from simlayer.domains.engine import Engine, EngineResult, Request, without_notes
from simlayer.faults.fault import Fault
from simlayer.faults.injector import SECONDS_PER_CALL
from simlayer.models.chat import ChatRequest, Completion, UnusableAnswer
from simlayer.world.model import source
from simlayer.world.recordings import Run, next_in
from simlayer.world.sim_state import EpisodeConfig, Outcome, SimState
from simlayer.world.toolbox import ToolEntry

if TYPE_CHECKING:
    from simlayer.runtime.world import World

log = logging.getLogger(__name__)


class BuiltIn:
    def __init__(self, world: "World", engine: Engine) -> None:
        self._world, self.engine = world, engine
        self.tools = frozenset(tool.id for tool in world.toolbox.entries.values() if engine.handles(tool.name))
        self._sources: frozenset[str] = world.answer_with - (set() if world.asks_model else {"model"})

    def opening(self, state: FrozenDict, observation: str | None) -> FrozenDict:
        own = None if observation == self._world.spec.initial_observation else observation
        return self._usual_opening if state is self._world.state and own is None else self.engine.opening(state, own)

    @cached_property
    def _usual_opening(self) -> FrozenDict:
        return self.engine.opening(self._world.state, None)

    def request(
        self,
        config: EpisodeConfig,
        sim_state: SimState,
        tool: ToolEntry,
        action: Action,
        conditions: Sequence[Fault] = (),
    ) -> Request:
        return Request(
            action=Action(tool.name, tool.with_defaults(action.arguments), tool.server),
            state=sim_state.state,
            noise=f"{config.seed} {sim_state.steps}",
            now=self._world.epoch + sim_state.clock,
            conditions=conditions,
            sources=self._sources,
        )

    def answer(
        self, call: source.Call, request: Request, ruling: EngineResult
    ) -> Generator[ChatRequest, Completion, Outcome | None]:
        """`ruling` is the engine's own. `None` leaves the call to a guess."""
        if "rule" not in self._sources and not (ruling.reply and ruling.reply.source in self._sources):
            ruling = EngineResult(request.state, explained=False)
        own = ruling.reply if ruling.reply and ruling.reply.source in self._sources - {"guess"} else None
        if own is not None and ruling.sure:
            return outcome_of(request, ruling, own)
        key = self.engine.replay_key(request)
        earlier = None if key is None else call.sim_state.remembered.get(key)
        if key is not None and "recording" in self._sources:
            recorded = next_in(self._runs.get(key, ()), earlier, self._world.recordings.confidence(call.action))
            if recorded is None and earlier is not None and earlier.reply.source == "recording":
                recorded = earlier.reply
            if recorded is not None:
                return self.observe(request, recorded)
        if own is not None:
            return outcome_of(request, ruling, own)
        if "model" not in self._sources:
            return None
        if earlier is not None and earlier.reply.source == "model" and not call.instruction:
            return self.observe(request, earlier.reply)
        return (yield from self._from_model(call, request, ruling, key))

    def observe(self, request: Request, truth: Observation) -> Outcome:
        """The engine may tidy a replayed reply, as by dropping what a log added to it."""
        ruling = self.engine.observe(request, truth)
        if ruling.reply is not None and truth.source == "recording":
            truth = replace(truth, text=ruling.reply.text, is_error=ruling.reply.is_error)
        return outcome_of(request, ruling, truth, self.engine.replay_key(request))

    def unseen(self, request: Request) -> Outcome:
        """A call that took place, and whose reply was lost."""
        ruling = self.engine.answer(request)
        ruling = ruling if ruling.reply else self.engine.guess(request, ruling)
        return outcome_of(request, ruling, ruling.reply or Observation("", source="guess", confidence=0))

    def guess(self, request: Request, ruling: EngineResult) -> EngineResult:
        if ruling.reply is not None and ruling.reply.source == "guess":
            return ruling
        usable = "rule" in self._sources and ruling.reply is None
        return self.engine.guess(request, ruling if usable else EngineResult(request.state, explained=False))

    def _from_model(
        self, call: source.Call, request: Request, ruling: EngineResult, key: str | None
    ) -> Generator[ChatRequest, Completion, Outcome | None]:
        consultation = self.engine.consult(request, ruling)
        try:
            said = yield from source.consult(call, consultation, ruling)
        except UnusableAnswer as error:
            if not self._world.may_guess(call.config):
                raise
            log.warning("%s; guessing instead", error)
            return None
        if not said.explained and consultation.read is None:  # so that the engine knows what it does not know
            said = replace(said, state=self.engine.guess(request, ruling).state)
        outcome = outcome_of(request, EngineResult(said.state, explained=said.explained), said.reply)
        repeatable = consultation.read is not None or not outcome.wrote
        return replace(outcome, remember=key if repeatable and not call.asks_for_one_off(said.reply) else None)

    @cached_property
    def _runs(self) -> dict[str, list[Run]]:
        """The recorded replies, by the engine's key for the call and the state that it met."""
        runs: dict[str, list[Run]] = {}
        for episode in self._world.recordings.episodes:
            try:
                for key, run in self._walk(episode).items():
                    runs.setdefault(key, []).append(run)
            except InputError as error:
                log.warning("the recorded episode %r is not replayed: %s", episode.id, error)
        return runs

    def _walk(self, episode: Episode) -> dict[str, Run]:
        world, runs = self._world, dict[str, Run]()
        config = world.config(state=episode.state, initial_observation=episode.initial_observation)
        sim_state = world.opening(config)
        for step in episode.steps:
            tool, state = world.toolbox.find(step.tool, step.server), sim_state.state
            if tool and tool.id in self.tools and step.took_place and not tool.inputs.problem(step.arguments):
                request = self.request(config, sim_state, tool, step.performed)
                outcome = self.unseen(request) if step.fault else self.observe(request, step.reply)
                if step.is_truth and outcome.remember is not None:
                    runs.setdefault(outcome.remember, []).append(step.reply)
                state = outcome.state
            sim_state = SimState(state, steps=sim_state.steps + 1, clock=sim_state.clock + SECONDS_PER_CALL)
        return runs


def outcome_of(request: Request, ruling: EngineResult, reply: Observation, key: str | None = None) -> Outcome:
    state = freeze(ruling.state)
    changed = state is not request.state and without_notes(state) != without_notes(request.state)
    if ruling.struck is not None:
        reply = replace(reply, source="fault", fault={"kind": ruling.struck, "applied": not reply.failed})
    return Outcome(reply, state, ruling.explained, key, wrote=changed or not ruling.explained)
