from simlayer.core.records import Observation
from simlayer.faults.fault import Acting, Call, Effect, Seconds
from simlayer.faults.kinds.error import Failure


class Timeout(Failure, frozen=True, kw_only=True):
    """The call times out, and nothing happens."""

    seconds: Seconds = 30

    def act(self, call: Call) -> Acting | Effect:
        return Effect(self.timed_out(call), seconds=self.seconds)

    def timed_out(self, call: Call) -> Observation:
        return self.error(call, "timeout", f"Request timed out after {self.seconds:g} seconds", self.seconds)
