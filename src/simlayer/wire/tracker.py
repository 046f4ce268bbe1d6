"""Pairing requests with their responses as raw messages pass through a proxy."""

import logging
import threading
from collections.abc import Iterable
from typing import Protocol

from simlayer.core.jsontext import JsonObject
from simlayer.wire import jsonrpc
from simlayer.wire.interceptor import Interceptor
from simlayer.wire.jsonrpc import RequestId

log = logging.getLogger(__name__)

_MAX_CANCELLED = 100


class Tap(Protocol):
    """Watches one client's traffic."""

    def answered(self, request: JsonObject, response: JsonObject) -> None:
        """Called before the client gets `response`."""

    def delivered(self) -> None:
        """Called after the client was sent the responses so far."""

    def close(self) -> None: ...


class RequestTracker:
    """Matches one client's requests with their responses, and shows each pair to a tap.

    A proxy shows it each message before passing that on. Nothing that the tap does stops traffic.
    """

    def __init__(self, tap: Tap) -> None:
        self.tap = tap
        self.interceptor = Interceptor()
        self.idle = threading.Event()  # set while no request waits for its response
        self.idle.set()
        self._lock = threading.Lock()
        self._waiting: dict[RequestId, JsonObject] = {}
        self._cancelled: dict[RequestId, JsonObject] = {}

    def from_client(self, messages: Iterable[JsonObject]) -> None:
        with self._lock:
            for message in messages:
                if (number := jsonrpc.request_id(message)) is not None:
                    self._waiting[number] = message
                elif (number := jsonrpc.cancelled_id(message)) is not None and number in self._waiting:
                    self._cancelled[number] = self._waiting.pop(number)
                    if len(self._cancelled) > _MAX_CANCELLED:
                        del self._cancelled[next(iter(self._cancelled))]
            self._note_idle()

    def from_server(self, messages: Iterable[JsonObject]) -> None:
        for message in messages:
            if (number := jsonrpc.response_id(message)) is None:
                continue
            with self._lock:
                request, cancelled = self._waiting.pop(number, None), self._cancelled.pop(number, None)
            # A cancelled call that succeeded all the same took place. An error would only report the cancelling.
            request = request or (cancelled if "result" in message else None)
            if request is not None and not jsonrpc.is_transport_error(message):
                try:
                    self.tap.answered(request, message)
                except Exception:
                    log.exception("the reply to %s was passed on, but not recorded", request["method"])

    def delivered(self) -> None:
        self.tap.delivered()
        with self._lock:
            self._note_idle()

    def abandon(self, among: Iterable[RequestId] | None = None) -> list[RequestId]:
        """Stop waiting for these requests, or for all, and return those that had no response yet."""
        with self._lock:
            numbers = [n for n in (list(self._waiting) if among is None else among) if self._waiting.pop(n, None)]
            self._note_idle()
        return numbers

    def _note_idle(self) -> None:
        if self._waiting:
            self.idle.clear()
        else:
            self.idle.set()
