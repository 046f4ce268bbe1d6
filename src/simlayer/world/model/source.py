"""The `model` source: ask a language world model, check what it says, and ask again when that is malformed."""

import logging
from collections.abc import Callable, Generator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.jsontext import same_reply
from simlayer.core.records import Action, Observation
from simlayer.core.state import FrozenDict, diff, freeze
from simlayer.domains import domain
from simlayer.domains.engine import NOTES, EngineResult, ModelQuery, without_notes
from simlayer.models import answer
from simlayer.models.answer import Malformed
from simlayer.models.chat import GET_READY, ChatRequest, Completion, Message, PromptTooLong, UnusableAnswer
from simlayer.models.prompt import Prompt, PromptBuilder, Question, Scene, spell
from simlayer.models.terse import TerseBuilder
from simlayer.rules.rule import Fired
from simlayer.world.model.patch import patched
from simlayer.world.model.reply import needs_structure, reply_of
from simlayer.world.sim_state import EpisodeConfig, SimState
from simlayer.world.toolbox import ToolEntry

if TYPE_CHECKING:
    from simlayer.runtime.world import World

log = logging.getLogger(__name__)

_SHOWN = 3  # similar recorded steps in a prompt
_COMPARED = 16  # similar recorded steps that an answer is checked against
_UNEXPLAINED = 20
_SMALLEST_PROMPT = 350
_AS_USUAL = ModelQuery()


class ModelPrediction(Struct):
    """The model's answer to a call."""

    reply: Observation
    state: FrozenDict
    explained: bool


class Call(Struct, frozen=True):
    """A call for the model. `state` is as rules see it, and `instruction` is for this turn alone."""

    world: "World"
    config: EpisodeConfig
    sim_state: SimState
    tool: ToolEntry
    action: Action
    state: FrozenDict
    instruction: str | None

    @property
    def writes(self) -> bool:
        return self.tool.id in self.world.dependencies.writers

    def asks_for_one_off(self, reply: Observation) -> bool:
        """An error that an instruction asked for ("fail now and then") must not come back on every retry."""
        return bool(self.instruction) or (reply.failed and self.world.directed(self.config))


def ask(call: Call, fired: Fired | None) -> Generator[ChatRequest, Completion, ModelPrediction]:
    """`fired` is a rule that made the change but has no reply. Raises `UnusableAnswer`."""
    yield GET_READY
    world, state, wants_patch = call.world, call.state, fired is None and call.writes
    talk = _PromptSession(call, None if fired is None else fired.state, wants_patch)
    reply, completion = yield from _observation(talk, call.tool, talk.examples)
    if reply.failed and not (wants_patch and domain(world.domain).prompt.failures_write):
        return ModelPrediction(reply, state, explained=True)
    if fired is not None:
        return ModelPrediction(reply, fired.state, world.explains(fired.rule))
    if not wants_patch:
        return ModelPrediction(reply, state, explained=True)
    after = yield from _state_after(talk, reply, completion)
    return ModelPrediction(reply, state if after is None else after, explained=after is not None)


def consult(
    call: Call, consultation: ModelQuery, ruling: EngineResult
) -> Generator[ChatRequest, Completion, ModelPrediction]:
    """Ask as the domain's engine says. `ruling` holds what it knows of the effect. Raises `UnusableAnswer`."""
    yield GET_READY
    read, state = consultation.read, freeze(ruling.state)
    wants_patch = read is None and not ruling.explained
    talk = _PromptSession(
        replace(call, state=state) if wants_patch else call, None, wants_patch, consultation=consultation
    )
    reply, completion = yield from _observation(talk, call.tool, talk.examples, read)
    if read is not None:
        ruling = read(reply)
        assert ruling.reply is not None
        return ModelPrediction(
            replace(ruling.reply, source="model", confidence=reply.confidence), ruling.state, ruling.explained
        )
    if not wants_patch or (reply.failed and not domain(call.world.domain).prompt.failures_write):
        return ModelPrediction(reply, state, explained=True)
    after = yield from _state_after(talk, reply, completion, consultation.accept)
    return ModelPrediction(reply, state if after is None else after, explained=after is not None)


def amend(call: Call, draft: ModelPrediction) -> Generator[ChatRequest, Completion, ModelPrediction | None]:
    """The model's version of another source's answer, or `None` if it lets that stand. Raises `UnusableAnswer`."""
    yield GET_READY
    talk = _PromptSession(call, draft.state, wants_patch=False, draft=draft.reply)
    reply, completion = yield from _observation(talk, call.tool, [draft.reply, *talk.examples])
    patches = call.writes and answer.PATCH in completion.text
    if same_reply(reply.text.strip(), draft.reply.text.strip()) and not patches:
        return None
    if call.writes and (patches or (draft.reply.failed and not reply.failed)):
        after = yield from _state_after(talk, reply, completion)
        return ModelPrediction(reply, call.state if after is None else after, explained=after is not None)
    if reply.failed and not draft.reply.failed:
        return ModelPrediction(reply, call.state, explained=True)
    return ModelPrediction(reply, draft.state, draft.explained)


class _PromptSession:
    """The requests about one call. All begin with the same prompt, unless the back end finds it too long."""

    def __init__(
        self,
        call: Call,
        decided: FrozenDict | None,
        wants_patch: bool,
        draft: Observation | None = None,
        consultation: ModelQuery = _AS_USUAL,
    ) -> None:
        """`decided` is the state after the call, where another source has worked that out."""
        world, config, tool, action = call.world, call.config, call.tool, call.action
        self.state, visible = call.state, without_notes(call.state)
        similar = world.examples.similar(action, _COMPARED) if consultation.similar is None else consultation.similar
        self.examples = [step.reply for step in similar]
        unexplained = (write for write in call.sim_state.unexplained if world.dependencies.affects(write, action))
        self.question = Question(
            action=action,
            tool=tool.definition,
            state=visible if consultation.state is None else consultation.state,
            request=consultation.request,
            similar=similar[:_SHOWN],
            sample=spell(tool.outputs.example()) if tool.outputs else "OK",
            unexplained=list(islice(unexplained, _UNEXPLAINED))[::-1],
            change=None if decided is None else diff(visible, without_notes(decided)),
            wants_patch=wants_patch,
            wants_structure=needs_structure(tool, self.examples if draft is None else [draft, *self.examples]),
        )
        self.model = model = world.require_model()
        self._seed, self._history = config.seed, _true_history(call.sim_state)
        self._direction = _direction(call, draft)
        self._scene = scene_of(world, config)
        if not model.settings.show_state:
            self._scene = replace(self._scene, initial_state={}, stateless=True)
            self.question = replace(self.question, state={}, unexplained=(), change=None, wants_patch=False)
        self.builder = (TerseBuilder if model.settings.terse else PromptBuilder)(
            domain(world.domain).prompt, model.count
        )
        self.prompt = self._build(model.context - model.max_tokens)

    def send(self, follow_up: Sequence[Message], attempt: int) -> Generator[ChatRequest, Completion, Completion]:
        while True:
            try:
                # Two attempts may have the same messages, and must not have the same answer.
                return (yield ChatRequest([*self.prompt.messages, *follow_up], self._seed + attempt * 1_000_003))
            except PromptTooLong as refusal:
                if (room := self.prompt.tokens * 2 // 3) < _SMALLEST_PROMPT:
                    raise
                try:
                    self.prompt = self._build(room)
                except UnusableAnswer:
                    raise refusal from None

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


def scene_of(world: "World", config: EpisodeConfig) -> Scene:
    return Scene(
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
    if sim_state.disturbance is None:
        return history
    truths = sim_state.disturbance.truths
    numbered = enumerate(history, sim_state.steps - len(history))
    return [truths.get(at) or turn for at, turn in numbered if turn[1].fault is None or at in truths]


def _direction(call: Call, draft: Observation | None) -> str:
    parts = [f"**Simulation Instruction, for this turn:**\n{call.instruction}"] if call.instruction else []
    if draft is not None:
        effect = (
            " An error means that nothing changed. If the action should change the state in some other way, add its "
            f"whole effect as a JSON Patch inside <{answer.PATCH}> tags."
        )
        flag = f"<{answer.ERROR}>true</{answer.ERROR}>" if draft.is_error else ""
        parts.append(
            "Below is what the environment returns when nothing interferes. Repeat it exactly, unless a simulation "
            f"instruction applies to this action; then change it as that asks.{effect if call.writes else ''}\n"
            f"<{answer.OBSERVATION}>{draft.text}</{answer.OBSERVATION}>{flag}"
        )
    return "\n\n".join(parts)


def _observation(
    talk: _PromptSession,
    tool: ToolEntry,
    examples: Sequence[Observation],
    check: Callable[[Observation], object] | None = None,
) -> Generator[ChatRequest, Completion, tuple[Observation, Completion]]:
    follow_up: list[Message] = []
    tries, problem = talk.model.settings.tries, ""
    for attempt in range(tries):
        completion = yield from talk.send(follow_up, attempt)
        try:
            reply = reply_of(completion, tool, talk.question.action, examples)
            if check is not None:
                check(reply)
            return reply, completion
        except Malformed as error:
            problem = str(error)
            follow_up = talk.builder.correction(talk.prompt, completion.text, problem)
    raise UnusableAnswer(
        f"{talk.model.name} gave no usable answer to {talk.question.action.key[:200]} "
        f"in {tries} {'try' if tries == 1 else 'tries'}: {problem[:300]}"
    )


def _state_after(
    talk: _PromptSession,
    reply: Observation,
    completion: Completion,
    accept: Callable[[FrozenDict, Observation], FrozenDict] | None = None,
) -> Generator[ChatRequest, Completion, FrozenDict | None]:
    """The state with the model's patch, or `None` if it has no valid one."""
    if not talk.model.settings.show_state:  # it cannot patch what it does not see
        return None
    question, attempt = talk.question, 0
    state, notes = without_notes(talk.state), talk.state.get(NOTES)
    while True:
        try:
            after = patched(state, completion.text, question.action, talk.prompt.seen, optional=reply.failed)
            if notes is not None:
                after = talk.state if after is state else FrozenDict(after | {NOTES: notes})
            return after if accept is None else accept(after, reply)
        except Malformed as error:
            problem = str(error)
        attempt += 1
        if attempt >= max(talk.model.settings.tries, 2):
            log.warning("the effect of %s on the state is unknown: %s", question.action.key[:200], problem[:300])
            return None
        completion = yield from talk.send(talk.builder.patch_request(talk.prompt, reply.text, problem), attempt)
