from simlayer.core.records import Observation
from simlayer.faults.fault import Call, Effect, Fault


class Failure(Fault, frozen=True, kw_only=True):
    """A kind that answers with an error. `message` replaces what it says, inside the environment's usual frame."""

    message: str | None = None

    def error(self, call: Call, mode: str, problem: str, seconds: float = 0) -> Observation:
        return call.error(mode, problem, seconds) if self.message is None else call.error("default", self.message)


class Error(Failure, frozen=True, kw_only=True):
    """The call fails, and nothing happens."""

    def act(self, call: Call) -> Effect:
        return Effect(self.error(call, "error", "Internal server error"))
