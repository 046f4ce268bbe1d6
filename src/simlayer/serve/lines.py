"""One client that speaks a message a line: on this process's stdio, or on a socket."""

import asyncio
import os
import socket
import stat
import sys
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress

from simlayer.core import jsontext
from simlayer.core.jsontext import Json
from simlayer.serve.protocol import Caller, respond_to_any
from simlayer.serve.relay import copy_stdin
from simlayer.wire import jsonrpc
from simlayer.workers.lines import LineWriter

# A stdio client started this process itself, so its messages may be of any size.
NO_LIMIT = 2**40

# asyncio's own 256 KiB is above the size at which malloc maps memory, which then happens for every message.
_READ_SIZE = 2**16


async def serve_lines(client: Caller, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Answer until the input ends and every request has had its response. A slow call holds up no ping or list."""
    running: set[asyncio.Task[None]] = set()
    by_id: dict[jsonrpc.RequestId | None, asyncio.Task[None]] = {}

    def send(reply: Json) -> None:
        if reply is not None and not writer.is_closing():
            writer.write(jsontext.dumps(reply) + b"\n")

    async def answer(data: Json, number: jsonrpc.RequestId | None) -> None:
        send(await respond_to_any(client, data))
        by_id.pop(number, None)

    try:
        while line := await reader.readline():
            if line.isspace():
                continue
            try:
                data = jsontext.loads(line)
            except ValueError as error:
                send(jsonrpc.error(None, jsonrpc.PARSE_ERROR, f"Parse error: {error}"))
                continue
            if not client.episode.host.may_wait:  # a task for each request would only add to the round trip
                send(await respond_to_any(client, data))
                continue
            message = data if isinstance(data, dict) else {}
            if (cancelled := jsonrpc.cancelled_id(message)) is not None and cancelled in by_id:
                by_id.pop(cancelled).cancel()
            number = jsonrpc.request_id(message)
            task = by_id[number] = asyncio.create_task(answer(data, number))
            running.add(task)
            task.add_done_callback(running.discard)
        if running:
            await asyncio.wait(running)
        writer.transport.set_write_buffer_limits(0)
        await writer.drain()
    except ConnectionError:
        pass
    finally:
        for task in running:
            task.cancel()


async def on_stdio(
    output: int, handle: Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]
) -> None:
    """Run `handle` with streams over stdin and the descriptor `output`."""
    loop = asyncio.get_running_loop()
    if _are_pipes(0, output):
        reader = asyncio.StreamReader(NO_LIMIT)
        source, _ = await loop.connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(os.dup(0), "rb", 0)
        )
        source.max_size = _READ_SIZE  # type: ignore[attr-defined]
        sink, flow = await loop.connect_write_pipe(
            lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), os.fdopen(os.dup(output), "wb", 0)
        )
        try:
            await handle(reader, asyncio.StreamWriter(sink, flow, None, loop))
        finally:
            source.close()
            sink.close()
        return
    near, far = socket.socketpair()
    threading.Thread(target=copy_stdin, args=(far,), daemon=True).start()
    copying = loop.run_in_executor(None, _copy_out, far, output)
    reader, writer = await asyncio.open_connection(sock=near, limit=NO_LIMIT)
    try:
        await handle(reader, writer)
    finally:
        writer.close()
        await copying


def _are_pipes(source: int, sink: int) -> bool:
    """Whether the event loop can watch both. Files and terminals, and anything on Windows, need threads."""
    ends = os.fstat(source), os.fstat(sink)
    watchable = all(stat.S_ISFIFO(end.st_mode) or stat.S_ISSOCK(end.st_mode) for end in ends)
    return sys.platform != "win32" and watchable and not os.path.samestat(*ends)


def _copy_out(connection: socket.socket, output: int) -> None:
    writer = LineWriter(output)
    with suppress(OSError), connection, connection.makefile("rb") as lines:
        for line in lines:
            writer.write(line.rstrip(b"\n"))
