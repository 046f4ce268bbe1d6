"""Which process is the client of a server on stdio, so that the servers of one agent can find each other."""

import os
import stat
from contextlib import suppress
from pathlib import Path


def client_pid() -> int:
    """The parent, or on Linux the first ancestor that is not a launcher such as `uvx` or a shell script.

    A launcher passes its own stdin on, whereas the client made that pipe or socket.
    """
    pid = os.getppid()
    with suppress(OSError):  # there is no /proc, or the ancestor is another user's
        ours = os.fstat(0)
        if stat.S_ISFIFO(ours.st_mode) or stat.S_ISSOCK(ours.st_mode):
            while pid > 1 and os.path.samestat(ours, Path(f"/proc/{pid}/fd/0").stat()):
                pid = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
    return pid
