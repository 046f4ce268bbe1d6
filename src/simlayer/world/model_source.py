"""The `model` source: ask a language world model, check what it says, and ask again when that is malformed."""

import logging
from collections.abc import Generator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from msgspec import Struct

from simlayer.core.records import Action, Observation
from simlayer.core.state import FrozenDict, diff, freeze
from simlayer.domains import domain
from simlayer.models.answer import Malformed
from simlayer.models.chat import GET_READY, ChatRequest, Completion, Message, PromptTooLong, UnusableAnswer
from simlayer.models.prompt import Prompt, PromptBuilder, Question, Scene, spell
from simlayer.rules.rule import Fired
from simlayer.world.model_patch import patched
from simlayer.world.model_reply import needs_structure, reply_of
from simlayer.world.moment import Moment, Setting
from simlayer.world.toolbox import ToolEntry

if TYPE_CHECKING:
    from simlayer.world.world import World

log = logging.getLogger(__name__)

_SHOWN = 3  # similar recorded steps in a prompt
_COMPARED = 16  # similar recorded steps that an answer is checked against
_UNEXPLAINED = 20
_SMALLEST_PROMPT = 350


class Said(Struct):
    """The model's answer to a call."""

    reply: Observation
    state: FrozenDict
    explained: bool


def ask(
    world: "World",
    setting: Setting,
    moment: Moment,
    tool: ToolEntry,
    action: Action,
    state: FrozenDict,
    fired: Fired | None,
) -> Generator[ChatRequest, Completion, Said]:
    """`state` is as rules see it, and `fired` a rule that made the change but has no reply. Raises `UnusableAnswer`."""
    yield GET_READY
    similar = world.examples.similar(action, _COMPARED)
    examples = [step.reply for step in similar]
    unexplained = (write for write in moment.unexplained if world.dependencies.affects(write, action))
    question = Question(
        action=action,
        tool=tool.definition,
        state=state,
        similar=similar[:_SHOWN],
        sample=spell(tool.outputs.example()) if tool.outputs else "OK",
        unexplained=list(islice(unexplained, _UNEXPLAINED))[::-1],
        change=None if fired is None else diff(state, fired.state),
        wants_patch=fired is None and tool.id in world.dependencies.writers,
        wants_structure=needs_structure(tool, examples),
    )
    talk = _Talk(world, setting, moment, question)
    reply, completion = yield from _observation(talk, tool, examples)
    if reply.failed and not (question.wants_patch and domain(world.domain).prompt.failures_write):
        return Said(reply, state, explained=True)
    if fired is not None:
        return Said(reply, fired.state, world.explains(fired.rule))
    if not question.wants_patch:
        return Said(reply, state, explained=True)
    after = yield from _state_after(talk, reply, completion)
    return Said(reply, state if after is None else after, explained=after is not None)


class _Talk:
    """The requests about one call. All begin with the same prompt, unless the back end finds it too long."""

    def __init__(self, world: "World", setting: Setting, moment: Moment, question: Question) -> None:
        self.model = model = world.require_model()
        self.question, self._seed = question, setting.seed
        self._history = list(moment.history)[::-1]
        self._scene = Scene(
            description=world.spec.description,
            tools=world.tools,
            initial_state=world.with_defaults(setting.initial_state),
            initial_observation=setting.initial_observation,
            demonstrations=[steps[0] for steps in world.recordings.by_tool.values()],
            instruction=setting.instruction,
        )
        self.builder = PromptBuilder(domain(world.domain).prompt, model.count)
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
        return self.builder.build(self._scene, self._history, self.question, room)


def _observation(
    talk: _Talk, tool: ToolEntry, examples: Sequence[Observation]
) -> Generator[ChatRequest, Completion, tuple[Observation, Completion]]:
    follow_up: list[Message] = []
    tries, problem = talk.model.settings.tries, ""
    for attempt in range(tries):
        completion = yield from talk.send(follow_up, attempt)
        try:
            return reply_of(completion, tool, talk.question.action, examples), completion
        except Malformed as error:
            problem = str(error)
            follow_up = talk.builder.correction(talk.prompt, completion.text, problem)
    raise UnusableAnswer(
        f"{talk.model.name} gave no usable answer to {talk.question.action.key[:200]} "
        f"in {tries} {'try' if tries == 1 else 'tries'}: {problem[:300]}"
    )


def _state_after(
    talk: _Talk, reply: Observation, completion: Completion
) -> Generator[ChatRequest, Completion, FrozenDict | None]:
    """The state with the model's patch, or `None` if it has no valid one."""
    question, attempt = talk.question, 0
    state = freeze(question.state)
    while True:
        try:
            return patched(state, completion.text, question.action, talk.prompt.seen, optional=reply.failed)
        except Malformed as error:
            problem = str(error)
        attempt += 1
        if attempt >= max(talk.model.settings.tries, 2):
            log.warning("the effect of %s on the state is unknown: %s", question.action.key[:200], problem[:300])
            return None
        completion = yield from talk.send(talk.builder.patch_request(talk.prompt, reply.text, problem), attempt)
