"""Fits a Python tool's call to its real reply, so that the state follows the real environment.

Most corrections are tried, not assumed: the tool runs again from a changed clock or state, and the change is kept only
if the reply comes closer to the real one. So whatever the tool derives from a time or an id, such as a link, is right.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec.structs import replace

from simlayer.code.runner import CodeError, Request, Result, Runner
from simlayer.core.compare.times import TIME, to_seconds
from simlayer.core.jsontext import Json
from simlayer.core.overlay import flatten
from simlayer.core.records import Observation
from simlayer.core.state import ABSENT, KeyPath, get_in, leaves, set_in
from simlayer.world.python import records
from simlayer.world.python.differences import distance, reply_data, swaps
from simlayer.world.python.renaming import Renaming

_MOST_TRIALS = 24  # for one clock, counter or group of records
_MOST_COUNTERS = 6
_MOST_GROUPS = 4
_LATEST = 4_102_444_800  # the year 2100; a later time means "never", and must not move the clock


class Fitting:
    """One call, on its way to the real reply.

    Attributes:
        request: The run that came closest so far, and `result` what it gave.
        state: The state after the call, with every correction so far.
        reply: The tool's reply as data, with the real ids and times.
    """

    def __init__(self, runner: Runner, request: Request, result: Result, truth: Observation) -> None:
        self._runner, self._shows_structure = runner, truth.structured is not None and result.structured is not None
        self._real = reply_data(truth.text, truth.structured if self._shows_structure else None)
        self._given = {str(value) for _, value in leaves(request.arguments)}
        self.request, self.result = replace(request, trial=True), result
        self.state, self.reply = result.state, self._data(result)
        self._distance = distance(self.reply, self._real)

    def fit_generated(self) -> None:
        """Take over the real times and ids, and move the counters on to where the real ones are."""
        if self._distance and not self.result.is_error:
            self._try(replace(self.request, now=now) for now in self._real_times() if now < _LATEST)
            for path, value in list(islice(_counters(*self._states()), _MOST_COUNTERS)):
                self._try(self._with_counter(path, value))
        self.state, self.reply = self.result.state, self._data(self.result)
        if self._distance and self.result.state is not self.request.state:
            renaming = Renaming(swaps(self.reply, self._real), self.request.arguments)
            self.state, self.reply = renaming.in_state(*self._states()), renaming.in_reply(self.reply)

    def fit_records(self) -> None:
        """Take in the records that the state lacks, and correct the fields of those that it has."""
        if self.reply == self._real or isinstance(self._real, str):
            return
        for number in range(_MOST_GROUPS):
            groups = records.missing_records(self.reply, self._real)
            if not any(self._try(self._with_records(group)) for group in groups[: _MOST_GROUPS - number]):
                break
            self.fit_generated()
        if (state := records.corrected(flatten(self.state), self.reply, self._real, self._given)) is not flatten(
            self.state
        ):
            self.state = state

    def reproduces(self, state: Json) -> bool:
        """For a read: whether the tool gives the real reply from this state."""
        if state is self.result.state:
            return self._distance == 0
        result = self._run(replace(self.request, state=state))
        return result is not None and self._data(result) == self._real

    def _data(self, result: Result) -> Json:
        return reply_data(result.text or "", result.structured if self._shows_structure else None)

    def _states(self) -> tuple[Json, Json]:
        return flatten(self.request.state), flatten(self.result.state)

    def _run(self, request: Request) -> Result | None:
        try:
            result = self._runner.run(request)
        except CodeError:
            return None
        return None if result.passed or result.is_error else result

    def _try(self, requests: Iterable[Request]) -> bool:
        """Keep the request whose reply is closest, if any is an improvement."""
        start = self.request
        for request in list(islice(requests, _MOST_TRIALS)):
            if self._distance and (result := self._run(request)) is not None:
                found = distance(self._data(result), self._real)
                if found < self._distance:
                    self.request, self.result, self._distance = request, result, found
        return self.request is not start

    def _real_times(self) -> Iterator[float]:
        """What the clock may have shown: a time in the real reply, or one as far from it as the tool's is from now."""
        given, shown = _times(self._data(self.result)), _times(self._real)
        ours, theirs = [t for t in given if t not in shown], [t for t in shown if t not in given]
        if ours:
            shifted = (self.request.now + real - simulated for simulated, real in zip(ours, theirs, strict=False))
            yield from dict.fromkeys([*sorted(theirs, reverse=True)[: _MOST_TRIALS // 2], *shifted])

    def _with_counter(self, path: KeyPath, value: int) -> Iterator[Request]:
        """The counter holds the last number given, or the next. It is moved by as much as that number is off."""
        before, shifts = flatten(self.request.state), dict[int, None]()
        for _, simulated, real in swaps(self._data(self.result), self._real):
            for ours, theirs in zip(_numbers(simulated), _numbers(real), strict=False):
                if ours in (value, value - 1) and ours != theirs:
                    shifts[theirs - ours] = None
        for shift in shifts:
            yield replace(self.request, state=set_in(before, path, get_in(before, path, value - 1) + shift))

    def _with_records(self, group: list[Json]) -> Iterator[Request]:
        before, after = self._states()
        for path, held, field in records.homes(after, group, self._given):  # the call may have made the collection
            if type(get_in(before, path, held)) is type(held):
                for members in records.with_records(get_in(before, path, type(held)()), group, field):
                    try:
                        yield replace(self.request, state=set_in(before, path, members))
                    except (LookupError, TypeError):  # it lies in a list's item that the call added
                        break


def _times(data: Json) -> dict[float, None]:
    found = (to_seconds(text) for _, value in leaves(data) for text in TIME.findall(str(value)))
    return dict.fromkeys(seconds for seconds in found if seconds is not None)


def _numbers(text: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d{1,18}", text)]


def _counters(before: Json, after: Json, path: KeyPath = ()) -> Iterator[tuple[KeyPath, int]]:
    """The whole numbers that a call raised or began, outside any new record, with their new values."""
    if after is before:
        return
    if type(after) is int and (before is ABSENT or (type(before) is int and before < after)):
        yield path, after
    elif isinstance(after, list) and isinstance(before, list) and len(before) == len(after):
        for at, item in enumerate(after):
            if isinstance(item, dict) and isinstance(before[at], dict):
                yield from _counters(before[at], item, (*path, at))
    elif isinstance(after, dict):
        if before is ABSENT and len(path) == 1 and all(type(value) is int for value in after.values()):
            before = {}  # a new table of counters
        if isinstance(before, dict):
            for key, value in after.items():
                yield from _counters(before.get(key, ABSENT), value, (*path, key))
