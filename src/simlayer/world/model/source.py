"""The `model` source: ask a language world model, check what it says, and ask again when that is malformed."""

import logging
from collections.abc import Callable, Generator, Sequence
from itertools import islice

from msgspec.structs import replace

from simlayer.core.jsontext import same_reply
from simlayer.core.phrasing import counted
from simlayer.core.records import Action, Observation
from simlayer.core.state import FrozenDict, diff, freeze
from simlayer.domains import domain
from simlayer.domains.engine import NOTES, EngineResult, ModelQuery, without_notes
from simlayer.domains.typed_passwords import typed_passwords
from simlayer.models.answer import ERROR, OBSERVATION, PATCH, MalformedAnswer, strip_fence
from simlayer.models.chat import GET_READY, ChatRequest, Completion, Message, PromptTooLong, UnusableAnswer
from simlayer.models.native import NativeBuilder
from simlayer.models.native_form import NativeForm
from simlayer.models.prompt import CallContext, EpisodeContext, Prompt, PromptBuilder, spell
from simlayer.models.terse import TerseBuilder
from simlayer.world.built_in import BuiltIn, engine_outcome
from simlayer.world.call import Call
from simlayer.world.definition import WorldDefinition
from simlayer.world.model.patch import apply_model_patch
from simlayer.world.model.reply import native_observation, native_reply_of, needs_structure, reply_of
from simlayer.world.sim_state import EpisodeConfig, Outcome, SimState
from simlayer.world.toolbox import ToolEntry
from simlayer.world.transitions import known_outcome

log = logging.getLogger(__name__)

_SHOWN = 3  # similar recorded steps in a prompt
_COMPARED = 16  # similar recorded steps that an answer is checked against
_UNEXPLAINED = 20
_SMALLEST_PROMPT = 350
_AS_USUAL = ModelQuery()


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


def amend(call: Call, draft: Outcome) -> Generator[ChatRequest, Completion, Outcome]:
    """Another source's answer, unless the model changes it to follow an instruction. Raises `UnusableAnswer`."""
    yield GET_READY
    session = _PromptSession(call, call.state, draft.state, wants_patch=False, draft=draft.reply)
    reply, completion = yield from _observation(session, call.tool, [draft.reply, *session.examples])
    native = session.model.settings.native
    patches = call.writes and PATCH in completion.text and not native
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
    session = _PromptSession(call, call.state, None if fired is None else fired.state, wants_patch)
    reply, completion = yield from _observation(session, call.tool, session.examples)
    if wants_patch and _may_have_written(call, reply):
        outcome = yield from _patched_outcome(session, reply, completion)
    elif fired is not None and not reply.failed:
        outcome = Outcome(reply, fired.state, call.world.explains(fired.rule))
    else:
        outcome = Outcome(reply, call.state, explained=True)
    return outcome, not call.writes or (reply.failed and outcome.state is call.state)


def _ask_for_engine(call: Call, built_in: BuiltIn) -> Generator[ChatRequest, Completion, tuple[Outcome, bool]]:
    """As `_ask`, in the way that the domain's engine wants. Its own result holds what it knows of the effect."""
    request, known = call.request, call.engine_result
    query, state = built_in.engine.consult(request, known), freeze(known.state)
    wants_patch = query.read is None and not known.explained
    session = _PromptSession(call, state if wants_patch else call.state, None, wants_patch, query=query)
    reply, completion = yield from _observation(session, call.tool, session.examples, query.read)
    if query.read is not None:
        read = query.read(reply)
        assert read.reply is not None
        reply = replace(read.reply, source="model", confidence=reply.confidence)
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
    query = call.engine.engine.consult(call.request, call.engine_result) if call.engine else _AS_USUAL
    decided = None if call.fired is None else call.fired.state
    query = ModelQuery(state=query.state, reformat=query.reformat)  # the rest asks for forms that it never saw
    session = _PromptSession(call, call.state, decided, wants_patch=False, query=query)
    reply, _ = yield from _observation(session, call.tool, session.examples)
    if call.engine is None and (reply.failed or not call.writes):
        kept = call.state if decided is None or reply.failed else decided
        return Outcome(reply, kept, explained=True), True
    outcome = _observed(call, reply)
    return outcome, call.engine is not None and not outcome.wrote


def _observed(call: Call, reply: Observation) -> Outcome:
    """What the rules or the engine make of a reply. It passes as a guess, since engines trust a model to patch."""
    return replace(known_outcome(call, replace(reply, source="guess")), reply=reply, remember=None)


def _may_have_written(call: Call, reply: Observation) -> bool:
    return not reply.failed or domain(call.world.domain).prompt.failures_write


def _patched_outcome(
    session: "_PromptSession", reply: Observation, completion: Completion
) -> Generator[ChatRequest, Completion, Outcome]:
    after = yield from _state_after(session, reply, completion)
    return Outcome(reply, session.state if after is None else after, explained=after is not None)


class _PromptSession:
    """The requests about one call. All begin with the same prompt, unless the back end finds it too long."""

    def __init__(
        self,
        call: Call,
        state: FrozenDict,
        decided: FrozenDict | None,
        wants_patch: bool,
        draft: Observation | None = None,
        query: ModelQuery = _AS_USUAL,
    ) -> None:
        """`decided` is the state after the call, where another source has worked that out."""
        world, config, tool, action = call.world, call.config, call.tool, call.action
        self.state, visible = state, without_notes(state)
        similar = world.examples.similar(action, _COMPARED) if query.similar is None else query.similar
        self.examples = [step.reply for step in similar]
        unexplained = (write for write in call.sim_state.unexplained if world.dependencies.affects(write, action))
        self.question = CallContext(
            action=action,
            tool=tool.definition,
            state=visible if query.state is None else query.state,
            request=query.request,
            similar=similar[:_SHOWN],
            sample=spell(tool.outputs.example()) if tool.outputs else "OK",
            unexplained=list(islice(unexplained, _UNEXPLAINED))[::-1],
            change=None if decided is None else diff(visible, without_notes(decided)),
            wants_patch=wants_patch,
            wants_structure=needs_structure(tool, self.examples if draft is None else [draft, *self.examples]),
        )
        self.model = model = world.require_model()
        self._seed, self._history = config.seed, _true_history(call.sim_state)
        turns = [*list(call.sim_state.history)[::-1], (action, Observation(""))]
        self._passwords = tuple(typed_passwords(config.initial_observation, turns))
        self._direction = "" if model.settings.native else _direction(call, draft)
        self._scene = scene_of(world, config)
        if not model.settings.show_state:
            self._scene = replace(self._scene, initial_state={}, stateless=True)
            self.question = replace(self.question, state={}, unexplained=(), change=None, wants_patch=False)
        self.builder, self._reformat = _builder(call, draft), query.reformat
        self.prompt = self._build(model.context - model.max_tokens)

    def send(self, follow_up: Sequence[Message], attempt: int) -> Generator[ChatRequest, Completion, Completion]:
        while True:
            try:
                # Two attempts may have the same messages, and must not have the same answer.
                seed = self._seed + attempt * 1_000_003
                return (yield ChatRequest([*self.prompt.messages, *follow_up], seed, secrets=self._passwords))
            except PromptTooLong as refusal:
                if (room := self.prompt.tokens * 2 // 3) < _SMALLEST_PROMPT:
                    raise
                try:
                    self.prompt = self._build(room)
                except UnusableAnswer:
                    raise refusal from None

    def read(self, completion: Completion, tool: ToolEntry, examples: Sequence[Observation]) -> Observation:
        """Raises `MalformedAnswer`."""
        action = self.question.action
        if not isinstance(self.builder, NativeBuilder):
            return reply_of(completion, tool, action, examples)
        text, failed = self.builder.read(action, native_observation(completion))
        said = Observation(text) if self._reformat is None else self._reformat(Observation(strip_fence(text)))
        return native_reply_of(said, failed, tool, action, examples)

    def _build(self, room: int) -> Prompt:
        if not self._direction:
            return self.builder.build(self._scene, self._history, self.question, room)
        # It goes last, so that the prompt still begins as the previous step's did.
        if (extra := self.model.count(self._direction) + 2) > room // 2:
            raise UnusableAnswer(f"the instruction and the reply to amend need {extra} of the model's {room} tokens")
        prompt = self.builder.build(self._scene, self._history, self.question, room - extra)
        *earlier, last = prompt.messages
        directed: Message = {"role": "user", "content": f"{last['content']}\n\n{self._direction}"}
        return replace(prompt, messages=[*earlier, directed], tokens=prompt.tokens + extra)


def _builder(call: Call, draft: Observation | None) -> PromptBuilder:
    world, config, model = call.world, call.config, call.world.require_model()
    own = domain(world.domain).prompt
    if not model.settings.native:
        return (TerseBuilder if model.settings.terse else PromptBuilder)(own, model.count)
    name, start = world.domain, config.initial_state
    if built_in := world.built_in_for(call.tool):
        start = built_in.reset(start, config.initial_observation)
    elif world.built_in:  # a tool of the world's own is no keystroke or gesture
        name, own = "mcp", replace(own, native=NativeForm())
    return NativeBuilder(
        own, model.count, name=name, start=start, state=call.state, instruction=call.instruction, draft=draft
    )


def scene_of(world: WorldDefinition, config: EpisodeConfig) -> EpisodeContext:
    return EpisodeContext(
        description=world.spec.description,
        tools=world.tools,
        initial_state=without_notes(world.with_defaults(config.initial_state)),
        initial_observation=config.initial_observation,
        demonstrations=[steps[0] for steps in world.recordings.by_tool.values()],
        instruction=config.instruction,
    )


def _true_history(sim_state: SimState) -> list[tuple[Action, Observation]]:
    """What the environment did, oldest first. A model that saw faults would imitate them, and miss a lost write."""
    history = list(sim_state.history)[::-1]
    if sim_state.faults is None:
        return history
    truths = sim_state.faults.truths
    numbered = enumerate(history, sim_state.steps - len(history))
    return [truths.get(at) or turn for at, turn in numbered if turn[1].fault is None or at in truths]


def _direction(call: Call, draft: Observation | None) -> str:
    parts = [f"**Simulation Instruction, for this turn:**\n{call.instruction}"] if call.instruction else []
    if draft is not None:
        effect = (
            " An error means that nothing changed. If the action should change the state in some other way, add its "
            f"whole effect as a JSON Patch inside <{PATCH}> tags."
        )
        flag = f"<{ERROR}>true</{ERROR}>" if draft.is_error else ""
        parts.append(
            "Below is what the environment returns when nothing interferes. Repeat it exactly, unless a simulation "
            f"instruction applies to this action; then change it as that asks.{effect if call.writes else ''}\n"
            f"<{OBSERVATION}>{draft.text}</{OBSERVATION}>{flag}"
        )
    return "\n\n".join(parts)


def _observation(
    session: _PromptSession,
    tool: ToolEntry,
    examples: Sequence[Observation],
    check: Callable[[Observation], object] | None = None,
) -> Generator[ChatRequest, Completion, tuple[Observation, Completion]]:
    follow_up: list[Message] = []
    tries, problem = session.model.settings.tries, ""
    for attempt in range(tries):
        completion = yield from session.send(follow_up, attempt)
        try:
            reply = session.read(completion, tool, examples)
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
    session: _PromptSession,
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
            after = apply_model_patch(
                state, completion.text, question.action, session.prompt.seen, optional=reply.failed
            )
            if notes is not None:
                after = session.state if after is state else FrozenDict(after | {NOTES: notes})
            return after if accept is None else accept(after, reply)
        except MalformedAnswer as error:
            problem = str(error)
        attempt += 1
        if attempt >= max(session.model.settings.tries, 2):
            log.warning("the effect of %s on the state is unknown: %s", question.action.key[:200], problem[:300])
            return None
        completion = yield from session.send(
            session.builder.patch_request(session.prompt, reply.text, problem), attempt
        )
