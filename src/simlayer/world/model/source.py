"""The `model` source: ask a language world model, check what it says, and ask again when that is malformed."""

import logging
from collections.abc import Callable, Generator

from msgspec.structs import replace

from simlayer.core.jsontext import same_reply
from simlayer.core.phrasing import counted
from simlayer.core.records import Observation
from simlayer.core.state import FrozenDict, freeze
from simlayer.domains import domain
from simlayer.domains.engine import NOTES, EngineResult, ModelQuery, without_notes
from simlayer.models.answer import PATCH, MalformedAnswer
from simlayer.models.chat import GET_READY, ChatRequest, Completion, Message, UnusableAnswer
from simlayer.world.built_in import BuiltIn, engine_outcome
from simlayer.world.call import Call
from simlayer.world.model.patch import apply_model_patch, require_the_write
from simlayer.world.model.session import PromptSession
from simlayer.world.sim_state import Outcome
from simlayer.world.transitions import known_outcome

log = logging.getLogger(__name__)


def answer(call: Call) -> Generator[ChatRequest, Completion, Outcome]:
    """The model's answer, or the one that it gave before if that still holds. Raises `UnusableAnswer`."""
    if (earlier := call.key.earlier) is not None and earlier.reply.source == "model" and not call.instruction:
        if call.engine:
            return call.engine.observe(call.request, earlier.reply)
        return Outcome(earlier.reply, call.state, explained=True, remember=call.key.name)
    yield GET_READY
    if call.world.require_model().settings.native:
        outcome, repeatable = yield from _ask_natively(call)
    else:
        outcome, repeatable = yield from (_ask_for_engine(call, call.engine) if call.engine else _ask(call))
    return replace(outcome, remember=call.key.name if repeatable and not call.asks_for_one_off(outcome.reply) else None)


def answer_if_better(call: Call, than: float) -> Generator[ChatRequest, Completion, Outcome | None]:
    """`answer`, if the model's successes with this tool have a higher confidence."""
    yield GET_READY
    if call.world.calibration.confidence(call.tool.id, failed=False) <= than:
        return None
    return (yield from answer(call))


def amend(call: Call, draft: Outcome) -> Generator[ChatRequest, Completion, Outcome]:
    """Another source's answer, unless the model changes it to follow an instruction. Raises `UnusableAnswer`."""
    yield GET_READY
    session = PromptSession(call, call.state, draft.state, wants_patch=False, draft=draft.reply)
    reply, completion = yield from _observation(session)
    native = session.model.settings.native
    patches = call.writes and not native and _has_operations(session, completion)
    if same_reply(reply.text.strip(), draft.reply.text.strip()) and not patches:
        return draft
    if native and (call.engine or (call.writes and not reply.failed)):
        # Rules cannot tell a reworded write from one that did something else.
        observed = _observed(call, reply)
        return replace(observed, explained=observed.explained and call.engine is not None)
    if call.writes and (patches or (draft.reply.failed and not reply.failed)):
        return (yield from _patched_outcome(session, reply, completion))
    if reply.failed and not draft.reply.failed:
        return Outcome(reply, call.state, explained=True)
    return Outcome(reply, draft.state, draft.explained)


def _ask(call: Call) -> Generator[ChatRequest, Completion, tuple[Outcome, bool]]:
    """The outcome, and whether the same call would get it again. A rule may have made the change but no reply."""
    fired, wants_patch = call.fired, call.fired is None and call.writes
    session = PromptSession(call, call.state, None if fired is None else fired.state, wants_patch)
    reply, completion = yield from _observation(session)
    if wants_patch and _may_have_written(call, reply):
        outcome = yield from _patched_outcome(session, reply, completion)
    elif fired is not None and not reply.failed:
        stored_a_guess = fired.reused_id or (fired.reply is not None and fired.rule.stores_reply)
        outcome = Outcome(reply, fired.state, call.world.explains(fired.rule) and not stored_a_guess)
    else:
        outcome = Outcome(reply, call.state, explained=True)
    return outcome, not call.writes or (reply.failed and outcome.state is call.state)


def _ask_for_engine(call: Call, built_in: BuiltIn) -> Generator[ChatRequest, Completion, tuple[Outcome, bool]]:
    """As `_ask`, in the way that the domain's engine wants. Its own result holds what it knows of the effect."""
    request, known = call.request, call.engine_result
    query, state = built_in.engine.consult(request, known), freeze(known.state)
    wants_patch = query.read is None and not known.explained
    session = PromptSession(call, state if wants_patch else call.state, None, wants_patch, query=query)
    reply, completion = yield from _observation(session, query.read)
    if query.read is not None:
        read = query.read(reply)
        assert read.reply is not None
        reply = replace(read.reply, source="model")
        return engine_outcome(request, EngineResult(read.state, explained=read.explained), reply), True
    result = EngineResult(state)
    if wants_patch and _may_have_written(call, reply):
        if (after := (yield from _state_after(session, reply, completion, query.accept))) is not None:
            result = EngineResult(after)
        else:  # so that the engine knows what it does not know
            result = EngineResult(built_in.engine.guess(request, known).state, explained=False)
    outcome = engine_outcome(request, result, reply)
    return outcome, not outcome.wrote


def _ask_natively(call: Call) -> Generator[ChatRequest, Completion, tuple[Outcome, bool]]:
    """As `_ask`, of a model that gives no patch. The world works out the effect from the reply."""
    query = call.engine.engine.consult(call.request, call.engine_result) if call.engine else ModelQuery()
    decided = None if call.fired is None else call.fired.state
    query = ModelQuery(state=query.state, reformat=query.reformat)  # the rest asks for forms that it never saw
    session = PromptSession(call, call.state, decided, wants_patch=False, query=query)
    reply, _ = yield from _observation(session)
    if call.engine is None and (reply.failed or not call.writes):
        kept = call.state if decided is None or reply.failed else decided
        return Outcome(reply, kept, explained=True), True
    outcome = _observed(call, reply)
    return outcome, call.engine is not None and not outcome.wrote


def _observed(call: Call, reply: Observation) -> Outcome:
    """What the rules or the engine make of a reply. It passes as a guess, since engines trust a model to patch."""
    return replace(known_outcome(call, replace(reply, source="guess")), reply=reply, remember=None)


def _has_operations(session: PromptSession, completion: Completion) -> bool:
    try:
        return bool(session.patch(completion))
    except MalformedAnswer:  # it will be asked for again
        return True


def _may_have_written(call: Call, reply: Observation) -> bool:
    return not reply.failed or domain(call.world.domain).prompt.failures_write


def _patched_outcome(
    session: PromptSession, reply: Observation, completion: Completion
) -> Generator[ChatRequest, Completion, Outcome]:
    after = yield from _state_after(session, reply, completion)
    return Outcome(reply, session.state if after is None else after, explained=after is not None)


def _observation(
    session: PromptSession, check: Callable[[Observation], object] | None = None
) -> Generator[ChatRequest, Completion, tuple[Observation, Completion]]:
    follow_up: list[Message] = []
    tries, problem = session.model.settings.tries, ""
    for attempt in range(tries):
        completion = yield from session.send(follow_up, session.builder.schema(session.question), attempt)
        try:
            reply = session.reply(completion)
            if check is not None:
                check(reply)
            return reply, completion
        except MalformedAnswer as error:
            problem = str(error)
            follow_up = session.builder.correction(session.prompt, completion.text, problem)
    raise UnusableAnswer(
        f"{session.model.name} gave no usable answer to {session.question.action.key[:200]} "
        f"in {counted(tries, 'try')}: {problem[:300]}"
    )


def _state_after(
    session: PromptSession,
    reply: Observation,
    completion: Completion,
    accept: Callable[[FrozenDict, Observation], FrozenDict] | None = None,
) -> Generator[ChatRequest, Completion, FrozenDict | None]:
    """The state with the model's patch, or `None` if it has no valid one."""
    if not session.model.settings.show_state:  # it cannot patch what it does not see
        return None
    question, attempt = session.question, 0
    state, notes = without_notes(session.state), session.state.get(NOTES)
    while True:
        try:
            if (patch := session.patch(completion)) is None and not reply.failed:
                raise MalformedAnswer(f"there is no {PATCH}")
            after = apply_model_patch(state, patch or [], question.action, session.prompt.seen)
            if question.always_changes and not reply.failed:  # or else later reads and checks would miss the write
                require_the_write(state, patch or [], question.action)
            if notes is not None:
                after = session.state if after is state else FrozenDict(after | {NOTES: notes})
            return after if accept is None else accept(after, reply)
        except MalformedAnswer as error:
            problem = str(error)
        attempt += 1
        if attempt >= max(session.model.settings.tries, 2):
            log.warning("the effect of %s on the state is unknown: %s", question.action.key[:200], problem[:300])
            return None
        follow_up = session.builder.patch_request(session.prompt, reply, problem)
        completion = yield from session.send(follow_up, session.builder.patch_schema(question), attempt)
