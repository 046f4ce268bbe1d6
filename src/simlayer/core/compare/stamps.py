"""Tells a time that an episode's write stamped from a stored one, where a coarse clock gives both the same value."""

import math
from typing import NamedTuple, Self

from simlayer.core.compare.rules import Found
from simlayer.core.compare.times import is_precise, to_seconds


class Stamps(NamedTuple):
    """What one episode has shown of the clock.

    Attributes:
        clock: The real clock's last reading before it. Infinite if no stored time is from that clock.
        shown: The simulated times in the replies to its writes.
        unseen: Whether the reply to one of its writes showed no time, so that it may have stamped any.
    """

    clock: float = math.inf
    shown: frozenset[float] = frozenset()
    unseen: bool = False

    def after_write(self, real: list[Found], simulated: list[Found]) -> Self:
        """With the generated values of one more write's replies."""
        return self._replace(shown=self.shown | _times(simulated), unseen=self.unseen or not _times(real))

    def allow(self, real: str, simulated: str) -> bool:
        """Whether the real clock may still have shown `real` in this episode, and a write stamped `simulated`."""
        theirs, ours = to_seconds(real), to_seconds(simulated)
        if theirs is None or ours is None or is_precise(real):
            return False
        unit = next(unit for unit in (86400, 60, 1) if theirs % unit == 0)
        return self.clock < theirs + unit and ours > theirs and (self.unseen or ours in self.shown)


def _times(values: list[Found]) -> set[float]:
    return {seconds for found in values if found.kind == "time" and (seconds := to_seconds(found.value)) is not None}
