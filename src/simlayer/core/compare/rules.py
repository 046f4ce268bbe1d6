"""A world's rules for comparing replies, compiled: where generated values stand, and which lists have no order."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from simlayer.core import jsontext
from simlayer.core.compare.spec import GeneratedValue, UnorderedList, ValueKind
from simlayer.core.compare.times import is_precise, to_seconds
from simlayer.core.jsontext import NOT_JSON, Json
from simlayer.core.records import Episode

_MOST_REPLIES = 2048  # whose generated values are remembered


class Found(NamedTuple):
    """A generated value in a text."""

    kind: ValueKind
    value: str
    place: str  # the field, or the words before the value
    start: int
    end: int


def reply_data(text: str) -> Json:
    """A reply's JSON, or else its text."""
    return text if (data := jsontext.parsed(text)) is NOT_JSON else data


def leaves(data: Json) -> Iterator[tuple[str, str]]:
    """Each text and number in `data`, as text, after the name of its field. An object's keys have no field."""
    pending = [("", data)]
    while pending:
        field, value = pending.pop()
        if isinstance(value, dict):
            yield from (("", key) for key in value)
            pending += reversed(value.items())
        elif isinstance(value, list):
            pending += [(field, item) for item in reversed(value)]
        elif type(value) in (str, int, float):
            yield field, str(value)


def compile_form(generated: GeneratedValue) -> re.Pattern[str]:
    """A pattern whose group `value` is a whole value of this form. Raises `re.error`."""
    re.compile(generated.form)
    before = rf"{re.escape(generated.after)}\s*" if generated.after else ""
    return re.compile(rf"{before}(?<![0-9A-Za-z])(?P<value>{generated.form})(?![0-9A-Za-z])")


class MatchRules:
    """What all the episodes of one world are compared by.

    Args:
        generated: The values that need only the right form.
        unordered: The lists whose order does not matter.
        recordings: The world's own. An id or a time that they show belongs to a record that exists already.
        writers: The tools that may change the state.
        as_read: Takes out of a logged reply what the logger added.
    """

    def __init__(
        self,
        generated: Sequence[GeneratedValue] = (),
        unordered: Sequence[UnorderedList] = (),
        recordings: Sequence[Episode] = (),
        writers: Collection[str] = (),
        as_read: Callable[[str], str] = str,
    ) -> None:
        self.generated, self.unordered, self.writers = generated, unordered, writers
        self._recordings, self.as_read = recordings, as_read
        self.ignores_order = False
        patterns = [(entry, compile_form(entry)) for entry in generated]
        fields = {None, *(entry.field for entry in generated)}
        self._patterns = {field: [each for each in patterns if each[0].field in (None, field)] for field in fields}
        self._found: dict[tuple[str, str], list[Found]] = {}

    def find(self, tool: str | None, field: str, text: str) -> list[Found]:
        """The generated values in one text of a reply, from left to right. Of two that overlap, the first counts."""
        found: list[Found] = []
        for entry, pattern in self._patterns.get(field) or self._patterns[None]:
            if tool is None or entry.tool in (None, tool):
                for match in pattern.finditer(text):
                    start, end = match.span("value")
                    if start < end and all(end <= other.start or other.end <= start for other in found):
                        found.append(Found(entry.kind, match["value"], entry.after or field, start, end))
        return sorted(found, key=lambda value: value.start) if found else found

    def find_all(self, tool: str, reply: str) -> list[Found]:
        """The generated values in a whole reply."""
        if not self.generated:
            return []
        if (values := self._found.get((tool, reply))) is None:
            if len(self._found) > _MOST_REPLIES:
                self._found.clear()
            values = [found for field, text in leaves(reply_data(reply)) for found in self.find(tool, field, text)]
            self._found[tool, reply] = values
        return values

    def may_find(self, field: str) -> bool:
        """Whether a generated value may stand in a field of this name."""
        return bool(self._patterns.get(field) or self._patterns[None])

    def latest_time(self, tool: str, reply: str) -> float | None:
        """The latest reading of the environment's clock in a reply, as Unix time."""
        times = (to_seconds(found.value) for found in self.find_all(tool, reply) if found.kind == "time")
        return max(filter(None, times), default=None)

    def is_unordered(self, tool: str, field: str) -> bool:
        listed = (entry.tool in (None, tool) and (entry.field or "") == field for entry in self.unordered)
        return self.ignores_order or any(listed)

    def existed_before(self, value: str, replies: Collection[str]) -> bool:
        """Whether the recordings show `value` to be older than an episode that has had these real replies."""
        return value in self._first_replies and self._first_replies[value] not in replies

    @cached_property
    def lacks_error_flags(self) -> bool:
        """Whether the recordings come from logs that do not mark errors."""
        steps = [step for episode in self._recordings for step in episode.steps if step.is_truth]
        return bool(steps) and not any(step.reply.is_error for step in steps)

    @cached_property
    def _first_replies(self) -> dict[str, str | None]:
        """The reply that first showed each recorded id and precise time; `None` for one that no episode made."""
        first: dict[str, str | None] = {}
        read_in: dict[str, Episode] = {}
        for episode in self._recordings:
            wrote = False
            for step in episode.steps:
                tool = step.action.tool_id
                wrote = wrote or tool in self.writers
                for kind, value, *_ in self.find_all(tool, step.observation) if step.is_truth else ():
                    if value not in first and (kind == "id" or (kind == "time" and is_precise(value))):
                        first[value] = step.observation
                        if not wrote:
                            read_in[value] = episode
                    elif read_in.get(value, episode) is not episode:
                        first[value] = None
        return first
