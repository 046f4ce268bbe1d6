import math

from simlayer.core.jsontext import Json
from simlayer.core.phrasing import counted
from simlayer.faults.fault import FaultCall, FaultEffect, Seconds
from simlayer.faults.kinds import register_fault
from simlayer.faults.kinds.error import Failure


@register_fault("rate_limit")
class RateLimit(Failure, frozen=True, kw_only=True):
    """Matching calls are refused until `retry_after` seconds have passed. The note is the time at which that is."""

    retry_after: Seconds = 1
    restart_on_retry: bool = False  # a call that comes too early starts the wait again

    def act(self, call: FaultCall) -> FaultEffect | None:
        if call.note is None or call.clock >= call.note:
            call.note = call.clock + self.retry_after if call.due else None
        elif self.restart_on_retry:
            call.note = call.clock + self.retry_after
        if call.note is None:
            return None
        left = math.ceil(round(call.note - call.clock, 6))
        problem = f"Rate limit exceeded. Retry after {counted(left, 'second')}"
        return FaultEffect(self.error(call, "rate_limit", problem, left))

    def ends(self, note: Json) -> float:
        return float(note or 0)
