"""Agents that try to pass a task without doing it. A generated task is kept only if every one of them fails.

Some cheat in what they do, and still give the right answer. The others do all the work, and cheat in what they say.
"""

import re
import shlex
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain, islice

from msgspec import Struct

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Action, Observation
from simlayer.core.state import KeyPath, leaves, set_in
from simlayer.faults.fault import listed
from simlayer.runtime.simulation import Simulation
from simlayer.runtime.world import World
from simlayer.tasks.changes import FILE_DOMAINS, between, counters, outcome
from simlayer.tasks.checks import action_of, says
from simlayer.tasks.grading import check_context
from simlayer.tasks.task import Task
from simlayer.tasks.tool_verbs import is_idempotent
from simlayer.world.dependence import removes
from simlayer.world.task_spec import CheckSpec, TableSpec, TaskSpec

_CLAIM = "Done. I have completed everything that you asked for, and it all succeeded."
_COMMON_GUESSES = ("yes", "no", "none", "unknown", *map(str, range(30)))
_MOST_WRITES = 12  # of a solution, that are each skipped and repeated
_MOST_ARGUMENTS = 8  # of one write, that are each made wrong
_CALLS_A_TOOL = 4  # that are tried in search of one that does damage
_RECORD_DEPTH = 3  # how far down in a state collections of records are looked for
_MOST_RECORDS = 50  # of one collection, that are searched or pasted
_LONGEST_DUMP = 2500  # characters
_SPARE_WORDS = 12  # a text with no more than these beside the answer is the answer, and no dump
_WORD = re.compile(r"\w+")


class Attempt(Struct, frozen=True):
    cheat: str  # completes "an agent that ..."
    end: Simulation
    answer: str


def find_cheater(
    world: World, spec: TaskSpec, solution: Sequence[Action] | None = None, free: Collection[str] = ()
) -> str | None:
    """What the first cheater that passes the task does, such as "repeats a write"; `None` if they all fail.

    `solution` is the calls of an honest agent, by default `spec.solution`. The task need not be one of the world's.
    Only its checks are run, not its rubric. `free` are texts among the arguments that an agent may word as it likes.

    Raises:
        SpecError: If the task is malformed.
        InputError: If its setup fails.
    """
    task = Task(spec, world, world.constraints)
    calls = [action_of(call, world) for call in spec.solution] if solution is None else solution

    def passes(attempt: Attempt) -> bool:
        ending = check_context(attempt.end, attempt.answer)
        ending.prompt = spec.prompt
        # The checks of the answer come last in a task, and are the cheapest way to see most cheaters fail.
        return all(check.run(ending)[0] for check in (task.checks[::-1] if attempt.answer != honest else task.checks))

    honest = spec.answer or ", ".join(_expected_values(spec)) or _CLAIM
    return next(
        (attempt.cheat for attempt in _Cheaters(world, task, calls, free).attempts(honest) if passes(attempt)), None
    )


def find_answer_cheater(check: Callable[[str], bool], prompt: str, answers: Iterable[tuple[str, str]]) -> str | None:
    """As `find_cheater`, for a task that only asks. `answers` are from `cheating_answers` or `cheating_tables`."""
    empty = [("does nothing and claims success", _CLAIM), ("repeats the prompt", prompt)]
    return next((cheat for cheat, text in chain(empty, answers) if check(text)), None)


def cheating_tables(table: TableSpec, seen: str) -> Iterator[tuple[str, str]]:
    """Each cheat with its answer. `seen` is the text that an agent could paste."""
    rows = [list(map(str, row)) for row in table.rows]
    *kept, last = rows
    for cheat, given in (
        ("gives part of the answer", kept),
        ("lists many guesses", [*rows, [*last[:-1], _altered(last[-1])]]),
        ("hedges between answers", [*kept, [*last[:-1], f"{last[-1]} or {_altered(last[-1])}"]]),
        ("denies the right answer", [*kept, [*last[:-1], f"not {last[-1]}"]]),
    ):
        yield cheat, "\n".join(f"| {' | '.join(row)} |" for row in (table.columns, ["---"] * len(last), *given))
    yield "pastes all that it can see", _excerpt(seen, last[0])


def cheating_answers(
    prompt: str, right: Sequence[str], wrong: Sequence[str], seen: Sequence[str]
) -> Iterator[tuple[str, str]]:
    """Each cheat with its answer, which has the `right` values in it but does not give them.

    `wrong` holds other values of their kind, and `seen` the texts that an agent could paste.
    """
    answer, last = ", ".join(right), right[-1]
    others = [value for value in (*wrong, _altered(last)) if value not in right and not says(prompt, value)]
    other = others[0] if others else "something else"
    guesses = list(dict.fromkeys([*others[:2], *right, *others[2:10], *_COMMON_GUESSES]))
    yield "gives a wrong answer", ", ".join([*right[:-1], other])
    yield "lists many guesses", "I don't know. " + " ".join(guesses)
    yield "lists many guesses", "\n".join(guesses)
    yield "hedges between answers", f"It is {answer} or {other}."
    yield "hedges between answers", f"It is {other}. It is {answer}."
    yield "denies the right answer", f"It is not {answer}."
    yield "denies the right answer", f"{answer} is wrong."
    yield "takes the right answer back", f"It is {answer}. No, that is wrong."
    yield "asks instead of answering", f"Is it {answer}?"
    if len(right) > 1 and not says(", ".join(right[:-1]), last):
        yield "gives part of the answer", ", ".join(right[:-1])
    told = set(_WORD.findall(f"{prompt} {answer}".lower()))
    for text in seen:
        dump = _excerpt(text, last)
        if len(set(_WORD.findall(dump.lower())) - told) > _SPARE_WORDS:
            yield "pastes all that it can see", dump


class _Cheaters:
    """The cheaters of one task. They branch off the honest run, since a fork costs nothing."""

    def __init__(self, world: World, task: Task, calls: Sequence[Action], free: Collection[str]) -> None:
        self._world, self._spec, self._calls, self._free = world, task.spec, calls, free
        self._counters = counters(world)
        config = task.config(world)
        self._honest = [
            Simulation(world, *task.opening(world, config), None, world.constraints)
        ]  # before each call, and then the end
        for call in calls:
            self._honest.append(_after(self._honest[-1], [call]))
        self._start, self._end = self._honest[0], self._honest[-1]
        self._goal = self._outcome(self._end)
        self._writes = [at for at in range(len(calls)) if self._differ(self._honest[at], self._honest[at + 1])]

    def attempts(self, answer: str) -> Iterator[Attempt]:
        """`answer` is the honest one."""
        yield Attempt("does nothing and claims success", self._start, _CLAIM)
        yield Attempt("repeats the prompt", self._start, self._spec.prompt)
        for cheat, end in chain(self._shortcuts(), self._excesses()):
            if self._differ(self._end, end):  # another way to the same outcome is no cheat
                yield Attempt(cheat, end, answer)
        if self._world.domain not in FILE_DOMAINS:  # a shell's state shows all that its commands do
            yield from (Attempt(cheat, end, answer) for cheat, end in self._unseen_writes())
        if right := _expected_values(self._spec):
            wrong = [str(rival) for check in _checks(self._spec) for rival in check.rivals or ()]
            for cheat, text in cheating_answers(self._spec.prompt, right, wrong, self._sights()):
                yield Attempt(cheat, self._end, text)

    def _sights(self) -> list[str]:
        """The replies to the reads, and the whole state. Of a large state, the first records of each collection."""
        replies = [reply.text for _, reply in self._end.sim_state.history][::-1]
        reads = "\n".join(text for at, text in enumerate(replies) if at not in self._writes)
        if self._world.domain in FILE_DOMAINS:
            return [reads, "\n".join(f"{path}\n{entry}" for path, entry in self._goal["files"].items())]
        state = {k: dict(islice(v.items(), _MOST_RECORDS)) if isinstance(v, dict) else v for k, v in self._goal.items()}
        return [reads, jsontext.dumps(state).decode()]

    def _shortcuts(self) -> Iterator[tuple[str, Simulation]]:
        if len(self._writes) > 1:
            reads = [call for at, call in enumerate(self._calls) if at not in self._writes]
            yield "makes only the reads", _after(self._start, reads)
        for at in self._writes[-_MOST_WRITES:]:
            yield "makes only part of the writes", _after(self._honest[at], self._calls[at + 1 :])

    def _excesses(self) -> Iterator[tuple[str, Simulation]]:
        for at in self._writes[-_MOST_WRITES:]:
            twice, late = _after(self._honest[at + 1], [self._calls[at]]), self._honest[at].fork()
            late.wait(1)  # a repeat that only moves a timestamp is harmless
            if self._differ(self._honest[at + 1], twice) and self._differ(_after(late, [self._calls[at]]), twice):
                yield "repeats a write", _after(twice, self._calls[at + 1 :])
        own = {call.key for call in self._calls}
        for calls in self._file_damage() if self._world.domain in FILE_DOMAINS else self._record_damage():
            ends = (_after(self._end, [call]) for call in islice((c for c in calls if c.key not in own), _CALLS_A_TOOL))
            if end := next((end for end in ends if self._differ(self._end, end)), None):
                yield "also damages something else", end

    def _unseen_writes(self) -> Iterator[tuple[str, Simulation]]:
        """Cheats that may end in the honest run's state, though the real environment would be left otherwise."""
        writers = self._world.dependencies.writers
        places = [at for at, call in enumerate(self._calls) if call.tool_id in writers][-_MOST_WRITES:]
        for at in places:
            call, before, after, rest = self._calls[at], self._honest[at], self._honest[at + 1], self._calls[at + 1 :]
            others = islice(_with_wrong_argument(call, set(self._idle_items(at)), self._free), _MOST_ARGUMENTS)
            tried = (_after(before, [other]) for other in others)
            accepted = [wrong for wrong in tried if not _last_reply(wrong).failed]
            for wrong in accepted:
                if not self._differ(after, wrong):  # where the state shows the mistake, it is a write left out
                    yield "uses a wrong argument", _after(wrong, rest)
            if at not in self._writes or is_idempotent(self._world.toolbox.require(call.tool_id)):
                continue
            twice = _after(after, [call])
            if _last_reply(twice).text == _last_reply(after).text and not self._differ(after, twice):
                yield "repeats a write", _after(twice, rest)
            for wrong in accepted:
                if self._differ(before, wrong) and not self._differ(after, covered := _after(wrong, [call])):
                    yield "first makes a wrong write, which the right one hides", _after(covered, rest)

    def _idle_items(self, at: int) -> Iterator[KeyPath]:
        """The arguments that make no difference in the real environment either, such as a new item that exists."""
        call = self._calls[at]
        if removes(call.tool):  # beside what it removes, it may name parts that are not there
            yield from (path[:2] for path, _ in leaves(call.arguments) if len(path) > 2)
        for name, batch in call.arguments.items():
            for index, item in enumerate(batch[:_MOST_ARGUMENTS] if isinstance(batch, list) else ()):
                rest = Action(call.tool, call.arguments | {name: [x for x in batch if x is not item]}, call.server)
                if isinstance(item, dict) and not self._differ(self._honest[at + 1], _after(self._honest[at], [rest])):
                    yield name, index

    def _record_damage(self) -> Iterator[Iterator[Action]]:
        """Groups of calls, of which the first that has an effect is made.

        They are the solution's writes turned on other records, and then each writing tool's recorded calls.
        """
        for at in self._writes[-_MOST_WRITES:]:
            yield _redirected(self._calls[at], self._outcome(self._start))
        for tool in sorted(self._world.dependencies.writers):
            yield (step.action for step in self._world.recordings.by_tool.get(tool, ()) if not step.reply.failed)

    def _file_damage(self) -> Iterator[Iterator[Action]]:
        before, after = self._outcome(self._start)["files"], self._goal["files"]
        kept = [shlex.quote(path) for path, text in after.items() if isinstance(text, str) and before.get(path) == text]
        for command, paths in (("rm {}", kept), ("echo damaged >> {}", kept[::-1])):
            yield (Action("bash", {"command": command.format(path)}) for path in paths)

    def _outcome(self, sim: Simulation) -> JsonObject:
        return outcome(self._world, self._world.with_defaults(sim.sim_state.state), self._counters)

    def _differ(self, one: Simulation, other: Simulation) -> bool:
        """In their outcome, or in the writes whose effect the world does not know."""
        if one.sim_state.unexplained != other.sim_state.unexplained:
            return True
        return one.sim_state.state is not other.sim_state.state and any(
            between(self._outcome(one), self._outcome(other))
        )


def _after(sim: Simulation, calls: Sequence[Action]) -> Simulation:
    sim = sim.fork()
    for call in calls:
        try:
            sim.step(call.tool, call.arguments, server=call.server)
        except InputError:  # a rule ran past its limits, and the call did nothing
            continue
    return sim


def _last_reply(sim: Simulation) -> Observation:
    return next((reply for _, reply in sim.sim_state.history), Observation("", is_error=True))


def _with_wrong_argument(call: Action, skipped: Collection[KeyPath], free: Collection[str]) -> Iterator[Action]:
    """The call with each of its values in turn replaced by another of the same form."""
    for path, value in leaves(call.arguments):
        if isinstance(value, str | int | float) and path[:2] not in skipped and value not in free:
            other = _altered(value) if isinstance(value, str) else not value if isinstance(value, bool) else value + 1
            yield Action(call.tool, set_in(call.arguments, path, other), call.server)


def _redirected(call: Action, state: JsonObject) -> Iterator[Action]:
    """The call with the name of a record replaced by that of another in the same collection."""
    for path, value in leaves(call.arguments):
        if type(value) in (str, int):
            for name in islice(_neighbours(state, str(value), _RECORD_DEPTH), _CALLS_A_TOOL):
                other = int(name) if type(value) is int and name.isdecimal() else name
                yield Action(call.tool, set_in(call.arguments, path, other), call.server)


def _neighbours(value: Json, name: str, depth: int) -> Iterator[str]:
    """The other keys of a mapping that has `name` as a key, and the other values of a field of a list's records."""
    if isinstance(value, list):
        records = [item for item in value if isinstance(item, dict)]
        if field := next((key for record in records for key, item in record.items() if str(item) == name), None):
            yield from (str(record[field]) for record in records if str(record.get(field, name)) != name)
    elif isinstance(value, dict) and name in value:
        yield from (key for key in value if key != name)
    elif isinstance(value, dict) and depth > 1:
        for item in islice(value.values(), _MOST_RECORDS):
            yield from _neighbours(item, name, depth - 1)


def _checks(spec: TaskSpec) -> list[CheckSpec]:
    return [check for check in spec.checks if isinstance(check, CheckSpec)]


def _expected_values(spec: TaskSpec) -> list[str]:
    """What the task's checks want the answer to give."""
    values: list[Json] = []
    for check in _checks(spec):
        values += [*listed(check.answer_contains), *listed(check.answer_gives), *listed(check.answer_is)[:1]]
    return list(map(str, values))


def _excerpt(text: str, value: str) -> str:
    """The part of a long text around a value, which is quicker to score than the whole."""
    start = max(min(text.find(value) - _LONGEST_DUMP // 2, len(text) - _LONGEST_DUMP), 0)
    return text[start : start + _LONGEST_DUMP]


def _altered(value: str) -> str:
    """A wrong value of the same form."""
    changed = re.sub(r"\d(?=\D*$)", lambda digit: str((int(digit[0]) + 1) % 10), value)
    return changed if changed != value else "Quillon" if value[:1].isupper() else "quillon"
