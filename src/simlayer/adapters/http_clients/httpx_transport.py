"""Intercepting `httpx`, or its fork `httpx2`, at its transport. Redirects, retries and hooks lie above, so they run."""

from collections.abc import Iterator
from contextlib import aclosing, closing
from types import ModuleType
from typing import Any

from simlayer.adapters.http_clients.interception import Recorder, Simulator, address_of, find
from simlayer.core.http import Request, Response
from simlayer.wire.http_client import is_event_stream


def replacements(httpx: ModuleType) -> Iterator[tuple[type, str, object]]:
    """Each class, the name of its method, and what takes the method's place."""
    send, asend = httpx.HTTPTransport.handle_request, httpx.AsyncHTTPTransport.handle_async_request

    class Body(httpx.SyncByteStream, httpx.AsyncByteStream):  # type: ignore[name-defined,misc]
        def __init__(self, data: bytes, is_cut: bool = False) -> None:
            self._data, self._is_cut = data, is_cut

        def __iter__(self) -> Iterator[bytes]:
            yield self._data
            if self._is_cut:
                raise httpx.RemoteProtocolError("peer closed connection without sending complete message body")

        async def __aiter__(self) -> Any:
            for chunk in self:
                yield chunk

    def simulated(request: Any, reply: Response) -> Any:
        patience = request.extensions.get("timeout", {}).get("read")
        if reply.failure == "stall" and patience is not None and patience <= reply.seconds:
            raise httpx.ReadTimeout("timed out", request=request)
        if reply.failure in ("stall", "drop"):
            raise httpx.RemoteProtocolError("Server disconnected without sending a response.", request=request)
        return httpx.Response(
            reply.status, headers=list(reply.headers), stream=Body(reply.body, reply.failure == "cut")
        )

    def recorded(recorder: Recorder, request: Any, real: Any, raw: bytes) -> Any:
        body = raw and httpx.Response(200, headers=real.headers, content=raw).content
        recorder.write(_request(request), Response(real.status_code, real.headers.multi_items(), body))
        return httpx.Response(real.status_code, headers=real.headers, stream=Body(raw), extensions=real.extensions)

    def handle_request(transport: Any, request: Any) -> Any:
        if (found := find(address_of(str(request.url)))) is None:
            return send(transport, request)
        request.read()
        if isinstance(found, Simulator):
            return simulated(request, found.respond(_request(request)))
        if is_event_stream(real := send(transport, request)):
            return real
        with closing(real):
            return recorded(found, request, real, b"".join(real.stream))

    async def handle_async_request(transport: Any, request: Any) -> Any:
        if (found := find(address_of(str(request.url)))) is None:
            return await asend(transport, request)
        await request.aread()
        if isinstance(found, Simulator):
            return simulated(request, await found.arespond(_request(request)))
        if is_event_stream(real := await asend(transport, request)):
            return real
        async with aclosing(real):
            return recorded(found, request, real, b"".join([chunk async for chunk in real.stream]))

    yield httpx.HTTPTransport, "handle_request", handle_request
    yield httpx.AsyncHTTPTransport, "handle_async_request", handle_async_request


def _request(request: Any) -> Request:
    return Request(request.method, str(request.url), request.headers.multi_items(), request.content)
