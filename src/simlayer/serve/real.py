"""`record --domain`: a domain's real environment as an MCP server, with each step written down."""

import asyncio
import os
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import count

from msgspec.structs import replace

from simlayer.core.environment import Wrapper
from simlayer.core.errors import InputError, SimlayerError
from simlayer.core.phrasing import counted
from simlayer.core.redaction import secret_variables
from simlayer.domains.launching import start
from simlayer.domains.mcp.recorder import Observer
from simlayer.domains.parts import LaunchOptions
from simlayer.faults.live import RealFaults
from simlayer.runtime.fault_wrapper import Faulty
from simlayer.runtime.world import World
from simlayer.serve.config import ROUTE
from simlayer.serve.host import Host, LiveEpisode, LiveEpisodes
from simlayer.serve.http import McpApp
from simlayer.serve.lines import on_stdio, serve_lines
from simlayer.serve.protocol import Caller
from simlayer.storage.episode_log import EpisodeLog, RecordOptions
from simlayer.storage.recording import Recording
from simlayer.storage.signals import stop_signals
from simlayer.wire.http_guard import ListenOptions, serve_until_stopped
from simlayer.workers.lines import take_stdout
from simlayer.world.folder import Contents
from simlayer.world.spec import FORMAT, WorldSpec

_MOST_LIVE = 16  # each is a shell, a browser or a desktop


def serve_real(
    domain: str,
    options: LaunchOptions,
    capture: RecordOptions,
    listen: ListenOptions | None,
    *,
    faults: RealFaults | None = None,
    observer: Observer | None = None,
) -> None:
    """Serve one client on stdio, or with `listen` many, each in its own environment, until the end or a signal."""
    if capture.episode is not None and listen is not None:
        raise InputError("--episode names one episode, and with --port each client has its own")
    redactor = capture.redactor(secret_variables(os.environ))
    seeds = count(options.seed)

    def begin() -> Recording:
        real = started.enter_context(start(domain, replace(options, seed=next(seeds))))
        fields = Wrapper(real).episode_fields | {"task": capture.task}
        log = started.enter_context(closing(EpisodeLog(capture.output, redactor)))
        # A client may end its episode, which closes the log, long before the command ends.
        started.callback(log.raise_if_incomplete)
        recording = Recording(real if faults is None else Faulty(real, faults), log, capture.episode, domain, fields)
        if observer is not None:
            observer.began(recording.id, redactor.redact(fields))
            recording.written = partial(observer.called, recording.id)
        return recording

    stdout = take_stdout() if listen is None else -1  # before any program that we start can inherit it
    # For a server these are the usual end, so what follows, such as a shadow catching up, has no deadline.
    for number in stop_signals():
        signal.signal(number, signal.default_int_handler)
    with ExitStack() as started:
        host = _host(begin)
        with suppress(KeyboardInterrupt):
            if listen is None:
                asyncio.run(on_stdio(stdout, partial(serve_lines, Caller(host.surface(None), LiveEpisode(host)))))
            else:
                asyncio.run(serve_until_stopped(McpApp(LiveEpisodes(host, _MOST_LIVE)), listen, _announce))
        if host.failures:
            raise SimlayerError(
                f"the real environment broke on {counted(host.failures, 'call')}; see the warnings above"
            )


def _host(begin: Callable[[], Recording]) -> Host:
    """The first environment starts now: it shows the tools, and bad options should stop the command."""
    waiting = [first := begin()]
    seen = first.episode_fields.get("initial_observation")
    spec = WorldSpec(format=FORMAT, domain="mcp", tools=list(first.tools), initial_observation=seen)
    host = Host(World(Contents(spec)), lambda _name: waiting.pop() if waiting else begin())
    host.may_wait = True
    return host


def _announce(url: str) -> None:
    print(f"Listening on {url}{ROUTE}", file=sys.stderr)
