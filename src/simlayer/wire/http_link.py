"""A `Link` to a streamable HTTP server, in either protocol era."""

import asyncio
import logging
import queue
import threading
from collections.abc import Coroutine, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import httpx2

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.wire import jsonrpc
from simlayer.wire.events import read_events
from simlayer.wire.http_client import (
    SESSION_HEADER,
    VERSION_HEADER,
    describe_connection_error,
    http_client,
    is_answer,
    is_event_stream,
    public_name,
    routing_headers,
)
from simlayer.wire.jsonrpc import RequestId, fields

log = logging.getLogger(__name__)

_MAX_RECONNECTS = 3


@dataclass
class _Stream:
    """The requests that a response has yet to answer, and how to resume it if it breaks."""

    waiting: dict[RequestId, JsonObject]
    last_event: str | None = None
    retry_seconds: float = 0.25


class HttpLink:
    """Each message is a POST, and replies are handed on as they come. It runs an event loop on a thread of its own."""

    def __init__(self, url: str, headers: Mapping[str, str]) -> None:
        self.failure: str | None = None
        self._url = url
        self._headers = {"accept": "application/json, text/event-stream"} | {k.lower(): v for k, v in headers.items()}
        self._client = http_client(url)
        self._schemas: dict[str, Json] = {}
        self._modern: str | None = None
        self._streams: dict[RequestId, tuple[_Stream, asyncio.Task[None]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._outbox: asyncio.Queue[bytes] = asyncio.Queue()
        self._inbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._stop = asyncio.Event()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def send(self, raw: bytes) -> None:
        with suppress(RuntimeError):  # the loop is closed
            self._loop.call_soon_threadsafe(self._outbox.put_nowait, raw)

    def lines(self) -> Iterator[bytes]:
        return iter(self._inbox.get, None)

    def finish(self) -> None:
        """Does nothing: HTTP has no way to say that no more will be sent."""

    def close(self, grace: float = 2.0) -> None:
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    def _run(self) -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(self._main())
        finally:
            self._inbox.put(None)

    async def _main(self) -> None:
        async with self._client:
            self._spawn(self._dispatch())
            await self._stop.wait()
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            if SESSION_HEADER in self._headers and not self.failure:
                with suppress(httpx2.HTTPError):
                    await self._client.delete(self._url, headers=self._headers, timeout=1)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _dispatch(self) -> None:
        while True:
            raw = await self._outbox.get()
            messages = jsonrpc.messages(raw)
            first = messages[0] if messages else {}
            if first.get("method") == "initialize":
                self._modern = None
                self._headers = {k: v for k, v in self._headers.items() if k not in (SESSION_HEADER, VERSION_HEADER)}
            self._modern = jsonrpc.modern_version(first) or self._modern
            if (cancelled := jsonrpc.cancelled_id(first)) is not None:
                if cancelled in self._streams:
                    stream, task = self._streams[cancelled]
                    stream.waiting.pop(cancelled, None)
                    if self._modern:  # that era cancels by hanging up
                        task.cancel()
                if self._modern:
                    continue
            stream = _Stream({n: m for m in messages if (n := jsonrpc.request_id(m)) is not None})
            routing = routing_headers(first, self._modern, self._schemas) if self._modern and "method" in first else {}
            task = self._spawn(self._post(raw, routing, stream))
            self._streams |= dict.fromkeys(stream.waiting, (stream, task))
            # Requests run side by side, but nothing may overtake the handshake.
            if first.get("method") in ("initialize", "notifications/initialized"):
                await asyncio.wait([task])
            if first.get("method") == "notifications/initialized":
                self._spawn(self._listen())

    async def _post(self, raw: bytes, routing: dict[str, str], stream: _Stream) -> None:
        numbers = list(stream.waiting)
        problem = f"simlayer: {public_name(self._url)} ended its response without an answer"
        try:
            try:
                await self._fetch("POST", {"content-type": "application/json"} | routing, raw, stream)
            except httpx2.HTTPError as error:
                problem = describe_connection_error(self._url, error)
            await self._resume(stream)
        except Exception as error:  # whatever went wrong, the client must not be left waiting
            problem = describe_connection_error(self._url, error)
        finally:
            for number in numbers:
                self._streams.pop(number, None)
        for number in stream.waiting:
            self._inbox.put(jsontext.dumps(jsonrpc.transport_error(number, problem)))

    async def _resume(self, stream: _Stream) -> None:
        """A server may close a stream that it has given event ids, and go on with it on a GET."""
        tries = 0
        while stream.waiting and (before := stream.last_event) and tries < _MAX_RECONNECTS:
            await asyncio.sleep(stream.retry_seconds)
            if not await self._fetch("GET", {"last-event-id": before}, None, stream):
                return
            tries = tries + 1 if stream.last_event == before else 0

    async def _listen(self) -> None:
        """Keeps open the stream on which the server sends messages unasked, if it offers one."""
        stream, failures = _Stream({}, retry_seconds=1), 0
        while failures < _MAX_RECONNECTS:
            try:
                resume = {"last-event-id": stream.last_event} if stream.last_event else {}
                if not await self._fetch("GET", resume, None, stream):
                    return
                failures = 0
            except httpx2.HTTPError:
                failures += 1
            await asyncio.sleep(stream.retry_seconds)

    async def _fetch(self, method: str, headers: dict[str, str], body: bytes | None, stream: _Stream) -> bool:
        """Hand on what one response holds, and say whether it was an event stream."""
        async with self._client.stream(method, self._url, headers=self._headers | headers, content=body) as response:
            if not response.is_success:
                if method == "POST":
                    self._report_refusal(response, await response.aread(), stream)
                return False
            if SESSION_HEADER in response.headers:
                self._headers.setdefault(SESSION_HEADER, response.headers[SESSION_HEADER])
            if not is_event_stream(response):
                self._deliver(await response.aread(), stream)
                return False
            asked = bool(stream.waiting)
            async for event in read_events(response.aiter_bytes()):
                stream.last_event = event.id or stream.last_event
                stream.retry_seconds = event.retry_seconds or stream.retry_seconds
                self._deliver(event.data, stream)
                if asked and not stream.waiting:
                    break
            return True

    def _deliver(self, raw: bytes, stream: _Stream) -> None:
        if not (messages := jsonrpc.messages(raw)):
            return
        for message in messages:
            if (number := jsonrpc.response_id(message)) is not None:
                owner = self._streams[number][0] if number in self._streams else stream
                self._learn(owner.waiting.pop(number, {}).get("method"), fields(message, "result"))
        # JSON holds a raw line break only as white space, and a stdio client needs one line.
        self._inbox.put(raw.strip().replace(b"\n", b" ").replace(b"\r", b" "))

    def _learn(self, method: str | None, result: JsonObject) -> None:
        """Keeps what later requests need for their headers: the protocol version and the tools' schemas."""
        if method == "initialize" and isinstance(result.get("protocolVersion"), str):
            self._headers[VERSION_HEADER] = result["protocolVersion"]
        elif method == "tools/list" and isinstance(result.get("tools"), list):
            self._schemas |= {str(t.get("name")): t.get("inputSchema") for t in result["tools"] if isinstance(t, dict)}

    def _report_refusal(self, response: httpx2.Response, body: bytes, stream: _Stream) -> None:
        reply = next(iter(jsonrpc.messages(body)), {})
        if is_answer(response.status_code, body) and jsonrpc.response_id(reply) in stream.waiting:
            self._deliver(body, stream)
            return
        error = fields(reply, "error")
        problem = f"simlayer: {public_name(self._url)} answered HTTP {response.status_code}"
        problem += f": {error['message']}" if "message" in error else ""
        problem += "; it needs credentials in a header" if response.status_code == 401 else ""
        if not stream.waiting:
            log.warning("%s", problem.removeprefix("simlayer: "))
        while stream.waiting:
            number, _ = stream.waiting.popitem()
            self._inbox.put(jsontext.dumps(jsonrpc.http_refusal(number, problem, error)))
        if response.status_code == 404 and SESSION_HEADER in response.request.headers:
            # A client on stdio gets a new session only by starting its server again.
            self.failure = f"{public_name(self._url)} has ended the session"
            self._stop.set()
