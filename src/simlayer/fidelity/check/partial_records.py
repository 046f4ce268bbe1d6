"""On a shared back end: the misses that rest on older records, of which the replies so far showed only a part."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from statistics import median

from simlayer.core.compare.rules import leaves, reply_data
from simlayer.core.jsontext import Json
from simlayer.core.records import Step
from simlayer.fidelity.check.order import list_items
from simlayer.fidelity.check.recorded_values import RecordedValues, mentions, plain_text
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
            return self._is_partial(name, observed)

        real, ours = self._names(attempt)
        if named := [name for _, name in self._values.references(step) if is_partial(name)]:
            return named[0]
        lacking, extra = [name for name in real if name not in ours], [name for name in ours if name not in real]
        # In a list of limited length, one record pushes another out.
        sides = [lacking, extra] if len(lacking) == len(extra) else [lacking or extra]
        return next((names[0] for names in sides if names and all(map(is_partial, names))), None)

    def gets_known_data_wrong(self, attempt: Attempt, at: int, observed: int) -> bool:
        """Whether the reply to step `at` is also wrong in a way that no unseen data can account for."""
        step, simulated = self._steps[at], attempt.replayed.prediction
        if simulated is None or simulated.failed or step.reply.failed:
            return False
        (real, ours), (real_data, our_data) = self._names(attempt), attempt.replies()
        real_words, our_words = _words(real_data), _words(our_data)
        if real_words == our_words:  # only the layout differs
            return True
        named, state = self._named(step), plain_text(attempt.replayed.before.state)
        for name in [name for name in real if name in self._whole_from]:
            shown = self._last_shown(name, observed)
            is_stored = all(mentions(state, part) for part in re.findall(r"\w*\d\w*", name))  # perhaps as `7` for T-7
            if shown and name not in ours and not is_stored:
                return True
            if shown and name not in ours and {*ours} <= {*real} and self._is_known_to_match(name, step, observed):
                return True
            if name in named and (shown | _words(step.arguments)) & (real_words - our_words):
                return True
        for name in [] if named else [name for name in real if name in ours]:
            theirs, own = (_items_of(name, data) for data in (real_data, our_data))
            if theirs != own and (not self._is_partial(name, observed) or _words(theirs) == _words(own)):
                return True
            if self._last_shown(name, observed) & (_words(theirs) - _words(own)):
                return True
        return False

    def _is_known_to_match(self, name: str, step: Step, observed: int) -> bool:
        """Whether the record has met each argument of this call before, or shows its words."""
        calls = [s for s in self._steps[:observed] if s.tool == step.tool and mentions(s.observation, name)]
        shown, listed = self._last_shown(name, observed), len({*self._values.names_in(step.observation)})
        return all(
            any(call.arguments.get(argument) == value for call in calls)
            or (isinstance(value, str) and _words(value) <= shown)
            or (type(value) is int and value >= listed)  # a limit
            for argument, value in step.arguments.items()
        )

    def _is_partial(self, name: str, observed: int) -> bool:
        return name in self._whole_from and self._whole_from[name] >= observed

    def _names(self, attempt: Attempt) -> Iterator[list[str]]:
        """The records in the real reply, and in the simulated one."""
        return (list(dict.fromkeys(self._values.names_in(text))) for text in attempt.texts())

    def _last_shown(self, name: str, observed: int) -> set[str]:
        """The words of the last item or line that showed this record."""
        replies = (s.observation for s in reversed(self._steps[:observed]) if name in s.observation)
        return next(filter(None, (_words(_items_of(name, reply_data(text))) for text in replies)), set())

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
        for item in _items(data):
            yield from ((name, _size(item)) for name in self._values.names_in(plain_text(item)))


def _items(data: Json) -> list[Json]:
    return [*data.split("\n")] if isinstance(data, str) else [*list_items(data)] or [data]


def _items_of(name: str, data: Json) -> list[Json]:
    return [item for item in _items(data) if mentions(plain_text(item), name)]


def _words(data: Json) -> set[str]:
    """Of its values, without the names of its fields."""
    texts = [text for field, text in leaves(data) if field] or [plain_text(data)]
    return set(re.findall(r"\w+", "\n".join(texts)))


def _size(data: Json) -> int:
    return len(data.strip().split("\n")) if isinstance(data, str) else sum(bool(field) for field, _ in leaves(data))
