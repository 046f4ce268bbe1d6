"""`serve`, from its options to its end. Each function imports its own transport, so that stdio starts quickly."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from simlayer.core.errors import SimlayerError
from simlayer.core.phrasing import counted
from simlayer.serve.relay import Hello, HubOptions, relay
from simlayer.serve.world_options import WorldOptions
from simlayer.workers.lines import take_stdout

if TYPE_CHECKING:
    from simlayer.runtime.world import World
    from simlayer.wire.http_guard import ListenOptions


def serve_stdio(
    world_options: WorldOptions,
    *,
    server: str | None = None,
    episode: str | None = None,
    log: str | None = None,
    redact: Sequence[str] = (),
) -> None:
    """Serve one client until it leaves. With `server` or `episode`, it shares a simulation with its other entries."""
    if server or episode:
        _raise_for(relay(HubOptions(world_options.anchored(), log, tuple(redact)), Hello(server, episode)))
        return
    from simlayer.serve.host import LiveEpisode, open_host
    from simlayer.serve.lines import on_stdio, serve_lines
    from simlayer.serve.protocol import Caller

    output = take_stdout()
    host = open_host(world_options, log, redact)
    with suppress(KeyboardInterrupt):
        asyncio.run(on_stdio(output, partial(serve_lines, Caller(host.surface(None), LiveEpisode(host)))))
    _raise_for(host.failures)
    host.check_log()


def serve_http(
    world_options: WorldOptions,
    listen: "ListenOptions",
    *,
    log: str | None,
    redact: Sequence[str] = (),
    max_episodes: int,
    idle_seconds: float,
    ready: Callable[["World", str], None],
    rest: bool = False,
) -> None:
    """Serve until Ctrl-C or SIGTERM. `ready` gets the URL, without a path."""
    from simlayer.serve.host import LiveEpisodes, open_host
    from simlayer.serve.http import McpApp
    from simlayer.serve.rest import RestApp
    from simlayer.wire.http_guard import serve_until_stopped

    host = open_host(world_options, log, redact)
    app = (RestApp if rest else McpApp)(LiveEpisodes(host, max_episodes, idle_seconds))
    asyncio.run(serve_until_stopped(app, listen, partial(ready, host.world)))
    _raise_for(host.failures)
    host.check_log()


def _raise_for(failures: int) -> None:
    if failures:
        raise SimlayerError(f"the simulator could not answer {counted(failures, 'call')}; see the warnings above")
