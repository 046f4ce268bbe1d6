"""A test's results. As JSON they are `report.json`, which `docs/testing.md` describes."""

from collections.abc import Sequence
from typing import Final, Self

import msgspec
from msgspec import Struct

from simlayer.core.errors import InputError
from simlayer.core.files import PathLike, read_json
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Step
from simlayer.evaluate.agents.session import End
from simlayer.evaluate.agents.statistics import interval, pass_all
from simlayer.world.constraints import Breach
from simlayer.world.grading import CheckResult, Exchange, Status

FORMAT: Final = 1


class Run(Struct, kw_only=True):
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
    breaches: list[Breach]
    guesses: int
    output: str
    seconds: float
    tokens: int

    @property
    def symptoms(self) -> frozenset[str]:
        """What tells one failure from another."""
        if self.status != "failed":
            return frozenset()
        return frozenset([self.end] if self.end != "finished" else (c.name for c in self.checks if c.passed is False))


class Tally(Struct, kw_only=True):
    """The rate, its interval and pass^k count only the runs that passed or failed."""

    planned: int
    passed: int
    failed: int
    inconclusive: int
    hit: int  # runs in which a fault fired
    calls: int
    guesses: int
    rate: float | None
    interval: tuple[float, float]
    pass_k: float | None  # the mean over cells

    @property
    def decided(self) -> int:
        return self.passed + self.failed

    @classmethod
    def of(cls, cells: Sequence[Sequence[Run]], seeds: int, k: int) -> Self:
        def count(runs: Sequence[Run], *statuses: str) -> int:
            return sum(run.status in statuses for run in runs)

        runs = [run for cell in cells for run in cell]
        passed, decided = count(runs, "passed"), count(runs, "passed", "failed")
        each = (pass_all(count(cell, "passed"), count(cell, "passed", "failed"), k) for cell in cells)
        known = [value for value in each if value is not None]
        return cls(
            planned=len(cells) * seeds,
            passed=passed,
            failed=decided - passed,
            inconclusive=len(runs) - decided,
            hit=sum(bool(run.fired) for run in runs),
            calls=sum(len(run.steps) for run in runs),
            guesses=sum(run.guesses for run in runs),
            rate=passed / decided if decided else None,
            interval=interval(passed, decided),
            pass_k=sum(known) / len(known) if known else None,
        )


class Failure(Struct, kw_only=True):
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
    run: Run


class Gate(Struct):
    status: Status
    findings: list[str]


class Report(Struct, kw_only=True):
    format: int = FORMAT
    agent: str
    world: str
    world_digest: str
    prompts: dict[str, str]  # by task
    seeds: list[int]
    k: int
    total: Tally
    conditions: dict[str, Tally]
    table: dict[str, dict[str, Tally]]  # by task, then condition
    failures: list[Failure]
    gate: Gate | None = None
    stopped: str | None = None  # why some work was left undone
    runs_made: int  # by this command, shrinking included
    runs_resumed: int
    tokens: int
    runs: list[Run]

    @property
    def exit_status(self) -> int:
        if self.gate is not None:
            return {"passed": 0, "failed": 1, "inconclusive": 3}[self.gate.status]
        return 0 if self.total.decided else 3

    def runs_of(self, task: str, condition: str) -> list[Run]:
        return [run for run in self.runs if (run.task, run.condition) == (task, condition)]


class Baseline(Struct):
    """What a gate needs of an earlier report."""

    format: int
    table: dict[str, dict[str, Tally]]


def read_baseline(path: PathLike) -> Baseline:
    try:
        baseline = msgspec.convert(read_json(path), Baseline)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}:1: not a report.json of `simlayer test`: {error}") from None
    if baseline.format != FORMAT:
        raise InputError(f"{path}:1: report format {baseline.format} is not supported; this reads format {FORMAT}")
    return baseline
