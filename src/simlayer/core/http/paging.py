"""Links to other pages, as what they change in the request's query: `{"next": {"page": 3}}`.

In that form a rule can give them for any filter, and at any address.
"""

import re
from collections.abc import Callable
from urllib.parse import parse_qsl, urlencode, urlsplit

from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.http.bodies import grouped, ungrouped
from simlayer.core.http.messages import Query, typed, untyped
from simlayer.core.jsontext import Json, JsonObject, as_object
from simlayer.core.records import Step
from simlayer.core.redaction import is_credential_parameter

RELATIONS = ("first", "prev", "previous", "next", "last")
NEXT_PAGE = "next-page"  # a header that holds only the link to the next page
_POSITION = re.compile(r"[\W_]*(?:page|offset|skip|start)(?:\W?number\W?)?", re.IGNORECASE)


def relative(headers: JsonObject, query: Query) -> JsonObject:
    """`headers`, with each link to a page as its differences from the request's `query`."""
    given = grouped(query)

    def differences(url: Json) -> Json:
        if not isinstance(url, str) or not (theirs := parse_qsl(urlsplit(url).query)):
            return url
        return {
            name: typed(value) if isinstance(value, str) else value
            for name, value in grouped(each for each in theirs if not is_credential_parameter(*each)).items()
            if given.get(name) != value or _POSITION.fullmatch(name)
        }

    return _with_links(headers, differences)


def absolute(headers: JsonObject, url: str) -> JsonObject:
    """The reverse of `relative`, for a request to `url`."""
    page, _, query = url.partition("?")

    def whole(changes: Json) -> Json:
        if not isinstance(changes, dict):
            return changes
        merged = grouped(parse_qsl(query, keep_blank_values=True)) | changes
        return f"{page}?{urlencode([(name, untyped(value)) for name, value in ungrouped(merged)], errors='replace')}"

    return _with_links(headers, whole)


def with_offsets(steps: list[Step]) -> list[Step]:
    """An episode's steps, with the number of items shown so far in place of each opaque cursor in a header.

    A client only hands a cursor back, so it cannot tell, and a rule can count where it could not spell the cursor.
    """
    offsets: dict[tuple[str, str], int] = {}

    def counted(step: Step) -> Step:
        used = {name: offsets[name, untyped(v)] for name, v in step.arguments.items() if (name, untyped(v)) in offsets}
        step = replace(step, arguments=step.arguments | used) if used else step
        reply = as_object(jsontext.parsed(step.observation)) if '"next' in step.observation else {}
        headers = as_object(reply.get("headers"))
        changes = as_object(headers.get(NEXT_PAGE) or as_object(headers.get("link")).get("next"))
        cursors = [(name, value) for name, value in changes.items() if isinstance(value, str)]
        lists = [part for part in (reply.get("body"), *as_object(reply.get("body")).values()) if isinstance(part, list)]
        if len(cursors) != 1 or not lists or type(before := step.arguments.get(cursors[0][0], 0)) is not int:
            return step
        changes[cursors[0][0]] = offsets[cursors[0]] = before + max(map(len, lists))
        return replace(step, observation=jsontext.dumps(reply).decode())

    return list(map(counted, steps))


def _with_links(headers: JsonObject, change: Callable[[Json], Json]) -> JsonObject:
    changed = dict(headers)
    if NEXT_PAGE in headers:
        changed[NEXT_PAGE] = change(headers[NEXT_PAGE])
    if isinstance(links := headers.get("link"), dict):
        changed["link"] = {name: change(link) if name in RELATIONS else link for name, link in links.items()}
    return changed
