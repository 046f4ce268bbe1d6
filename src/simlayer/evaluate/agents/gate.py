"""`--min` and `--baseline`.

A run that is inconclusive, or was never made, might have gone either way. A gate passes if it would with all of
those failing, fails if it would with all of them passing, and is inconclusive otherwise.
"""

from collections.abc import Collection, Iterator, Sequence

from simlayer.core.errors import InputError, suggest
from simlayer.core.files import PathLike
from simlayer.evaluate.agents.report import Gate, Report, Tally, read_baseline
from simlayer.evaluate.agents.statistics import chance_of_drop
from simlayer.world.grading import Status

SIGNIFICANT = 0.05

Finding = tuple[Status, str]


class Requirements:
    """Read before any run is paid for. Raises `InputError`."""

    def __init__(
        self, minimums: Sequence[str], baseline: PathLike | None, tasks: Collection[str], conditions: Collection[str]
    ) -> None:
        self._minimums = [_minimum(text, conditions) for text in minimums]
        self._before: dict[tuple[str, str], Tally] = {}
        if baseline is not None:
            table = read_baseline(baseline).table
            cells = (((task, name), cell) for task in tasks for name, cell in table.get(task, {}).items())
            self._before = {key: cell for key, cell in cells if key[1] in conditions and cell.decided}
            if not self._before:
                raise InputError(f"{baseline}: it has no result for any of these tasks and faults")

    def judge(self, report: Report) -> Gate | None:
        if not self._minimums and not self._before:
            return None
        findings = [_against_minimum(report, name, least) for name, least in self._minimums]
        findings += self._against_baseline(report)
        statuses = {status for status, _ in findings}
        worst: Status = "failed" if "failed" in statuses else "inconclusive" if "inconclusive" in statuses else "passed"
        return Gate(worst, [text for status, text in findings if status != "passed" or worst == "passed"])

    def _against_baseline(self, report: Report) -> Iterator[Finding]:
        if not self._before:
            return
        groups = {f"{task} under {name}": [(task, name)] for task, name in self._before}
        # A small drop in every cell shows only when they are pooled.
        wholes = {f"all tasks under {name}": [k for k in self._before if k[1] == name] for name in report.conditions}
        wholes["all runs"] = list(self._before)
        for label, keys in wholes.items():
            if keys and keys not in groups.values():
                groups[label] = keys
        for label, keys in groups.items():
            now, then = [report.table[task][name] for task, name in keys], [self._before[key] for key in keys]
            passed, failed, planned = (sum(getattr(c, field) for c in now) for field in ("passed", "failed", "planned"))
            before = sum(cell.passed for cell in then), sum(cell.decided for cell in then)
            text = f"{label}: {passed}/{passed + failed} passed, against {before[0]}/{before[1]} in the baseline"
            if _dropped(planned - failed, planned, *before):
                yield "failed", text
            elif _dropped(passed, planned, *before):
                yield "inconclusive", f"{text}; {planned - passed - failed} more have no result"
        yield "passed", f"no clear drop from the baseline in {len(self._before)} cells"


def _dropped(passed: int, trials: int, passed_before: int, trials_before: int) -> bool:
    """With one or two seeds no drop is significant, so one from always to never counts too."""
    if not passed and passed_before == trials_before:
        return True
    return chance_of_drop(passed, trials, passed_before, trials_before) <= SIGNIFICANT


def _against_minimum(report: Report, name: str | None, least: float) -> Finding:
    tally = report.total if name is None else report.conditions[name]
    text = f"{name or 'all runs'}: {tally.passed}/{tally.decided} passed, and the minimum is {least * 100:g}%"
    if tally.passed / tally.planned >= least:
        return "passed", text
    if (tally.planned - tally.failed) / tally.planned < least:
        return "failed", text
    return "inconclusive", f"{text}; {tally.planned - tally.decided} more have no result"


def _minimum(text: str, conditions: Collection[str]) -> tuple[str | None, float]:
    name, _, number = text.rpartition("=")
    if name and name not in conditions:
        raise InputError(f"--min {text}: this test has no column {name!r}; {suggest(name, conditions)}")
    try:
        if 0 <= (least := float(number)) <= 1:
            return name or None, least
    except ValueError:
        pass
    raise InputError(f"--min {text}: give a pass rate from 0 to 1, as in --min 0.9 or --min clean=1")
