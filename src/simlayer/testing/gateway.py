"""One MCP server on loopback for all the runs of a test. A run's random name leads to its rollout.

HTTP clients have the name in their URL. `stdio_entry` sends it first, on a second port that takes a message a line.
"""

import asyncio
import math
import secrets
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import AsyncExitStack, contextmanager, suppress
from urllib.parse import unquote, urlsplit

from simlayer.core.environment import Environment
from simlayer.core.errors import SimlayerError
from simlayer.core.jsontext import JsonObject
from simlayer.runtime.world import World
from simlayer.serve.config import ROUTE
from simlayer.serve.host import EpisodeExpired, Host, LiveEpisodes
from simlayer.serve.http import McpApp
from simlayer.serve.lines import NO_LIMIT, serve_lines
from simlayer.serve.protocol import Caller
from simlayer.serve.rest import RestApp
from simlayer.testing import stdio_entry
from simlayer.wire.http_guard import ListenOptions, listening

_NAME_LENGTH = 24


class Gateway:
    """Serves the rollouts of command agents, on a thread of its own."""

    def __init__(self, world: World) -> None:
        self._rollouts: dict[str | None, Environment] = {}
        self._episodes = LiveEpisodes(Host(world, self._rollout_named), sys.maxsize, math.inf)
        self._stop = asyncio.Event()
        self._closing: list[Future[None]] = []  # the ports of runs that have ended
        started: Future[str] = Future()
        self._thread = threading.Thread(target=asyncio.run, args=(self._serve(started),), daemon=True)
        self._thread.start()
        self.url = started.result()

    @property
    def failures(self) -> int:
        """How many calls the simulator could not answer."""
        return self._episodes.host.failures

    @contextmanager
    def serving(self, rollout: Environment) -> Iterator[str]:
        """Serve the rollout while the block runs, and give its episode's name."""
        name = secrets.token_hex(_NAME_LENGTH // 2)
        self._rollouts[name] = rollout
        try:
            yield name
        finally:
            del self._rollouts[name]
            if self._thread.is_alive():
                self._loop.call_soon_threadsafe(self._episodes.end, f"name {name}")

    @contextmanager
    def serving_routes(self, name: str) -> Iterator[str]:
        """Give the base URL of a run's REST API. It has its own port, since many clients take only a base URL."""
        stack, app = AsyncExitStack(), RestApp(self._episodes, name)
        opening = stack.enter_async_context(listening(app, ListenOptions(token=None)))
        try:
            yield asyncio.run_coroutine_threadsafe(opening, self._loop).result()
        finally:
            if self._thread.is_alive():
                self._closing.append(asyncio.run_coroutine_threadsafe(stack.aclose(), self._loop))

    def on_stdio(self, config: JsonObject, name: str) -> JsonObject:
        """The servers of a run's HTTP `config`, for a client that starts its servers itself."""

        def entry(url: str) -> JsonObject:
            server = urlsplit(url).path[len(ROUTE) + 1 :]
            script = ["-I", "-S", stdio_entry.__file__]
            return {"command": sys.executable, "args": [*script, str(self._line_port), name, f"/{server}"]}

        return {"mcpServers": {server: entry(each["url"]) for server, each in config["mcpServers"].items()}}

    def close(self) -> None:
        if self._thread.is_alive():
            wait(self._closing)
            self._loop.call_soon_threadsafe(self._stop.set)
            self._thread.join()

    def _rollout_named(self, name: str | None) -> Environment:
        if name not in self._rollouts:
            raise EpisodeExpired("no run has this name; use the URL in the MCP config as it is")
        return self._rollouts[name]

    async def _admit(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(SimlayerError, OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
                name = (await reader.readexactly(_NAME_LENGTH)).decode(errors="replace")
                self._rollout_named(name)  # a stranger is turned away before any more is read
                server = unquote((await reader.readline()).strip().removeprefix(b"/"))
                episode = self._episodes.find(f"name {name}") or self._episodes.begin(f"name {name}", name)
                await serve_lines(Caller(self._episodes.host.surface(server or None), episode), reader, writer)
        finally:
            writer.close()

    async def _serve(self, started: "Future[str]") -> None:
        self._loop = asyncio.get_running_loop()
        try:
            async with listening(McpApp(self._episodes), ListenOptions(token=None)) as url:
                lines = await asyncio.start_server(self._admit, "127.0.0.1", 0, limit=NO_LIMIT)
                self._line_port: int = lines.sockets[0].getsockname()[1]
                started.set_result(url)
                await self._stop.wait()
                lines.close()
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)
