from typing import ClassVar

from simlayer.faults.fault import Call, Effect
from simlayer.faults.kinds.error import Failure


class ReadOnly(Failure, frozen=True, kw_only=True):
    """From when it begins, every write is refused."""

    lasts: ClassVar[bool] = True

    def act(self, call: Call) -> Effect | None:
        if not call.target.writes:
            return None
        return Effect(self.error(call, "read_only", "Cannot write: the storage is read-only"))
