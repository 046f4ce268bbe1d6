"""`record`: a transparent proxy to a real server, which writes what passes as episodes."""

import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from simlayer.core.errors import InputError
from simlayer.core.redaction import Redactor, secret_headers
from simlayer.domains.mcp.group import group_episode
from simlayer.domains.mcp.recorder import Observer, Recorder
from simlayer.domains.mcp.upstream import Upstream
from simlayer.storage.episode_log import EpisodeLog, RecordOptions
from simlayer.wire.stdio_proxy import proxy_stdio
from simlayer.wire.tracker import Tap

if TYPE_CHECKING:
    from simlayer.faults.live import RealFaults
    from simlayer.wire.http_guard import ListenOptions


def run_proxy(
    upstream: Upstream,
    capture: RecordOptions,
    listen: "ListenOptions | None",
    *,
    domain: str = "mcp",
    group: str | None = None,
    server: str | None = None,
    observer: Observer | None = None,
    faults: "RealFaults | None" = None,
) -> None:
    """Serve one client on stdio, or with `listen` many on HTTP, until the end or a signal.

    Raises `ServerError` if a server behind stdio fails.
    """
    if listen is not None and not upstream.url:
        raise InputError("--port puts an HTTP server behind HTTP, so it needs --url; a command is recorded on stdio")
    if server is not None and (not server or "/" in server):
        raise InputError(f"a server's name must not be empty or hold a slash: {server!r}")
    redactor, episode = capture.redactor(upstream.secrets()), capture.episode
    faults = faults if faults and faults.entries else None
    if faults is not None:
        from simlayer.domains.mcp.faulty_tap import (  # a plain recorder starts without faults
            FaultyTap,
            list_and_check_tools,
        )

        tools = list_and_check_tools(faults, upstream, server, one_of_several=bool(server and (group or episode)))
    with ExitStack() as stack:
        log = stack.enter_context(closing(EpisodeLog(capture.output, redactor)))
        if group and not episode:
            episode = stack.enter_context(group_episode(log, group, server))

        def open_tap(name: str | None) -> Tap:
            recorder = Recorder(log.episode(name or episode, domain, task=capture.task), redactor, server, observer)
            return recorder if faults is None else FaultyTap(recorder, faults, tools, server)

        if listen is None:
            proxy_stdio(upstream.open(), open_tap(None))
        else:
            _serve_http(upstream, open_tap, redactor, listen)


def _serve_http(
    upstream: Upstream, open_tap: Callable[[str | None], Tap], redactor: Redactor, listen: "ListenOptions"
) -> None:
    # Imported here, so that a recorder on stdio starts without them.
    import asyncio

    from simlayer.wire.http_guard import serve_until_stopped
    from simlayer.wire.http_proxy import PATH, HttpProxy

    async def serve() -> None:
        app = HttpProxy(
            upstream.url or "", upstream.headers, open_tap, lambda headers: redactor.remember(secret_headers(headers))
        )
        try:
            await serve_until_stopped(app, listen, lambda url: print(f"Listening on {url}{PATH}", file=sys.stderr))
        finally:
            await app.aclose()

    asyncio.run(serve())
