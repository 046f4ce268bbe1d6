"""Counting the episodes that got no reward, and stopping a run that has too many."""

import logging
from collections import deque
from collections.abc import Iterable

from simlayer.core.errors import InputError, SimlayerError
from simlayer.runtime.rollout import Outcome

log = logging.getLogger(__name__)

_WINDOW, _FEWEST = 128, 16
_VOID = "an episode is void, and nothing is learned from it"
_UNKNOWN = "an episode earns 0 because the world cannot tell how it went"


class VoidCounter:
    """Warns of the first void and the first unknown episode, and enforces `max_voided`."""

    def __init__(self, most: float) -> None:
        if not isinstance(most, int | float) or not 0 <= most <= 1:
            raise InputError(f"max_voided is a share from 0 to 1, not {most!r}")
        self._most = most
        self._recent: deque[Outcome] = deque(maxlen=_WINDOW)
        self._warned: set[str] = set()

    def add(self, outcomes: Iterable[Outcome]) -> None:
        """Raises `SimlayerError` when more than the share `most` of the recent episodes are void."""
        for outcome in outcomes:
            self._recent.append(outcome)
            warning = _VOID if outcome.void else _UNKNOWN if outcome.unknown else None
            if warning and warning not in self._warned:
                self._warned.add(warning)
                log.warning("%s: %s", warning, outcome.reason)
        void = [outcome for outcome in self._recent if outcome.void]
        if len(void) > self._most * max(len(self._recent), _FEWEST):
            raise SimlayerError(
                f"{len(void)} of the last {len(self._recent)} episodes are void, and max_voided is {self._most:g}; "
                f"the last: {void[-1].reason}"
            )
