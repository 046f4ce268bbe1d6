"""What an episode was given: its starting state and its calls' arguments. Nothing in those is generated."""

import re
from functools import cached_property

from simlayer.core import jsontext
from simlayer.core.compare.spec import ValueKind
from simlayer.core.compare.times import TIME, to_seconds
from simlayer.core.jsontext import Json


class GivenValues:
    """The ids, times and amounts in a piece of JSON data, which is read only once a value is looked up."""

    def __init__(self, data: Json) -> None:
        self._data = data

    def holds(self, kind: ValueKind, value: str, field: str = "") -> bool:
        """Whether `value` is there. A time may be spelled another way; a bare amount must be in the same `field`."""
        if kind == "time" and to_seconds(value) in self._times:
            return True
        if value not in self._text:
            return False
        start = f'"{re.escape(field)}":"?' if kind in ("duration", "size") and value[-1].isdigit() else "(?<![0-9])"
        return re.search(rf"{start}{re.escape(value)}(?![0-9A-Za-z])", self._text) is not None

    @cached_property
    def _text(self) -> str:
        return jsontext.dumps(self._data).decode()

    @cached_property
    def _times(self) -> set[float | None]:
        return set(map(to_seconds, TIME.findall(self._text))) - {None}
