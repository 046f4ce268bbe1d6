"""A stdio entry of a client's config, as a thin relay to the process that holds the simulation.

A client starts a process for each server in its config, yet they must share one simulation. The first to start leaves
a hub (`serve.hub`) behind a private socket, and all connect to it. The hub ends with its last connection.
"""

import os
import socket
import stat
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, json, to_builtins

from simlayer.core import jsontext
from simlayer.core.errors import InputError, SimlayerError
from simlayer.serve.world_options import WorldOptions
from simlayer.wire.client_process import client_pid
from simlayer.workers.child_process import ChildProcess
from simlayer.workers.lines import LineWriter, read_lines, take_stdout

if sys.platform != "win32":
    import fcntl

# What the hub's lines start with, where they are not messages for the client.
WELCOME, WARNING, BAD_INPUT, FAILURE, STATUS = b"+", b"!", b"?", b"x", b"="

_ATTEMPTS = 5
_LONGEST_FOLDER = 50  # a socket's path has about 100 bytes at most


class Hello(Struct):
    """An entry's first line."""

    server: str | None
    episode: str | None


class HubOptions(Struct):
    world_options: WorldOptions
    log: str | None
    redact: tuple[str, ...] = ()


def relay(options: HubOptions, hello: Hello) -> int:
    """Pass lines until the client leaves. Returns how many calls the simulator failed."""
    if sys.platform == "win32":
        raise InputError("stdio entries cannot share a simulation on Windows; serve them over HTTP with --port")
    output = LineWriter(take_stdout())
    # Entries belong together when one client started them, or when they name the same episode.
    path = _private_folder() / jsontext.digest([to_builtins(options), hello.episode or client_pid()])[:20]
    for _ in range(_ATTEMPTS):  # a hub may be on its way out just as this entry arrives
        with suppress(ConnectionError), _connect(path, options) as connection:
            connection.sendall(json.encode(hello) + b"\n")
            if (failures := _pass_lines(connection, output)) is not None:
                return failures
    raise SimlayerError("the process that holds the simulation did not start; run without --server to see why")


def _pass_lines(connection: socket.socket, output: LineWriter) -> int | None:
    welcomed = False
    for line in read_lines(connection.fileno()):
        kind, text = line[:1], line[1:]
        if kind == WELCOME:
            welcomed = True
            threading.Thread(target=copy_stdin, args=(connection,), daemon=True).start()
        elif kind == WARNING:
            print(f"simlayer: warning: {jsontext.loads(text)}", file=sys.stderr)
        elif kind in (BAD_INPUT, FAILURE):
            raise (InputError if kind == BAD_INPUT else SimlayerError)(jsontext.loads(text))
        elif kind == STATUS:
            return int(text)
        else:
            try:
                output.write(line)
            except OSError:
                return 0
    if welcomed:
        raise SimlayerError("the process that holds the simulation has died, and its state is gone")
    return None


def _connect(path: Path, options: HubOptions) -> socket.socket:
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        connection = socket.socket(socket.AF_UNIX)
        if connection.connect_ex(str(path)) == 0:
            return connection
        connection.close()
        path.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(path))
            listener.listen(128)
            connection = socket.socket(socket.AF_UNIX)
            connection.connect(str(path))
            ChildProcess(
                [sys.executable, "-P", "-m", "simlayer.serve.hub", str(listener.fileno())],
                env={**os.environ, "SIMLAYER_HUB": json.encode(options).decode()},
                pass_fds=[listener.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                orphan_seconds=None,  # a client may end this entry while the others go on
            )
        return connection
    finally:
        os.close(folder)


def _private_folder() -> Path:
    base = tempfile.gettempdir()
    folder = Path(base if len(os.fsencode(base)) <= _LONGEST_FOLDER else "/tmp") / f"simlayer-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise InputError(f"{folder} is not a folder that only you can open; remove it, or set TMPDIR")
    return folder


def copy_stdin(connection: socket.socket) -> None:
    with suppress(OSError):
        for line in read_lines(0):
            connection.sendall(line + b"\n")
        connection.shutdown(socket.SHUT_WR)
