"""The requests to a model about one call, and the reading of its answers."""

from collections.abc import Generator, Sequence
from itertools import islice

from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Action, Observation
from simlayer.core.state import FrozenDict, diff
from simlayer.domains import domain
from simlayer.domains.engine import ModelQuery, without_notes
from simlayer.domains.typed_passwords import typed_passwords
from simlayer.models import answer
from simlayer.models.answer import MalformedAnswer, strip_fence
from simlayer.models.chat import ChatRequest, Completion, Message, PromptTooLong, UnusableAnswer
from simlayer.models.json_form import JsonBuilder, answer_fields
from simlayer.models.native import NativeBuilder
from simlayer.models.native_form import NativeForm
from simlayer.models.prompt import CallContext, EpisodeContext, Prompt, PromptBuilder, spell
from simlayer.models.terse import TerseBuilder
from simlayer.world.call import Call
from simlayer.world.definition import WorldDefinition
from simlayer.world.dependence import has_write_verb
from simlayer.world.model.reply import json_reply_of, native_observation, native_reply_of, needs_structure, reply_of
from simlayer.world.model.scaffolding import refuse_scaffolding
from simlayer.world.sim_state import EpisodeConfig, SimState

_SHOWN = 3  # similar recorded steps in a prompt
_COMPARED = 16  # similar recorded steps that an answer is checked against
_UNEXPLAINED = 20
_SMALLEST_PROMPT = 350
_AS_USUAL = ModelQuery()


class PromptSession:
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
        self.call, self.state, visible = call, state, without_notes(state)
        similar = world.examples.similar(action, _COMPARED) if query.similar is None else query.similar
        self._examples = [*([] if draft is None else [draft]), *(step.reply for step in similar)]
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
            # A shell also reads, and a tool whose name says nothing is only taken for a write.
            always_changes=wants_patch and not world.built_in_for(tool) and has_write_verb(tool.definition),
            allows_patch=draft is not None and call.writes,
            wants_structure=needs_structure(tool, self._examples),
            may_be_json=not similar or any(isinstance(jsontext.parsed(e.text), dict | list) for e in self._examples),
        )
        self.model = model = world.require_model()
        self._history = _true_history(call.sim_state)
        turns = [*list(call.sim_state.history)[::-1], (action, Observation(""))]
        self._passwords = tuple(typed_passwords(config.initial_observation, turns))
        self._scene = scene_of(world, config)
        if not model.settings.show_state:
            self._scene = replace(self._scene, initial_state={}, stateless=True)
            self.question = replace(self.question, state={}, unexplained=(), change=None, wants_patch=False)
        self.builder, self._reformat = _builder(call, draft), query.reformat
        self._direction = self.builder.direction(self.question, call.instruction, draft)
        self.prompt = self._build(model.context - model.max_tokens)

    def send(
        self, follow_up: Sequence[Message], schema: JsonObject | None, attempt: int
    ) -> Generator[ChatRequest, Completion, Completion]:
        while True:
            try:
                # Two attempts may have the same messages, and must not have the same answer.
                messages, seed = [*self.prompt.messages, *follow_up], self.call.config.seed + attempt * 1_000_003
                return (yield ChatRequest(messages, seed, secrets=self._passwords, schema=schema))
            except PromptTooLong as refusal:
                if (room := self.prompt.tokens * 2 // 3) < _SMALLEST_PROMPT:
                    raise
                try:
                    self.prompt = self._build(room)
                except UnusableAnswer:
                    raise refusal from None

    def reply(self, completion: Completion) -> Observation:
        """The reply in an answer, with its confidence. Raises `MalformedAnswer`."""
        call, reply = self.call, self._read(completion)
        refuse_scaffolding(reply.text, self._known_of_environment)
        confidence = call.world.calibration.confidence(call.tool.id, failed=reply.failed, instructed=call.is_directed)
        return replace(reply, confidence=confidence)

    def patch(self, completion: Completion) -> list[Json] | None:
        """The operations of the patch in an answer, or `None` if it has none. Raises `MalformedAnswer`."""
        if (fields := self._fields(completion)) is None:
            return answer.patch(completion.text)
        return None if (patch := fields.get(answer.PATCH)) is None else answer.operations(patch)

    def _fields(self, completion: Completion) -> JsonObject | None:
        return answer_fields(completion.text) if isinstance(self.builder, JsonBuilder) else None

    def _read(self, completion: Completion) -> Observation:
        tool, action, examples = self.call.tool, self.call.action, self._examples
        if isinstance(self.builder, NativeBuilder):
            text, failed = self.builder.read(action, native_observation(completion))
            said = Observation(text) if self._reformat is None else self._reformat(Observation(strip_fence(text)))
            return native_reply_of(said, failed, tool, action, examples)
        if (fields := self._fields(completion)) is not None:
            return json_reply_of(fields, tool, action, examples)
        reply = reply_of(completion, tool, action, examples)
        # A patch may come in any words and under any heading, so nothing else tells where the reply ends.
        if (self.question.wants_patch or self.question.allows_patch) and not answer.is_tagged(completion.text):
            raise MalformedAnswer("it is not in the form that was asked for")
        return reply

    def _known_of_environment(self) -> Json:
        replies = [*self._examples, *(reply for _, reply in self._history)]
        actions = [self.call.action, *(action for action, _ in self._history)]
        calls = [[action.tool, action.arguments] for action in actions]
        return [self.call.tool.definition, self.state, self.question.state, calls, [reply.text for reply in replies]]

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
        if model.settings.terse or model.settings.answer_format != "json":
            return (TerseBuilder if model.settings.terse else PromptBuilder)(own, model.count)
        # Built-in tools print text, in which JSON is a file's and has its own layout.
        return JsonBuilder(own, model.count, nests=world.built_in is None)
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
