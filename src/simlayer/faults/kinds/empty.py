import re
from collections.abc import Iterator
from typing import ClassVar

from msgspec.structs import replace

from simlayer.core.jsontext import Json, same_reply
from simlayer.core.records import Observation
from simlayer.core.state import leaves, set_in
from simlayer.faults.fault import Acting, Fault, FaultCall, FaultEffect
from simlayer.faults.kinds import register_fault
from simlayer.faults.replies import Body, find_collections, slice_items

_COUNT = re.compile(r"count|total|^num|^n$|size|length", re.IGNORECASE)


@register_fault("empty")
class Empty(Fault, frozen=True, kw_only=True):
    """The call succeeds, and its reply holds nothing."""

    rewrites: ClassVar[bool] = True

    def act(self, call: FaultCall) -> Acting:
        reply = (yield from call.ask()).reply
        if reply.failed:
            return None
        body = Body(reply)
        emptied = next((r for r in _empty_data(body, call) if call.offered.accepts(r.structured)), None)
        if emptied and body.is_prose:
            emptied = None if emptied.structured == reply.structured else replace(emptied, text="")
        if emptied is None or same_reply(emptied.text, reply.text):
            return None
        return FaultEffect(replace(emptied, content=None), call.action)


def _empty_data(body: Body, call: FaultCall) -> Iterator[Observation]:
    if body.data is None:
        yield body.with_text("")
        return
    # A record that merely has a list in it, such as its tags, is no list of results.
    if list(find_collections(body.data)) and not _is_record(body.data):
        yield body.with_data(_uncounted(slice_items(body.data, 0, 0)))
    yield body.with_data(type(body.data)())
    yield body.with_data(_blank(body.data))
    if call.target.outputs is not None:
        example = call.target.outputs.example()
        yield Body(replace(body.reply, text="", structured=example)).with_data(example)


def _is_record(data: Json) -> bool:
    return isinstance(data, dict) and not {"id", "name", "title"}.isdisjoint(data)


def _uncounted(data: Json) -> Json:
    for path, value in list(leaves(data)):
        if type(value) is int and _COUNT.search(str(path[-1])):
            data = set_in(data, path, 0)
    return data


def _blank(data: Json) -> Json:
    if isinstance(data, dict):
        return {key: _blank(value) for key, value in data.items()}
    return None if data is None else type(data)()
