"""A request as a call of its route, and back. Credentials are no part of a call."""

import base64
import re
import zlib
from contextlib import suppress
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from simlayer.core.http.bodies import decode_body, encode_body
from simlayer.core.http.messages import ADDRESS, Request, header, readdress
from simlayer.core.http.replies import decode_header, encode_header
from simlayer.core.http.routes import Routes, target_of
from simlayer.core.jsontext import JsonObject, as_object
from simlayer.core.records import Action
from simlayer.core.redaction import is_credential_parameter, secret_headers
from simlayer.core.redaction.credentials import is_recognizable, may_be_credential_parameter

# The headers that may change an answer. The others describe the client, the connection or the caller's credentials.
_MATTERS = re.compile(
    r"if-(?:match|none-match|modified-since)|prefer|range|depth|destination|sudo|x-amz-target|x-http-method-override|(?:.*-)?"
    r"(?:idempotency-key|api-version|(?:tenant|account|workspace|organization|org|project)(?:-id)?)"
)
_SHORTEST_SECRET = 6  # a shorter one cannot be told from ordinary data
_LARGEST_BODY = 64 * 2**20  # bytes, once it is decompressed
_NO_ROUTES = Routes()


def to_action(request: Request, routes: Routes = _NO_ROUTES, server: str | None = None) -> Action:
    """The path's and the query's values are plain arguments, beside `body` and `headers`."""
    url, origin = urlsplit(request.url), request.origin
    pairs = parse_qsl(readdress(url.query, origin, ADDRESS), keep_blank_values=True)
    query = [(name, value) for name, value in pairs if not is_credential_parameter(name, value)]
    given = ((name.lower(), value) for name, value in request.headers)
    headers = {name: decode_header(name, value, origin) for name, value in given if _matters(name, value)}
    rest: JsonObject = {}
    if request.body:
        rest["body"], content_type = decode_body(_inflated(request), header(request.headers, "content-type"), origin)
        headers |= {"content-type": content_type} if content_type else {}
    if headers:
        rest["headers"] = dict(sorted(headers.items()))
    return routes.call(request.method.upper(), url.path, query, rest, server)


def to_request(action: Action, origin: str) -> Request:
    """The request that a call of a route stands for, addressed to `origin`."""
    method, path, query = target_of(action)
    given = as_object(action.arguments.get("headers"))
    headers = {name.lower(): encode_header(name.lower(), value, origin) for name, value in given.items()}
    body = b""
    if "body" in action.arguments:
        body, headers["content-type"] = encode_body(action.arguments["body"], headers.get("content-type", ""), origin)
    encoded = readdress(urlencode(query, errors="replace"), ADDRESS, origin)
    return Request(method, origin + path + (f"?{encoded}" if query else ""), list(headers.items()), body)


def credentials_of(request: Request) -> list[str]:
    """Give them to the recorder's `remember`. `to_action` leaves most of them out, but a reply may repeat them."""
    url = urlsplit(request.url)
    found = secret_headers(request.headers)
    found += [value for name, value in parse_qsl(url.query) if may_be_credential_parameter(name, value)]
    found.append(unquote(url.password or url.username or ""))
    scheme, _, encoded = header(request.headers, "authorization").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = base64.b64decode(encoded).decode().partition(":")
            # Some APIs take their key as the user's name. An ordinary word may also be data, which must stay.
            found += filter(is_recognizable, [password or user])
    return [secret for secret in found if len(secret) >= _SHORTEST_SECRET]


def _matters(name: str, value: str) -> bool:
    if name == "accept":
        return "json" not in value and "*/*" not in value
    return _MATTERS.fullmatch(name) is not None


def _inflated(request: Request) -> bytes:
    if header(request.headers, "content-encoding").lower() in ("gzip", "deflate"):
        with suppress(zlib.error):
            return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(request.body, _LARGEST_BODY)
    return request.body
