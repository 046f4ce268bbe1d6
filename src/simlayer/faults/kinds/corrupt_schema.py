import json
from collections.abc import Iterator
from itertools import islice
from typing import ClassVar

from msgspec.structs import replace

from simlayer.core.jsontext import Json
from simlayer.core.records import Observation
from simlayer.core.state import ABSENT, KeyPath, get_in, set_in
from simlayer.faults.fault import Acting, Fault, FaultCall, FaultEffect
from simlayer.faults.kinds import register_fault
from simlayer.faults.replies import Body

_FIELDS = 30


@register_fault("corrupt_schema")
class CorruptSchema(Fault, frozen=True, kw_only=True):
    """The call succeeds, and a field of its reply is missing, renamed or of another type."""

    rewrites: ClassVar[bool] = True

    def act(self, call: FaultCall) -> Acting:
        reply = (yield from call.ask()).reply
        if reply.failed:
            return None
        body = Body(reply)
        if body.data is None:
            wrapped = {"data": [reply.text]}
            changed = [replace(reply, text=json.dumps(wrapped, ensure_ascii=False), content=None)]
        elif body.is_prose:
            changed = list(_gaps(body)) or [replace(reply, structured=data) for data in _corruptions(body.data)]
        else:
            changed = [body.with_data(data) for data in _corruptions(body.data)]
        breaking = [each for each in changed if not call.offered.accepts(each.structured)]
        if not breaking and isinstance(reply.structured, dict):
            shapes = [data for data in _corruptions(reply.structured) if not call.offered.accepts(data)]
            breaking = [replace(changed[0], structured=data) for data in shapes]
        choices = breaking or changed
        return FaultEffect(choices[int(call.random("way") * len(choices))], call.action)


def _gaps(body: Body) -> Iterator[Observation]:
    """A field is missing from both the data and the text."""
    for path in islice(_fields(body.data), _FIELDS):
        if isinstance(value := get_in(body.data, path), str) and value and value in body.reply.text:
            yield body.with_prose(set_in(body.data, path, ABSENT), body.reply.text.replace(value, "", 1))


def _corruptions(data: Json) -> Iterator[Json]:
    places = list(islice(_fields(data), _FIELDS))
    for path in places:
        value, without = get_in(data, path), set_in(data, path, ABSENT)
        yield without
        yield set_in(without, (*path[:-1], f"{path[-1]}_v2"), value)
        yield set_in(data, path, [value] if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
    if not places:
        yield {"data": data}


def _fields(data: Json, path: KeyPath = ()) -> Iterator[KeyPath]:
    if isinstance(data, list) and data:
        yield from _fields(data[0], (*path, 0))
    elif isinstance(data, dict):
        yield from ((*path, key) for key in data)
        for key, value in data.items():
            yield from _fields(value, (*path, key))
