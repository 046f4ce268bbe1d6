"""MCP's methods, in the era of the `initialize` handshake and in that of 2026-07-28. No transport shows here."""

from msgspec import Struct

from simlayer.core.errors import ModelError
from simlayer.core.jsontext import Json, JsonObject
from simlayer.domains.mcp.catalog import LISTS
from simlayer.domains.mcp.results import to_result
from simlayer.serve.host import LiveEpisode
from simlayer.serve.surface import Surface
from simlayer.wire import jsonrpc
from simlayer.wire.jsonrpc import HANDSHAKE_VERSIONS, INVALID_PARAMS, INVALID_REQUEST, MODERN_VERSIONS, fields

_RESOURCE_NOT_FOUND = -32002  # in the handshake era
_ACKNOWLEDGED = ("ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe")
_CACHEABLE = frozenset({"server/discover", "tools/list", "resources/read", *LISTS})
_SUBJECTS = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}

_NAME_THE_EPISODE = (
    "simlayer: this call changes state, and a client without a session has none to keep it in; "
    "name the episode with `?episode=NAME` in the URL, or with the header `Simlayer-Episode`"
)


class Caller(Struct):
    """Whom a message came from. A `nameless` one has neither a session nor a named episode: it is gone after this."""

    surface: Surface
    episode: LiveEpisode
    nameless: bool = False


class _RequestError(Exception):
    def __init__(self, code: int, message: str, data: Json = None) -> None:
        self.error = jsonrpc.error(None, code, message, data)["error"]


def request_subject(message: JsonObject) -> Json:
    """The tool, prompt or resource that a request is about."""
    return fields(message, "params").get(_SUBJECTS.get(str(message.get("method")), ""))


def check_message(message: Json) -> JsonObject | None:
    """Return the error response if this is no JSON-RPC message, or has a bad 2026-07-28 envelope."""
    if not isinstance(message, dict):
        return jsonrpc.error(None, INVALID_REQUEST, "Invalid request: a message is a JSON object")
    if "method" not in message and ("result" in message or "error" in message):
        return None
    number = jsonrpc.id_of(message)
    bad_id = "id" in message and (number is None or isinstance(number, bool))
    if message.get("jsonrpc") != "2.0" or not isinstance(message.get("method"), str) or bad_id:
        problem = 'it needs "jsonrpc": "2.0", a "method", and an "id" that is text or a number'
        return jsonrpc.error(None if bad_id else number, INVALID_REQUEST, f"Invalid request: {problem}")
    if number is None:
        return None
    if not isinstance(message.get("params"), dict | None):
        return jsonrpc.error(number, INVALID_PARAMS, "Invalid params: they must be an object")
    meta = fields(fields(message, "params"), "_meta")
    if jsonrpc.VERSION_KEY not in meta and message["method"] != "server/discover":
        return None
    version = meta.get(jsonrpc.VERSION_KEY)
    if not isinstance(version, str) or not isinstance(meta.get(jsonrpc.CLIENT_CAPABILITIES_KEY), dict):
        needed = f"{jsonrpc.VERSION_KEY} and {jsonrpc.CLIENT_CAPABILITIES_KEY}"
        return jsonrpc.error(number, INVALID_PARAMS, f"Invalid params: _meta needs {needed}")
    return None if version in MODERN_VERSIONS else unsupported_version_error(number, version)


def unsupported_version_error(number: Json, version: str) -> JsonObject:
    versions = {"supported": [*HANDSHAKE_VERSIONS, *MODERN_VERSIONS], "requested": version}
    return jsonrpc.error(number, jsonrpc.UNSUPPORTED_VERSION, "Unsupported protocol version", versions)


async def respond(client: Caller, message: JsonObject) -> JsonObject | None:
    """The response to a message that is not `check_message`. Only requests have one."""
    if (number := jsonrpc.request_id(message)) is None:
        return None
    method, modern = message["method"], jsonrpc.modern_version(message) is not None
    try:
        if method in _SUBJECTS and not isinstance(request_subject(message), str):
            raise _RequestError(INVALID_PARAMS, f"Invalid params: {method} needs `{_SUBJECTS[method]}`, as text")
        if method == "tools/call":
            outcome = await _call(client, message["params"], modern)
        else:
            outcome = _answer(client, method, fields(message, "params"), modern)
    except _RequestError as refused:
        outcome = {"error": refused.error}
    except Exception as error:
        # A protocol error under our own name. As a tool's result, it would read as something the environment said.
        client.episode.failed(error)
        text = f"simlayer failed; this is not the environment's reply: {error}"
        kind = ModelError if isinstance(error, ModelError) else type(error)  # its subclasses are not public
        return jsonrpc.error(number, jsonrpc.INTERNAL_ERROR, text, {"simlayer": kind.__name__})
    if modern and (result := outcome.get("result")) is not None:
        meta = {**fields(result, "_meta"), jsonrpc.SERVER_INFO_KEY: client.surface.info}
        caching = {"ttlMs": 0, "cacheScope": "private"} if method in _CACHEABLE else {}
        outcome = {"result": {**result, "resultType": "complete", **caching, "_meta": meta}}
    return {"jsonrpc": "2.0", "id": number, **outcome}


async def _call(client: Caller, params: JsonObject, modern: bool) -> JsonObject:
    if not isinstance(arguments := params.get("arguments"), dict | None):
        raise _RequestError(INVALID_PARAMS, "Invalid params: `arguments` must be an object")
    if client.nameless and client.surface.writes(params["name"]):
        raise _RequestError(INVALID_REQUEST, _NAME_THE_EPISODE)
    tool, server = client.surface.target(params["name"])
    reply = await client.episode.call(tool, arguments or {}, server)
    if reply.error is not None:
        return {"error": reply.error}
    result = to_result(reply)
    if not modern and not isinstance(reply.structured, dict):  # older clients refuse anything but an object
        result.pop("structuredContent", None)
    return {"result": result}


def _answer(client: Caller, method: str, params: JsonObject, modern: bool) -> JsonObject:
    surface = client.surface
    if method == "tools/list" or method in LISTS:
        if params.get("cursor"):
            raise _RequestError(INVALID_PARAMS, "Invalid params: unknown cursor; this list has one page")
        if method == "tools/list":
            return {"result": {"tools": surface.tools(client.episode.simulation.tools, modern)}}
        return {"result": {LISTS[method][0]: surface.items(method)}}
    if method in ("resources/read", "prompts/get", "completion/complete"):
        if reply := surface.recorded(method, params):
            return reply
        if method == "prompts/get":
            raise _RequestError(INVALID_PARAMS, f"Unknown prompt: {params['name']}")
        raise _RequestError(
            INVALID_PARAMS if modern else _RESOURCE_NOT_FOUND, "Resource not found", {"uri": params["uri"]}
        )
    if method == ("server/discover" if modern else "initialize"):
        told = {"instructions": surface.instructions} if surface.instructions else {}
        return {"result": {**_versions(client, params, modern), "capabilities": surface.capabilities(modern), **told}}
    if method in _ACKNOWLEDGED and not modern:
        return {"result": {}}
    raise _RequestError(jsonrpc.METHOD_NOT_FOUND, "Method not found", method)


def _versions(client: Caller, params: JsonObject, modern: bool) -> JsonObject:
    if modern:
        # Offered only these, a client that negotiates goes on to `initialize`, and so gets a session to keep state in.
        return {"supportedVersions": [*HANDSHAKE_VERSIONS, *(() if client.nameless else MODERN_VERSIONS)]}
    asked = params.get("protocolVersion")
    agreed = asked if asked in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[-1]
    return {"protocolVersion": agreed, "serverInfo": client.surface.info}


async def respond_to_any(client: Caller, data: Json) -> Json:
    """The response to a message or a batch, whatever is wrong with it; `None` if there is nothing to send."""
    if not (isinstance(data, list) and data):
        return check_message(data) or await respond(client, data)
    return [reply for message in data if (reply := check_message(message) or await respond(client, message))] or None
