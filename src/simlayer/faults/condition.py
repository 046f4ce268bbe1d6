"""Faults that a domain's engine acts out, because they change how the environment works and not just one reply."""

from typing import ClassVar

from simlayer.faults.fault import Acting, Fault, FaultCall, FaultEffect


class EngineFault(Fault, frozen=True, kw_only=True):
    """The engine is handed each such entry that is due. It fires only on a call that the engine says it struck."""

    is_condition: ClassVar[bool] = True
    needs_simulation: ClassVar[str] = "the simulated environment acts it out"

    def act(self, call: FaultCall) -> Acting:
        reply = (yield from call.ask()).reply
        return FaultEffect(reply, call.action) if reply.fault and reply.fault["kind"] == self.kind else None
