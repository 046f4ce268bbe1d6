"""One MCP server on loopback for all the runs of a test. A run's random name in the URL leads to its session."""

import asyncio
import math
import secrets
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager

from simlayer.core.environment import Environment
from simlayer.evaluate.agents.session import Session
from simlayer.serve.host import Episodes, Expired, Host
from simlayer.serve.http import McpApp
from simlayer.wire.http_guard import Listen, listening
from simlayer.world.world import World


class Gateway:
    def __init__(self, world: World) -> None:
        self._sessions: dict[str | None, Session] = {}
        self._episodes = Episodes(Host(world, self._session), sys.maxsize, math.inf)
        self._stop = asyncio.Event()
        started: Future[str] = Future()
        self._thread = threading.Thread(target=asyncio.run, args=(self._serve(started),), daemon=True)
        self._thread.start()
        self.url = started.result()

    @contextmanager
    def serving(self, session: Session) -> Iterator[str]:
        """The name of the session's episode."""
        name = secrets.token_hex(12)
        self._sessions[name] = session
        try:
            yield name
        finally:
            del self._sessions[name]
            if self._thread.is_alive():
                self._loop.call_soon_threadsafe(self._episodes.end, f"name {name}")

    def close(self) -> None:
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._stop.set)
            self._thread.join()

    def _session(self, name: str | None) -> Environment:
        if name not in self._sessions:
            raise Expired("no run has this name; use the URL in the MCP config as it is")
        return self._sessions[name]

    async def _serve(self, started: "Future[str]") -> None:
        self._loop = asyncio.get_running_loop()
        try:
            async with listening(McpApp(self._episodes), Listen(token=None)) as url:
                started.set_result(url)
                await self._stop.wait()
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)
