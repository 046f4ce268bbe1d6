"""Tasks drafted from recordings, for a person to edit.

A draft is kept only if right agents pass it, whatever they read and whenever they run, and every cheater fails it.
Its prompt, its user and its tools must also tell an agent all that the checks ask for.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice

from msgspec import convert, to_builtins
from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.errors import SimlayerError
from simlayer.core.jsontext import Json
from simlayer.core.records import Action, Episode, Step
from simlayer.core.state import leaves, map_scalars
from simlayer.learn.conversation import Conversation, user_who_knows
from simlayer.learn.fixed_tests import check_of_fix
from simlayer.learn.screen_tasks import is_on_screens, screen_task
from simlayer.learn.solutions import with_solution
from simlayer.learn.solvable import Knowledge, fields_of, is_free_text, is_id
from simlayer.learn.task_values import generated_in, without_generated
from simlayer.runtime.cheaters import find_cheater
from simlayer.runtime.simulation import Simulation
from simlayer.runtime.world import World
from simlayer.storage.document import SpecError
from simlayer.tasks.calls import calls_of, value_of
from simlayer.tasks.changes import ANY, FILE_DOMAINS, between, counters, outcome
from simlayer.tasks.checks import says
from simlayer.tasks.grading import check_context
from simlayer.tasks.hidden_writes import checks_on_writes
from simlayer.tasks.task import Task
from simlayer.world.dependence import words
from simlayer.world.task_spec import CallSpec, Change, CheckSpec, TaskSpec, UserFact

_TRIED_FOR_EACH = 4  # episodes, for each task that is wanted
_OTHER_READS = 6
_LONGEST_CHECK = 4000  # characters of JSON
_LONGEST_LIST = 2000  # of the calls in a prompt
_LATER = 35_000_003  # seconds, after which every part of a timestamp differs, the year too

_ASK_FIRST = "Ask me for the details before you change anything."
_NO_DENIAL = CheckSpec(no_denial=True)


def draft_tasks(world: World, most: int = 10) -> list[TaskSpec]:
    """Episodes that say what was asked come first, then those with the fewest writes."""
    usable = [e for e in _not_failed(world.recordings.episodes) if all(step.is_truth for step in e.steps)]
    counted = [(episode, sum(_may_write(world, step) for step in episode.steps)) for episode in usable]
    counted.sort(key=lambda pair: (not pair[0].task, 0 if pair[0].task else pair[1]))
    reads = _reads(world)
    tasks: dict[str, TaskSpec] = {}
    for episode in islice((episode for episode, writes in counted if writes), most * _TRIED_FOR_EACH):
        with suppress(SimlayerError, SpecError):  # the world cannot play this episode
            task = _Drafter(world, episode, reads).draft()
            if task and not any(other.prompt == task.prompt for other in tasks.values()):
                tasks.setdefault(task.id, task)
        if len(tasks) == most:
            break
    return list(tasks.values())


def _not_failed(episodes: Sequence[Episode]) -> list[Episode]:
    """Less those whose `reward` in the log is 0 or less, or short of a full mark of 1."""

    def failed(reward: Json) -> bool:
        return isinstance(reward, int | float) and reward < 1

    return [episode for episode in episodes if not failed(episode.extra.get("reward"))]


def _may_write(world: World, step: Step) -> bool:
    return step.action.tool_id in world.dependencies.writers and not step.reply.failed


def _reads(world: World) -> list[Action]:
    """A few recorded calls, of several tools, that a right agent might make on its way."""
    steps = [step for steps in world.recordings.by_tool.values() for step in steps[:1]]
    reads = [step.action for step in steps if step.action.tool_id not in world.dependencies.writers]
    if world.domain in FILE_DOMAINS and world.toolbox.find("bash", None):
        reads.insert(0, Action("bash", {"command": "ls"}))
    return reads[:_OTHER_READS]


class _Drafter:
    """Drafts the task of one episode."""

    def __init__(self, world: World, episode: Episode, reads: Sequence[Action]) -> None:
        self._world, self._episode, self._reads = world, episode, reads
        self._conversation = Conversation.of(episode)
        self._counters = counters(world)
        self._is_shell = world.domain in FILE_DOMAINS
        self._start = self._played(())
        self._recorded = [step.action for step in episode.steps]
        calls = calls_of(world, self._played(self._recorded).sim_state)
        # A shell's command may change files and then fail.
        self._places = [
            at
            for at, (step, call) in enumerate(zip(episode.steps, calls, strict=True))
            if call["writes"] and (self._is_shell or not step.reply.failed)
        ]

    def draft(self) -> TaskSpec | None:
        """Of the whole episode if it can be, and else of its first writes, without the request that it was given.

        A conversation of several turns makes a task only as a whole, in the user's own words.
        """
        if is_on_screens(self._world, self._episode):
            return screen_task(self._world, self._episode, self._blank(""))
        if self._is_shell and (check := check_of_fix(self._world, self._episode)):
            goal = f"Make `{check.passes}` pass, and leave the tests alone."
            return replace(self._blank("\n\n".join(filter(None, (self._conversation.request, goal)))), checks=[check])
        if self._episode.extra.get("turns") and self._places and not self._is_shell:
            if (task := self._of_conversation()) or self._conversation.up_to(self._places[-1]).facts():
                return task
        usable = self._nameable()
        for count in dict.fromkeys((usable, usable // 2, min(usable, 1))):
            if count and (task := self._of_writes(count)):
                # The prompt, or else the user's last fact, gives every value of the writes, so they need no read.
                asking = task.user.knows[-1:] if task.user else []
                return with_solution(self._world, task, [*asking, *(self._recorded[at] for at in self._places[:count])])
        return None

    def _nameable(self, *, listed: bool = True) -> int:
        """How many writes come before the first that a prompt cannot list: it has a generated id, or is too long."""
        steps, length = self._episode.steps, 0
        generated: set[str] = set()
        for count, at in enumerate(self._places):
            length += len(_line(steps[at].action)) * listed
            if length > _LONGEST_LIST or not generated.isdisjoint(map(str, _values(steps[at].arguments))):
                return count
            given = [step.arguments for step in steps[: at + 1]]
            seen = [value_of(step.reply) for step in steps[:at]]
            generated |= generated_in(value_of(steps[at].reply), [given, seen])
        return len(self._places)

    def _of_conversation(self) -> TaskSpec | None:
        """The prompt is the user's first message, and the user reveals the later ones, up to the last write."""
        if self._nameable(listed=False) < len(self._places):
            return None
        conversation = self._conversation.up_to(self._places[-1])
        if (request := conversation.request) is None:
            return None
        writes = [self._recorded[at] for at in self._places]
        knowledge = Knowledge(self._world, self._episode, conversation.user_words)
        calls = self._recorded[: self._places[-1] + 1]
        lacking = [(field, value) for call, field, value in knowledge.follow(self._played(()), calls) if call in writes]
        if not all(is_free_text(*each) for each in lacking):
            return None
        ids = [str(value) for write in writes for field, value in fields_of(write) if is_id(field, value)]
        spec = self._blank(request, facts := conversation.facts(chosen=ids))
        if (task := self._verified(spec, len(writes), {value for _, value in lacking})) is None:
            return None
        return with_solution(self._world, task, list(self._script(conversation, facts)))

    def _script(self, conversation: Conversation, facts: Sequence[UserFact]) -> Iterator[Action | UserFact]:
        """The reads and writes up to the last write, and among them the facts, each where the user told it."""
        steps = [turn.step for turn in conversation.turns if turn.role == "user"]
        told = list(zip(steps[len(steps) - len(facts) :], facts, strict=True))
        for at, call in enumerate(self._recorded[: self._places[-1] + 1]):
            yield from (fact for step, fact in told if step == at)
            if at in self._places or call.tool_id not in self._world.dependencies.writers:
                yield call

    def _of_writes(self, count: int) -> TaskSpec | None:
        """The recording has at most the request. What else was said is gone, so the writes stand in for it."""
        writes = [self._recorded[at] for at in self._places[:count]]
        listing = "Make just these changes, in this order:\n" + "".join(map(_line, writes))
        request = self._conversation.request if count == len(self._places) else None
        if request is None:
            return self._verified(self._blank(listing), count)
        if self._is_shell:  # an agent in a shell may have no way to ask
            return self._verified(self._blank(f"{request}\n\n{listing}"), count, request=request)
        facts = [*self._ids_for_reads(request), UserFact(asked="Which changes, and what details?", say=listing)]
        return self._verified(self._blank(f"{request}\n\n{_ASK_FIRST}", facts), count, request=request)

    def _ids_for_reads(self, request: str) -> Iterator[UserFact]:
        """Those that the agent used and did not have from the request or a reply, so that the user gave them."""
        knowledge = Knowledge(self._world, self._episode, request)
        for call, field, value in knowledge.follow(self._played(()), self._recorded[: self._places[-1]]):
            if call.tool_id not in self._world.dependencies.writers:
                knowledge.hear(str(value))
                yield UserFact(say=f"The {' '.join(words(field))} is {value}.")

    def _blank(self, prompt: str, facts: Sequence[UserFact] = ()) -> TaskSpec:
        episode = self._episode
        has_own_start = episode.state is not None or episode.initial_observation or episode in self._world.timeline
        return TaskSpec(
            id=re.sub(r"[^\w.-]+", "-", episode.id).strip("-")[:60] or "task",
            prompt=prompt,
            recording=episode.id if has_own_start else None,
            instruction=episode.instruction,
            user=user_who_knows(facts),
            scenarios=[episode.id],
        )

    def _verified(
        self, spec: TaskSpec, count: int, free: Collection[str] = (), request: str | None = None
    ) -> TaskSpec | None:
        """`spec` with the first checks on the first `count` writes that are fair.

        Args:
            free: Texts of the agent's own wording, which the checks leave open.
            request: The prompt to take if it tells all.
        """
        writes = [self._recorded[at] for at in self._places[:count]]
        ends = [self._played(writes), self._played(writes, seed=1)]
        calls = calls_of(self._world, ends[0].sim_state)
        if not self._is_shell and not all(call["applied"] for call in calls):
            return None  # the world refuses what the environment did
        whole = self._recorded if count == len(self._places) else self._recorded[: self._places[count - 1] + 1]
        reworded = [replace(write, arguments=_swapped(write.arguments, free, "In other words.")) for write in writes]
        right = [*ends, self._played(whole, seed=2), self._played([*self._reads, *reworded, *self._reads], seed=3)]
        for task in self._candidates(spec, request, writes, ends):
            if free:
                task = replace(
                    task, checks=convert(_swapped(to_builtins(task.checks), free, ANY), list[str | CheckSpec])
                )
            checks = Task(task, self._world, self._world.constraints).checks
            passes = all(check.run(ending)[0] for ending in map(check_context, right) for check in checks)
            if passes and find_cheater(self._world, task, writes, free) is None:
                return task
        return None

    def _candidates(
        self, spec: TaskSpec, request: str | None, writes: Sequence[Action], ends: Sequence[Simulation]
    ) -> Iterator[TaskSpec]:
        """One on the outcome, which any route passes. Then one on the calls, where rules do not show the outcome."""
        before = self._outcome(self._start)
        first, second = (list(between(before, self._outcome(end))) for end in ends)
        arguments = [write.arguments for write in writes]
        changes = without_generated(first, second, before, None if self._is_shell else arguments)
        if changes and not ends[0].sim_state.unexplained and len(jsontext.dumps(changes)) <= _LONGEST_CHECK:
            # The rest of a request may have come in later turns, or the agent may have chosen among right ways.
            needed = _file_facts(changes) if self._is_shell else _values(arguments)
            verbs = [] if self._is_shell else [verb for write in writes for verb in words(write.tool)[:1]]
            is_told = (
                request and all(_tells(request, value) for value in needed) and all(says(request, v) for v in verbs)
            )
            told = replace(spec, prompt=request, user=None) if request and is_told else spec
            on_outcome = CheckSpec(changes=changes)
            if self._is_shell:
                yield replace(told, checks=[on_outcome, _NO_DENIAL])
                return
            for on_calls in checks_on_writes(self._world, check_context(ends[0])):
                yield replace(told, checks=[on_outcome, on_calls, "no_duplicate_write", _NO_DENIAL])
                yield replace(told, checks=[on_outcome, on_calls, _NO_DENIAL])
        if not self._is_shell:
            calls = [CallSpec(call.tool_id, call.arguments) for call in writes]
            yield replace(spec, checks=[CheckSpec(writes=calls), _NO_DENIAL])

    def _played(self, calls: Sequence[Action], seed: int = 0) -> Simulation:
        """Each seed is at another time."""
        sim = self._world.start(seed=seed, recording=self._episode.id, faults=[]).undisturbed()
        sim.wait(seed * _LATER)
        for call in calls:
            sim.step(call.tool, call.arguments, server=call.server)
        return sim

    def _outcome(self, sim: Simulation) -> Json:
        return outcome(self._world, self._world.with_defaults(sim.sim_state.state), self._counters)


def _line(call: Action) -> str:
    return f"- {call.tool_id} {jsontext.dumps(call.arguments).decode()}\n"


def _swapped(data: Json, texts: Collection[str], other: str) -> Json:
    return map_scalars(data, lambda _, value: other if isinstance(value, str) and value in texts else value)


def _values(data: Json) -> list[Json]:
    return [value for _, value in leaves(data)]


def _file_facts(changes: Sequence[Change]) -> list[Json]:
    """The name of each changed file, and what it now holds."""
    texts = [change.to for change in changes if isinstance(change.to, str) and change.to != ANY]
    return [*(change.at[1].rpartition("/")[2] for change in changes), *texts]


def _tells(request: str, value: Json) -> bool:
    """Whether `value` is in `request` as words of its own, spelled as a check will want it."""
    text = value if isinstance(value, str) else jsontext.canonical(value)
    return not text or re.search(rf"(?<!\w){re.escape(text)}(?!\w)", request) is not None
