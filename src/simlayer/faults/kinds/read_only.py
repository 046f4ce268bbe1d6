from typing import ClassVar

from simlayer.faults.fault import FaultCall, FaultEffect
from simlayer.faults.kinds import register_fault
from simlayer.faults.kinds.error import Failure


@register_fault("read_only")
class ReadOnly(Failure, frozen=True, kw_only=True):
    """From when it begins, every write is refused."""

    lasts: ClassVar[bool] = True

    def act(self, call: FaultCall) -> FaultEffect | None:
        if not call.target.writes:
            return None
        return FaultEffect(self.error(call, "read_only", "Cannot write: the storage is read-only"))
