from typing import ClassVar, Literal

from simlayer.faults.fault import Acting, FaultCall, FaultEffect
from simlayer.faults.kinds import register_fault
from simlayer.faults.kinds.timeout import Timeout


@register_fault("lost_reply")
class LostReply(Timeout, frozen=True, kw_only=True):
    """The call takes place, and the caller reads the very words of a `timeout`."""

    connection: Literal["stall", "drop"] = "drop"

    rewrites: ClassVar[bool] = True

    def act(self, call: FaultCall) -> Acting:
        yield from call.ask()
        return FaultEffect(self.timed_out(call), call.action, self.seconds)
