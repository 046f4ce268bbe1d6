"""The server that a stdio MCP client starts: it copies bytes to and from the test's `gateway`.

It is run by its path and imports only the standard library, so it starts at once, in whatever environment.
"""

import os
import socket
import sys
import threading
from contextlib import suppress

_CHUNK = 2**16


def main(port: str, run: str, server: str) -> None:
    try:
        connection = socket.create_connection(("127.0.0.1", int(port)))
        connection.sendall(f"{run}{server}\n".encode())
    except OSError:
        sys.exit("simlayer: the test that wrote this MCP config is over")
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    threading.Thread(target=_copy_stdin, args=(connection,), daemon=True).start()
    with suppress(OSError):
        while data := connection.recv(_CHUNK):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()


def _copy_stdin(connection: socket.socket) -> None:
    with suppress(OSError):
        while data := os.read(0, _CHUNK):
            connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    main(*sys.argv[1:])
