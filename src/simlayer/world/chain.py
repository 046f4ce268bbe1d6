"""The order of sources: rule, recording, model, guess. Each function maps one moment to the next."""

import logging
from collections.abc import Generator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from msgspec.structs import replace

from simlayer.core.errors import Unanswerable
from simlayer.core.records import Action, Observation
from simlayer.faults.fault import Fault
from simlayer.faults.injector import SECONDS_PER_CALL
from simlayer.models.chat import ChatRequest, Completion, UnusableAnswer
from simlayer.rules.expression import Scope
from simlayer.rules.repair import reconcile
from simlayer.rules.rule import Fired, fire_first
from simlayer.world.built_in import BuiltIn, outcome_of
from simlayer.world.guess.reply import DEFAULT_CONFIDENCE, Situation, guess
from simlayer.world.model import source
from simlayer.world.sim_state import EpisodeConfig, Outcome, Remembered, SimState
from simlayer.world.toolbox import ToolEntry

if TYPE_CHECKING:
    from simlayer.runtime.world import World

log = logging.getLogger(__name__)

# Yields each request that it needs a model to answer, so that `step` and `astep` share all but the waiting.
Answering = Generator[ChatRequest, Completion, tuple[Observation, SimState]]

_DOUBT = 0.5  # what is left of a rule's confidence when it reads state that an unexplained write may have touched


def answer(
    world: "World",
    config: EpisodeConfig,
    sim_state: SimState,
    action: Action,
    instruction: str | None = None,
    conditions: Sequence[Fault] = (),
) -> Answering:
    """The reply to `action`, and the moment after it. `instruction` is for this turn alone.

    The only faults here are the `conditions`, which the domain's engine acts out.
    """
    if (tool := world.toolbox.find(action.tool, action.server)) is None:
        return refused(sim_state, action, world.toolbox.error("unknown_tool", action))
    action = named(tool, action)
    if not world.dependencies.of(tool.id).lenient and (problem := tool.inputs.problem(action.arguments)):
        return refused(sim_state, action, _bad_arguments(world, config, sim_state, tool, action, problem))
    given = scope(world, config, sim_state, tool, action)
    passed_over: list[str] = []
    fired = fire_first(world.rules_of(tool.id), given, passed_over)
    misspelling = world.misspellings.doubt(world.rules_of(tool.id), fired.rule if fired else None, given, passed_over)
    if (built_in := world.built_in_for(tool)) is not None and (fired is None or conditions):
        call = source.Call(world, config, sim_state, tool, action, sim_state.state, instruction)
        if (outcome := (yield from _from_engine(built_in, call, conditions, overruled=fired is not None))) is not None:
            if misspelling and fired is None and not conditions:
                outcome = _in_doubt(world, config, action, outcome, misspelling)
            return outcome.reply, _advance(world, sim_state, action, outcome)
    earlier = _remembered(world, sim_state, action)
    outcome = _from_rule_or_recording(world, config, sim_state, tool, action, given, fired, earlier, misspelling)
    if world.asks_model and (outcome is None or instruction or world.directed(config)):
        call = source.Call(world, config, sim_state, tool, action, given["state"], instruction)
        outcome = yield from (_from_model(call, fired, earlier) if outcome is None else _amended(call, outcome))
    if outcome is None:
        outcome = _from_guess(world, config, sim_state, tool, action, given, fired)
    return outcome.reply, _advance(world, sim_state, action, outcome, earlier)


def observe(world: "World", config: EpisodeConfig, sim_state: SimState, action: Action, truth: Observation) -> SimState:
    """The moment after a call whose reply is known."""
    if (tool := world.toolbox.find(action.tool, action.server)) is None:
        return refused(sim_state, action, truth)[1]
    action = named(tool, action)
    given = scope(world, config, sim_state, tool, action)
    if (built_in := world.built_in_for(tool)) is not None and fire_first(world.rules_of(tool.id), given) is None:
        if tool.inputs.problem(action.arguments):
            return refused(sim_state, action, truth)[1]
        return _advance(
            world, sim_state, action, built_in.observe(built_in.request(config, sim_state, tool, action), truth)
        )
    outcome = _from_truth(world, tool, action, given, truth)
    return _advance(world, sim_state, action, outcome, _remembered(world, sim_state, action))


def unseen(world: "World", config: EpisodeConfig, sim_state: SimState, tool: ToolEntry, action: Action) -> SimState:
    """The moment after a call that took place but whose true reply was lost: the rules say what it did."""
    given = scope(world, config, sim_state, tool, action)
    fired = fire_first(world.rules_of(tool.id), given)
    if fired is None and (built_in := world.built_in_for(tool)) and not tool.inputs.problem(action.arguments):
        outcome = built_in.unseen(built_in.request(config, sim_state, tool, action))
        return _advance(world, sim_state, named(tool, action), outcome)
    reply = fired.reply if fired and fired.reply else Observation("", source="guess", confidence=0)
    outcome = Outcome(reply, fired.state if fired else given["state"], bool(fired and world.explains(fired.rule)))
    return _advance(world, sim_state, named(tool, action), outcome)


def refused(sim_state: SimState, action: Action, reply: Observation) -> tuple[Observation, SimState]:
    """A call that never reached a tool."""
    history = sim_state.history.push_front((action, reply))
    return reply, replace(
        sim_state, history=history, steps=sim_state.steps + 1, clock=sim_state.clock + SECONDS_PER_CALL
    )


def named(tool: ToolEntry, action: Action) -> Action:
    """The action under its tool's own name and server, however the caller spelled them."""
    if action.tool == tool.name and action.server == tool.server:
        return action
    return Action(tool.name, action.arguments, tool.server)


def scope(world: "World", config: EpisodeConfig, sim_state: SimState, tool: ToolEntry, action: Action) -> Scope:
    """The variables that rules see."""
    state = world.with_defaults(sim_state.state)
    return {
        "args": tool.with_defaults(action.arguments),
        "state": state,
        "before": state,
        "nth": sim_state.successes.get(tool.id, 0),
        "now": world.epoch + sim_state.clock,
        "noise": f"{config.seed} {sim_state.steps}",
    }


def _bad_arguments(
    world: "World", config: EpisodeConfig, sim_state: SimState, tool: ToolEntry, action: Action, problem: str
) -> Observation:
    """The error that the environment would give, as far as it is known."""
    recorded = world.recordings.replay(action, config.origin, sim_state.writes, None)
    if recorded and recorded.failed and "recording" in world.answer_with:
        return recorded
    error = world.toolbox.error("bad_arguments", action, problem)
    if not world.recordings.episodes or any(name.endswith("bad_arguments") for name in world.spec.errors):
        return error
    # No recording shows this environment checking its schema. A refusal of its own is then the better prediction.
    fired = fire_first(world.rules_of(tool.id), scope(world, config, sim_state, tool, action))
    own = fired.reply if fired and not fired.rule.written else None
    return replace(own if own is not None and own.failed else error, confidence=_DOUBT)


def _remembered(world: "World", sim_state: SimState, action: Action) -> Remembered | None:
    """The last answer to this call, if nothing that it depends on has changed since."""
    if not sim_state.remembered or (earlier := sim_state.remembered.get(action.key)) is None:
        return None
    since = islice(sim_state.writes, len(sim_state.writes) - earlier.writes)
    return None if any(world.dependencies.affects(write, action) for write in since) else earlier


def _from_rule_or_recording(
    world: "World",
    config: EpisodeConfig,
    sim_state: SimState,
    tool: ToolEntry,
    action: Action,
    given: Scope,
    fired: Fired | None,
    earlier: Remembered | None,
    misspelling: str | None,
) -> Outcome | None:
    doubted = (
        fired is not None
        and (fired.rule.reads_state or (fired.rule.is_constant and tool.id not in world.dependencies.writers))
        and any(world.dependencies.affects(write, action) for write in sim_state.unexplained)
    )
    sure = fired is not None and fired.reply is not None and fired.rule.trusted and not doubted and earlier is None
    if (misspelling or not sure) and "recording" in world.answer_with:
        recorded = world.recordings.replay(action, config.origin, sim_state.writes, earlier)
        if recorded is None and earlier is not None and earlier.reply.source == "recording":
            recorded = earlier.reply
        if recorded is not None:
            outcome = _from_truth(world, tool, action, given, recorded)
            outcome.remember = action.key
            return outcome
    if fired is None or (reply := fired.reply) is None:
        return None
    if doubted:
        reply = replace(reply, confidence=reply.confidence * _DOUBT)
    if reply.structured is None and tool.outputs is not None and not reply.is_error:
        reply = replace(reply, structured=tool.structure(reply.text))
    outcome = Outcome(reply, fired.state, world.explains(fired.rule))
    return _in_doubt(world, config, action, outcome, misspelling) if misspelling else outcome


def _in_doubt(world: "World", config: EpisodeConfig, action: Action, outcome: Outcome, misspelling: str) -> Outcome:
    """What the rules say is only a guess where one of them may have been passed over by mistake."""
    if outcome.reply.source != "rule":
        return outcome
    _require_guessing(world, config, action, [misspelling])
    world.misspellings.warn(misspelling)
    reply = replace(outcome.reply, source="guess", confidence=DEFAULT_CONFIDENCE)
    return replace(outcome, reply=reply, explained=False)


def _from_truth(world: "World", tool: ToolEntry, action: Action, given: Scope, truth: Observation) -> Outcome:
    result = reconcile(world.rules_of(tool.id), given, truth)
    explained = result.rule is not None and world.explains(result.rule)
    # A real error that the rules do not account for is usually passing, and must not outlast a rule that holds.
    passing = truth.failed and truth.source == "real" and any(rule.trusted for rule in world.rules_of(tool.id))
    unmatched = not result.reproduced and not passing
    reader = tool.id not in world.dependencies.writers and truth.source == "real"
    contradicts = unmatched and reader and any(rule.trusted and rule.reads_state for rule in world.rules_of(tool.id))
    return Outcome(truth, result.state, explained, action.key if unmatched else None, contradicts)


def _from_model(
    call: source.Call, fired: Fired | None, earlier: Remembered | None
) -> Generator[ChatRequest, Completion, Outcome | None]:
    if earlier is not None and earlier.reply.source == "model" and not call.instruction:
        return Outcome(earlier.reply, call.state, explained=True, remember=call.action.key)
    try:
        said = yield from source.ask(call, fired)
    except UnusableAnswer as error:
        if not call.world.may_guess(call.config):
            raise
        log.warning("%s; guessing instead", error)
        return None
    wrote = call.writes and (not said.reply.failed or said.state is not call.state)
    again = not wrote and not call.asks_for_one_off(said.reply)
    return Outcome(said.reply, said.state, said.explained, remember=call.action.key if again else None)


def _from_engine(
    built_in: BuiltIn, call: source.Call, conditions: Sequence[Fault], *, overruled: bool
) -> Generator[ChatRequest, Completion, Outcome | None]:
    """`overruled` says that a written rule applies, which only a fault comes before."""
    world, config = call.world, call.config
    request = built_in.request(config, call.sim_state, call.tool, call.action, conditions)
    ruling = built_in.engine.answer(request)
    if ruling.struck is not None and ruling.reply is not None:
        return outcome_of(request, ruling, ruling.reply)
    if overruled:
        return None
    if (outcome := (yield from built_in.answer(call, request, ruling))) is None:
        _require_guessing(world, config, call.action, [f"the {world.domain} domain's built-in rules do not cover it"])
        ruling = built_in.guess(request, ruling)
        return outcome_of(
            request, ruling, ruling.reply or _guessed(world, config, call.sim_state, call.tool, call.action)
        )
    if outcome.reply.source != "model" and world.asks_model and (call.instruction or world.directed(config)):
        return (yield from _amended(call, outcome))
    return outcome


def _amended(call: source.Call, draft: Outcome) -> Generator[ChatRequest, Completion, Outcome]:
    """What a rule or a recording says, unless the model changes it to follow an instruction."""
    try:
        said = yield from source.amend(call, source.ModelPrediction(draft.reply, draft.state, draft.explained))
    except UnusableAnswer as error:
        if not call.world.may_guess(call.config):
            raise
        log.warning("%s; answering without the instruction", error)
        return draft
    return draft if said is None else Outcome(said.reply, said.state, said.explained)


def _from_guess(
    world: "World",
    config: EpisodeConfig,
    sim_state: SimState,
    tool: ToolEntry,
    action: Action,
    given: Scope,
    fired: Fired | None,
) -> Outcome:
    reasons: list[str] = []
    if not world.may_guess(config):
        fire_first(world.rules_of(tool.id), given, reasons)
    _require_guessing(world, config, action, reasons)
    reply = _guessed(world, config, sim_state, tool, action, fired)
    if fired is None or reply.failed:
        return Outcome(reply, given["state"], explained=False)
    return Outcome(reply, fired.state, world.explains(fired.rule))


def _require_guessing(world: "World", config: EpisodeConfig, action: Action, reasons: list[str]) -> None:
    if not world.may_guess(config):
        why = "strict mode allows no guess" if config.strict else f"answer_with is {sorted(world.answer_with)}"
        raise Unanswerable(
            f"nothing can answer {action.key[:300]} ({'; '.join([*reasons, why])}); "
            "record this call, write a rule for it, or set a model"
        )


def _guessed(
    world: "World",
    config: EpisodeConfig,
    sim_state: SimState,
    tool: ToolEntry,
    action: Action,
    fired: Fired | None = None,
) -> Observation:
    situation = Situation(
        writes=tool.id in world.dependencies.writers,
        before=sim_state.state,
        after=sim_state.state if fired is None else fired.state,
        history=sim_state.history,
        recorded=() if config.origin else world.recordings.by_tool.get(tool.id, ()),
    )
    confidence = world.dependencies.of(tool.id).guess_confidence
    return guess(tool, action, world.examples.similar(action, 8), confidence, situation)


def _advance(
    world: "World", sim_state: SimState, action: Action, outcome: Outcome, earlier: Remembered | None = None
) -> SimState:
    reply, tool_id = outcome.reply, action.tool_id
    state = world.without_defaults(outcome.state, sim_state.state)
    writes, unexplained, remembered, successes = (
        sim_state.writes,
        sim_state.unexplained,
        sim_state.remembered,
        sim_state.successes,
    )
    if (key := outcome.remember) is not None:
        kept, earlier = reply, earlier if outcome.wrote is None else remembered.get(key)
        if reply.source == "real":
            kept = replace(reply, source="recording", confidence=world.recordings.confidence(action))
        remembered = remembered.insert(key, Remembered(kept, len(writes), earlier.repeats + 1 if earlier else 1))
    elif earlier is not None:
        remembered = remembered.remove(action.key)
    failed = reply.failed
    if not failed:
        successes = successes.insert(tool_id, successes.get(tool_id, 0) + 1)
    if (wrote := outcome.wrote) is None:
        wrote = tool_id in world.dependencies.writers and (not failed or state is not sim_state.state)
    if wrote:
        writes = writes.push_front(action)
        if not outcome.explained:
            unexplained = unexplained.push_front(action)
    if outcome.contradicts:  # something changed that nothing here explains
        unexplained = unexplained.push_front(action)
    history = sim_state.history.push_front((action, reply))
    steps, clock = sim_state.steps + 1, sim_state.clock + SECONDS_PER_CALL
    return SimState(state, history, writes, unexplained, remembered, successes, steps, clock, sim_state.disturbance)
