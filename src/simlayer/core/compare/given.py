"""What an episode was given: its starting state and its calls' arguments. Nothing in those is generated."""

import re
from functools import cached_property

from simlayer.core.compare.rules import leaves
from simlayer.core.compare.spec import ValueKind
from simlayer.core.compare.times import TIME, to_seconds
from simlayer.core.jsontext import Json

_WORD = re.compile(r"[0-9A-Za-z]+")


class GivenValues:
    """The ids, times and amounts in pieces of JSON data, which are not read until a value is looked up."""

    def __init__(self, *pieces: Json) -> None:
        self.pieces = list(pieces)
        self._found: dict[str, bool] = {}

    def holds(self, kind: ValueKind, value: str, field: str = "") -> bool:
        """Whether `value` is there.

        A time may be spelled another way, and a date be part of a time. A bare amount must be in the same `field`.
        """
        if kind == "time" and (seconds := to_seconds(value)) is not None:
            return seconds in self._times or (":" not in value and "-" in value and value in self._text)
        if kind in ("duration", "size") and value[-1].isdigit():
            return (field, value) in self._amounts
        if value not in self._found:  # a search of a large state is slow, and the same ids come again and again
            self._found[value] = value in self._words or (
                self._words.issuperset(_WORD.findall(value)) and value in self._text
            )
        return self._found[value]

    @cached_property
    def _words(self) -> set[str]:
        return set(_WORD.findall(self._text))

    @cached_property
    def _amounts(self) -> set[tuple[str, str]]:
        return {(field, text) for field, text in leaves(self.pieces) if text[-1:].isdigit()}

    @cached_property
    def _text(self) -> str:
        return "\n".join(text for _, text in leaves(self.pieces))

    @cached_property
    def _times(self) -> set[float | None]:
        return set(map(to_seconds, TIME.findall(self._text))) - {None}


def with_piece(groups: tuple[GivenValues, ...], piece: Json) -> tuple[GivenValues, ...]:
    """`groups` and one more piece. Groups of equal size merge, so that a long episode has only a few to search."""
    last = GivenValues(piece)
    while groups and len(groups[-1].pieces) <= len(last.pieces):
        groups, last = groups[:-1], GivenValues(*groups[-1].pieces, *last.pieces)
    return (*groups, last)
