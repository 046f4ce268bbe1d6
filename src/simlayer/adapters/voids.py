"""Counting the episodes that got no reward, and stopping a run that has too many."""

import logging
from collections import Counter, deque
from collections.abc import Iterable

from simlayer.adapters.rollout import Outcome
from simlayer.core.errors import InputError, SimlayerError

log = logging.getLogger(__name__)

_WINDOW, _FEWEST = 128, 16


class Voids:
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
            if outcome.void and outcome.void not in self._warned:
                self._warned.add(outcome.void)
                log.warning("an episode is void, and nothing is learned from it: %s", outcome.reason)
        void = [outcome for outcome in self._recent if outcome.void]
        if len(void) > self._most * max(len(self._recent), _FEWEST):
            cause = Counter(outcome.void for outcome in void).most_common(1)[0][0]
            reason = next(outcome.reason for outcome in reversed(void) if outcome.void == cause)
            raise SimlayerError(
                f"{len(void)} of the last {len(self._recent)} episodes are void, and max_voided is {self._most:g}; "
                f"most are like this one: {reason}"
            )
