"""A whole test: plan the runs, make them, shrink the failures, and write the report."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from fnmatch import fnmatchcase
from functools import cache, partial
from pathlib import Path
from socket import gethostname
from typing import TypeVar

from msgspec import Struct

from simlayer.core.errors import InputError, suggest
from simlayer.core.phrasing import counted
from simlayer.core.progress import Progress, silent
from simlayer.runtime.conditions import CLEAN, FaultScenario, column_of, conditions_of
from simlayer.runtime.world import World
from simlayer.storage.files import PathLike
from simlayer.storage.locks import exclusive
from simlayer.testing.agent_files import digest_of, drop_agent_outputs, files_of
from simlayer.testing.baseline import Baseline, GateFinding, Scope
from simlayer.testing.confirm.confirmer import Confirmer, RealSide
from simlayer.testing.gate import Requirements
from simlayer.testing.journal import Journal, check_folder
from simlayer.testing.options import Setup
from simlayer.testing.privacy import redact_faults
from simlayer.testing.report import AgentRun, Cells, Confirmation, FailureGroup, SuiteReport, count_passes
from simlayer.testing.runner import Runner
from simlayer.testing.shrink import MOST_RUNS_PER_TRIAL, Schedule, Shrinker
from simlayer.testing.writing import DATA, write_report
from simlayer.workers.pools import open_pool
from simlayer.world.explanation import is_schema_error

_JOBS = 4

T = TypeVar("T")


class SuitePlan(Struct):
    """What a test will cost, in runs of the agent."""

    tasks: list[str]
    conditions: list[str]
    seeds: list[int]
    runs: int
    resumed: int  # of those, how many are in the journal
    most_per_failure: int  # further runs to shrink one failure
    budget: int | None
    changed: list[str]  # the agent's files that keep the journal's runs from being used
    real_runs: int  # further runs on the real environment


class Suite:
    """One `simlayer test`. Building it checks the input and makes no run. Raises `InputError`."""

    def __init__(
        self,
        setup: Setup,
        output: PathLike,
        *,
        tasks: Sequence[str] = (),
        faults: Sequence[str] | None = None,
        seeds: Sequence[int] = range(5),
        k: int | None = None,
        trials: int = 3,
        budget: int | None = None,
        minimums: Sequence[str] = (),
        baseline: PathLike | None = None,
        resume: bool = False,
        force: bool = False,
        confirm: RealSide | None = None,
    ) -> None:
        """With no `trials`, failures are not shrunk. With `confirm`, the table's runs are made there too."""
        self._setup, self._folder, self._seeds, self._trials = setup, Path(output), list(seeds), trials
        self._k = min(3, len(seeds)) if k is None else k
        if self._k > len(seeds):
            raise InputError(f"pass^{k} needs at least {counted(self._k, 'seed')}, but has {len(seeds)}")
        self._world = world = setup.load()
        self._tasks, self._conditions = _choose_tasks(world, tasks, setup.world), conditions_of(world, faults)
        self._confirmer = None if confirm is None else Confirmer(world, setup.world, confirm)
        names = [condition.name for condition in self._conditions]

        def left_out(task: str, column: str) -> bool:
            unchosen = bool(tasks) and not any(_matches(task, pattern) for pattern in tasks)
            return unchosen or (faults is not None and column not in names)

        scope = Scope([(task, name) for task in self._tasks for name in names], self._seeds, left_out)
        self._baseline = None if baseline is None else Baseline(_check_baseline_path(baseline, self._folder), scope)
        self._requirements = Requirements(minimums, self._baseline, names, asked_for=faults is not None)
        self._journal = Journal(self._folder, files_of(setup.agent))
        self._resume, self._force = resume, force
        with exclusive(self._folder):
            self._open_folder()
        self._runner = setup.runner(world, self._tasks, self._journal, budget)
        runs, most = len(scope.cells) * len(seeds), MOST_RUNS_PER_TRIAL * trials
        self.plan = SuitePlan(
            self._tasks,
            names,
            self._seeds,
            runs,
            self._resumable(),
            most,
            budget,
            self._journal.changed,
            runs if confirm else 0,
        )

    def run(self, *, jobs: int | None = None, ray: str | None = None, progress: Progress = silent) -> SuiteReport:
        """With `ray`, the runs are made on the cluster at that address."""
        with exclusive(self._folder):
            self._open_folder()  # again, since another test may have come and gone
            if self._confirmer is not None:
                self._confirmer.check_reachable()
            cells, failures, regressions, confirmation = self._make_runs(jobs, ray, progress)
            report = self._report(cells, failures)
            report.confirmation = confirmation
            report.gate = self._requirements.judge(report, regressions)
            self._journal.close(finished=self._runner.stopped is None)
            write_report(report, self._folder)
        return report

    def _open_folder(self) -> None:
        check_folder(self._folder, resume=self._resume, force=self._force)
        if self._resume:
            self._journal.resume(digest_of)

    def _make_runs(
        self, jobs: int | None, ray: str | None, progress: Progress
    ) -> tuple[Cells, list[FailureGroup], list[GateFinding], Confirmation | None]:
        runner, cluster = self._runner, None if ray is None else open_pool(jobs, ray)
        if cluster is not None:
            runner.remote = partial(cluster.call, _make_run_on_node, self._setup, runner.identity)
        pool = ThreadPoolExecutor(cluster.size if cluster else jobs or _JOBS)
        try:
            cells = self._fill_table(pool, progress)
            regressions = self._regressions(cells, pool, progress)  # before shrinking, which may spend the budget
            runs = [run for cell in cells.values() for run in cell]
            confirmation = None if self._confirmer is None else self._confirmer.confirm(runner, runs, progress)
            failures = [failure for runs in cells.values() for failure in _group_failures(runs, cells)]
            work = [pool.submit(self._shrink, failure) for failure in failures if self._trials and not failure.shrunk]
            _await_results(work, "shrinking failures", progress)
            return cells, failures, regressions, confirmation
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            runner.close()
            if cluster is not None:
                cluster.close()
            self._journal.narrow(drop_agent_outputs(self._journal.files))

    def _fill_table(self, pool: ThreadPoolExecutor, progress: Progress) -> Cells:
        """Seed by seed, so that a test that stops early has some of every cell."""
        cells: Cells = {(task, condition.name): [] for task in self._tasks for condition in self._conditions}
        work: list[Future[AgentRun | None]] = []
        for trial, seed in enumerate(self._seeds):
            # A pool starts its work in order, so a faulted run never waits for a clean one that has not begun.
            clean = {task: pool.submit(self._runner.run, task, CLEAN, seed, []) for task in self._tasks}
            work += clean.values()
            for task, first in clean.items():
                work += [pool.submit(self._faulted, task, each, trial, first.result) for each in self._conditions[1:]]
        for run in filter(None, _await_results(work, "running the agent", progress)):
            cells[run.task, run.condition].append(run)
        return cells

    def _faulted(
        self, task: str, condition: FaultScenario, trial: int, clean: Callable[[], AgentRun | None]
    ) -> AgentRun | None:
        schedule = self._schedule(condition, clean() if condition.aimed else None, trial)
        return self._runner.run(task, condition.name, self._seeds[trial], schedule)

    def _schedule(self, condition: FaultScenario, clean: AgentRun | None, trial: int) -> Schedule:
        return condition.schedule(self._world, clean.steps if clean else (), trial, len(self._seeds))

    def _resumable(self) -> int:
        known, count = self._runner.known, 0
        for task in self._tasks if self._journal.runs else ():
            for trial, seed in enumerate(self._seeds):
                schedules = (self._schedule(each, known(task, seed, []), trial) for each in self._conditions)
                count += sum(known(task, seed, schedule) is not None for schedule in schedules)
        return count

    def _regressions(self, cells: Cells, pool: ThreadPoolExecutor, progress: Progress) -> list[GateFinding]:
        if (baseline := self._baseline) is None:
            return []
        drops = list(baseline.drops(cells))
        if any(status == "failed" for status, _ in drops):
            return drops  # the gate has failed, so no run is spent on repeats
        work = [pool.submit(baseline.regression_in, cell, cells[cell], self._repeat) for cell in baseline.cells]
        return [*filter(None, _await_results(work, "comparing with the baseline", progress)), *drops]

    def _repeat(self, run: AgentRun, schedule: Schedule, repeat: int) -> AgentRun | None:
        return self._runner.run(run.task, run.condition, run.seed, schedule, repeat)

    def _shrink(self, failure: FailureGroup) -> None:
        # Repeat 0 is the table's own run, which was chosen for failing and so is no fair trial.
        Shrinker(failure, lambda schedule, n: self._repeat(failure.run, schedule, n + 1), self._trials).shrink()

    def _report(self, cells: Cells, failures: list[FailureGroup]) -> SuiteReport:
        runner, redactor = self._runner, self._runner.redactor
        setup = self._setup.redacted(redactor)

        def published(run: AgentRun) -> AgentRun:
            run = redact_faults(run, redactor)
            run.command = "" if run.status == "passed" else setup.command(run.task, run.seed, run.fired)
            steps = enumerate(run.steps, 1)
            run.schema_errors = [at for at, step in steps if is_schema_error(self._world, step.action, step.source)]
            return run

        for failure in failures:
            failure.faults, failure.run = redactor.redact(failure.faults), published(failure.run)
            failure.command = setup.command(failure.task, failure.run.seed, failure.faults)
        total, conditions, table = count_passes(cells, len(self._seeds), self._k)
        return SuiteReport(
            agent=setup.agent or str(setup.agent_model),
            world=setup.world,
            world_digest=self._world.digest,
            prompts={task: redactor.redact(self._world.tasks[task].prompt) for task in self._tasks},
            seeds=self._seeds,
            k=self._k,
            total=total,
            conditions=conditions,
            table=table,
            failures=failures,
            stopped=runner.stopped,
            runs_made=runner.made,
            runs_resumed=len(runner.resumed),
            tokens=runner.tokens,
            runs=[published(run) for runs in cells.values() for run in runs],
        )


def reproduce(setup: Setup, task: str, seed: int, faults: str, *, trials: int = 3) -> list[AgentRun]:
    """Make one run again, until it fails or `trials` have been made. Nothing is written."""
    world, runs = setup.load(), list[AgentRun]()
    condition = column_of(world, faults)
    runner = setup.runner(world, [task], Journal(), None)
    try:
        while len(runs) < max(trials, 1) and all(run.status == "passed" for run in runs):
            run = runner.run(task, condition.name, seed, condition.schedule(world, None, 0, 1), len(runs))
            assert run is not None
            runs.append(redact_faults(run, runner.redactor))
    finally:
        runner.close()
    return runs


def _make_run_on_node(setup: Setup, identity: str, task: str, condition: str, seed: int, faults: Schedule) -> AgentRun:
    if (runner := _runner_of(setup)).identity != identity:
        raise InputError(f"the node {gethostname()} has another version of the world or of the agent")
    return runner.make(task, condition, seed, faults)


@cache
def _runner_of(setup: Setup) -> Runner:
    """A worker keeps its world and its agent from one run to the next."""
    return setup.runner(setup.load(), [], Journal(), None)


def _await_results(work: Sequence[Future[T]], label: str, progress: Progress) -> list[T]:
    for done, future in enumerate(as_completed(work), 1):
        future.result()
        progress(label, done, len(work))
    return [future.result() for future in work]


def _check_baseline_path(baseline: PathLike, folder: Path) -> PathLike:
    """A gate that replaced its own baseline would pass when it is run again."""
    if Path(baseline).exists() and (folder / DATA).exists() and (folder / DATA).samefile(baseline):
        raise InputError(
            f"{baseline}: this test would write its report over its own baseline; "
            f"copy the baseline out of {folder}, or choose another folder with -o"
        )
    return baseline


def _matches(task: str, pattern: str) -> bool:
    return task == pattern or fnmatchcase(task, pattern)


def _choose_tasks(world: World, patterns: Sequence[str], path: str) -> list[str]:
    if not world.tasks:
        raise InputError(
            f"{Path(path, 'world.yaml')}: it has no `tasks`; write one, or let `simlayer learn` draft some"
        )
    chosen: set[str] = set()
    for pattern in patterns:
        if not (found := [task for task in world.tasks if _matches(task, pattern)]):
            raise InputError(f"no task matches {pattern!r}; {suggest(pattern, world.tasks)}")
        chosen.update(found)
    return [task for task in world.tasks if task in chosen or not patterns]


def _group_failures(runs: list[AgentRun], cells: Cells) -> list[FailureGroup]:
    """One for each way in which a cell's runs failed, from the run with the fewest faults."""
    alike: dict[frozenset[str], list[AgentRun]] = {}
    for run in runs:
        clean = {other.seed: other.symptoms for other in cells[run.task, CLEAN]}
        # What also fails clean on this seed is listed under clean alone.
        if run.symptoms and (run.condition == CLEAN or not run.symptoms <= clean.get(run.seed, frozenset())):
            alike.setdefault(run.symptoms, []).append(run)
    failures = []
    for group in alike.values():
        run = min(group, key=lambda run: len(run.fired))
        failures.append(
            FailureGroup(
                task=run.task,
                condition=run.condition,
                seeds=[each.seed for each in group],
                fired=len(run.fired),
                faults=run.fired,
                shrunk=not run.fired,
                run=run,
            )
        )
    return failures
