from typing import Annotated, ClassVar

from msgspec import Meta
from msgspec.structs import replace

from simlayer.core.jsontext import Json
from simlayer.core.state import leaves, set_in
from simlayer.faults.fault import Acting, Fault, FaultCall, FaultEffect
from simlayer.faults.kinds import register_fault
from simlayer.faults.replies import Body, count_items, slice_items


@register_fault("truncate")
class Truncate(Fault, frozen=True, kw_only=True):
    """The text stops without notice: half way, or after `length` characters. Structured content is shortened too."""

    length: Annotated[int, Meta(ge=0)] | None = None

    rewrites: ClassVar[bool] = True

    def http_failure(self) -> str:
        return "cut"

    def act(self, call: FaultCall) -> Acting:
        reply = (yield from call.ask()).reply
        length = len(reply.text) // 2 if self.length is None else self.length
        if reply.failed or length >= len(reply.text):
            return None
        body = Body(reply)
        cut = body.with_text(reply.text[:length])
        shorter = cut.structured if body.wraps_text else _shorten(reply.structured, length / len(reply.text))
        structured = shorter if call.offered.accepts(shorter) else reply.structured
        return FaultEffect(replace(cut, structured=structured), call.action)


def _shorten(data: Json, share: float) -> Json:
    if items := count_items(data):
        return slice_items(data, 0, int(items * share))
    texts = [(path, value) for path, value in leaves(data) if isinstance(value, str)]
    if not texts:
        return data
    path, longest = max(texts, key=lambda found: len(found[1]))
    return set_in(data, path, longest[: int(len(longest) * share)])
