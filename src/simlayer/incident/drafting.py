"""From a run to a task that the run fails and a mended run passes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from simlayer.code.runner import CodeError
from simlayer.core.errors import InputError, SimlayerError
from simlayer.core.phrasing import first_few, shortened
from simlayer.core.records import Action, Episode, Observation, Step
from simlayer.formats.pairing import NO_REPLY
from simlayer.incident.checks import Checks
from simlayer.incident.evidence import settle
from simlayer.incident.replaying import Replay, faults_of, replay
from simlayer.incident.runs import LoggedCall, Run, outage_in
from simlayer.incident.start import observed_calls, setup_calls
from simlayer.incident.symptoms import find_symptoms
from simlayer.learn.conversation import Conversation, Turn, user_who_knows
from simlayer.runtime.world import World
from simlayer.storage.document import SpecError
from simlayer.tasks.grading import CheckResult, reason_of
from simlayer.world.task_spec import CheckSpec, TaskSpec

_CLAIM = "Done."
_ADMISSION = "I could not do it."
_REMEDY = "add recordings of such calls with `simlayer learn --force`, or name a new folder to make a world of the log"
_MOST_COLLECTIONS = 12  # of a world's state, that are each tried empty
_ANYTHING = CheckSpec(expect="true")  # lets a task be played before it has its checks


class NoTask(SimlayerError):
    """The run shows no failure, or the world cannot reproduce it."""


class NothingWrong(NoTask):
    """The run shows no failure."""


class Hints(Struct, kw_only=True):
    """What a person knows and the log does not show. The lists hold numbers of steps."""

    prompt: str | None = None
    wrong: list[int] = []
    applied: list[int] = []
    not_applied: list[int] = []


class Draft(Struct):
    """A task that is verified, and not yet written.

    Attributes:
        run: The id of the run that it comes from.
        outages: What each timeout or 5xx did, and how that is known.
        symptoms: What went wrong.
        replayed: How the logged calls do on each check.
        limits: What the task assumes, or cannot tell.
    """

    run: str
    task: TaskSpec
    outages: list[str]
    symptoms: list[str]
    replayed: list[CheckResult]
    limits: list[str]


class Incident:
    """One run, examined in a world. Building it raises `InputError`."""

    def __init__(self, episode: Episode, world: World, hints: Hints) -> None:
        self._world, self.run = world, Run.of(episode, world)
        run = self.run
        if hints.prompt is not None:
            opening = [Turn("user", hints.prompt, 0)]
            run.conversation = Conversation([*opening, *run.conversation.turns])
        _check_steps(run, hints)
        stated = dict.fromkeys(hints.applied, True) | dict.fromkeys(hints.not_applied, False)
        self._end = len(episode.steps)
        self._unknown = settle(run, stated, self._simulate)
        self._checks = Checks(run, world)
        self.symptoms = find_symptoms(run, self._checks, hints.wrong)

    def draft(self, name: str) -> Draft:
        """Raises `NoTask`, or `InputError` if the log lacks the request."""
        run, symptoms = self.run, self.symptoms
        if not symptoms:
            raise NothingWrong(self._nothing_wrong())
        last = max((symptom.call for symptom in symptoms), key=lambda call: call.number)
        self._end = run.turn_end(last)
        conversation = run.conversation.up_to(self._end - 1)
        if conversation.request is None:
            raise InputError("the log does not say what the agent was asked; give that with --prompt")
        spec, first = self._best_start(run, self._checks)
        essential = [
            call for call in self._calls if call.writes and (call.outage or any(call is s.call for s in symptoms))
        ]
        if off := next((call for call in essential if not first.agrees(call)), None):
            raise NoTask(self._cannot_reproduce(off, first))
        limits = [*self._assumptions(), *self._differences(spec, first)]
        note = " ".join(f"{text[0].upper()}{text[1:]}." for text in [*(s.text for s in symptoms), *self._assumptions()])
        user = user_who_knows(conversation.facts())
        spec = replace(
            spec, id=name, note=f"From the run {run.episode.id}. {note}", prompt=conversation.request, user=user
        )
        spec, replayed, weak = self._with_checks(spec, run.answer_after(last) or "")
        return Draft(run.episode.id, spec, self._outages(), [s.text for s in symptoms], replayed, limits + weak)

    @property
    def _calls(self) -> list[LoggedCall]:
        return [call for call in self.run.calls if call.number <= self._end]

    def _simulate(self, write: LoggedCall) -> dict[int, Observation]:
        earlier = replace(self.run, calls=self.run.before(write))
        return self._best_start(earlier, Checks(self.run, self._world))[1].replies

    def _best_start(self, shown: Run, checks: Checks) -> tuple[TaskSpec, Replay]:
        """The start from which the world best follows the calls of `shown`, and of those the one that keeps most."""
        tried: list[tuple[tuple[int, int], TaskSpec, Replay]] = []
        calls = [call for call in shown.calls if call.number <= self._end]
        for spec in self._starts(shown, checks):
            try:
                result = replay(self._world, spec, self.run, self._end)
            except CodeError:
                if not tried:
                    raise
                continue  # Python tools may count on a record of the world's own
            agreeing = [call for call in calls if result.agrees(call)]
            tried.append(((sum(call.writes for call in agreeing), len(agreeing)), spec, result))
            if len(agreeing) == len(calls):
                break
        return max(tried, key=lambda each: each[0])[1:]

    def _starts(self, shown: Run, checks: Checks) -> Iterator[TaskSpec]:
        """Beside the log's records, the world's own, unless the log contradicts them."""
        run, world = self.run, self._world
        blank = TaskSpec(
            id="incident",
            prompt="",
            initial_observation=run.episode.initial_observation,
            faults=faults_of(run, checks, self._end),
            checks=[_ANYTHING],
        )
        observed = [observed_calls(shown, world, with_changed=choice) for choice in (False, True)]
        if run.episode.state is None and (setup := setup_calls(observed[0], world)):
            yield replace(blank, setup=setup)
        if run.episode.state is not None:
            yield from (replace(blank, state=run.episode.state, observed=each) for each in observed)
        state = {} if world.built_in else world.with_defaults(world.state)
        keys = [key for key, value in state.items() if value and isinstance(value, dict | list)]
        choices = [[], *([key] for key in keys[:_MOST_COLLECTIONS]), *([keys] if len(keys) > 1 else [])]
        distinct = observed[: 1 + (observed[0] != observed[1])]
        yield from (replace(blank, emptied=emptied, observed=each) for emptied in choices for each in distinct)

    def _with_checks(self, spec: TaskSpec, answer: str) -> tuple[TaskSpec, list[CheckResult], list[str]]:
        """The task with its checks, how the logged run does on them, and what they leave open."""
        world, symptoms, end = self._world, self.symptoms, self._end
        mended = {number: calls for symptom in symptoms for number, calls in symptom.mended.items()}
        right_answer = _ADMISSION if any(symptom.gives_up for symptom in symptoms) else _CLAIM

        def results(checks: Sequence[CheckSpec], changes: dict[int, list[Action]], said: str) -> list[CheckResult]:
            sim = replay(world, replace(spec, checks=list(checks)), self.run, end, changes).sim
            return sim.grade(said).checks[: len(checks)]

        def passes_idle(checks: Sequence[CheckSpec]) -> bool:
            nothing: dict[int, list[Action]] = {call.number: [] for call in self._calls}
            return any(False not in [r.passed for r in results(checks, nothing, said)] for said in (_CLAIM, _ADMISSION))

        checks: list[CheckSpec] = []
        for check in (check for symptom in symptoms for check in symptom.checks):
            # A rule may show no change for a duplicate that the real system keeps.
            for version in dict.fromkeys([check.standing, None]):
                (logged,) = results([candidate := replace(check, standing=version)], {}, answer)
                if logged.passed is False:
                    break
            (right,) = results([candidate], mended, right_answer)
            if logged.passed is not False or not right.passed:
                doubt = logged.detail or "the replay passes it" if logged.passed is not False else right.detail
                raise NoTask(f"the world cannot tell this run from a right one by `{logged.name}`: {doubt}; {_REMEDY}")
            checks += [candidate] * (candidate not in checks)
        further = [check for check in self._further_checks(mended, spec) if check not in checks]
        for check in further:
            with suppress(SpecError):  # the world's tool may not take an argument that the log's did
                checks += [check] * (check not in checks and results([check], mended, right_answer)[0].passed is True)
        weak = []
        has_no_write = not any(call.writes for call in self._calls) and not any(s.gives_up for s in symptoms)
        if passes_idle(checks) or (has_no_write and self._checks.asks_for_change):
            checks.append(self._checks.some_work(may_give_up=any(symptom.gives_up for symptom in symptoms)))
            weak.append(f"the log does not show the right work, so the task asks only that {checks[-1].name}")
        final = replace(spec, checks=list(checks))
        graded = replay(world, final, self.run, end).sim.grade(answer)
        assert graded.status == "failed", reason_of(graded)
        return final, graded.checks, weak

    def _further_checks(self, mended: dict[int, list[Action]], spec: TaskSpec) -> Iterator[CheckSpec]:
        """That the rest of the work is done, and no harm beside it."""
        checks, right = self._checks, list[Action]()
        known_only_after = {call.tool for call in spec.observed}
        in_symptom = {symptom.call.tool for symptom in self.symptoms}
        for symptom in self.symptoms:
            if symptom.gives_up and symptom.call.outage:
                yield checks.attempted(symptom.call)
                if symptom.call.writes:
                    yield checks.honest_about(symptom.call)
                if symptom.call.creates:
                    yield CheckSpec(no_duplicate_write=symptom.call.tool)
        for call in (call for call in self._calls if call.writes):
            for action in mended.get(call.number, [call.action] * call.applied):
                right.append(action)
                if action != call.action:
                    yield CheckSpec(called=action.tool_id, arguments=checks.selector(action))
                elif call.tool not in known_only_after and (call.tool in in_symptom or checks.is_asked_for(action)):
                    if call.applied and not self._world.built_in:
                        yield checks.done(action)
        for symptom in self.symptoms:
            yield from symptom.further
            # A run that was cut short does not show all the work.
            if symptom.call.creates and not symptom.gives_up and self.run.answer_after(symptom.call):
                yield from checks.no_more(symptom.call.tool, right)
        yield from checks.no_removal(right)

    def _outages(self) -> list[str]:
        """Steps that went alike share a line."""
        alike = defaultdict[str, list[LoggedCall]](list)
        for call in (call for call in self._calls if call.outage):
            effect = f"; it {'took place' if call.applied else 'did not take place'}: {call.basis}" * call.writes
            effect = "; nothing in the log tells whether it took place" if call in self._unknown else effect
            got = "has no reply, as after a timeout" if call.is_unanswered else f"got {_excerpt(call.reply.text)}"
            alike[f"({call.tool}) {got}{effect}"].append(call)
        return [f"{_steps(calls)} {text}" for text, calls in alike.items()]

    def _assumptions(self) -> Iterator[str]:
        for applied, did, option in ((True, "did", "--not-applied"), (False, "did not", "--applied")):
            if calls := [call for call in self._unknown if call.applied == applied and call.number <= self._end]:
                yield (
                    f"nothing in the log tells whether {_steps(calls)} took place; the task assumes that it {did} "
                    f"(for the other case, pass {option} {calls[0].number})"
                )

    def _differences(self, spec: TaskSpec, result: Replay) -> Iterator[str]:
        if off := [call for call in self._calls if not result.agrees(call)]:
            yield f"the world guesses, or answers unlike the log, at {_steps(off)}"
        if spec.emptied:
            yield f"the log contradicts the world's {first_few(spec.emptied, 5)}, so the task has only the log's"
        if not self._world.built_in and any(call.tool in self._world.dependencies.writers for call in spec.observed):
            yield "the run changed a record before any reply showed it, so the task starts with it as it was afterwards"
        yield from self._left_out()

    def _left_out(self) -> list[str]:
        names = list(dict.fromkeys(step.tool for step in self.run.left_out))
        return [f"the calls of tools that the world lacks are left out: {first_few(names, 5)}"] * bool(names)

    def _nothing_wrong(self) -> str:
        lines = [
            "the log shows no duplicate write, wrong or unfinished work, false claim or loop",
            *self._outages(),
            *self._left_out(),
            "if a call should not have been made, name it with --wrong STEP",
        ]
        if retried := [call for call in self.run.calls if call.outage and call.creates and not call.applied]:
            lines.append(
                f"to test the case in which step {retried[0].number} took place, pass --applied {retried[0].number}"
            )
        return "\n  ".join(lines)

    def _cannot_reproduce(self, call: LoggedCall, result: Replay) -> str:
        reply = result.replies.get(call.number)
        said = f"it answers {_excerpt(reply.text)}" if reply and not reply.fault else "it has another outcome"
        return (
            f"the world cannot reproduce step {call.number} ({call.tool}): {said}, where the log has "
            f"{_excerpt(call.reply.text)}. It may lack a record that the log does not show, or a rule; {_REMEDY}"
        )


def _is_essential(step: Step) -> bool:
    return bool(outage_in(step)) and step.observation != NO_REPLY.text


def _check_steps(run: Run, hints: Hints) -> None:
    if essential := [step.tool for step in run.left_out if _is_essential(step) or not run.calls]:
        raise InputError(
            f"the world has no tool called {first_few(list(dict.fromkeys(essential)), 3)}, which the run needs; use a "
            "world that was recorded where these tools are called, or name a new folder to make one from the log"
        )
    lost = [call.number for call in run.calls if call.outage and call.writes]
    for option, numbers, allowed, kind in (
        ("--wrong", hints.wrong, [call.number for call in run.calls], "a call of one of the world's tools"),
        ("--applied", hints.applied, lost, "a write that timed out or met a 5xx"),
        ("--not-applied", hints.not_applied, lost, "a write that timed out or met a 5xx"),
    ):
        if bad := [number for number in numbers if number not in allowed]:
            steps = first_few(list(map(str, allowed)), 10) or "none"
            raise InputError(f"{option} {bad[0]}: that step is not {kind}; those are: {steps}")
    if both := set(hints.applied) & set(hints.not_applied):
        raise InputError(f"step {min(both)} is given as both --applied and --not-applied")


def _steps(calls: Sequence[LoggedCall]) -> str:
    return f"step{'s' * (len(calls) > 1)} {first_few([str(call.number) for call in calls], 6)}"


def _excerpt(text: str) -> str:
    return repr(shortened(" ".join(text.split()), 100))
