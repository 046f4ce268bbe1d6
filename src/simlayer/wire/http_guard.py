"""Listening on HTTP safely: loopback by default, Host and Origin checks, a bearer token, and a body limit."""

import asyncio
import base64
import hmac
import ipaddress
import logging
import os
import socket
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import lru_cache, partial
from urllib.parse import urlsplit

import uvicorn
from msgspec import Struct, field
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.storage.signals import handling_stop_signals
from simlayer.wire import jsonrpc
from simlayer.wire.loopback import is_loopback

TOKEN_VARIABLE = "SIMLAYER_TOKEN"
LOOPBACK = "127.0.0.1"
MAX_BODY = 32 * 2**20

# Carries our token when `Authorization` belongs to a real server behind a proxy.
_TOKEN_HEADER = b"simlayer-token"
_MESSAGE_TOO_BIG = 1009  # a WebSocket's close code

# WebSockets are off on purpose, so uvicorn's advice to install a library for them would mislead.
logging.getLogger("uvicorn.error").addFilter(lambda record: "WebSocket library" not in str(record.msg))


class ListenOptions(Struct, frozen=True, kw_only=True):
    """Where to listen and whom to let in. Port 0 takes a free one."""

    port: int = 0
    host: str = LOOPBACK
    token: str | None = field(default_factory=lambda: os.environ.get(TOKEN_VARIABLE, "").strip() or None)
    token_name: str = f"the value of {TOKEN_VARIABLE}"  # how a refusal speaks of it
    allowed_hosts: tuple[str, ...] = ()  # further names that Host and Origin may hold
    max_body: int = MAX_BODY
    for_browsers: bool = False  # browsers send no bearer token, so ask for it as a password

    def __post_init__(self) -> None:
        if not 0 <= self.port <= 65535:
            raise InputError(f"the port must be from 0 to 65535, not {self.port}")
        if self.token is None and not is_loopback(self.host):
            raise InputError(
                f"{self.host or 'an empty host'} can be reached from other machines, so it needs a bearer token; "
                f"set {TOKEN_VARIABLE}, or listen on {LOOPBACK}"
            )


def error_response(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    """An HTTP error whose body is a JSON-RPC error, which is what MCP clients show to their user."""
    body = jsonrpc.error(None, jsonrpc.INVALID_REQUEST, f"simlayer: {message}")
    return Response(jsontext.dumps(body), status, headers, "application/json")


def _rest_error_response(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    return Response(jsontext.dumps({"message": f"simlayer: {message}"}), status, headers, "application/json")


class HttpGuard:
    """ASGI middleware that checks Host, Origin, token and size. The app gets a body whole, and never our token.

    A refusal is a JSON-RPC error, or plain JSON if the app has a true `speaks_rest`.
    """

    def __init__(self, app: ASGIApp, listen: ListenOptions) -> None:
        self._app, self._listen = app, listen
        self._refusal = _rest_error_response if getattr(app, "speaks_rest", False) else error_response
        self._names = {_hostname(name if "//" in name else f"//{name}") for name in listen.allowed_hosts} - {""}
        self._public = not is_loopback(listen.host)
        if self._public:
            self._names |= {listen.host.lower(), socket.gethostname().lower()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        headers: dict[bytes, bytes] = dict(scope["headers"])
        if refused := self._check_names(headers) or self._check_token(scope, headers):
            return await refused(scope, receive, send)
        if scope["type"] == "websocket":
            return await self._app(scope, partial(self._receive_message, receive, send), send)
        limit, declared = self._listen.max_body, headers.get(b"content-length", b"")
        size, chunks, more = 0, [], not (declared.isdigit() and int(declared) > limit)
        while more and size <= limit:
            message = await receive()
            if message["type"] != "http.request":
                return None
            chunks.append(message.get("body", b""))
            size, more = size + len(chunks[-1]), message.get("more_body", False)
        if size > limit or not chunks:
            return await self._refusal(413, f"the request is larger than the limit of {limit:,} bytes")(
                scope, receive, send
            )
        unread: list[Message] = [{"type": "http.request", "body": b"".join(chunks)}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, receive_again, send)

    async def _receive_message(self, receive: Receive, send: Send) -> Message:
        """A WebSocket's next message. One that is too large closes the socket, and the app sees the client leave."""
        message, limit = await receive(), self._listen.max_body
        if len(message.get("bytes") or (message.get("text") or "").encode()) <= limit:
            return message
        reason = f"simlayer: the message is larger than the limit of {limit:,} bytes"
        await send({"type": "websocket.close", "code": _MESSAGE_TOO_BIG, "reason": reason})
        return {"type": "websocket.disconnect", "code": _MESSAGE_TOO_BIG}

    def _check_names(self, headers: dict[bytes, bytes]) -> Response | None:
        """A web page can reach a local port, under its own origin or under a DNS name that it has rebound."""
        host = _hostname("//" + headers.get(b"host", b"").decode("latin-1"))
        if not (self._is_allowed(host) or (self._public and _is_address(host))):
            return self._refusal(403, f"the Host {host!r} is not allowed; if it names this server, pass --allow-host")
        if (origin := headers.get(b"origin")) is not None and not self._is_allowed(_hostname(origin.decode("latin-1"))):
            return self._refusal(
                403, f"the Origin {origin.decode('latin-1')!r} is not allowed; to allow it, pass --allow-host"
            )
        return None

    def _is_allowed(self, name: str) -> bool:
        return name in self._names or is_loopback(name)

    def _check_token(self, scope: Scope, headers: dict[bytes, bytes]) -> Response | None:
        if self._listen.token is None:
            # Only where the user's own ASGI server listens can a client be on another machine.
            if scope.get("client") and not is_loopback(scope["client"][0]):
                return self._refusal(
                    403, f"a client on another machine needs a token; set {TOKEN_VARIABLE} for the server"
                )
            return None
        name = _TOKEN_HEADER if _TOKEN_HEADER in headers else b"authorization"
        given = headers.get(name, b"")
        if self._listen.for_browsers and given[:6].lower() == b"basic ":
            given = _password(given[6:])
        elif name != _TOKEN_HEADER:
            given = given[7:].strip() if given[:7].lower() == b"bearer " else b""
        if not hmac.compare_digest(given, os.fsencode(self._listen.token)):
            if self._listen.for_browsers:
                return Response(
                    f"The password is {TOKEN_VARIABLE}.", 401, {"WWW-Authenticate": 'Basic realm="simlayer"'}
                )
            message = f"send `Authorization: Bearer` and {self._listen.token_name}"
            return self._refusal(401, message, {"WWW-Authenticate": "Bearer"})
        scope["headers"] = [header for header in scope["headers"] if header[0] != name]
        return None


def _password(credentials: bytes) -> bytes:
    try:
        return base64.b64decode(credentials).partition(b":")[2]
    except ValueError:
        return b""


@lru_cache(maxsize=256)
def _hostname(url: str) -> str:
    try:
        parts = urlsplit(url)
        return "" if "@" in parts.netloc else parts.hostname or ""
    except ValueError:
        return ""


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are the caller's: uvicorn would raise them again on leaving, and so skip the caller's clean-up."""
        yield


@asynccontextmanager
async def listening(app: ASGIApp, listen: ListenOptions) -> AsyncIterator[str]:
    """Serve `app` behind the guard while the block runs, and give its URL, which has no path."""
    with _bind(listen) as listener:
        config = uvicorn.Config(
            HttpGuard(app, listen),
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            # Agents think for long between calls, and a client that reuses a connection as it closes loses its call.
            timeout_keep_alive=600,
            timeout_graceful_shutdown=1,
        )
        server = _Server(config)
        running = asyncio.create_task(server.serve([listener]))
        try:
            yield url_of(listen.host, listener.getsockname()[1])
        finally:
            server.should_exit = True
            await running


def url_of(host: str, port: int) -> str:
    """How a client on this machine reaches a listener."""
    host = {"0.0.0.0": LOOPBACK, "": LOOPBACK, "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


async def serve_until_stopped(app: ASGIApp, listen: ListenOptions, ready: Callable[[str], object]) -> None:
    """Serve until Ctrl-C or SIGTERM. `ready` gets the URL once clients can connect."""
    stopped, loop = asyncio.Event(), asyncio.get_running_loop()
    with handling_stop_signals(lambda *_: loop.call_soon_threadsafe(stopped.set)):
        async with listening(app, listen) as url:
            ready(url)
            await stopped.wait()


def _bind(listen: ListenOptions) -> socket.socket:
    family = socket.AF_INET6 if ":" in listen.host else socket.AF_INET
    try:
        listener = socket.create_server((listen.host, listen.port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise InputError(f"cannot listen on {listen.host}:{listen.port}: {cause}") from None
    # Connections inherit this. Without it a reply's body waits 40 ms for the client to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
