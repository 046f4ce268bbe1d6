"""On a shared back end: the misses that come of writes which nobody recorded.

They show as a gap: from one episode to a later one, a counter skips ids that no recorded call made.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

from msgspec.structs import replace

from simlayer.core.compare.rules import leaves, reply_data
from simlayer.core.jsontext import Json
from simlayer.core.records import Step
from simlayer.fidelity.check.order import list_items
from simlayer.fidelity.check.recorded_values import RecordedValues, is_id_field, mentions, plain_text, step_text
from simlayer.fidelity.check.steps import Attempt, CheckedStep

_NUMBERED = re.compile(r"(?<![\w.:-])((?:[A-Za-z]+[-_]?)?)(\d{1,12})(?![\w:-]|\.\d)")
_FEWEST_IDS = 4  # that show a counter's usual step


class _Made(NamedTuple):
    """An id in the reply to a write. `at` is the step's position on the timeline."""

    at: int
    prefix: str
    number: int


class _Gap(NamedTuple):
    last: _Made
    next: _Made

    def skips(self, name: str) -> bool:
        found = _NUMBERED.fullmatch(name)
        return bool(found and found[1] == self.next.prefix and self.last.number < int(found[2]) < self.next.number)


class Gaps:
    def __init__(self, values: RecordedValues) -> None:
        self._values = values
        placed = [(episode.id, n, step) for episode in values.episodes for n, step in enumerate(episode.steps, 1)]
        self._steps, self._episodes = [step for _, _, step in placed], [name for name, _, _ in placed]
        self._positions = {(name, number): at for at, (name, number, _) in enumerate(placed)}

    def behind(self, checked: CheckedStep) -> str | None:
        """In words, the gap that explains a miss."""
        attempt, at = checked.failed[0], self._positions[checked.episode.id, checked.number]
        # A free run takes in no reply of its own episode.
        known = at - checked.number + 1 if attempt.mode == "free-run" else at
        for gap in reversed(self._gaps) if attempt.answered else ():
            if self._episodes[gap.last.at] != checked.episode.id and gap.last.at < at:
                if self._only_jumps(attempt, at, gap) or self._shows_unseen_change(attempt, known, gap):
                    first, last = (f"{gap.next.prefix}{n}" for n in (gap.last.number, gap.next.number))
                    return f"the ids of {self._steps[gap.next.at].action.tool_id} jump from {first} to {last}"
        return None

    def _only_jumps(self, attempt: Attempt, at: int, gap: _Gap) -> bool:
        """Whether this is the first write after the gap, and right but for taking an id that was skipped."""
        if at != gap.next.at or (reply := attempt.replayed.prediction) is None:
            return False
        real = f"{gap.next.prefix}{gap.next.number}"
        taken = set(filter(gap.skips, _ids(reply_data(reply.text))))
        texts = (re.sub(rf"(?<![\w.]){name}(?!\w)", real, reply.text) for name in taken)
        return any(attempt.replayed.matches(replace(reply, text=text, structured=None)) for text in texts)

    def _shows_unseen_change(self, attempt: Attempt, known: int, gap: _Gap) -> bool:
        """Whether the world gave what the first `known` steps showed, of records that none showed after the gap."""
        step, reply = attempt.replayed.step, attempt.replayed.prediction
        assert reply is not None
        start = next(
            at for at in range(gap.last.at, len(self._steps)) if self._episodes[at] != self._episodes[gap.last.at]
        )
        since = "\n".join(step_text(each) for each in self._steps[start:known] if not each.reply.failed)
        if step.reply.failed != reply.failed:
            before = "\n".join(step_text(each) for each in self._steps[:start] if not each.reply.failed)
            names = [name for _, name in self._values.references(step) if not mentions(since, name)]
            return any(gap.skips(name) or mentions(before, name) for name in names)
        real, ours = (_items(data) for data in attempt.replies())
        lacking, extra = [each for each in real if each not in ours], [each for each in ours if each not in real]
        earlier = [_texts(item) for each in self._steps[:known] for item in _items(reply_data(each.observation))]

        def was_shown(item: Json) -> bool:
            return any(_texts(item) <= other for other in earlier)

        is_stale = all(any(not mentions(since, name) for name in _ids(item)) for item in [*lacking, *extra])
        return bool(lacking or extra) and is_stale and all(map(was_shown, extra)) and not any(map(was_shown, lacking))

    @cached_property
    def _gaps(self) -> list[_Gap]:
        counters: dict[tuple[str, str, int], list[_Made]] = defaultdict(list)
        for at, step in enumerate(self._steps):
            for place, prefix, number in self._new_ids(step):
                counters[place].append(_Made(at, prefix, number))
        counters = {place: ids for place, ids in counters.items() if all(a.number < b.number for a, b in pairwise(ids))}
        gaps = []
        for (tool, _, _), ids in counters.items():
            if len(ids) >= _FEWEST_IDS:
                usual = median_low(b.number - a.number for a, b in pairwise(ids))
                gaps += [gap for gap in map(_Gap, ids, ids[1:]) if self._is_gap(gap, tool, usual)]
        return sorted(gaps)

    def _is_gap(self, gap: _Gap, tool: str, usual: int) -> bool:
        """A call that failed or lost its reply may have used up an id, and so may another tool with this counter."""
        between = self._steps[gap.last.at + 1 : gap.next.at]
        used = sum(
            s.action.tool_id == tool or any(gap.skips(f"{p}{n}") for _, p, n in self._new_ids(s)) for s in between
        )
        is_apart = self._episodes[gap.last.at] != self._episodes[gap.next.at]
        return is_apart and gap.next.number - gap.last.number > usual * (1 + used)

    def _new_ids(self, step: Step) -> Iterator[tuple[tuple[str, str, int], str, int]]:
        """The numbered ids in a write's reply that its call did not give, each after its place."""
        if step.fault is None and self._values.writes(step):
            given, counts = plain_text(step.arguments), defaultdict[str, int](int)
            for field, text in leaves(reply_data(step.observation)):
                for found in _NUMBERED.finditer(text) if not field or is_id_field(field) else ():
                    counts[field] += 1
                    if not mentions(given, found[0]):
                        yield (step.action.tool_id, field, counts[field]), found[1], int(found[2])


def _items(data: Json) -> list[Json]:
    """The records in a reply: its lines, the items of its lists, or itself."""
    if isinstance(data, str):
        return [*data.splitlines()]
    has_list = isinstance(data, list) or (isinstance(data, dict) and not any(map(is_id_field, data)))
    return [*list_items(data)] if has_list and (data == [] or any(list_items(data))) else [data]


def _texts(item: Json) -> set[tuple[str, str]]:
    """Its values after their fields, less the times that `Attempt.replies` has blanked."""
    return {(field, text) for field, text in leaves(item) if not re.search(r"<\w+>", text)}


def _ids(item: Json) -> list[str]:
    texts = (text for field, text in leaves(item) if isinstance(item, str) or is_id_field(field))
    return [found[0] for text in texts for found in _NUMBERED.finditer(text)]
