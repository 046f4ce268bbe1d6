"""Whether a test passes: `--min`, `--baseline`, and with neither, that every run does.

A run that is inconclusive, or was never made, might have gone either way. A gate passes if it would with all of
those failing, fails if it would with all of them passing, and is inconclusive otherwise.
"""

from collections.abc import Collection, Sequence

from simlayer.core.errors import InputError, suggest
from simlayer.core.phrasing import counted
from simlayer.tasks.grading import Status
from simlayer.testing.baseline import Baseline, GateFinding
from simlayer.testing.report import Confirmation, Gate, PassCounts, SuiteReport


class Requirements:
    """The gate's options, checked before any run is paid for. Raises `InputError`."""

    def __init__(
        self, minimums: Sequence[str], baseline: Baseline | None, columns: Collection[str], *, asked_for: bool
    ) -> None:
        """`asked_for` says that the user chose the columns, so each of them must test something."""
        self._minimums = [_minimum(text, columns) for text in minimums]
        self._baseline, self._asked_for = baseline, asked_for

    def judge(self, report: SuiteReport, regressions: Sequence[GateFinding]) -> Gate | None:
        """Return the gate's verdict, or `None` if the test only reports."""
        findings = [_against_minimum(report, name, least) for name, least in self._minimums if least]
        if (baseline := self._baseline) is not None:
            findings += [*regressions, *baseline.vanished()]
            findings += [] if self._minimums else baseline.unmatched(report.cells)
            findings.append(("passed", baseline.summary))
        elif not self._minimums:
            findings.append(_against(report.total, "all runs", 1, "the minimum is 100% unless --min sets another"))
        if report.confirmation is not None:
            findings.append(_against_reality(report.confirmation))
        if not findings:
            return None
        if self._asked_for:
            findings += map(_never_fired, report.never_fired)
        statuses = {status for status, _ in findings}
        worst: Status = "failed" if "failed" in statuses else "inconclusive" if "inconclusive" in statuses else "passed"
        return Gate(
            worst, list(dict.fromkeys(text for status, text in findings if status != "passed" or worst == status))
        )


def _against_minimum(report: SuiteReport, name: str | None, least: float) -> GateFinding:
    tally = report.total if name is None else report.conditions[name]
    if name is not None and not tally.counted:
        return _never_fired(name)
    return _against(tally, name or "all runs", least, f"the minimum is {least * 100:g}%")


def _against(tally: PassCounts, label: str, least: float, demand: str) -> GateFinding:
    text = f"{label}: {tally.counted_passes}/{tally.counted} passed, and {demand}"
    if tally.counted_passes / tally.counted >= least:
        return "passed", text
    if (tally.counted - tally.failed) / tally.counted < least:
        return "failed", text
    return "inconclusive", f"{text}; {tally.planned - tally.decided} had no result"


def _against_reality(confirmation: Confirmation) -> GateFinding:
    """No minimum excuses a false pass. A false fail is a fault of the world too, but lets no bad agent through."""
    if false_passes := confirmation.counts["false_pass"]:
        return "failed", f"{counted(false_passes, 'run')} passed in the simulation and failed on the real environment"
    passes = sum(run.simulated == "passed" for run in confirmation.runs)
    if unconfirmed := passes - confirmation.counts["both_passed"]:
        return "inconclusive", f"{counted(unconfirmed, 'run')} passed in the simulation, with no real verdict"
    return "passed", "every run that passed in the simulation passed on the real environment"


def _never_fired(column: str) -> GateFinding:
    return "inconclusive", f"{column}: no fault fired in any run, so it was not tested"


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
