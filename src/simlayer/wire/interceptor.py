"""Changing some of one client's requests and responses as they pass through a proxy."""

import logging
from typing import Protocol, cast

from simlayer.core import jsontext
from simlayer.core.jsontext import JsonObject
from simlayer.wire import jsonrpc
from simlayer.wire.jsonrpc import RequestId

log = logging.getLogger(__name__)

_MAX_PENDING = 10_000  # a cancelled request may never be answered


class Interception(Protocol):
    """What is done with one request."""

    @property
    def forward(self) -> JsonObject | None:
        """The request for the server, or `None` if it is not to get one."""

    def respond(self, response: JsonObject | None) -> tuple[JsonObject, float]:
        """The response for the client, from the server's if there is one, and the seconds to hold it back."""


class InterceptingTap(Protocol):
    """A tap that may also change a request or its response."""

    def intercept(self, request: JsonObject) -> Interception | None: ...


class Interceptor:
    """Applies a tap's interceptions to one client's messages. A message that none changes keeps its bytes."""

    def __init__(self) -> None:
        self._pending: dict[RequestId, Interception] = {}

    def outgoing(self, tap: object, raw: bytes, messages: list[JsonObject]) -> bytes | tuple[JsonObject, float]:
        """What to send to the server; or else the response, and the seconds to hold it back."""
        if not hasattr(tap, "intercept"):
            return raw
        if len(messages) != 1 or raw.lstrip()[:1] == b"[":
            if any(message.get("method") == "tools/call" for message in messages):
                log.warning("calls in a JSON-RPC batch pass without faults")
            return raw
        (request,) = messages
        if (number := jsonrpc.request_id(request)) is None or (
            interception := cast(InterceptingTap, tap).intercept(request)
        ) is None:
            return raw
        if interception.forward is None:
            return interception.respond(None)
        self._pending[number] = interception
        if len(self._pending) > _MAX_PENDING:
            self._pending.pop(next(iter(self._pending)), None)
        return raw if interception.forward is request else jsontext.dumps(interception.forward)

    def incoming(self, raw: bytes, messages: list[JsonObject]) -> tuple[bytes, list[JsonObject], float]:
        """What to give the client, raw and parsed, and the seconds to hold it back."""
        number = jsonrpc.response_id(messages[0]) if self._pending and len(messages) == 1 else None
        if number is None or (interception := self._pending.pop(number, None)) is None:
            return raw, messages, 0
        response, seconds = interception.respond(messages[0])
        return raw if response is messages[0] else jsontext.dumps(response), [response], seconds
