"""On a shared back end: the misses that rest on older records, of which the replies so far showed only a part."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from statistics import median

from simlayer.core.compare.rules import leaves, reply_data
from simlayer.core.jsontext import Json
from simlayer.core.records import Step
from simlayer.fidelity.check.causes import list_items
from simlayer.fidelity.check.recorded_values import RecordedValues
from simlayer.fidelity.check.steps import Attempt

_WHOLE = 0.7  # of the fields or lines of a record that is read by its name; a list's item with fewer is a summary


class PartialRecords:
    """`steps` are all the real ones, in order."""

    def __init__(self, steps: Sequence[Step], values: RecordedValues) -> None:
        self._steps, self._values = steps, values

    def behind(self, attempt: Attempt, at: int, observed: int) -> str | None:
        """The record that explains the miss of step `at`, in a replay that has seen the first `observed` replies."""
        step, simulated = self._steps[at], attempt.replayed.prediction
        if simulated is None or simulated.failed or step.reply.failed:
            return None

        def is_partial(name: str) -> bool:
            return name in self._whole_from and self._whole_from[name] >= observed

        real, ours = (list(dict.fromkeys(self._values.names_in(text))) for text in attempt.texts())
        if named := [name for _, name in self._values.references(step) if is_partial(name)]:
            return named[0]
        lacking, extra = [name for name in real if name not in ours], [name for name in ours if name not in real]
        if lacking or extra:  # in a list of limited length, one record pushes another out
            sides = [lacking, extra] if len(lacking) == len(extra) else [lacking or extra]
            return next((names[0] for names in sides if all(map(is_partial, names))), None)
        if real != ours and [n for n in real if not is_partial(n)] == [n for n in ours if not is_partial(n)]:
            return next(filter(is_partial, real))
        return None

    @cached_property
    def _whole_from(self) -> dict[str, int]:
        """For each record that no recorded call made: the first step that shows all of it, or else their number."""
        values, found, made = self._values, dict[str, int](), set[str]()
        reads = [s for s in self._steps if not (values.writes(s) or s.reply.failed) and self._named(s)]
        whole = _WHOLE * median([_size(reply_data(step.observation)) for step in reads] or [0])
        for at, step in enumerate(self._steps):
            for name, size in () if step.reply.failed else self._sizes(step):
                if name not in found and values.writes(step) and not values.is_looked_up(step, name):
                    made.add(name)
                if name not in made:
                    found[name] = min(found.get(name, len(self._steps)), at if size >= whole else len(self._steps))
        return found

    def _named(self, step: Step) -> set[str]:
        return set(self._values.names_in("\n".join(name for _, name in self._values.references(step))))

    def _sizes(self, step: Step) -> Iterator[tuple[str, int]]:
        """The records in a reply, each with how much of it is shown."""
        data, named = reply_data(step.observation), self._named(step)
        yield from ((name, _size(data)) for name in named)
        for item in data.split("\n") if isinstance(data, str) else [*list_items(data)] or [data]:
            text = "\n".join(text for _, text in leaves(item))
            yield from ((name, _size(item)) for name in self._values.names_in(text))


def _size(data: Json) -> int:
    return len(data.strip().split("\n")) if isinstance(data, str) else sum(bool(field) for field, _ in leaves(data))
