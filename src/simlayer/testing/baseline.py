"""`--baseline`: a test against an earlier one, run by run and in the aggregate.

One failure of a random agent shows nothing, so a run that passed and now does not is repeated. It is a regression if
it fails so often that the baseline's own results in that cell would hardly allow it.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec import Struct

from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject, as_record
from simlayer.core.phrasing import counted, first_few
from simlayer.core.statistics import chance_of_drop
from simlayer.storage.files import PathLike, read_json
from simlayer.tasks.grading import Status
from simlayer.testing.report import FORMAT, AgentRun, Cell, Cells

GateFinding = tuple[Status, str]
Repeat = Callable[
    [AgentRun, list[JsonObject], int], AgentRun | None
]  # that run again, under these faults, for the nth time

_MOST_REPEATS = 40
# The chances of a false alarm that are allowed. Fisher's test is conservative on few runs, so fewer occur.
_SINGLE_RUNS = 0.05  # shared among the runs
_AGGREGATE = 0.02  # for the whole, and again shared among the cells and columns
_NAMED = 5


class _EarlierRun(Struct):
    task: str
    condition: str
    seed: int
    faults: list[JsonObject]
    status: Status


class _EarlierReport(Struct):
    """What a gate needs of a `report.json`."""

    format: int
    runs: list[_EarlierRun]


class Scope(NamedTuple):
    """The cells and seeds of this test, and whether a cell that it lacks was left out on purpose."""

    cells: Sequence[Cell]
    seeds: Sequence[int]
    left_out: Callable[[str, str], bool]


class Baseline:
    """An earlier test's report, read before any run is paid for. Raises `InputError`."""

    def __init__(self, path: PathLike, scope: Scope) -> None:
        self._scope = scope
        self._earlier: dict[Cell, list[_EarlierRun]] = {}
        for run in _read(path).runs:
            self._earlier.setdefault((run.task, run.condition), []).append(run)
        self.cells = [cell for cell in scope.cells if cell in self._earlier]
        self._shared = [run for cell in self.cells for run in self._earlier[cell] if run.seed in scope.seeds]
        if all(run.status == "inconclusive" for run in self._shared):
            raise InputError(f"{path}: it has no result for any of these tasks, faults and seeds")

    def regression_in(self, cell: Cell, runs: Sequence[AgentRun], repeat: Repeat) -> GateFinding | None:
        """The first run of a cell that passed in the baseline and now keeps failing, or has no result."""
        earlier, now = self._earlier[cell], {run.seed: run for run in runs}
        passed = [run for run in earlier if run.status == "passed"]
        doubts: list[GateFinding] = []
        for before in (run for run in passed if run.seed in self._scope.seeds):
            label = f"{_name(cell)}, seed {before.seed}: it passed in the baseline"
            if (run := now.get(before.seed)) is None:
                doubts.append(("inconclusive", f"{label}, and was not run"))
            elif run.status != "passed":
                # A fault may now aim at another call, where the baseline had a known failure.
                faults = run.faults if len(passed) == len(earlier) else before.faults
                if found := self._repeated(run, faults, repeat, (len(passed), len(earlier))):
                    if found[0] == "failed":
                        return "failed", f"{label}, and {found[1]}"
                    doubts.append(("inconclusive", f"{label}, and {found[1]}"))
        return doubts[0] if doubts else None

    def _repeated(
        self, run: AgentRun, faults: list[JsonObject], repeat: Repeat, before: tuple[int, int]
    ) -> GateFinding | None:
        trials, passes = [run], 0
        while chance_of_drop(passes, len(trials), *before) > _SINGLE_RUNS / len(self._shared):
            if len(trials) > _MOST_REPEATS:  # the baseline has too few passes here for the test to decide
                if passes:
                    return None
                break
            if (again := repeat(run, faults, len(trials))) is None:
                return "inconclusive", "now does not, but no more runs could be made to repeat it"
            if again.status == "inconclusive" and again.cut_short:
                return "inconclusive", f"now has no result: {again.reason}"
            trials.append(again)
            passes += again.status == "passed"
            if passes > 1 and 3 * passes > len(trials):  # a real bug in a random agent does not show every time
                return None
        failed = [trial for trial in trials if trial.status == "failed"]
        if 2 * len(failed) > len(trials):
            return "failed", f"now failed {len(failed)} of {counted(len(trials), 'time')}: {failed[0].reason}"
        return (
            "inconclusive",
            f"now has no result in {len(trials) - len(failed) - passes} of {counted(len(trials), 'trial')}",
        )

    def drops(self, cells: Cells) -> Iterator[GateFinding]:
        """Fisher's test, which sees a small drop in many runs. Only runs that were made count."""
        parts = {_name(cell): [cell] for cell in self.cells}
        for column in dict.fromkeys(name for _, name in self.cells):
            if len(keys := [cell for cell in self.cells if cell[1] == column]) > 1:
                parts[f"all tasks under {column}"] = keys
        groups = [(label, keys, _AGGREGATE / len(parts)) for label, keys in parts.items() if keys != self.cells]
        for label, keys, chance in [*groups, ("all runs", self.cells, _AGGREGATE)]:
            now = [run.status for cell in keys for run in cells[cell]]
            then = [run.status for cell in keys for run in self._earlier[cell]]
            passed, before = now.count("passed"), (then.count("passed"), len(then))
            text = f"{label}: {passed}/{len(now)} passed, against {before[0]}/{before[1]} in the baseline"
            if chance_of_drop(len(now) - now.count("failed"), len(now), *before) <= chance:
                yield "failed", text
            elif chance_of_drop(passed, len(now), *before) <= chance:
                yield "inconclusive", f"{text}; {now.count('inconclusive')} of them had no result"

    def vanished(self) -> Iterator[GateFinding]:
        """Deleting a task or a profile must not be a way to pass."""
        here = set(self.cells)
        if gone := [cell for cell in self._earlier if cell not in here and not self._scope.left_out(*cell)]:
            yield (
                "inconclusive",
                f"in the baseline but not in this test: {_list_cells(gone)}; if so meant, make a new one",
            )

    def unmatched(self, cells: Cells) -> Iterator[GateFinding]:
        """For when no minimum judges the cells that are new."""
        seeds = len(self._scope.seeds)
        new = (cell for cell in cells if cell not in self._earlier)
        if short := [cell for cell in new if sum(run.status == "passed" for run in cells[cell]) < seeds]:
            yield "inconclusive", f"not in the baseline, and not passing: {_list_cells(short)}; set --min to judge them"

    @property
    def summary(self) -> str:
        passed = sum(run.status == "passed" for run in self._shared)
        total = sum(map(len, self._earlier.values()))
        return (
            f"no regression in the {len(self._shared)} of the baseline's {counted(total, 'run')} "
            f"compared; {passed} passed there"
        )


def _read(path: PathLike) -> _EarlierReport:
    report = as_record(read_json(path), _EarlierReport, f"{path}:1: not a report.json of `simlayer test`")
    if report.format != FORMAT:
        raise InputError(f"{path}:1: report format {report.format} is not supported; this reads format {FORMAT}")
    return report


def _name(cell: Cell) -> str:
    return f"{cell[0]} under {cell[1]}"


def _list_cells(cells: Sequence[Cell]) -> str:
    return first_few(list(map(_name, cells)), _NAMED)
