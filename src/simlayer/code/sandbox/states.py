"""Which states the sandboxed process holds, so that it is sent only how another one differs."""

from itertools import count
from typing import Final, NamedTuple

from simlayer.code.sandbox import deltas
from simlayer.code.sandbox.confinement import MB
from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import EMPTY

_MOST_STATES: Final = 128
_MOST_BYTES: Final = 16 * MB  # of JSON
_BYTES_AN_ITEM: Final = 4  # a copied item takes about as much memory as so many bytes of JSON do once parsed
_IN_USE: Final = 2  # a check needs two states at once


class _Held(NamedTuple):
    number: int
    state: Json  # holding it keeps its id from being reused
    size: int  # of what it does not share with the state that it was made from


class HeldStates:
    """The states that were used last, which is enough for many simulations that take turns."""

    def __init__(self) -> None:
        self._held = {id(EMPTY): _Held(0, EMPTY, 0)}  # the least recently used first
        self._size = 0
        self._unsent: list[Json] = []
        self.new_number = count(1).__next__

    def number_of(self, state: Json) -> int:
        """The number by which the process knows this frozen state, once it has the `updates`."""
        if (held := self._held.pop(id(state), None)) is not None:
            self._held[id(state)] = held
            return held.number
        base, number = next(reversed(self._held.values())), self.new_number()
        delta = deltas.between(base.state, state)
        self._unsent.append([number, base.number, delta])
        self.add(number, state, delta)
        return number

    def add(self, number: int, state: Json, delta: Json) -> None:
        """Note that the process has made `state` by this delta."""
        size = len(jsontext.dumps(delta)) + _BYTES_AN_ITEM * deltas.items_copied(state, delta)
        self._held[id(state)] = _Held(number, state, size)
        self._size += size

    def updates(self) -> JsonObject:
        """The part of the next message that makes the process hold just these states."""
        forget = []
        while len(self._held) > _MOST_STATES or (self._size > _MOST_BYTES and len(self._held) > _IN_USE):
            oldest = self._held.pop(next(iter(self._held)))
            self._size -= oldest.size
            forget.append(oldest.number)
        unsent, self._unsent = self._unsent, []
        return {"states": unsent, "forget": forget}
