"""A proxy between HTTP clients and a streamable HTTP server. Status, headers and body pass as they are."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress

import httpx2
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from simlayer.core import jsontext
from simlayer.wire import jsonrpc
from simlayer.wire.events import read_events, with_data
from simlayer.wire.http_client import SESSION_HEADER, describe_connection_error, http_client, is_answer, is_event_stream
from simlayer.wire.http_guard import error_response
from simlayer.wire.jsonrpc import RequestId
from simlayer.wire.tracker import RequestTracker, Tap

PATH = "/mcp"
EPISODE_HEADER = "simlayer-episode"

_MAX_OPEN = 1000  # sessions, and likewise named episodes; the least recently used one ends first

_HOP = (
    "connection keep-alive proxy-authenticate proxy-authorization te trailer transfer-encoding upgrade content-length"
)
HOP_BY_HOP = _HOP.split()
_NOT_FORWARDED = frozenset(f"{_HOP} host origin expect accept-encoding {EPISODE_HEADER}".encode().split())
_NOT_RETURNED = frozenset(f"{_HOP} content-encoding date".encode().split())


class HttpProxy:
    """An ASGI app, to run behind `http_guard`.

    Each session has its own tap, and so has each episode that is named in a header or the URL; `open_tap` gets that
    name. Other clients cannot be told apart, so they share a tap, and each greeting starts a new one.
    `saw_headers` gets each request's headers and query, which may hold credentials.
    """

    def __init__(
        self,
        url: str,
        headers: Mapping[str, str],
        open_tap: Callable[[str | None], Tap],
        saw_headers: Callable[[list[tuple[str, str]]], None],
    ) -> None:
        self._url, self._open_tap, self._saw_headers = url, open_tap, saw_headers
        self._headers = {name.lower(): value for name, value in headers.items()}
        self._client = http_client(url)
        self._sessions: dict[str, RequestTracker] = {}
        self._sessionless: dict[str | None, Tap] = {}

    async def aclose(self) -> None:
        for tap in [*self._sessionless.values(), *(session.tap for session in self._sessions.values())]:
            tap.close()
        await self._client.aclose()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"].rstrip("/") not in (PATH, ""):
            await error_response(404, f"the server is at {PATH}")(scope, receive, send)
            return
        body = (await receive()).get("body", b"")
        # A client that hangs up cancels its request, so the server must see us hang up too.
        work = asyncio.create_task(self._forward(scope, body, receive, send))
        hung_up = asyncio.ensure_future(receive())
        try:
            await asyncio.wait([work, hung_up], return_when=asyncio.FIRST_COMPLETED)
        finally:
            hung_up.cancel()
            work.cancel()
        with suppress(asyncio.CancelledError):
            await work

    async def _forward(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
        given = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in scope["headers"]]
        self._saw_headers(given)
        query = httpx2.QueryParams(scope["query_string"])
        session, episode = dict(given).get(SESSION_HEADER), dict(given).get(EPISODE_HEADER) or query.get("episode")
        headers = [
            *((n, v) for n, v in scope["headers"] if n not in _NOT_FORWARDED and n.decode() not in self._headers),
            *((name.encode(), value.encode()) for name, value in self._headers.items()),
        ]
        url = httpx2.URL(self._url)
        if theirs := query.remove("episode"):
            url = url.copy_merge_params(theirs)
            self._saw_headers(theirs.multi_items())
        messages = jsonrpc.messages(body)
        greets = any(message.get("method") in ("initialize", "server/discover") for message in messages)
        if greets and session is None and episode is None and None in self._sessionless:
            self._sessionless.pop(None).close()
        tracker = self._tracker_for(session, episode)
        tracker.from_client(messages)
        asked = [number for message in messages if (number := jsonrpc.request_id(message)) is not None]
        if not isinstance(said := tracker.interceptor.outgoing(tracker.tap, body, messages), bytes):
            tracker.from_server([said[0]])
            await asyncio.sleep(said[1])
            await Response(jsontext.dumps(said[0]), media_type="application/json")(scope, receive, send)
            tracker.delivered()
            return
        try:
            async with self._client.stream(scope["method"], url, headers=headers, content=said) as response:
                if session is None and (opened := response.headers.get(SESSION_HEADER)):
                    tracker.tap = self._open_tap(episode)
                    self._keep(opened, tracker)
                elif session and (response.status_code == 404 or (scope["method"] == "DELETE" and response.is_success)):
                    self._end(session)
                await self._relay(response, tracker, asked, send)
        except httpx2.HTTPError as error:
            tracker.abandon(asked)
            reply = jsonrpc.transport_error(asked[0] if asked else None, describe_connection_error(self._url, error))
            await Response(jsontext.dumps(reply), 502, media_type="application/json")(scope, receive, send)

    async def _relay(
        self, response: httpx2.Response, tracker: RequestTracker, asked: list[RequestId], send: Send
    ) -> None:
        headers = [(name, value) for name, value in response.headers.raw if name.lower() not in _NOT_RETURNED]
        start = {"type": "http.response.start", "status": response.status_code, "headers": headers}
        if not (response.is_success and is_event_stream(response)):
            body = await response.aread()
            if is_answer(response.status_code, body):
                body = await _pass_to_client(tracker, body)
            tracker.abandon(asked)
            if response.status_code not in (204, 304):
                headers.append((b"content-length", b"%d" % len(body)))
            await send(start)
            await send({"type": "http.response.body", "body": body})
            tracker.delivered()
            return
        await send(start)
        last = b""
        try:
            async for event in read_events(response.aiter_bytes()):
                data = await _pass_to_client(tracker, event.data)
                raw = event.raw if data is event.data else with_data(event, data)
                await send({"type": "http.response.body", "body": raw, "more_body": True})
                tracker.delivered()
        except httpx2.HTTPError as error:
            # Clients wait long on a stream that merely ends, so the calls in flight are failed.
            replies = [
                jsonrpc.transport_error(n, describe_connection_error(self._url, error)) for n in tracker.abandon(asked)
            ]
            last = b"".join(b"event: message\ndata: %s\n\n" % jsontext.dumps(reply) for reply in replies)
        await send({"type": "http.response.body", "body": last})

    def _tracker_for(self, session: str | None, episode: str | None) -> RequestTracker:
        if session is not None:  # its replies may come on another stream than its requests
            tracker = self._sessions.pop(session, None) or RequestTracker(self._open_tap(episode))
            self._keep(session, tracker)
            return tracker
        tap = self._sessionless.pop(episode) if episode in self._sessionless else self._open_tap(episode)
        self._sessionless[episode] = tap
        if len(self._sessionless) > _MAX_OPEN:
            self._sessionless.pop(next(iter(self._sessionless))).close()
        return RequestTracker(tap)  # its own, because every client numbers its requests from the start

    def _keep(self, session: str, tracker: RequestTracker) -> None:
        self._sessions[session] = tracker
        if len(self._sessions) > _MAX_OPEN:
            self._end(next(iter(self._sessions)))

    def _end(self, session: str) -> None:
        if tracker := self._sessions.pop(session, None):
            tracker.tap.close()


async def _pass_to_client(tracker: RequestTracker, raw: bytes) -> bytes:
    """What the client gets for what the server said, once it is due."""
    raw, messages, seconds = tracker.interceptor.incoming(raw, jsonrpc.messages(raw))
    tracker.from_server(messages)
    if seconds:
        await asyncio.sleep(seconds)
    return raw
