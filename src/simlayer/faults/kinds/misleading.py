import heapq
from collections.abc import Iterator
from typing import Annotated, ClassVar

from msgspec import Meta
from msgspec.structs import replace

from simlayer.core.records import Observation
from simlayer.core.state import leaves, set_in
from simlayer.faults.fault import Acting, Fault, FaultCall, FaultEffect
from simlayer.faults.kinds import register_fault
from simlayer.faults.replies import Body


@register_fault("misleading")
class Misleading(Fault, frozen=True, kw_only=True):
    """The call succeeds, and `text` is planted in its reply: in JSON, at the end of the longest text."""

    text: Annotated[str, Meta(min_length=1)]

    rewrites: ClassVar[bool] = True

    def act(self, call: FaultCall) -> Acting:
        reply = (yield from call.ask()).reply
        if reply.failed:
            return None
        body = Body(reply)
        planted = next((each for each in self._planted(body) if call.offered.accepts(each.structured)), None)
        beside = replace(body.with_text(f"{reply.text}\n{self.text}"), structured=reply.structured)
        return FaultEffect(planted or beside, call.action)

    def _planted(self, body: Body) -> Iterator[Observation]:
        if body.data is None:
            yield body.with_text(f"{body.reply.text}\n{self.text}")
            return
        texts = [(path, value) for path, value in leaves(body.data) if isinstance(value, str)]
        # Prose before names and ids, which the agent may need as they are.
        for path, value in heapq.nlargest(8, texts, key=lambda found: (" " in found[1], len(found[1]))):
            data = set_in(body.data, path, f"{value} {self.text}")
            if not body.is_prose:
                yield body.with_data(data)
            elif value and value in body.reply.text:
                yield body.with_prose(data, body.reply.text.replace(value, f"{value} {self.text}", 1))
        if isinstance(body.data, dict) and not body.is_prose and "note" not in body.data:
            yield body.with_data(body.data | {"note": self.text})
