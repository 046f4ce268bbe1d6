"""`record --rest`: a transparent proxy to one REST API, which writes what passes as episodes."""

import asyncio
import logging
import sys
from collections.abc import AsyncIterator
from contextlib import aclosing, closing
from functools import lru_cache
from urllib.parse import urlsplit

import httpx2
from msgspec.structs import replace
from starlette.types import Receive, Scope, Send

from simlayer.core.errors import InputError
from simlayer.core.http import (
    EPISODE_HEADER,
    Request,
    Response,
    credentials_of,
    route_tool,
    to_action,
    to_request,
    to_step,
)
from simlayer.core.http.messages import Headers, header, readdress
from simlayer.core.records import Action, Step
from simlayer.domains.http.answering import response_to
from simlayer.domains.mcp.recorder import Observer
from simlayer.domains.mcp.upstream import Upstream
from simlayer.faults.live import LiveFaults, RealFaults, advance
from simlayer.storage.episode_log import EpisodeLog, RecordOptions
from simlayer.wire.http_client import describe_connection_error, http_client, is_event_stream
from simlayer.wire.http_guard import MAX_BODY, ListenOptions, serve_until_stopped
from simlayer.wire.http_proxy import HOP_BY_HOP
from simlayer.wire.rest import hang_up, own_error, read_request, refusal_of, send_head, send_response

log = logging.getLogger(__name__)

_NOT_FORWARDED = frozenset([*HOP_BY_HOP, "host", "expect", "accept-encoding", EPISODE_HEADER])
_NOT_RETURNED = frozenset([*HOP_BY_HOP, "date"])
_OPEN_EPISODES = 1000


class _Episode:
    def __init__(self, file: EpisodeLog, name: str | None, task: str | None, faults: RealFaults | None) -> None:
        self.writer = file.episode(name, "http", task=task)
        self.faults = LiveFaults(faults, []) if faults else None


class _Streaming(Exception):
    """A response that is too long to hold has been passed on as it came."""


class RestProxy:
    """An ASGI app, to run behind `http_guard`. It follows no redirect, so it reaches nothing but its upstream."""

    speaks_rest = True  # so the guard's refusals are not JSON-RPC

    def __init__(
        self,
        upstream: Upstream,
        file: EpisodeLog,
        capture: RecordOptions,
        server: str | None = None,
        observer: Observer | None = None,
        faults: RealFaults | None = None,
    ) -> None:
        self._url = url = httpx2.URL(upstream.url or "")
        if url.query:
            raise InputError("--rest takes a base URL, with no query; the client sends its own parameters")
        self._origin, self._base = f"{url.scheme}://{url.netloc.decode()}", url.raw_path.decode().rstrip("/")
        self._headers = {name.lower(): value for name, value in upstream.headers.items()}
        self._file, self._server, self._observer = file, server, observer
        self._client = http_client(str(url))
        self._unnamed = _Episode(file, capture.episode, capture.task, faults)
        self._named = lru_cache(_OPEN_EPISODES)(lambda name: _Episode(file, name, capture.task, faults))

    async def aclose(self) -> None:
        await self._client.aclose()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = await read_request(scope, receive)
        try:
            response = refusal_of(scope) or await self._exchange(request, send)
        except _Streaming:
            log.warning("a reply to %s is a stream or over %d MiB; it is not recorded", request.method, MAX_BODY >> 20)
            return None
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.DecodingError, httpx2.LocalProtocolError) as error:
            response = own_error(502, describe_connection_error(self._origin, error).removeprefix("simlayer: "))
        except httpx2.HTTPError as error:  # it may have taken the request, so the client sees what we saw
            log.warning("%s; the call is not recorded", describe_connection_error(self._origin, error))
            return await hang_up(receive, send)
        return await send_response(response, receive, send)

    async def _exchange(self, request: Request, send: Send) -> Response:
        name = header(request.headers, EPISODE_HEADER)
        episode, outgoing = self._named(name) if name else self._unnamed, self._outgoing(request)
        self._file.remember(credentials_of(outgoing))
        action = to_action(outgoing, server=self._server)
        if episode.faults is None:
            step, response = await self._forward(request, outgoing, action, send)
        else:
            step, response = await self._forward_with_faults(episode.faults, request, outgoing, action, send)
        for written in episode.writer.append([step]):
            if self._observer is not None:
                self._observer.called(episode.writer.id, written)
        return response

    def _outgoing(self, request: Request) -> Request:
        """The request as the upstream gets it. The client may give the base URL's path, or leave it out."""
        serving, target = request.origin, request.url.removeprefix(request.origin)
        if not f"{urlsplit(request.url).path}/".startswith(f"{self._base}/"):
            target = self._base + target
        left_out = _NOT_FORWARDED | self._headers.keys()
        headers = [
            (name, readdress(value, serving, self._origin)) for name, value in request.headers if name not in left_out
        ]
        # Only a compression that can be read here.
        headers.append(
            ("accept-encoding", "gzip" if "gzip" in header(request.headers, "accept-encoding") else "identity")
        )
        url, body = (
            self._origin + readdress(target, serving, self._origin),
            _readdressed(request.body, serving, self._origin),
        )
        return Request(request.method, url, [*headers, *self._headers.items()], body)

    async def _forward(self, request: Request, outgoing: Request, action: Action, send: Send) -> tuple[Step, Response]:
        """The step to record, and the response for the client."""
        headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in outgoing.headers]
        # The target is sent as it is, and has no say in where the request goes.
        target = {"target": outgoing.url.removeprefix(self._origin).encode("latin-1")}
        sending = httpx2.Request(outgoing.method, self._url, headers=headers, content=outgoing.body, extensions=target)
        async with aclosing(await self._client.send(sending, stream=True, follow_redirects=False)) as real:
            given = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in real.headers.raw]
            returned = [
                (name, readdress(value, self._origin, request.origin))
                for name, value in given
                if name.lower() not in _NOT_RETURNED
            ]
            raw = await _read(real, returned, send)
        body = raw and httpx2.Response(200, headers=real.headers.raw, content=raw).content
        if (ours := _readdressed(body, self._origin, request.origin)) != body:
            raw, returned = ours, [each for each in returned if each[0].lower() != "content-encoding"]
        length = real.headers.get("content-length") if request.method == "HEAD" else str(len(raw))
        if length is not None and real.status_code not in (204, 304):
            returned.append(("content-length", length))
        step = to_step(action, Response(real.status_code, given, body), self._origin)
        return step, Response(real.status_code, returned, raw)

    async def _forward_with_faults(
        self, faults: LiveFaults, request: Request, outgoing: Request, action: Action, send: Send
    ) -> tuple[Step, Response]:
        faults.fit([route_tool(action.tool, server=action.server)])
        effect, real = advance(passing := faults.call(action), None), None
        while isinstance(effect, Action):
            if effect != action:  # a fault lets only a part of the body through
                outgoing = replace(outgoing, body=to_request(effect, self._origin).body)
            real = await self._forward(request, outgoing, effect, send)
            effect = advance(passing, real[0].reply)
        if real and effect.reply.source == "real":
            return real
        await asyncio.sleep(effect.seconds if effect.delays else 0)
        is_true = real and real[0].observation == effect.reply.text
        return Step.of(action, effect.reply), real[1] if real and is_true else response_to(request, effect.reply)


async def _read(real: httpx2.Response, headers: Headers, send: Send) -> bytes:
    """The body as it was sent. Raises `_Streaming` after passing on one that is endless or too long."""
    chunks: AsyncIterator[bytes] = real.aiter_raw()
    held = bytearray()
    while not is_event_stream(real) and len(held) <= MAX_BODY:
        if (chunk := await anext(chunks, None)) is None:
            return bytes(held)
        held += chunk
    await send_head(real.status_code, headers, send)
    await send({"type": "http.response.body", "body": bytes(held), "more_body": True})
    async for chunk in chunks:
        await send({"type": "http.response.body", "body": chunk, "more_body": True})
    await send({"type": "http.response.body"})
    raise _Streaming


def _readdressed(body: bytes, old: str, new: str) -> bytes:
    try:
        return readdress(body.decode(), old, new).encode()
    except UnicodeDecodeError:
        return body


def run_rest_proxy(
    upstream: Upstream,
    capture: RecordOptions,
    listen: ListenOptions,
    *,
    server: str | None = None,
    observer: Observer | None = None,
    faults: RealFaults | None = None,
) -> None:
    """Record until Ctrl-C or SIGTERM."""

    async def serve(file: EpisodeLog) -> None:
        async with aclosing(RestProxy(upstream, file, capture, server, observer, faults)) as app:
            await serve_until_stopped(app, listen, lambda url: print(f"Listening on {url}", file=sys.stderr))

    with closing(EpisodeLog(capture.output, capture.redactor(upstream.secrets()))) as file:
        asyncio.run(serve(file))
