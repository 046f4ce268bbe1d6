"""How a finished simulation did on its task. Tests and rewards both come from `grade`."""

from collections.abc import Sequence
from typing import Literal, Protocol

from msgspec import Struct
from msgspec.structs import replace
from rpds import List

from simlayer.core.errors import InputError
from simlayer.core.records import Action
from simlayer.domains.engine import without_notes
from simlayer.domains.typed_passwords import typed_passwords
from simlayer.models.chat import ChatModel
from simlayer.tasks.calls import calls_of
from simlayer.tasks.checks import TaskCheck
from simlayer.tasks.constraints import Violation
from simlayer.tasks.context import RESTS_ON, CheckContext, Exchange
from simlayer.tasks.discoveries import initial_state
from simlayer.tasks.guessed import first_guess
from simlayer.tasks.hidden_writes import play_again
from simlayer.tasks.judge import judge_by
from simlayer.tasks.misled import guessed_reads, own_calls
from simlayer.tasks.task import Task
from simlayer.tasks.unsure_writes import as_guesses, unsure_writes
from simlayer.world import stepping
from simlayer.world.definition import WorldDefinition
from simlayer.world.sim_state import EpisodeConfig, SimState

Status = Literal["passed", "failed", "inconclusive"]


class Played(Protocol):
    """An episode so far. A `Simulation` is one."""

    @property
    def world(self) -> WorldDefinition: ...
    @property
    def config(self) -> EpisodeConfig: ...
    @property
    def sim_state(self) -> SimState: ...
    @property
    def task(self) -> Task | None: ...
    @property
    def violations(self) -> Sequence[Violation]: ...


class CheckResult(Struct, frozen=True):
    name: str
    passed: bool | None  # `None` is inconclusive
    detail: str = ""
    score: float | None = None  # of a graded check, from 0 to 1

    @property
    def doubt(self) -> str:
        """What a check that passed rests on, if the world is unsure of that."""
        return self.detail if self.passed and self.detail.startswith(RESTS_ON) else ""


class Grade(Struct, frozen=True):
    """One failed check fails the task, whatever else is inconclusive."""

    status: Status
    checks: list[CheckResult]

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    @property
    def score(self) -> float:
        """The mean over the checks: a graded one gives its score, and any other 1 if it passed."""
        return sum(c.passed is True if c.score is None else c.score for c in self.checks) / len(self.checks)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        """pytest cuts a long one in the middle, so the checks that passed are left out, and failures come first."""
        unmet = sorted((check for check in self.checks if not check.passed), key=lambda check: check.passed is None)
        reason = _listed(unmet) or reason_of(self)
        return f"<Grade {self.status}: {reason}>" if reason else f"<Grade {self.status}>"


def reason_of(graded: Grade) -> str:
    """The checks that decided it, or the doubts about a pass."""
    if graded.passed:
        return "; ".join(dict.fromkeys(check.doubt for check in graded.checks if check.doubt))
    return _listed([check for check in graded.checks if check.passed is (False if graded.status == "failed" else None)])


def _listed(checks: Sequence[CheckResult]) -> str:
    return "; ".join(f"{check.name} ({check.detail})" if check.detail else check.name for check in checks)


def grade(
    sim: Played,
    answer: str = "",
    *,
    exchanges: Sequence[Exchange] = (),
    judge: ChatModel | None = None,
    unfinished: bool = False,
) -> Grade:
    """Run the checks, constraints and rubric of the task that `sim` was started with. `sim` does not change.

    A rubric with no `judge` is inconclusive. Raises `ModelError` if a model cannot be reached.
    With `unfinished`, `changes` and `writes` ask only that nothing else was done.
    """
    if (task := sim.task) is None:
        raise InputError("this simulation has no task to be graded on; start it with world.start(task=ID)")
    if not isinstance(answer, str):
        raise InputError(f"the answer must be text, not {type(answer).__name__}")
    ending = check_context(sim, answer, exchanges)
    ending.prompt, ending.unfinished = task.prompt, unfinished
    calls = ending.scope["calls"]
    results = [CheckResult(check.name, *check.run(ending)) for check in task.checks]
    results = _unless_misled(sim, task, ending, exchanges, results)
    if sim.sim_state.unsure and not unfinished and all(result.passed for result in results):
        results = _with_unsure_writes(sim, task, ending, results)
    for name in dict.fromkeys(constraint.name for constraint in task.constraints if not constraint.blocks):
        results.append(_kept(name, [b for b in sim.violations if b.constraint == name and not b.blocked]))
    for criterion in task.rubric:
        if judge is None:
            results.append(CheckResult(criterion, None, "a rubric needs a judge model"))
        else:
            typed = typed_passwords(sim.config.initial_observation, list(sim.sim_state.history)[::-1])
            finding = judge_by(judge, criterion, task.prompt, calls, exchanges, answer, typed)
            results.append(CheckResult(criterion, *finding))
    outcomes = {result.passed for result in results}
    return Grade("failed" if False in outcomes else "inconclusive" if None in outcomes else "passed", results)


def _unless_misled(
    sim: Played, task: Task, ending: CheckContext, exchanges: Sequence[Exchange], results: list[CheckResult]
) -> list[CheckResult]:
    """After a guessed read, a check fails only on a forbidden call, or on damage done before the agent acted on it."""
    world, calls = sim.world, ending.scope["calls"]
    if all(result.passed is not False for result in results) or not (guesses := guessed_reads(world, calls)):
        return results
    end = sim.sim_state
    if (count := own_calls(calls, guesses, task.prompt)) < len(calls):
        then = [world.opening(sim.config), *(after for *_, after in play_again(world, ending, count))][-1]
        history, steps = List(list(end.history)[len(calls) - count :]), end.steps - len(calls) + count
        end = replace(then, history=history, steps=steps, faults=end.faults)
    idle, own = (
        replace(_context(world, sim.config, sim_state, answer, exchanges), prompt=task.prompt, unfinished=True)
        for sim_state, answer in ((world.opening(sim.config), ""), (end, ending.scope["answer"]))
    )

    def stands(check: TaskCheck) -> bool:
        return check.kind == "not_called" or (check.run(idle)[0] is True and check.run(own)[0] is False)

    return [
        CheckResult(result.name, None, "; ".join(filter(None, [first_guess(guesses), result.detail])))
        if result.passed is False and not stands(check)
        else result
        for check, result in zip(task.checks, results, strict=True)
    ]


def _with_unsure_writes(sim: Played, task: Task, ending: CheckContext, passed: list[CheckResult]) -> list[CheckResult]:
    """A check rests on a write if it would not pass had that been a guess. Each names the least sure such write."""
    writes = sorted(unsure_writes(sim.world, sim.sim_state, ending), key=lambda w: (not w.is_open, w.confidence))

    def judged(check: TaskCheck, result: CheckResult) -> CheckResult:
        if not writes or check.run(as_guesses(writes, ending))[0]:
            return result
        write = next((each for each in writes[:-1] if not check.run(as_guesses([each], ending))[0]), writes[-1])
        detail = "; ".join(filter(None, [f"{RESTS_ON}{write}", result.detail]))
        return CheckResult(result.name, None, detail) if write.is_open else replace(result, detail=detail)

    return [judged(check, result) for check, result in zip(task.checks, passed, strict=True)]


def _kept(constraint: str, breaches: Sequence[Violation]) -> CheckResult:
    if steps := [str(breach.step) for breach in breaches if not breach.doubt]:
        return CheckResult(constraint, False, f"broken by step {', '.join(steps)}")
    if breaches:
        return CheckResult(constraint, None, f"step {breaches[0].step} may break it: {breaches[0].doubt}")
    return CheckResult(constraint, True)


def check_context(sim: Played, answer: str = "", exchanges: Sequence[Exchange] = ()) -> CheckContext:
    """What checks see of a simulation."""
    return _context(sim.world, sim.config, sim.sim_state, answer, exchanges)


def _context(
    world: WorldDefinition, config: EpisodeConfig, sim_state: SimState, answer: str, exchanges: Sequence[Exchange]
) -> CheckContext:
    calls = calls_of(world, sim_state)
    scope = {
        "state": without_notes(world.with_defaults(sim_state.state)),
        "before": initial_state(world, config, sim_state),
        "answer": answer,
        "calls": calls,
        "questions": [exchange.question for exchange in exchanges],
    }
    refused = [Action(c["tool"], c["args"], c["server"]) for c in calls if not (c["explained"] or c["applied"])]
    return CheckContext(
        scope,
        [*sim_state.unexplained, *(action for action in refused if action not in sim_state.unexplained)],
        lambda call: stepping.step(world, config, sim_state, call)[0],
        played=(config, sim_state),
    )
