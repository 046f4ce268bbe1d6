"""From a failed run to the smallest schedule of faults under which it still fails in the same way.

Agents are random, so one trial proves nothing. The whole schedule is first repeated to see how often it fails, and a
smaller one is accepted if it fails more than half as often.
"""

from collections.abc import Callable, Iterator
from itertools import chain
from math import ceil

from simlayer.core.jsontext import JsonObject, canonical
from simlayer.core.phrasing import counted
from simlayer.testing.report import AgentRun, FailureGroup

Schedule = list[JsonObject]

MOST_RUNS_PER_TRIAL = 20  # a search ends after this many runs for each of `trials`


class _OutOfRuns(Exception):
    pass


class Shrinker:
    """Searches for the fewest faults that still cause a failure."""

    def __init__(self, failure: FailureGroup, run: Callable[[Schedule, int], AgentRun | None], trials: int) -> None:
        """`run` takes a schedule and the number of the repeat, and gives `None` if it may make no more."""
        self._failure, self._run, self._trials = failure, run, trials
        self._symptoms = failure.run.symptoms
        self._most = MOST_RUNS_PER_TRIAL * trials
        self._made: dict[str, AgentRun | None] = {}

    def shrink(self) -> None:
        """Improves the failure as it goes, so that a search that is cut short leaves the best so far."""
        failure = self._failure
        try:
            if self._confirm() < self._trials:
                self._trials *= 2  # it does not always fail, so few trials would tell little
            if not (failing := self._confirm()):
                failure.note = f"it did not fail again in {counted(self._trials, 'trial')}, so it was not shrunk"
                return
            while failure.faults and self._take_smaller(failing // 2 + 1):
                pass
            self._confirm()
            failure.shrunk = True
        except _OutOfRuns as spent:
            failure.note = f"shrinking stopped early: {spent}"

    def _confirm(self) -> int:
        failing = sum(self._trial(self._failure.faults, repeat) is not None for repeat in range(self._trials))
        self._failure.repeats = failing, self._trials
        return failing

    def _take_smaller(self, needed: int) -> bool:
        for candidate in _smaller_schedules(self._failure.faults):
            failed: list[AgentRun] = []
            for repeat in range(self._trials):
                failed += filter(None, [self._trial(candidate, repeat)])
                if len(failed) == needed:
                    self._failure.faults, self._failure.run = candidate, failed[0]
                    self._failure.repeats = len(failed), repeat + 1
                    return True
                if len(failed) + self._trials - repeat - 1 < needed:
                    break
        return False

    def _trial(self, schedule: Schedule, repeat: int) -> AgentRun | None:
        """The run, if it failed as the first did."""
        if (key := canonical([schedule, repeat])) not in self._made:
            if len(self._made) == self._most:
                raise _OutOfRuns(f"it took {counted(self._most, 'run')}")
            self._made[key] = self._run(schedule, repeat)
        if (run := self._made[key]) is None:
            raise _OutOfRuns("no more runs could be made")
        if run.cut_short and not run.symptoms:
            raise _OutOfRuns(run.reason)
        return run if run.symptoms & self._symptoms else None


def _smaller_schedules(schedule: Schedule) -> Iterator[Schedule]:
    """Nothing, each fault alone, then the schedule less ever smaller parts."""
    size, seen = len(schedule), [schedule]
    # Without the other faults there are fewer retries, so the same call comes earlier in the count.
    moved = ([e | {"at": [e["at"][0] - by]}] for by in range(1, size) for e in schedule if e["at"][0] > by)
    widths = sorted({ceil(size / 2**halvings) for halvings in range(1, size.bit_length() + 1)}, reverse=True)
    rests = (schedule[:start] + schedule[start + width :] for width in widths for start in range(0, size, width))
    alone = ([entry] for entry in schedule)
    for candidate in chain([[]], alone, moved, rests) if size <= 4 else chain([[]], rests, alone, moved):
        if candidate not in seen:
            seen.append(candidate)
            yield candidate
