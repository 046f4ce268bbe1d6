from simlayer.faults.context import Target
from simlayer.faults.fault import Answer, FaultCall, FaultEffect, check_patterns, listed, names
from simlayer.faults.kinds import register_fault
from simlayer.faults.kinds.error import Failure


@register_fault("auth_expired")
class AuthExpired(Failure, frozen=True, kw_only=True):
    """The credentials are refused, and nothing happens. With `until`, that lasts until such a tool succeeds."""

    until: str | list[str] | None = None

    def check(self, targets: list[Target]) -> None:
        check_patterns(self.until, targets, "until")

    def act(self, call: FaultCall) -> FaultEffect | None:
        if self._renews(call):
            return None
        call.note = True if self.until else None
        return FaultEffect(self.error(call, "auth_expired", "Unauthorized: the access token has expired"))

    def settle(self, call: FaultCall, answer: Answer) -> None:
        if self._renews(call) and not answer.reply.failed:
            call.note = None

    def _renews(self, call: FaultCall) -> bool:
        return any(names(pattern, call.target) for pattern in listed(self.until))
