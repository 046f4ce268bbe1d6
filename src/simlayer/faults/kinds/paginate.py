"""A reply in pages. The whole is kept in the entry's note, so the pages add up whatever is written between them."""

import math
import re
from collections.abc import Sequence
from typing import Annotated, ClassVar

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.http import is_route
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Observation, Tool
from simlayer.core.state import ABSENT, get_in, set_in
from simlayer.faults.context import Target
from simlayer.faults.fault import DECLINED, Acting, Fault, FaultCall, FaultEffect
from simlayer.faults.kinds import register_fault
from simlayer.faults.replies import Body, count_items, find_collections, slice_items

NEXT = "next_cursor"

# The descriptions are how `without_cursor` knows these fields from a tool's own, so they must never change.
_CURSOR = {"type": "string", "description": f"To get the next page, repeat the call with the {NEXT} of the last one."}
_NEXT = {"type": "string", "description": "Present when there is another page; pass it back to get that page."}
_NAMES = ("cursor", "page_cursor")
_OPEN_CURSORS = 64
_PAGE_FIELDS = 5


@register_fault("paginate")
class Paginate(Fault, frozen=True, kw_only=True):
    """Part of the items, or of the lines, and a cursor for the rest. By default there are up to three pages."""

    page_size: Annotated[int, Meta(ge=1)] | None = None

    rewrites: ClassVar[bool] = True

    def offer(self, target: Target) -> Tool | None:
        if (name := self._parameter(target)) is None:
            return None
        tool = target.definition
        inputs = {"type": "object", **(tool.get("inputSchema") or {})}
        tool = tool | {"inputSchema": inputs | {"properties": target.parameters | {name: _CURSOR}}}
        fields = get_in(tool, ["outputSchema", "properties"], None)
        if isinstance(fields, dict) and NEXT not in fields:
            tool = set_in(tool, ["outputSchema", "properties", NEXT], _NEXT)
        return tool

    def act(self, call: FaultCall) -> Acting:
        if not call.due or call.continues or self._parameter(call.target) is None:
            return None
        whole = (yield from call.ask()).reply
        if whole.failed or _has_own_cursor(body := Body(whole)):
            return None
        if self.tools is None and _is_one_record(body):
            return None
        items = _count(body)
        size = self.page_size or max(math.ceil(items / 3), 1)
        if items <= size:
            return None
        token = jsontext.digest(call.key)[:8]
        pages = [_page(body, call, token, size, start) for start in {0, (items - 1) // size * size}]
        if not all(call.offered.accepts(page.structured) for page in pages):
            return None
        held = {"token": token, "tool": call.target.id, "size": size, "whole": msgspec.to_builtins(whole)}
        call.note = [*(call.note or ())[1 - _OPEN_CURSORS :], held]
        return FaultEffect(_page(body, call, token, size, 0), call.action)

    def resume(self, call: FaultCall) -> Observation | None:
        cursor = call.action.arguments.get(self._parameter(call.target) or "")
        if not (found := re.fullmatch(r"([0-9a-f]{8})-([1-9][0-9]{0,8})", str(cursor))):
            return None
        for held in call.note or ():
            if (held["token"], held["tool"]) == (found[1], call.target.id):
                whole = msgspec.convert(held["whole"], Observation)
                body, start = Body(whole), int(found[2])
                if start < _count(body) and start % held["size"] == 0:
                    return _page(body, call, found[1], held["size"], start)
        return None

    def _parameter(self, target: Target) -> str | None:
        if (target.writes and self.tools is None) or is_route(target.name):  # no HTTP client would know of the cursor
            return None
        return next((name for name in _NAMES if name not in target.parameters), None)


def without_cursor(tool: Tool) -> Tool:
    """A tool's definition, less what `paginate` added to it."""
    added = [(("inputSchema", "properties", name), _CURSOR) for name in _NAMES]
    for path, field in [*added, (("outputSchema", "properties", NEXT), _NEXT)]:
        if get_in(tool, path) == field:
            tool = set_in(tool, path, ABSENT)
    return tool


def declining_pages(tools: Sequence[Tool], name: str) -> JsonObject:
    """The argument, if any is needed, by which a caller that cannot turn pages keeps this fault from firing."""
    offered = (get_in(tool, ("inputSchema", "properties"), None) or {} for tool in tools if tool["name"] == name)
    return {cursor: DECLINED for parameters in offered for cursor in _NAMES if parameters.get(cursor) == _CURSOR}


def _has_own_cursor(body: Body) -> bool:
    return any(isinstance(part, dict) and NEXT in part for part in (body.data, body.reply.structured))


def _is_one_record(body: Body) -> bool:
    """A booking that lists its passengers is no page of results, which has few plain fields beside its items."""
    fields = body.data.values() if isinstance(body.data, dict) else ()
    return sum(not isinstance(value, dict | list) for value in fields) > _PAGE_FIELDS


def _count(body: Body) -> int:
    return len(_lines(body.reply.text)) if body.data is None else count_items(body.data)


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _page(body: Body, call: FaultCall, token: str, size: int, start: int) -> Observation:
    stop = start + size
    more = {NEXT: f"{token}-{stop}"} if stop < _count(body) else {}
    if body.data is None:
        text = "".join(_lines(body.reply.text)[start:stop])
        page = body.with_text(text + (f"[{NEXT}: {more[NEXT]}]" if more else ""))
    elif paragraphs := body.paragraphs():
        text = "\n\n".join([*paragraphs[start:stop], *(f"[{NEXT}: {cursor}]" for cursor in more.values())])
        page = body.with_prose(slice_items(body.data, start, stop), text)
    else:
        part = slice_items(body.data, start, stop)
        # A bare list has no room for a cursor, and rows by key would take it for a row.
        bare = isinstance(part, list) or () in find_collections(body.data)
        page = body.with_data(part, shown=({"items": part} if bare else part) | more)
    if isinstance(page.structured, dict) and call.offered.accepts(page.structured | more):
        page = replace(page, structured=page.structured | more)
    return page if start == 0 else replace(page, content=None)
