from simlayer.core.records import Observation
from simlayer.faults.fault import Fault, FaultCall, FaultEffect
from simlayer.faults.kinds import register_fault


class Failure(Fault, frozen=True, kw_only=True):
    """A kind that answers with an error. `message` replaces what it says, inside the environment's usual frame."""

    message: str | None = None

    def error(self, call: FaultCall, mode: str, problem: str, seconds: float = 0) -> Observation:
        return call.error(mode, problem, seconds) if self.message is None else call.error("default", self.message)


@register_fault("error")
class Error(Failure, frozen=True, kw_only=True):
    """The call fails, and nothing happens."""

    def act(self, call: FaultCall) -> FaultEffect:
        return FaultEffect(self.error(call, "error", "Internal server error"))
