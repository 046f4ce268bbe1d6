"""Waiting for a model's server to come back."""

import logging
from collections.abc import Callable
from time import monotonic, sleep
from typing import TypeVar

from simlayer.core.errors import ModelError, Unanswerable
from simlayer.models.chat import PromptTooLong

log = logging.getLogger(__name__)

T = TypeVar("T")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 10.0


def is_outage(error: Exception) -> bool:
    """Whether a model is down. Any other failure comes from what was asked, and asking again would repeat it."""
    return isinstance(error, ModelError) and not isinstance(error, Unanswerable | PromptTooLong)


class RetryPolicy:
    """Retries for `seconds` while a model is down. Rollouts share one, so that an outage is waited out only once."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._down_since: float | None = None
        self._last_failure = 0.0

    def wait_for(self, ask: Callable[[], T]) -> T:
        """Return `ask()`, trying again through an outage. `ask` must change nothing when it raises."""
        began, pause = monotonic(), 0.0
        while True:
            try:
                result = ask()
            except ModelError as error:
                if not is_outage(error) or (left := self._left(error, began)) <= 0:
                    raise
                pause = min(2 * pause or _FIRST_PAUSE, _LONGEST_PAUSE)
                sleep(min(pause, left))
            else:
                if pause:
                    self._down_since = None
                return result

    def _left(self, error: ModelError, began: float) -> float:
        """A call that works at once may have needed no model. So an outage that was given up on ends only with time."""
        now = monotonic()
        if self._down_since is None or began - self._last_failure > self._seconds:
            self._down_since = now
            if self._seconds:
                log.warning("%s; trying again for up to %g s", error, self._seconds)
        self._last_failure = now
        return self._down_since + self._seconds - now
