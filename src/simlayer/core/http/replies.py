"""A response as a reply, and back.

A reply's text is the JSON object `{"status": 201, "headers": {...}, "body": ...}`, less the parts that are empty. So
the learner, rules, `tools.py` and `match` treat a status or a header as they do any other field. A fault may add
`connection` and `seconds`, which become the `failure` and `seconds` of a `Response`.
"""

import base64
import hashlib
import re
from collections.abc import Iterator
from typing import Final, NamedTuple
from urllib.parse import quote

from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.http.bodies import decode_body, encode_body
from simlayer.core.http.messages import ADDRESS, Query, Response, header, origin_of, readdress, typed, untyped
from simlayer.core.http.paging import absolute, relative
from simlayer.core.http.routes import target_of
from simlayer.core.jsontext import NOT_JSON, Json, JsonObject, as_object
from simlayer.core.records import Action, Observation, Step
from simlayer.core.redaction import is_credential_parameter

NO_BODY: Final = object()
DIGEST: Final = "digest"  # the `etag` of a server that hashes the body; a simulation hashes its own

_MATTERS = re.compile(
    r"location|link|etag|retry-after|allow|content-(?:range|disposition|location)|www-authenticate"
    r"|(?!.*(?:rate|time|request))(?:.*-)?(?:total\w*|count|pages?|pagination|perpage|pagecount|cursor|has-?more|next)"
    r"(?:-.*)?"
)
_FIELDS = frozenset(("status", "headers", "body", "connection", "seconds"))
_TAG_HEADERS = ("etag", "if-match", "if-none-match")
_LINK = re.compile(r'\s*<([^<>]*)>\s*;\s*rel="?([\w-]+)"?\s*(?:,|$)')
_REPLY = re.compile(r'\{\s*"status"\s*:\s*([1-5]\d\d)\s*(?:\}$|,\s*"(?:headers|body|connection)"\s*:)')
# These say nothing about the call itself, so they are recorded as the faults that imitate them.
_PASSING_FAILURES = {401: "auth_expired", 429: "rate_limit", 502: "error", 503: "error", 504: "timeout"}


class HttpReply(NamedTuple):
    status: int
    headers: JsonObject
    body: Json


def http_reply(status: int, body: Json = NO_BODY, headers: JsonObject | None = None) -> Observation:
    """The reply with these parts. From 400 on it is an error."""
    data: JsonObject = {"status": status, **({"headers": headers} if headers else {})}
    if body is not NO_BODY:
        data["body"] = body
    return Observation(jsontext.dumps(data).decode(), is_error=status >= 400)


def parse_reply(reply: Observation) -> HttpReply:
    """Any other text than a whole reply is a body alone: of a 200, or if it is flagged as an error, of a 400."""
    return _parts(reply, jsontext.parsed(reply.text))


def _parts(reply: Observation, data: Json) -> HttpReply:
    if isinstance(data, dict) and data.keys() <= _FIELDS and _is_status(data.get("status")):
        headers = {name.lower(): value for name, value in as_object(data.get("headers")).items() if value is not None}
        return HttpReply(data["status"], headers, data.get("body", NO_BODY))
    status = 400 if reply.is_error else 200
    if data is not NOT_JSON or not reply.text:
        return HttpReply(status, {}, data if reply.text else NO_BODY)
    return HttpReply(status, {"content-type": "text/plain; charset=utf-8"}, reply.text)


def completed(reply: Observation) -> Observation:
    """What a rule, a Python tool or a model gave, as a whole reply whose error flag agrees with its status."""
    if (status := status_of(reply.text)) is None:
        status, headers, body = parse_reply(reply)
        reply = replace(reply, text=http_reply(status, body, headers).text)
    return reply if reply.is_error == (status >= 400) else replace(reply, is_error=status >= 400)


def status_of(text: str) -> int | None:
    """The status that a whole reply begins with, without parsing the rest."""
    return int(found[1]) if (found := _REPLY.match(text)) else None


def to_observation(response: Response, origin: str, query: Query = ()) -> Observation:
    """The reply that `origin` gave to a request with this query, with the headers that matter."""
    names = sorted(filter(_MATTERS.fullmatch, {name.lower() for name, value in response.headers if value}))
    headers = relative({name: decode_header(name, header(response.headers, name), origin) for name in names}, query)
    if "etag" in headers and any(digest in str(headers["etag"]) for digest in _digests(response.body)):
        headers["etag"] = DIGEST
    body = NO_BODY
    if response.body:
        body, content_type = decode_body(response.body, header(response.headers, "content-type"), origin)
        headers |= {"content-type": content_type} if content_type else {}
    return http_reply(response.status, body, headers)


def to_step(action: Action, response: Response, origin: str) -> Step:
    """A real exchange as an episode's step."""
    step = Step.of(action, to_observation(response, origin, target_of(action)[2]))
    kind = _PASSING_FAILURES.get(response.status)
    sent = as_object(action.arguments.get("body"))
    if kind is None or (kind == "auth_expired" and any(is_credential_parameter(name, "") for name in sent)):
        return step  # the refusal of a login is its answer
    return replace(step, fault={"kind": kind, "applied": False})


def to_response(reply: Observation, url: str) -> Response:
    """What the client that asked for `url` gets for a reply."""
    origin = origin_of(url)
    whole = jsontext.parsed(reply.text)
    status, given, data = _parts(reply, whole)
    headers = {name: encode_header(name, value, origin) for name, value in absolute(given, url).items()}
    body = b""
    if status not in (204, 304):
        if data is not NO_BODY:
            body, headers["content-type"] = encode_body(data, headers.get("content-type", ""), origin)
        headers["content-length"] = str(len(body))
    if given.get("etag") == DIGEST:
        headers["etag"] = f'W/"{hashlib.sha256(body).hexdigest()[:32]}"'
    outer = {} if data is whole else as_object(whole)
    failure = outer.get("connection") if outer.get("connection") in ("stall", "drop", "cut") else None
    if failure == "cut":
        headers["content-length"] = str(2 * len(body) + 1)
    return Response(status, list(headers.items()), body, failure, outer.get("seconds", 0.0))


def decode_header(name: str, value: str, origin: str) -> Json:
    """A header's value as data: a number as one, an entity tag without its quotes, and `Link` by its relations."""
    value = readdress(value, origin, ADDRESS)
    if name == "link" and not _LINK.sub("", value):
        links = _LINK.findall(value)
        return by_relation if len(by_relation := {relation: url for url, relation in links}) == len(links) else value
    return typed(value[1:-1] if name in _TAG_HEADERS and re.fullmatch(r'"[^"]+"', value) else value)


def encode_header(name: str, value: Json, origin: str) -> str:
    """The reverse of `decode_header`. What a header cannot hold, such as a line break, is percent-encoded."""
    if name == "link" and isinstance(value, dict):
        value = ", ".join(f'<{url}>; rel="{relation}"' for relation, url in value.items() if url)
    text = untyped(value)
    if name in _TAG_HEADERS and text != "*" and '"' not in text:
        text = f'"{text}"'
    return re.sub(r"[^ -~]+", lambda found: quote(found[0], errors="replace"), readdress(text, ADDRESS, origin)).strip()


def _is_status(value: Json) -> bool:
    return type(value) is int and 200 <= value < 600


def _digests(body: bytes) -> Iterator[str]:
    """How the usual frameworks begin to spell a hash of the body."""
    for algorithm in ("md5", "sha1", "sha256"):
        digest = hashlib.new(algorithm, body, usedforsecurity=False).digest()
        yield from (digest.hex()[:20], base64.b64encode(digest).decode()[:20])
