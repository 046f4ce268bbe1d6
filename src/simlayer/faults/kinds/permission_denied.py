from simlayer.faults.fault import FaultCall, FaultEffect
from simlayer.faults.kinds import register_fault
from simlayer.faults.kinds.error import Failure


@register_fault("permission_denied")
class PermissionDenied(Failure, frozen=True, kw_only=True):
    """The call is not allowed, and nothing happens."""

    def act(self, call: FaultCall) -> FaultEffect:
        return FaultEffect(self.error(call, "permission_denied", f"Permission denied for {call.target.name}"))
