from typing import ClassVar

from simlayer.faults.fault import Acting, Call, Effect, Fault, Seconds


class Latency(Fault, frozen=True, kw_only=True):
    """The true reply, late."""

    seconds: Seconds = 2

    rewrites: ClassVar[bool] = True

    def act(self, call: Call) -> Acting:
        return Effect((yield from call.ask()).reply, call.action, self.seconds, delays=True)
