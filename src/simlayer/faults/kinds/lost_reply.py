from typing import ClassVar

from simlayer.faults.fault import Acting, Call, Effect
from simlayer.faults.kinds.timeout import Timeout


class LostReply(Timeout, frozen=True, kw_only=True):
    """The call takes place, and the caller reads the very words of a `timeout`."""

    rewrites: ClassVar[bool] = True

    def act(self, call: Call) -> Acting:
        yield from call.ask()
        return Effect(self.timed_out(call), call.action, self.seconds)
