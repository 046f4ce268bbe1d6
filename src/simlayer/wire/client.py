"""A small MCP client for both protocol eras. It offers the server no sampling, elicitation or roots."""

import itertools
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from importlib.metadata import version

from simlayer.core import jsontext
from simlayer.core.jsontext import JsonObject
from simlayer.wire import jsonrpc
from simlayer.wire.jsonrpc import RequestId, ServerError, fields
from simlayer.wire.link import Link, read_messages

_MAX_ROUNDS = 100
_MAX_PAGES = 10_000


class McpClient:
    """A client that threads may share. Methods raise `ServerError` when the server is gone or silent for `timeout`."""

    def __init__(self, link: Link, *, timeout: float | None, notified: Callable[[str], None]) -> None:
        """Connects. `notified` is called with the method of each notification."""
        self._link, self._timeout, self._notified = link, timeout, notified
        self._numbers = itertools.count(1)
        self._waiting: dict[RequestId, Future[JsonObject]] = {}
        self._ended: str | None = None
        self._envelope: JsonObject = {}
        threading.Thread(target=self._read, daemon=True).start()
        try:
            self.greeting = self._greet()  # the method that opened the connection, and its result
        except BaseException:
            link.close(grace=0)
            raise

    def ask(self, method: str, params: JsonObject, *, cancel: "Future[None] | None" = None) -> JsonObject:
        """The server's response, be it a result or an error. Cancelling `cancel` withdraws the request."""
        state: JsonObject = {}
        for _ in range(_MAX_ROUNDS):
            response = self._exchange(method, params | state, cancel)
            if jsonrpc.is_transport_error(response):
                raise ServerError(response["error"]["message"])
            result = fields(response, "result")
            if result.get("resultType") != "input_required":
                return response
            if result.get("inputRequests"):
                raise ServerError(f"the server asks for input during {method}; record it with a client that gives it")
            state = {"requestState": result["requestState"]} if "requestState" in result else {}
            time.sleep(0.05)
        raise ServerError(f"the server put off {method} {_MAX_ROUNDS} times")

    def list_all(self, method: str, key: str) -> list[JsonObject]:
        """Every page of a list, each item once. A server without the method has nothing to list.

        An empty cursor is a cursor. Some servers mean "no more" by it: they then refuse it, or start the list again.
        """
        items: dict[str, JsonObject] = {}
        cursor, used = None, set[str]()
        while len(used) < _MAX_PAGES:
            response = self.ask(method, {} if cursor is None else {"cursor": cursor})
            error, page = fields(response, "error"), fields(response, "result")
            if "error" in response and error.get("code") != jsonrpc.METHOD_NOT_FOUND and cursor != "":
                raise ServerError(f"the server refused {method}: {error.get('message')}")
            items |= {jsontext.canonical(item): item for item in page.get(key) or () if isinstance(item, dict)}
            if (cursor := page.get("nextCursor")) is None or (seen := jsontext.canonical(cursor)) in used:
                return list(items.values())
            used.add(seen)
        raise ServerError(f"the server's {method} did not end within {_MAX_PAGES:,} pages")

    def close(self) -> None:
        self._ended = self._ended or "the connection to the server is closed"
        self._link.close()

    def _greet(self) -> tuple[str, JsonObject]:
        # The handshake comes first: some servers of its era exit on a method that they do not know.
        info = {"name": "simlayer", "version": version("simlayer")}
        offer = {"protocolVersion": jsonrpc.HANDSHAKE_VERSIONS[-1], "capabilities": {}, "clientInfo": info}
        handshake = self._exchange("initialize", offer, None)
        if "result" in handshake:
            self._send(jsonrpc.notification("notifications/initialized"))
            return "initialize", fields(handshake, "result")
        self._envelope = {
            jsonrpc.VERSION_KEY: jsonrpc.MODERN_VERSIONS[-1],
            jsonrpc.CLIENT_INFO_KEY: info,
            jsonrpc.CLIENT_CAPABILITIES_KEY: {},
        }
        if "result" in (discovery := self._exchange("server/discover", {}, None)):
            return "server/discover", fields(discovery, "result")
        raise ServerError(f"cannot connect: {fields(handshake, 'error').get('message')}")

    def _exchange(self, method: str, params: JsonObject, cancel: "Future[None] | None") -> JsonObject:
        number = next(self._numbers)
        reply = self._waiting[number] = Future()
        try:
            if self._ended:
                raise ServerError(self._ended)
            self._send(
                jsonrpc.request(number, method, params | {"_meta": self._envelope} if self._envelope else params)
            )
            if cancel is not None:
                cancel.add_done_callback(lambda _: reply.cancel())
            return reply.result(self._timeout)
        except TimeoutError:
            raise ServerError(f"the server did not answer {method} within {self._timeout:g} s") from None
        finally:
            del self._waiting[number]
            if reply.cancel() and not self._ended and method != "initialize":
                self._send(jsonrpc.notification("notifications/cancelled", {"requestId": number}))

    def _send(self, message: JsonObject) -> None:
        self._link.send(jsontext.dumps(message))

    def _read(self) -> None:
        for _, found in read_messages(self._link):
            for message in found:
                self._receive(message)
        self._ended = self._ended or self._link.failure or "the server closed the connection"
        for reply in list(self._waiting.values()):
            with suppress(InvalidStateError):
                reply.set_exception(ServerError(self._ended))

    def _receive(self, message: JsonObject) -> None:
        if (number := jsonrpc.response_id(message)) is not None:
            with suppress(KeyError, InvalidStateError):  # it was given up
                self._waiting[number].set_result(message)
        elif (number := jsonrpc.request_id(message)) is not None:
            refusal = jsonrpc.error(number, jsonrpc.METHOD_NOT_FOUND, "Method not found")
            answer = jsonrpc.result(number, {}) if message["method"] == "ping" else refusal
            # Reading must go on while this waits behind a long write.
            threading.Thread(target=self._send, args=(answer,), daemon=True).start()
        elif "method" in message:
            self._notified(message["method"])
