"""A recorded step with what the world made of it in each kind of replay."""

import difflib
from collections.abc import Iterator
from functools import cached_property

from msgspec import Struct

from simlayer.core import jsontext
from simlayer.core.compare.rules import leaves, reply_data
from simlayer.core.jsontext import Json
from simlayer.core.records import Episode, Step
from simlayer.core.state import map_scalars
from simlayer.runtime.replay import Mode, ReplayedStep

_MOST_FIELDS = 8  # with more differences than this, a list is shown item by item
_DEEPEST = 100  # levels of JSON; a deeper reply is compared as text


class Attempt(Struct, frozen=True, dict=True):
    """One replay of a step. `crash` says where and why `tools.py` failed on it.

    On a recorded step a guess is no answer, since it copies a recorded reply. On a new one it may count.
    """

    mode: Mode
    replayed: ReplayedStep
    crash: str = ""
    guess_counts: bool = False

    @property
    def source(self) -> str:
        prediction = self.replayed.prediction
        return "crash" if self.crash else "nothing" if prediction is None else prediction.source

    @property
    def answered(self) -> bool:
        return self.source not in ("crash", "nothing") and (self.guess_counts or self.source != "guess")

    @property
    def is_right(self) -> bool:
        return self.answered and self.replayed.comparison is not None and self.replayed.comparison.match

    @property
    def text(self) -> str:
        return "" if self.replayed.prediction is None else self.replayed.prediction.text

    def replies(self) -> tuple[Json, Json]:
        """The data or text of the real reply, with the world's ids, and of the simulated one. Times are blanked."""
        replayed, matcher = self.replayed, self.replayed.matcher.fork()
        if replayed.prediction is not None:
            matcher.compare(replayed.step.action, replayed.step.reply, replayed.prediction)  # pairs the new ids
        real, simulated = matcher.translate_data(_data(replayed.step.observation)), _data(self.text)
        return map_scalars(real, self._blank_generated), map_scalars(simulated, self._blank_generated)

    def texts(self) -> Iterator[str]:
        """The values in `replies`, one a line."""
        return ("\n".join(text for _, text in leaves(data)) for data in self.replies())

    @cached_property
    def diff(self) -> list[str]:
        """The fields, list items or lines that differ. `-` marks the real reply's, and `+` the simulated one's."""
        replies = self.replies()
        for whole_items in (False, True):
            real, simulated = (list(_lines(each, whole_items)) for each in replies)
            changes = list(difflib.unified_diff(real, simulated, n=0))[2:]
            lines = [f"{line[0]} {line[1:]}" for line in changes if not line.startswith("@@")]
            has_moved = any(f"+{line[1:]}" in lines for line in lines[:_MOST_FIELDS] if line[0] == "-")
            if len(lines) <= _MOST_FIELDS and not has_moved:
                break
        return lines

    def _blank_generated(self, field: str, data: Json) -> Json:
        for found in reversed(
            self.replayed.before.world.match_rules.find(self.replayed.step.action.tool_id, field, str(data))
        ):
            data = data if found.kind == "id" else f"{str(data)[: found.start]}<{found.kind}>{str(data)[found.end :]}"
        return data


class CheckedStep(Struct, frozen=True):
    """A real step of an episode, with its next-step attempt and then its free-run one."""

    episode: Episode
    attempts: list[Attempt]

    @property
    def failed(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if not attempt.is_right]

    @property
    def step(self) -> Step:
        return self.attempts[0].replayed.step

    @property
    def number(self) -> int:
        return self.attempts[0].replayed.index + 1

    @property
    def place(self) -> str:
        return f"{self.episode.id}:{self.number}"

    def is_right(self, mode: Mode) -> bool:
        return all(attempt.mode != mode for attempt in self.failed)


def _data(text: str) -> Json:
    data = reply_data(text)
    return data if isinstance(data, dict | list) and not jsontext.deeper_than(data, _DEEPEST) else text


def _lines(data: Json, whole_items: bool, path: str = "") -> Iterator[str]:
    """Each value after its path. Paths have no list positions, so an extra item shifts nothing."""
    if isinstance(data, dict) and data and not (whole_items and path.endswith("[]")):
        for key in sorted(data):
            yield from _lines(data[key], whole_items, f"{path}.{key}" if path else key)
    elif isinstance(data, list) and data:
        for item in data:
            yield from _lines(item, whole_items, f"{path}[]")
    elif isinstance(data, str) and not path:
        yield from data.split("\n")
    else:
        yield f"{path or 'reply'}: {jsontext.canonical(data)}"
