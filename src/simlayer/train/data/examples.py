"""An episode as training rows. A prompt is taken from the code that asks a model, so it is what inference sends."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from random import Random

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.errors import InputError, ModelError
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Episode, Observation, Step
from simlayer.core.state import diff
from simlayer.domains import domain
from simlayer.domains.engine import EngineResult, without_notes
from simlayer.faults.instructions import instruction_for
from simlayer.models import answer
from simlayer.models.chat import ChatRequest, Completion, Message, UnusableAnswer, Usage
from simlayer.models.client import answer_room
from simlayer.models.fitting import GAP
from simlayer.models.prompt import PromptBuilder, spell
from simlayer.models.settings import ModelSettings
from simlayer.models.terse import TerseBuilder
from simlayer.runtime.replay import ReplayedStep, Replayer
from simlayer.runtime.world import World
from simlayer.tasks.calls import is_guess
from simlayer.train.config import Data
from simlayer.train.data.masking import is_kept, kind_of
from simlayer.train.data.pools import task_key
from simlayer.train.data.rows import Comparison, Example, Transcript
from simlayer.train.data.traces import write_reasoning
from simlayer.world import chain, transitions
from simlayer.world.call import Call
from simlayer.world.folder import Contents
from simlayer.world.model.session import scene_of
from simlayer.world.sim_state import EpisodeConfig, SimState
from simlayer.world.toolbox import ToolEntry


class TokenCounter:
    """Stands in for a `ChatModel` while prompts are built: it counts tokens, and answers nothing."""

    def __init__(self, count: Callable[[str], int], context: int, settings: ModelSettings | None = None) -> None:
        self.name, self.settings, self.usage = "the model", settings or ModelSettings(), Usage()
        self.identity = self.name
        self.context, self.max_tokens, self.counter = context, answer_room(context), count

    def count(self, text: str) -> int:
        return self.counter(text)

    def complete(self, request: ChatRequest) -> Completion:
        raise ModelError("this model only measures prompts")

    async def acomplete(self, request: ChatRequest) -> Completion:
        return self.complete(request)


class TrainingTurn(Struct):
    """A step to learn from, with the simulation before and after it."""

    episode: Episode
    task: str
    tool: ToolEntry
    config: EpisodeConfig
    replayed: ReplayedStep

    @property
    def step(self) -> Step:
        return self.replayed.step

    @property
    def before(self) -> SimState:
        return self.replayed.before.sim_state

    @property
    def after(self) -> SimState:
        return self.replayed.after.sim_state


class RowMaker:
    """Makes the training rows of one source.

    Args:
        name: The source's, which each row records.
        contents: The world that supplies the state and the rules.
        shown: The only episodes that a prompt may quote.
        measure: Counts tokens, so that each row fits the context.
        terse: Whether prompts leave out the instructions that a trained model does not need.
        allow_code: As in `simlayer.load`.
    """

    def __init__(
        self,
        name: str,
        contents: Contents,
        shown: Sequence[Episode],
        measure: TokenCounter,
        terse: bool,
        allow_code: bool,
    ) -> None:
        spec = replace(contents.spec, tasks=[], answer_with=None)
        shown = [replace(episode, steps=list(map(_as_recorded, episode.steps))) for episode in shown]
        contents = Contents(spec, contents.state, shown, contents.files)
        self._name, self._measure, self._world = name, measure, World(contents, allow_code=allow_code)
        self._terse = terse

        @lru_cache(maxsize=64)
        def asker(*, show_state: bool, terse: bool, without: str | None = None) -> World:
            """`without` is an episode that its prompts may not quote."""
            model = TokenCounter(measure.count, measure.context, ModelSettings(show_state=show_state, terse=terse))
            quoted = replace(contents, recordings=[episode for episode in shown if episode.id != without])
            return World(quoted, model=model, answer_with=["model"], allow_code=allow_code)

        self._asker, self._shown = asker, {episode.id for episode in shown}

    def turns(self, episode: Episode, dropped: Counter[str]) -> Iterator[TrainingTurn]:
        """The steps that can be learned from. `dropped` counts the others, by reason."""
        world, task = self._world, task_key(episode)
        try:
            config = world.config(0, episode.state, episode.initial_observation, episode.instruction)
            replayer = Replayer(world, episode)
        except InputError:
            dropped["episodes whose state does not fit their domain"] += 1
            return
        for replayed in map(replayer.follow, episode.steps):
            if (tool := world.toolbox.find(replayed.step.tool, replayed.step.server)) is None:
                continue
            if is_guess(replayed.step):
                dropped["turns that a simulation guessed"] += 1
            else:
                yield TrainingTurn(episode, task, tool, config, replayed)

    def transcripts(
        self, turns: Sequence[TrainingTurn], options: Data, random: Random, kinds: Counter[str]
    ) -> list[Transcript]:
        """Rows for continued pre-training. A long episode is cut into several, each starting with its state."""
        own = domain(self._world.domain).prompt
        builder, rows = (TerseBuilder if self._terse else PromptBuilder)(own, self._measure.count), []
        turns = [turn for turn in turns if turn.step.fault is None]
        while turns:
            first = turns[0]
            stateless = random.random() < options.without_state
            state = {} if stateless else without_notes(self._world.with_defaults(first.before.state))
            scene = replace(scene_of(self._world, first.config), initial_state=state, demonstrations=())
            if first.before.steps:
                scene = replace(scene, initial_observation=None)
            messages = builder.transcript(scene, [(t.step.action, t.step.reply) for t in turns], self._measure.context)
            taken, turns = turns[: len(messages) // 2], turns[len(messages) // 2 :]
            learn = [False]
            for turn, written in zip(taken, messages[2::2], strict=True):
                kinds[kind := kind_of(own.action(turn.step.action), turn.step.observation)] += 1
                learn += [False, is_kept(kind, options.keep, random) and not GAP.search(written["content"])]
            if any(learn):
                synthetic = _is_synthetic(first.episode)
                rows.append(Transcript(**self._origin(first), synthetic=synthetic, messages=messages, learn=learn))
        return rows

    def example(self, turn: TrainingTurn, *, show_state: bool, both: bool = False) -> Example | str:
        """The row, or why there is none. With `both`, it also has the prompt without state."""
        step, instruction = turn.step, None if turn.step.fault is None else instruction_for(turn.step.fault)
        truth, patch = self._target_text(turn), _patch(turn)
        own = turn.episode.id if turn.episode.id in self._shown else None
        if self._measure.count(truth) > self._measure.max_tokens:
            return "turns whose answer is too long for the context"

        def asked(show_state: bool, terse: bool) -> list[Message]:
            return _prompt(self._asker(show_state=show_state, terse=terse, without=own), turn, instruction)

        if not (prompt := asked(show_state, self._terse)):
            return "turns that a model is never asked, or whose prompt does not fit"
        said = _answer(truth, step.reply, patch, prompt[-1]["content"])
        reads_state = patch == [] and step.fault is None and self._depends_on_writes(turn)
        fired = Call(self._world, turn.config, turn.before, turn.tool, step.action).fired
        rule = fired.rule if fired and turn.replayed.matches(fired.reply) else None
        thought = write_reasoning(
            rule, patch, failed=step.reply.failed, reads_state=reads_state, instructed=bool(instruction)
        )
        if self._measure.count(completion := answer.with_reasoning(thought, said)) >= self._measure.max_tokens:
            return "turns whose answer is too long for the context"
        return Example(
            **self._origin(turn),
            synthetic=_is_synthetic(turn.episode),
            step=turn.replayed.index,
            tool=turn.tool.id,
            prompt=prompt,
            completion=[{"role": "assistant", "content": completion}],
            trace=thought,
            answer=said,
            truth=truth,
            is_error=step.reply.is_error,
            fault=step.fault["kind"] if step.fault and instruction else "",
            reads_state=reads_state,
            comparison=self._comparison(turn.tool),
            prompt_without_state=asked(False, self._terse) if both else [],
            explained=asked(show_state, False) if self._terse else [],
            explained_without_state=asked(False, False) if self._terse and both else [],
        )

    def _comparison(self, tool: ToolEntry) -> str:
        rules = self._world.match_rules
        generated = [entry for entry in rules.generated if entry.tool in (None, tool.id)]
        unordered = [entry for entry in rules.unordered if entry.tool in (None, tool.id)]
        return msgspec.json.encode(Comparison(generated, unordered)).decode()

    def _origin(self, turn: TrainingTurn) -> JsonObject:
        return {"domain": self._world.domain, "source": self._name, "episode": turn.episode.id, "task": turn.task}

    def _target_text(self, turn: TrainingTurn) -> str:
        """The reply in the form that the domain asks of a model, such as an edit of the screen."""
        built_in = self._asker(show_state=True, terse=self._terse).built_in_for(turn.tool)
        if built_in and not turn.tool.inputs.problem(turn.step.arguments):
            request = built_in.request(turn.config, turn.before, turn.tool, turn.step.action)
            if write := built_in.engine.consult(request, EngineResult(request.state, explained=False)).write:
                return write(turn.step.reply)
        return turn.step.observation

    def _depends_on_writes(self, turn: TrainingTurn) -> bool:
        """Whether the rules give this reply now, and would not have at the start of the episode."""
        if not turn.before.writes:
            return False
        fresh = replace(self._world.opening(turn.config), steps=turn.before.steps, clock=turn.before.clock)
        now, then = (self._rule_reply(turn, sim_state) for sim_state in (turn.before, fresh))
        return turn.replayed.matches(now) and not turn.replayed.matches(then)

    def _rule_reply(self, turn: TrainingTurn, sim_state: SimState) -> Observation:
        after = transitions.unseen(self._world, turn.config, sim_state, turn.tool, turn.step.action)
        return next(iter(after.history))[1]


def _prompt(asker: World, turn: TrainingTurn, instruction: str | None) -> list[Message]:
    """Empty if a model is never asked about this turn, or its prompt does not fit."""
    asking = chain.answer(asker, turn.config, turn.before, turn.step.action, instruction)
    try:
        request = next(asking)
        return (request if request.messages else asking.send(Completion(""))).messages
    except (StopIteration, UnusableAnswer):
        return []


def _as_recorded(step: Step) -> Step:
    """A world quotes only real steps. Where a simulation is the environment to learn, its replies are the real ones."""
    return step if step.fault is not None or is_guess(step) else replace(step, source="real")


def _is_synthetic(episode: Episode) -> bool:
    return any(step.source not in ("real", "fault") for step in episode.steps)


def _patch(turn: TrainingTurn) -> list[JsonObject] | None:
    if len(turn.after.unexplained) > len(turn.before.unexplained):
        return None
    return diff(without_notes(turn.before.state), without_notes(turn.after.state))


def _answer(truth: str, reply: Observation, patch: list[JsonObject] | None, request: str) -> str:
    """The observation, and each further block that the request asks for."""
    parts = [answer.tag_observation(truth)]
    if reply.is_error:
        parts.append(f"<{answer.ERROR}>true</{answer.ERROR}>")
    elif f"<{answer.STRUCTURED}> tags" in request and reply.structured is not None:
        parts.append(f"<{answer.STRUCTURED}>{spell(reply.structured)}</{answer.STRUCTURED}>")
    if f"<{answer.PATCH}> tags" in request and patch is not None:
        parts.append(f"<{answer.PATCH}>{spell(patch)}</{answer.PATCH}>")
    return "".join(parts)
