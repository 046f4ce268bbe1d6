"""A test's results. As JSON they are `report.json`, which `docs/reference/files.md` describes."""

from collections import Counter
from collections.abc import Sequence
from typing import Final, Literal, Self, get_args

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.jsontext import JsonObject
from simlayer.core.phrasing import counted
from simlayer.core.records import Step
from simlayer.core.statistics import interval, pass_all
from simlayer.runtime.conditions import CLEAN
from simlayer.runtime.rollout import End
from simlayer.tasks.constraints import Violation
from simlayer.tasks.context import Exchange
from simlayer.tasks.grading import CheckResult, Status

FORMAT: Final = 1
EXIT_STATUS: Final = {"passed": 0, "failed": 1, "inconclusive": 3}


class AgentRun(Struct, kw_only=True):
    """One run of the agent on a task, with its verdict. The fields are keys of `report.json`."""

    task: str
    condition: str
    seed: int
    faults: list[JsonObject]
    fired: list[JsonObject]  # an entry for each fault that fired
    status: Status
    end: End
    reason: str
    checks: list[CheckResult]
    answer: str
    steps: list[Step]
    exchanges: list[Exchange]
    breaches: list[Violation]
    guesses: int
    output: str
    seconds: float
    tokens: int
    command: str = ""  # makes it again, if it did not pass
    schema_errors: list[int] = []  # the steps, from 1, that named no tool or broke the tool's schema

    @property
    def cut_short(self) -> bool:
        """Whether something other than the agent ended it."""
        return self.end in ("outage", "simulator")

    @property
    def symptoms(self) -> frozenset[str]:
        """What tells one failure from another."""
        if self.status != "failed":
            return frozenset()
        return frozenset([check.name for check in self.checks if check.passed is False] or [self.end])


Cell = tuple[str, str]  # a task and a condition
Cells = dict[Cell, list[AgentRun]]


class PassCounts(Struct, kw_only=True):
    """The counts of a cell, a column or a test. A run that is inconclusive or was not made has not passed."""

    planned: int
    passed: int
    failed: int
    inconclusive: int
    untested: int = 0  # passed runs that the rate leaves out, because no fault fired in their cell
    hit: int  # runs in which a fault fired
    calls: int
    guesses: int
    rate: float | None
    interval: tuple[float, float]  # wide enough for the runs with no result to go either way
    pass_k: float | None  # the mean over cells

    @property
    def decided(self) -> int:
        return self.passed + self.failed

    @property
    def unmade(self) -> int:
        return self.planned - self.decided - self.inconclusive

    @property
    def counted(self) -> int:
        return self.planned - self.untested

    @property
    def counted_passes(self) -> int:
        return self.passed - self.untested

    @property
    def tone(self) -> str:
        """Its colour in every page. Only a tally in which all runs passed is good."""
        if self.failed:
            return "bad" if self.failed >= self.counted_passes else "mixed"
        return "good" if self.counted and self.passed == self.planned else "unknown"

    @property
    def gaps(self) -> list[str]:
        """The runs that show nothing, in words."""
        counts = {"inconclusive": self.inconclusive, "not run": self.unmade, "more met no fault": self.untested}
        return [f"{count} {what}" for what, count in counts.items() if count] if self.counted else []

    @classmethod
    def of(cls, cells: Sequence[Sequence[AgentRun]], seeds: int, k: int, *, faulted: bool = False) -> Self:
        """With `faulted`, the rate leaves out the passes of a cell in which no fault fired: they show nothing."""

        def count(runs: Sequence[AgentRun], status: Status) -> int:
            return sum(run.status == status for run in runs)

        def untested_in(cell: Sequence[AgentRun]) -> int:
            return count(cell, "passed") if faulted and not any(run.fired for run in cell) else 0

        runs, untested = [run for cell in cells for run in cell], sum(map(untested_in, cells))
        passed, failed, counted = count(runs, "passed"), count(runs, "failed"), len(cells) * seeds - untested
        tested = (cell for cell in cells if untested_in(cell) < seeds)
        each = [pass_all(count(cell, "passed") - untested_in(cell), seeds, k) or 0.0 for cell in tested]
        return cls(
            planned=len(cells) * seeds,
            passed=passed,
            failed=failed,
            inconclusive=count(runs, "inconclusive"),
            untested=untested,
            hit=sum(bool(run.fired) for run in runs),
            calls=sum(len(run.steps) for run in runs),
            guesses=sum(run.guesses for run in runs),
            rate=(passed - untested) / counted if counted else None,
            interval=(interval(passed - untested, counted)[0], interval(counted - failed, counted)[1]),
            pass_k=sum(each) / len(each) if each else None,
        )


def count_passes(
    cells: Cells, seeds: int, k: int
) -> tuple[PassCounts, dict[str, PassCounts], dict[str, dict[str, PassCounts]]]:
    """A report's `total`, `conditions` and `table`."""

    def tally(name: str, tasks: Sequence[str]) -> PassCounts:
        return PassCounts.of([cells[task, name] for task in tasks], seeds, k, faulted=name != CLEAN)

    tasks, names = (list(dict.fromkeys(cell[part] for cell in cells)) for part in (0, 1))
    table = {task: {name: tally(name, [task]) for name in names} for task in tasks}
    return PassCounts.of(list(cells.values()), seeds, k), {name: tally(name, tasks) for name in names}, table


class FailureGroup(Struct, kw_only=True):
    """The runs of one cell that failed in the same way, with the smallest schedule found for them."""

    task: str
    condition: str
    seeds: list[int]
    fired: int  # how many faults fired in the run that was shrunk
    faults: list[JsonObject]
    shrunk: bool  # whether the search finished
    note: str = ""
    repeats: tuple[int, int] = (0, 0)  # with `faults`: the trials that failed, and those made
    command: str = ""
    file: str | None = None  # `faults` as a file
    run: AgentRun


Agreement = Literal[
    "both_passed", "false_pass", "false_fail", "both_failed", "inconclusive", "not_judged", "not_at_start", "not_run"
]

# The runs that have no place in the table of verdicts.
APART: Final[dict[Agreement, str]] = {
    "inconclusive": "inconclusive in the simulation",
    "not_judged": "could not be judged on the real environment",
    "not_at_start": "not made, since the real environment was not in the task's state",
    "not_run": "could not be made on the real environment",
}


class Divergence(Struct):
    """Where a disagreement began, and whether the world differed first or the agent did."""

    step: int | None  # from 1; `None` if it is in no step
    cause: Literal["world", "agent"]
    detail: str

    def __str__(self) -> str:
        return f"{'the end' if self.step is None else f'step {self.step}'}, in the {self.cause}: {self.detail}"


class ConfirmedRun(Struct, kw_only=True):
    """A simulated run, and the same one on the real environment."""

    task: str
    condition: str
    seed: int
    simulated: Status
    agreement: Agreement = "not_run"
    reason: str = ""
    began: Divergence | None = None
    recording: str | None = None  # the id of the episode that the world's recordings gained
    real: AgentRun | None = None


class Confirmation(Struct):
    """What `--confirm` found."""

    counts: dict[Agreement, int]
    runs: list[ConfirmedRun]

    @classmethod
    def of(cls, runs: list[ConfirmedRun]) -> Self:
        return cls({name: sum(run.agreement == name for run in runs) for name in get_args(Agreement)}, runs)

    @property
    def headline(self) -> str:
        agreed = self.counts["both_passed"] + self.counts["both_failed"]
        return f"Verdicts that the real environment confirms: {agreed:,} of {len(self.runs):,}"

    @property
    def disagreements(self) -> list[ConfirmedRun]:
        """The false passes first."""
        return [run for name in ("false_pass", "false_fail") for run in self.runs if run.agreement == name]

    @property
    def apart(self) -> list[str]:
        """A line for each kind of run that is not in the table, with its commonest reason."""
        reasons = {name: Counter(run.reason for run in self.runs if run.agreement == name) for name in APART}
        return [f"{some.total()} {APART[name]}: {some.most_common(1)[0][0]}" for name, some in reasons.items() if some]


class Gate(Struct):
    """Whether the test met its requirements, and why."""

    status: Status
    findings: list[str]


class SuiteReport(Struct, kw_only=True):
    """A whole test: the content of `report.json`."""

    format: int = FORMAT
    agent: str
    world: str
    world_digest: str
    prompts: dict[str, str]  # by task
    seeds: list[int]
    k: int
    total: PassCounts
    conditions: dict[str, PassCounts]
    table: dict[str, dict[str, PassCounts]]  # by task, then condition
    failures: list[FailureGroup]
    confirmation: Confirmation | None = None
    gate: Gate | None = None  # with none, the test only reports
    stopped: str | None = None  # why some work was left undone
    runs_made: int  # by this command, shrinking included
    runs_resumed: int
    tokens: int
    runs: list[AgentRun]

    @property
    def exit_status(self) -> int:
        return EXIT_STATUS[self.gate.status] if self.gate else 0

    @property
    def headline(self) -> str:
        total = self.total
        runs = f"{total.passed:,} of {counted(total.planned, 'run')} passed"
        return ", ".join([runs, *([f"{total.failed:,} failed"] if total.failed else []), *total.gaps])

    @property
    def never_fired(self) -> list[str]:
        """The columns that tested nothing."""
        return [name for name, column in self.conditions.items() if name != CLEAN and column.decided and not column.hit]

    @property
    def cells(self) -> Cells:
        cells: Cells = {(task, name): [] for task, row in self.table.items() for name in row}
        for run in self.runs:
            cells.get((run.task, run.condition), []).append(run)
        return cells

    def runs_of(self, task: str, condition: str) -> list[AgentRun]:
        return [run for run in self.runs if (run.task, run.condition) == (task, condition)]

    def recounted(self) -> "SuiteReport":
        """With the figures worked out from the runs. Those in a stored report may leave runs out."""
        total, conditions, table = count_passes(self.cells, len(self.seeds), self.k)
        return replace(self, total=total, conditions=conditions, table=table)
