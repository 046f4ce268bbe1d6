"""The streamable HTTP transport, as an ASGI app. It belongs behind `wire.http_guard`.

Nothing is ever sent unasked, so every response is plain JSON and there is no event stream.
"""

import base64
import secrets
from urllib.parse import parse_qs

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.http import EPISODE_HEADER
from simlayer.core.jsontext import Json, JsonObject
from simlayer.serve import protocol
from simlayer.serve.config import ROUTE
from simlayer.serve.host import EpisodeExpired, LiveEpisode, LiveEpisodes, TooManyEpisodes
from simlayer.serve.protocol import Caller
from simlayer.serve.surface import Surface
from simlayer.wire import jsonrpc
from simlayer.wire.http_guard import error_response

_SESSION = "mcp-session-id"
_LONGEST_NAME = 200

Headers = dict[str, str]


class McpApp:
    """`/mcp` has all of a world's tools, and `/mcp/NAME` those of one server."""

    def __init__(self, episodes: LiveEpisodes, unnamed: str | None = None, *, only: str | None = None) -> None:
        """`unnamed` is the episode of the clients that name none. By default each session has its own.

        `only` is the episode of every request, whichever it names, and no client can end it.
        """
        self._episodes, self._unnamed, self._only = episodes, unnamed, only

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (await self._handle(scope, (await receive()).get("body", b"")))(scope, receive, send)

    async def _handle(self, scope: Scope, body: bytes) -> Response:
        path = scope["path"].rstrip("/")
        if not is_mcp_path(path):
            return error_response(404, f"nothing is at this path; the routes are {ROUTE} and {ROUTE}/SERVER")
        try:
            surface = self._episodes.host.surface(path[len(ROUTE) + 1 :] or None)
        except InputError as error:
            return error_response(404, str(error))
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        name = self._only or name_in_headers(scope) or name_in_query(scope) or self._unnamed
        if name and len(name) > _LONGEST_NAME:
            return error_response(400, f"an episode's name has at most {_LONGEST_NAME} characters")
        key = f"name {name}" if name else f"session {headers[_SESSION]}" if _SESSION in headers else None
        if self._only and scope["method"] != "POST":
            return error_response(405, "send POST; a client cannot end this episode", {"Allow": "POST"})
        if scope["method"] == "DELETE" and key:
            return Response() if self._episodes.end(key) else error_response(404, "no such episode is live")
        if scope["method"] != "POST":
            return error_response(
                405, "send POST, or DELETE with a session or an episode's name", {"Allow": "POST, DELETE"}
            )
        if not headers.get("content-type", "").lower().startswith("application/json"):
            return error_response(415, "send `Content-Type: application/json`")
        try:
            data = jsontext.loads(body)
        except ValueError as error:
            return _json(jsonrpc.error(None, jsonrpc.PARSE_ERROR, f"Parse error: {error}"), 400)
        if problem := None if isinstance(data, list) and data else _check_request(data, headers):
            return _json(problem, 400)
        return await self._post(surface, data, key, name)

    async def _post(self, surface: Surface, data: Json, key: str | None, name: str | None) -> Response:
        message = data if isinstance(data, dict) else {}
        number, modern = jsonrpc.request_id(message), jsonrpc.modern_version(message) is not None
        greeting, headers = message.get("method") in ("initialize", "server/discover"), {}
        try:
            if name and key:
                episode = self._named(key, name, data)
            elif greeting and number is not None and not modern:
                headers[_SESSION] = secrets.token_urlsafe(24)
                episode = self._episodes.begin(f"session {headers[_SESSION]}")
            elif not key:
                episode = LiveEpisode(self._episodes.host)
            elif found := self._episodes.find(key):
                episode = found
            else:
                return _error_response(number, 404, "no such session; it has ended or expired, so initialize again")
        except EpisodeExpired as error:
            # A client with a session starts again on a 404. One that names its episode has only the message to go by.
            return _error_response(
                number, 410 if name else 404, f"{error}; {'call' if name else 'initialize'} again to start anew"
            )
        except TooManyEpisodes as error:
            return _error_response(number, 503, str(error), {"Retry-After": "5"})
        reply = await protocol.respond_to_any(Caller(surface, episode, nameless=not key and not headers), data)
        if reply is None:
            return Response(status_code=202)
        unknown = modern and jsonrpc.fields(reply, "error").get("code") == jsonrpc.METHOD_NOT_FOUND
        return _json(reply, 404 if unknown else 200, headers)

    def _named(self, key: str, name: str, data: Json) -> LiveEpisode:
        """That an episode expired is told to its next tool call: a client gets over a failed greeting in silence."""
        messages = data if isinstance(data, list) else [data]
        calls = any(isinstance(message, dict) and message.get("method") == "tools/call" for message in messages)
        if not calls and self._episodes.has_expired(key):
            return LiveEpisode(self._episodes.host, name)
        return self._episodes.find(key) or self._episodes.begin(key, name)


def is_mcp_path(path: str) -> bool:
    return f"{path}/".startswith(f"{ROUTE}/")


def name_in_headers(scope: Scope) -> str:
    """The episode that a request's headers name, or an empty text."""
    headers: dict[bytes, bytes] = dict(scope["headers"])
    return (headers.get(b"simlayer-episode") or headers.get(EPISODE_HEADER.encode(), b"")).decode("latin-1")


def name_in_query(scope: Scope) -> str:
    """The episode that a request's URL names, or an empty text."""
    query: str = scope["query_string"].decode("latin-1")
    return parse_qs(query).get("episode", [""])[0]


def _check_request(data: Json, headers: Headers) -> JsonObject | None:
    """Since 2026-07-28, headers repeat what a request says, and the two must agree."""
    if not isinstance(data, dict) or (number := jsonrpc.request_id(data)) is None:
        return protocol.check_message(data)
    claimed, version = headers.get("mcp-protocol-version"), jsonrpc.modern_version(data)
    if version is not None:
        repeated = {
            "mcp-protocol-version": version,
            "mcp-method": data["method"],
            "mcp-name": protocol.request_subject(data),
        }
        for header, value in repeated.items():
            if value is not None and _decode_header(headers.get(header)) != value:
                return jsonrpc.error(number, jsonrpc.HEADER_MISMATCH, f"The header {header} does not match the request")
    elif claimed in jsonrpc.MODERN_VERSIONS and data["method"] != "initialize":
        return jsonrpc.error(number, jsonrpc.INVALID_PARAMS, f"Invalid params: _meta needs {jsonrpc.VERSION_KEY}")
    elif claimed and claimed not in jsonrpc.HANDSHAKE_VERSIONS and data["method"] != "initialize":
        return protocol.unsupported_version_error(number, claimed)
    return protocol.check_message(data)


def _decode_header(value: str | None) -> str | None:
    if value is None or not (value.startswith("=?base64?") and value.endswith("?=")):
        return value
    try:
        return base64.b64decode(value[9:-2], validate=True).decode()
    except ValueError:
        return None


def _error_response(number: Json, status: int, message: str, headers: Headers | None = None) -> Response:
    return _json(jsonrpc.error(number, jsonrpc.INVALID_REQUEST, f"simlayer: {message}"), status, headers)


def _json(reply: Json, status: int, headers: Headers | None = None) -> Response:
    return Response(jsontext.dumps(reply), status, headers, "application/json")
