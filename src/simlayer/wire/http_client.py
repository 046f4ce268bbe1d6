"""What every HTTP connection to a real server shares: the client, and the headers that mirror a request's body."""

import base64
from collections.abc import Iterator
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx2

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.wire import jsonrpc
from simlayer.wire.jsonrpc import fields
from simlayer.wire.loopback import is_loopback

SESSION_HEADER = "mcp-session-id"
VERSION_HEADER = "mcp-protocol-version"

_NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}


def http_client(url: str) -> httpx2.AsyncClient:
    """A client that waits as long as a tool takes, keeps no cookies, and follows redirects only within the origin."""
    target = httpx2.URL(url)

    async def stay_on_origin(request: httpx2.Request) -> None:
        # Our headers hold credentials for this server alone.
        if (request.url.scheme, request.url.host, request.url.port) != (target.scheme, target.host, target.port):
            raise httpx2.RequestError(f"it redirects to {public_name(str(request.url))}; use that address instead")

    return httpx2.AsyncClient(
        timeout=httpx2.Timeout(None, connect=30),
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=2),
        follow_redirects=True,
        event_hooks={"request": [stay_on_origin]},
        trust_env=not is_loopback(target.host),
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=())),
    )


def public_name(url: str) -> str:
    """The URL's origin, for messages. The rest of an address may hold a credential."""
    parts = httpx2.URL(url)
    return f"{parts.scheme}://{parts.netloc.decode()}"


def describe_connection_error(url: str, error: Exception) -> str:
    return f"simlayer: the connection to {public_name(url)} failed: {str(error) or type(error).__name__}"


def is_event_stream(response: httpx2.Response) -> bool:
    return bool(response.headers.get("content-type", "").lower().startswith("text/event-stream"))


def is_answer(status: int, body: bytes) -> bool:
    """Whether a response answers the request itself, and is not a refusal to consider it.

    A bad credential, a rate limit, an ended session or a gateway's failure says nothing about a tool, even in the form
    of a JSON-RPC error. But 2026-07-28 gives an HTTP status to two errors that are about the request.
    """
    if httpx2.codes.is_success(status):
        return True
    errors = [(status, fields(message, "error").get("code")) for message in jsonrpc.messages(body)]
    return any(error in ((400, jsonrpc.INVALID_PARAMS), (404, jsonrpc.METHOD_NOT_FOUND)) for error in errors)


def routing_headers(request: JsonObject, version: str, schemas: dict[str, Json]) -> dict[str, str]:
    """The headers that 2026-07-28 requires of a request. `schemas` are the tools' input schemas, by name."""
    method, params = str(request.get("method")), fields(request, "params")
    headers = {VERSION_HEADER: _encode_header(version), "mcp-method": _encode_header(method)}
    if isinstance(name := params.get(_NAMED_BY.get(method, "taskId")), str):
        headers["mcp-name"] = _encode_header(name)
        if method == "tools/call":
            headers |= _parameter_headers(schemas.get(name), params.get("arguments"))
    return headers


def _parameter_headers(schema: Json, value: Json) -> Iterator[tuple[str, str]]:
    if not isinstance(schema, dict):
        return
    if isinstance(value, dict):
        for name, part in fields(schema, "properties").items():
            yield from _parameter_headers(part, value.get(name))
    elif "x-mcp-header" in schema and isinstance(value, str | int | float):
        text = value if isinstance(value, str) else jsontext.dumps(value).decode()
        yield f"mcp-param-{schema['x-mcp-header']}", _encode_header(text)


def _encode_header(value: str) -> str:
    if value.isascii() and value.isprintable() and value == value.strip() and not value.startswith("=?base64?"):
        return value
    return f"=?base64?{base64.b64encode(value.encode(errors='replace')).decode()}?="
