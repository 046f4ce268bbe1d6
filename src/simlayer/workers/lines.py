"""Messages as lines of any length, on raw file descriptors: the framing of MCP's stdio transport and of workers."""

import os
import select
import sys
import threading
from collections.abc import Iterator

_CHUNK = 1 << 16


def read_lines(descriptor: int) -> Iterator[bytes]:
    """Lines without their newline, as they arrive. Blank ones are skipped."""
    start: list[bytes] = []
    while chunk := _read(descriptor):
        *ended, rest = chunk.split(b"\n")
        for line in ended:
            whole = b"".join([*start, line]) if start else line
            start.clear()
            if whole and not whole.isspace():
                yield whole
        if rest:
            start.append(rest)
    if (last := b"".join(start)).strip():
        yield last


def _read(descriptor: int) -> bytes:
    while True:
        try:
            return os.read(descriptor, _CHUNK)
        except BlockingIOError:  # the parent shared a non-blocking descriptor
            select.select([descriptor], [], [])
        except ConnectionError:  # Node gives its children sockets, which are reset where a pipe would end
            return b""


class LineWriter:
    """Writes whole lines, from any thread. `write` raises `OSError` once the reader is gone."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._lock = threading.Lock()

    def write(self, line: bytes) -> None:
        rest = memoryview(line + b"\n")
        with self._lock:
            while rest:
                try:
                    rest = rest[os.write(self._descriptor, rest) :]
                except BlockingIOError:
                    select.select([], [self._descriptor], [])

    def close(self) -> None:
        with self._lock:
            if self._descriptor >= 0:
                os.close(self._descriptor)
                self._descriptor = -1


def take_stdout() -> int:
    """Return a descriptor of stdout for the protocol alone. Whatever else is printed from now on goes to stderr."""
    sys.stdout.flush()
    descriptor = os.dup(1)
    os.dup2(2, 1)
    return descriptor
