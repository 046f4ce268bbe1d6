"""The process that holds one simulation for a client's several stdio entries. `serve.relay` starts it."""

import asyncio
import logging
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.serve import relay
from simlayer.serve.host import Host, LiveEpisode, open_host
from simlayer.serve.lines import NO_LIMIT, serve_lines
from simlayer.serve.protocol import Caller
from simlayer.serve.relay import Hello, HubOptions


class _Hub(logging.Handler):
    """It has no stderr of its own, so its warnings go to that of an entry."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.deserted = asyncio.Event()
        self._loop = asyncio.get_running_loop()
        self._host: Host | Exception = InputError("no world is open")
        self._entries: list[asyncio.StreamWriter] = []
        self._unsent: list[str] = []
        self._episodes: dict[LiveEpisode, list[str | None]] = {}  # with the servers that are connected to each

    def open(self, options: HubOptions) -> None:
        try:
            self._host = open_host(options.world_options, options.log, options.redact)
        except Exception as error:
            self._host = error

    def emit(self, record: logging.LogRecord) -> None:
        self._unsent.append(self.format(record))
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._send_warnings)

    def _send_warnings(self) -> None:
        while self._entries and self._unsent:
            self._entries[0].write(relay.WARNING + jsontext.dumps(self._unsent.pop(0)) + b"\n")

    async def admit(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._entries.append(writer)
        self.deserted.clear()
        try:
            self._send_warnings()
            failures = await self._serve(msgspec.json.decode(await reader.readline(), type=Hello), reader, writer)
            writer.write(relay.STATUS + b"%d\n" % failures)
        except Exception as error:
            kind = relay.BAD_INPUT if isinstance(error, InputError) else relay.FAILURE
            writer.write(kind + jsontext.dumps(str(error)) + b"\n")
        finally:
            self._entries.remove(writer)
            writer.close()
            if not self._entries:
                self.deserted.set()

    async def _serve(self, hello: Hello, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> int:
        if isinstance(host := self._host, Exception):
            raise host
        surface = host.surface(hello.server)
        # No client connects to one server twice, so a second connection is another client of the same parent process.
        fitting = (
            episode for episode, servers in self._episodes.items() if hello.episode or hello.server not in servers
        )
        episode = next(fitting, None) or LiveEpisode(host, hello.episode)
        servers = self._episodes.setdefault(episode, [])
        servers.append(hello.server)
        try:
            writer.write(relay.WELCOME + b"\n")
            await serve_lines(Caller(surface, episode), reader, writer)
        finally:
            servers.remove(hello.server)
            if not servers:
                del self._episodes[episode]
        host.check_log()
        return episode.failures


async def _run(listener: socket.socket, options: HubOptions) -> None:
    path, hub = Path(listener.getsockname()), _Hub()
    logging.getLogger("simlayer").addHandler(hub)
    hub.open(options)
    server = await asyncio.start_server(hub.admit, sock=listener, limit=NO_LIMIT)
    while not hub.deserted.is_set():  # an entry may come in before this wakes
        await hub.deserted.wait()
    with suppress(OSError):
        path.unlink()
    server.close()


if __name__ == "__main__":
    _options = msgspec.json.decode(os.environ.pop("SIMLAYER_HUB"), type=HubOptions)
    asyncio.run(_run(socket.socket(fileno=int(sys.argv[1])), _options))
