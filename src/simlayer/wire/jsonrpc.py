"""JSON-RPC as MCP uses it, in both eras: the `initialize` handshake, and the per-request envelope of 2026-07-28."""

from typing import Final

from simlayer.core import jsontext
from simlayer.core.errors import SimlayerError
from simlayer.core.jsontext import Json, JsonObject, as_object

HANDSHAKE_VERSIONS: Final = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
MODERN_VERSIONS: Final = ("2026-07-28",)

VERSION_KEY: Final = "io.modelcontextprotocol/protocolVersion"
CLIENT_INFO_KEY: Final = "io.modelcontextprotocol/clientInfo"
CLIENT_CAPABILITIES_KEY: Final = "io.modelcontextprotocol/clientCapabilities"
SERVER_INFO_KEY: Final = "io.modelcontextprotocol/serverInfo"

PARSE_ERROR: Final = -32700
INVALID_REQUEST: Final = -32600
METHOD_NOT_FOUND: Final = -32601
INVALID_PARAMS: Final = -32602
INTERNAL_ERROR: Final = -32603
CONNECTION_CLOSED: Final = -32000
HEADER_MISMATCH: Final = -32020
UNSUPPORTED_VERSION: Final = -32022

RequestId = str | int | float

_TRANSPORT: Final = {"simlayer": "transport"}


class ServerError(SimlayerError):
    """The real server died, could not be reached, or did not answer."""


def request(request_id: RequestId, method: str, params: JsonObject) -> JsonObject:
    return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}


def notification(method: str, params: JsonObject | None = None) -> JsonObject:
    return {"jsonrpc": "2.0", "method": method, **({} if params is None else {"params": params})}


def result(request_id: Json, value: Json) -> JsonObject:
    return {"jsonrpc": "2.0", "id": request_id, "result": value}


def error(request_id: Json, code: int, message: str, data: Json = None) -> JsonObject:
    details = {} if data is None else {"data": data}
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message, **details}}


def transport_error(request_id: Json, message: str) -> JsonObject:
    """The reply to a request that the server never answered. It is marked, so that nobody takes it for the server's."""
    return error(request_id, CONNECTION_CLOSED, message, _TRANSPORT)


def http_refusal(request_id: Json, message: str, said: JsonObject) -> JsonObject:
    """A transport error that keeps the code and data of the server's error `said`, which a client may act on."""
    data = said.get("data")
    details = data if isinstance(data, dict) else {} if data is None else {"data": data}
    return error(request_id, said.get("code", INTERNAL_ERROR), message, details | _TRANSPORT)


def is_transport_error(response: JsonObject) -> bool:
    return "error" in response and _TRANSPORT.items() <= fields(fields(response, "error"), "data").items()


def messages(raw: bytes) -> list[JsonObject]:
    """The message in `raw`, or those of a batch. Anything else gives none."""
    try:
        value = jsontext.loads(raw)
    except ValueError:
        try:
            value = jsontext.loads(raw.decode(errors="replace"))
        except ValueError:
            return []
    return [m for m in (value if isinstance(value, list) else (value,)) if _is_message(m)]


def _is_message(value: Json) -> bool:
    if not isinstance(value, dict):
        return False
    return "jsonrpc" in value or ("id" in value and ("result" in value or "error" in value))


def id_of(message: JsonObject, key: str = "id") -> RequestId | None:
    value = message.get(key)
    return value if isinstance(value, str | int | float) else None


def request_id(message: JsonObject) -> RequestId | None:
    """The id, if the message is a request."""
    return id_of(message) if "method" in message else None


def response_id(message: JsonObject) -> RequestId | None:
    """The id, if the message is a response."""
    return None if "method" in message else id_of(message)


def cancelled_id(message: JsonObject) -> RequestId | None:
    """The id of the request that the message cancels."""
    return id_of(fields(message, "params"), "requestId") if message.get("method") == "notifications/cancelled" else None


def fields(message: JsonObject, key: str) -> JsonObject:
    """The object under `key`; an empty one if the peer sent something else."""
    return as_object(message.get(key))


def modern_version(message: JsonObject) -> str | None:
    """The protocol version in a request's envelope. Requests of the handshake era have none."""
    version = fields(fields(message, "params"), "_meta").get(VERSION_KEY)
    return version if isinstance(version, str) else None
