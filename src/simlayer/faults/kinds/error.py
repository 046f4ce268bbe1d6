from typing import Annotated

from msgspec import Meta

from simlayer.core.http import is_route
from simlayer.core.records import Observation
from simlayer.faults.fault import Fault, FaultCall, FaultEffect
from simlayer.faults.http import phrase_of
from simlayer.faults.kinds import register_fault
from simlayer.faults.wording import status_for


class Failure(Fault, frozen=True, kw_only=True):
    """A kind that answers with an error.

    Attributes:
        message: Replaces what it says, inside the environment's usual frame.
        reply: Replaces the whole reply, word for word.
        is_error: Whether that `reply` is flagged as an error.
    """

    message: str | None = None
    reply: str | None = None
    is_error: bool = True

    def error(self, call: FaultCall, mode: str, problem: str, seconds: float = 0) -> Observation:
        if self.reply is not None:
            return Observation(self.reply, is_error=self.is_error)
        if self.message is None:
            return call.error(mode, problem, seconds)
        return call.error(str(status_for(mode)) if is_route(call.target.name) else "default", self.message, seconds)


@register_fault("error")
class Error(Failure, frozen=True, kw_only=True):
    """The call fails, and nothing happens. On an HTTP route, `status` chooses the status."""

    status: Annotated[int, Meta(ge=400, le=599)] | None = None

    def act(self, call: FaultCall) -> FaultEffect:
        if self.status and is_route(call.target.name):
            return FaultEffect(self.error(call, str(self.status), phrase_of(self.status)))
        return FaultEffect(self.error(call, "error", "Internal server error"))
