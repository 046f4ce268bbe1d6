from typing import Annotated, ClassVar

from msgspec import Meta

from simlayer.faults.fault import Acting, Answer, FaultCall, FaultEffect
from simlayer.faults.kinds import register_fault
from simlayer.faults.kinds.error import Failure


@register_fault("disk_full")
class DiskFull(Failure, frozen=True, kw_only=True):
    """From when it begins, a write that does not fit is refused. The note is how much has been stored since."""

    free_bytes: Annotated[int, Meta(ge=0)] = 0

    lasts: ClassVar[bool] = True
    measures: ClassVar[bool] = True
    needs_simulation: ClassVar[str] = "a real write cannot be measured before it is made"

    def act(self, call: FaultCall) -> Acting:
        if not call.target.writes:
            return None
        growth = (yield from call.ask()).growth
        if growth <= max(self.free_bytes - (call.note or 0), 0):
            return None
        return FaultEffect(self.error(call, "disk_full", "ENOSPC: no space left on device"))

    def settle(self, call: FaultCall, answer: Answer) -> None:
        call.note = (call.note or 0) + answer.growth
