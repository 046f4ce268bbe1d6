from typing import ClassVar

from simlayer.faults.fault import Acting, Fault, FaultCall, FaultEffect, Seconds
from simlayer.faults.kinds import register_fault


@register_fault("latency")
class Latency(Fault, frozen=True, kw_only=True):
    """The true reply, late."""

    seconds: Seconds = 2

    rewrites: ClassVar[bool] = True

    def act(self, call: FaultCall) -> Acting:
        return FaultEffect((yield from call.ask()).reply, call.action, self.seconds, delays=True)
