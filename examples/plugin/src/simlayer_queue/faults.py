"""A kind of fault. It works in every domain, and on real environments too."""

import simlayer


@simlayer.register_fault("maintenance")
class Maintenance(simlayer.Fault, frozen=True, kw_only=True):
    """The service is down for several calls in a row: `{kind: maintenance, at: 2, calls: 3}`."""

    calls: int = 2

    def act(self, call: simlayer.FaultCall) -> simlayer.FaultEffect:
        left = call.note or self.calls
        call.note = left - 1 if left > 1 else None  # while there is a note, `act` also gets the calls that are not due
        return simlayer.FaultEffect(call.error("error", "Down for maintenance, try again shortly"))
