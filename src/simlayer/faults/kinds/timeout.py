from typing import Literal

from simlayer.core.records import Observation
from simlayer.faults.fault import Acting, FaultCall, FaultEffect, Seconds
from simlayer.faults.kinds import register_fault
from simlayer.faults.kinds.error import Failure


@register_fault("timeout")
class Timeout(Failure, frozen=True, kw_only=True):
    """The call times out, and nothing happens."""

    seconds: Seconds = 30
    connection: Literal["stall", "drop"] = "stall"  # on an HTTP route

    def http_failure(self) -> str | None:
        return self.connection if self.reply is None else None  # a gateway that answers 504 keeps the connection

    def act(self, call: FaultCall) -> Acting | FaultEffect:
        return FaultEffect(self.timed_out(call), seconds=self.seconds)

    def timed_out(self, call: FaultCall) -> Observation:
        return self.error(call, "timeout", f"Request timed out after {self.seconds:g} seconds", self.seconds)
