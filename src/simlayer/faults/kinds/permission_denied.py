from simlayer.faults.fault import Call, Effect
from simlayer.faults.kinds.error import Failure


class PermissionDenied(Failure, frozen=True, kw_only=True):
    """The call is not allowed, and nothing happens."""

    def act(self, call: Call) -> Effect:
        return Effect(self.error(call, "permission_denied", f"Permission denied for {call.target.name}"))
