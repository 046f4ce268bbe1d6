from itertools import count
from typing import ClassVar

from simlayer.core.jsontext import same_reply
from simlayer.faults.fault import Acting, Ask, Fault, FaultCall, FaultEffect
from simlayer.faults.kinds import register_fault


@register_fault("stale")
class Stale(Fault, frozen=True, kw_only=True):
    """A read gets the answer from before the last write that changed it."""

    looks_back: ClassVar[bool] = True
    needs_simulation: ClassVar[str] = "a real environment cannot be asked about its earlier states"

    def act(self, call: FaultCall) -> Acting:
        if call.target.writes:
            return None
        now = (yield from call.ask()).reply
        for behind in count(1):
            if (then := (yield Ask(call.action, behind))) is None:
                break
            if not same_reply(then.reply.text, now.text):
                return FaultEffect(then.reply)
        return None
