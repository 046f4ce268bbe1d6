"""The chain of sources. `answer` is one whole step, and `SOURCES` is the order in which they are asked.

A source takes a `Call` and returns an `Outcome`, or `None` to pass the call on. One that needs a language model is a
generator that yields its requests, so that `step` and `astep` share everything but the waiting.
`explanation.py` puts the reasons for a guess or a doubt into words, so a new reason needs a sentence there.
"""

import logging
from collections.abc import Callable, Collection, Generator, Sequence
from typing import Final, TypeVar

from msgspec.structs import replace

from simlayer.core.errors import Unanswerable
from simlayer.core.http import is_route
from simlayer.core.http.replies import completed
from simlayer.core.records import Action, Observation
from simlayer.domains.engine import EngineResult
from simlayer.faults.fault import Fault
from simlayer.models.chat import ChatRequest, Completion, UnusableAnswer
from simlayer.rules.rule import Fired
from simlayer.world.built_in import engine_outcome
from simlayer.world.call import Call
from simlayer.world.definition import WorldDefinition
from simlayer.world.dependence import looks_like_write
from simlayer.world.doubt import IN_DOUBT
from simlayer.world.guess.reply import DEFAULT_CONFIDENCE, MAX_CONFIDENCE, Situation, guess
from simlayer.world.model import source as language_model
from simlayer.world.python import source as python_source
from simlayer.world.sim_state import EpisodeConfig, Outcome, SimState
from simlayer.world.transitions import advance, known_outcome, refuse
from simlayer.world.writes import Writes

log = logging.getLogger(__name__)

T = TypeVar("T")
Asking = Generator[ChatRequest, Completion, T]
Answering = Asking[tuple[Observation, SimState]]
Source = Callable[[Call], Outcome | Asking[Outcome | None] | None]

_DOUBT = 0.5  # what is left of a rule's confidence when it reads state that an unexplained write may have touched


def answer(
    world: WorldDefinition,
    config: EpisodeConfig,
    sim_state: SimState,
    action: Action,
    instruction: str | None = None,
    conditions: Sequence[Fault] = (),
) -> Answering:
    """The reply to `action`, and the simulation's state after it. See `Call` for the last two arguments.

    Raises:
        Unanswerable: No permitted source can answer.
    """
    if (tool := world.toolbox.find(action.tool, action.server)) is None:
        return _unknown_tool(world, config, sim_state, action)
    call = Call(world, config, sim_state, tool, action, instruction, conditions)
    if call.is_validated and (problem := call.argument_problem):
        return refuse(sim_state, call.action, _bad_arguments(call, problem))
    for source in SOURCES:
        found = source(call)
        outcome = found if found is None or isinstance(found, Outcome) else (yield from found)
        if outcome is not None:
            if world.asks_model and call.is_directed and source not in _NEVER_AMENDED:
                outcome = yield from _unless_unusable(call, language_model.amend(call, outcome), outcome)
            if world.toolbox.routes and is_route(tool.name):
                outcome = replace(outcome, reply=completed(outcome.reply))
            if outcome.reply.confidence > IN_DOUBT and is_in_doubt(call, outcome.reply):
                outcome = replace(outcome, reply=replace(outcome.reply, confidence=IN_DOUBT))
            return outcome.reply, advance(call, outcome)
    raise AssertionError("the last source answers or raises")


def engine_fault(call: Call) -> Outcome | None:
    """A fault that the domain's engine acts out. It comes even before a rule."""
    if call.conditions and call.world.built_in_for(call.tool):
        if (result := call.engine_result).struck is not None and result.reply is not None:
            return engine_outcome(call.request, result, result.reply)
    return None


def python_tool(call: Call) -> Outcome | None:
    """A tool of `tools.py`. It gives way to a rule that a person wrote."""
    if call.world.code is None or (result := call.code_result) is None:
        return None
    before = call.sim_state
    earlier = before.remembered.get(name := call.world.dependencies.key(call.action)) if before.remembered else None
    if earlier and earlier.writes == len(before.writes) and "recording" in call.world.answer_with:
        # The real reply to this read was observed, the tool could not be made to give it, and nothing has changed.
        return Outcome(earlier.reply, call.scope["state"], explained=True, remember=name)
    outcome = python_source.outcome_of(call, result)
    if result.used_state and unknown_write_before(call, call.world.learned_writers):
        outcome.reply = replace(outcome.reply, confidence=outcome.reply.confidence * _DOUBT)
    return outcome


def sure_rule(call: Call) -> Outcome | None:
    """A rule that was written or was never wrong, where nothing in this episode speaks against it."""
    if (fired := call.fired) is None or fired.reply is None or not fired.rule.trusted or why_unreliable(call, fired):
        return None
    if outdating_write(call) or suspected_misspelling(call) or (call.sim_state.remembered and call.key.earlier):
        return None
    return _rule_outcome(call, fired, fired.reply)


def sure_engine(call: Call) -> Outcome | None:
    """The domain's built-in rules, where they know the answer."""
    return any_engine(call) if call.engine and call.engine_result.sure else None


def recording(call: Call) -> Outcome | None:
    """A reply that was recorded or observed, if nothing that it depends on has changed since."""
    if "recording" in call.world.answer_with and (recorded := call.world.recordings.replay(call.key, call.action)):
        return replace(known_outcome(call, recorded), remember=call.key.name)
    return None


def proven_model(call: Call) -> Asking[Outcome | None] | None:
    """The language model in place of an unreliable rule, if it was measured to be better than any guess."""
    if not call.world.calibrations or call.fired is None or not why_unreliable(call, call.fired):
        return None
    return _unless_unusable(call, language_model.answer_if_better(call, than=MAX_CONFIDENCE), None)


def any_rule(call: Call) -> Outcome | None:
    """The first rule that applies, however unsure. An unreliable one gives only a guess."""
    if (fired := call.fired) is None or (reply := fired.reply) is None:
        return None
    if outdating_write(call):
        reply = replace(reply, confidence=reply.confidence * _DOUBT)
    outcome = _rule_outcome(call, fired, reply)
    if reason := why_unreliable(call, fired):
        if not call.world.may_guess(call.config):
            if call.world.asks_model:
                return None
            raise _unanswerable(call, [reason])
        reply = replace(outcome.reply, source="guess", confidence=min(reply.confidence, MAX_CONFIDENCE))
        # What it stores of such a reply is a guess too.
        outcome = replace(outcome, reply=reply, explained=outcome.explained and not fired.rule.stores_reply)
    return _guess_if_misspelled(call, outcome)


def any_engine(call: Call) -> Outcome | None:
    """The domain's built-in rules, however unsure."""
    if call.engine is None or (reply := call.engine_result.reply) is None:
        return None
    if reply.source == "guess" or reply.source not in call.request.sources:
        return None
    return _guess_if_misspelled(call, engine_outcome(call.request, call.engine_result, reply))


def model(call: Call) -> Asking[Outcome | None] | None:
    """The language model, if the world has one."""
    return _unless_unusable(call, language_model.answer(call), None) if call.world.asks_model else None


def last_guess(call: Call) -> Outcome:
    """The most similar recorded reply, or the plainest one that fits the tool's schema."""
    world, fired = call.world, call.fired
    if not world.may_guess(call.config):
        not_covered = f"the {world.domain} domain's built-in rules do not cover it"
        raise _unanswerable(call, [not_covered] if call.engine else call.passed_over)
    if call.engine:
        result: EngineResult = call.engine.guess(call.request, call.engine_result)
        return engine_outcome(call.request, result, result.reply or _guessed_reply(call))
    reply = _guessed_reply(call)
    if fired is None or reply.failed:
        return Outcome(reply, call.state, explained=False)
    return Outcome(reply, fired.raw_state, world.explains(fired.rule) and not fired.reused_id)


SOURCES: Final[tuple[Source, ...]] = (
    engine_fault,
    python_tool,
    sure_rule,
    sure_engine,
    recording,
    proven_model,
    any_rule,
    any_engine,
    model,
    last_guess,
)
# The model has seen the instruction, or cannot be used.
_NEVER_AMENDED: Final = (engine_fault, proven_model, model, last_guess)


def _rule_outcome(call: Call, fired: Fired, reply: Observation) -> Outcome:
    if reply.structured is None and call.tool.outputs is not None and not reply.is_error:
        reply = replace(reply, structured=call.tool.structure(reply.text))
    return Outcome(reply, fired.raw_state, call.world.explains(fired.rule) and not fired.reused_id)


def why_unreliable(call: Call, fired: Fired) -> str | None:
    if fired.reused_id:
        return "the learned rule would give a new record an id that is taken"
    evidence = fired.rule.spec.learned
    if evidence and evidence.by == "schema" and not fired.rule.written:
        is_sure = fired.rule in call.world.rules_of(call.tool.id)  # where `sure_if` is false, a copy fires
        return None if is_sure else "the schemas do not tell what this call does with the records"
    if not fired.rule.often_wrong:
        return None
    # Before worlds listed their generated values, a rule's accuracy counted every new id or time as wrong.
    if fired.rule.makes_up_values and call.world.spec.generated is None and call.world.generated:
        return None
    return "the learned rule is wrong more often than right"


def outdating_write(call: Call) -> Action | None:
    """A write that may have changed the rule's reply, and whose effect is not in the state."""
    code = call.world.code
    if call.fired is None or not (call.sim_state.unexplained or code):
        return None
    rule = call.fired.rule
    if not (rule.reads_state or (rule.is_constant and not call.writes)):
        return None
    return unknown_write_before(call, code.tools if code and not rule.written else ())


def unknown_write_before(call: Call, foreign: Collection[str]) -> Action | None:
    """A write that may affect the call, and that is unexplained or was made by one of the `foreign` tools.

    Learned rules and Python tools each choose a shape for the state, so neither can count on seeing the other's writes.
    """
    before, dependencies = call.sim_state, call.world.dependencies
    if before.unexplained and (write := next(before.unexplained.affecting(call.action, dependencies), None)):
        return write
    if not (used := [name for name in foreign if name in before.successes]):
        return None
    return next((write for write in before.writes.affecting(call.action, dependencies) if write.tool_id in used), None)


def is_in_doubt(call: Call, reply: Observation) -> bool:
    """Whether the reply reads what an unsure write changed, or is a learned rule's for a case that was never seen."""
    if reply.source != "code" and (reply.source != "rule" or (call.world.built_in and call.engine)):
        return False
    world, before = call.world, call.sim_state
    if before.unsure and any(before.unsure.affecting(call.action, world.state_flow)):
        return True
    if reply.source != "rule" or call.fired is None or call.fired.rule.written:
        return False
    return not world.coverage.shows(call.tool, call.action, before.writes if call.writes else (), reply)


def suspected_misspelling(call: Call) -> str | None:
    fired = call.fired.rule if call.fired else None
    if fired and not fired.written and not call.passed_over:  # no written rule was tried
        return None
    return call.world.misspellings.doubt(call.world.rules_of(call.tool.id), fired, call.scope, call.passed_over)


def _guess_if_misspelled(call: Call, outcome: Outcome) -> Outcome:
    """What the rules say is only a guess where one of them may have been passed over by mistake."""
    if outcome.reply.source != "rule" or (misspelling := suspected_misspelling(call)) is None:
        return outcome
    if not call.world.may_guess(call.config):
        raise _unanswerable(call, [misspelling])
    call.world.misspellings.warn(misspelling)
    reply = replace(outcome.reply, source="guess", confidence=DEFAULT_CONFIDENCE)
    return replace(outcome, reply=reply, explained=False)


def _unless_unusable(call: Call, asking: Asking[T], otherwise: T) -> Asking[T]:
    try:
        return (yield from asking)
    except UnusableAnswer as error:
        if not call.world.may_guess(call.config):
            raise
        log.warning("%s; %s", error, "guessing instead" if otherwise is None else "answering without the instruction")
        return otherwise


def _guessed_reply(call: Call) -> Observation:
    world, before = call.world, call.sim_state
    situation = Situation(
        writes=call.writes,
        before=before.state,
        after=before.state if call.fired is None else call.fired.state,
        history=before.history,
        recorded=() if call.config.origin else world.recordings.by_tool.get(call.tool.id, ()),
    )
    confidence = world.dependencies.of(call.tool.id).guess_confidence
    return guess(call.tool, call.action, world.examples.similar(call.action, 8), confidence, situation)


def _unknown_tool(
    world: WorldDefinition, config: EpisodeConfig, sim_state: SimState, action: Action
) -> tuple[Observation, SimState]:
    error = world.toolbox.error("unknown_tool", action)
    if _is_known_to_be_missing(world, action):
        is_known = not world.recordings.episodes or any(name.endswith("unknown_tool") for name in world.spec.errors)
        return refuse(sim_state, action, error if is_known else replace(error, confidence=_DOUBT))
    if not world.may_guess(config):
        doubt = "no such route, but the API may" if is_route(action.tool) else "no such tool, but the environment may"
        raise _nothing_answers(world, config, action, [f"the world has {doubt}"])
    reply, after = refuse(sim_state, action, replace(error, source="guess", confidence=DEFAULT_CONFIDENCE))
    if not looks_like_write({"name": action.tool}):
        return reply, after
    return reply, replace(after, writes=Writes(action, after.writes), unexplained=Writes(action, after.unexplained))


def _is_known_to_be_missing(world: WorldDefinition, action: Action) -> bool:
    """A server lists all its tools, and a spec all its routes. Calls alone show only some."""
    if (mode := world.spec.errors.get("unknown_tool")) and mode.unverified:
        return False
    tools = [tool for tool in world.toolbox.entries.values() if is_route(tool.name) == is_route(action.tool)]
    if is_route(action.tool):
        return all(route.definition.get("description") for route in tools)
    if (recorded := world.recordings.by_tool.get(action.tool_id)) and all(step.reply.failed for step in recorded):
        return True
    return not world.recordings.episodes or not any(t.is_inferred for t in tools if action.server in (None, t.server))


def _bad_arguments(call: Call, problem: str) -> Observation:
    """The error that the environment would give, as far as it is known."""
    world, recordings = call.world, call.world.recordings
    key = recordings.history_key(call.action, call.config.origin, call.sim_state)
    recorded = recordings.replay(replace(key, earlier=None), call.action)
    if recorded and recorded.failed and "recording" in world.answer_with:
        return recorded
    if worded := world.refusals.worded(call.tool, call.action):
        return worded
    error = world.toolbox.error("bad_arguments", call.action, problem)
    is_worded = any(name.endswith("bad_arguments") and not mode.unverified for name, mode in world.spec.errors.items())
    if not recordings.episodes or is_worded:
        if world.refusals.match_the_error_mode:
            return error
        usual = world.refusals.usual(call.action, problem) if "recording" in world.answer_with else None
        return usual if usual and usual.confidence >= _DOUBT else replace(error, confidence=_DOUBT)
    # No recording shows this environment checking its schema. A refusal of its own is then the better prediction.
    is_learned = call.fired and not call.fired.rule.written and not call.fired.rule.spec.is_from_schema()
    own = call.fired.reply if call.fired and is_learned else None
    if call.code_result is not None:
        own = python_source.outcome_of(call, call.code_result).reply
    return replace(own if own is not None and own.failed else error, confidence=_DOUBT)


def _unanswerable(call: Call, reasons: list[str]) -> Unanswerable:
    return _nothing_answers(call.world, call.config, call.action, reasons)


def _nothing_answers(world: WorldDefinition, config: EpisodeConfig, action: Action, reasons: list[str]) -> Unanswerable:
    why = "strict mode allows no guess" if config.strict else f"answer_with is {sorted(world.answer_with)}"
    return Unanswerable(
        f"nothing can answer {action.key[:300]} ({'; '.join([*reasons, why])}); "
        "record this call, write a rule for it, or set a model"
    )
