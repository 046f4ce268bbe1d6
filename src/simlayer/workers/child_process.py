"""A program that simlayer starts, and ends together with every process that it started."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from simlayer.core.errors import InputError

# SIGKILL leaves us no chance to clean up, so a shell waits for our end of a pipe to close, and does it then.
_WATCHDOG = 'read -r _; sleep "$1"; kill -s TERM -- "-$0" && sleep 1 && kill -s KILL -- "-$0"'


class ChildProcess:
    """A process in a session of its own, so that Ctrl-C does not reach it and it cannot type into our terminal.

    Args:
        command: The program and its arguments. No shell is involved.
        role: What error messages call it, such as "the server".
        orphan_seconds: If this process dies before `close`, the child's process group is ended so much later. That
            needs /bin/sh. With `None`, the child lives on.
        **options: As for `subprocess.Popen`.

    Raises:
        InputError: The program cannot be started.
    """

    def __init__(
        self, command: Sequence[str], *, role: str = "the program", orphan_seconds: int | None = 1, **options: Any
    ) -> None:
        try:
            self._process = subprocess.Popen(command, start_new_session=True, **options)
        except OSError as error:
            place = f" ({error.filename})" if error.filename not in (None, command[0]) else ""
            raise InputError(f"cannot start {role} {command[0]!r}: {error.strerror}{place}") from None
        self._watchdog: subprocess.Popen[bytes] | None = None
        if orphan_seconds is not None:
            with suppress(OSError):
                self._watchdog = subprocess.Popen(
                    ["/bin/sh", "-c", _WATCHDOG, str(self._process.pid), str(orphan_seconds)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )

    @property
    def status(self) -> int | None:
        """The exit status, or `None` while it runs. A negative one is the signal that killed it."""
        return self._process.poll()

    def wait(self, seconds: float | None = None) -> int | None:
        """Wait for it to end, and return its exit status, or `None` if it still runs after `seconds`."""
        with suppress(subprocess.TimeoutExpired):
            return self._process.wait(seconds)
        return None

    def kill(self, *, force: bool = True) -> None:
        """Send SIGKILL, or without `force` SIGTERM, to its process group, even if the child itself has ended."""
        with suppress(OSError):
            if sys.platform == "win32":
                self._process.kill()
            else:
                os.killpg(self._process.pid, signal.SIGKILL if force else signal.SIGTERM)

    def close(self, grace: float = 0) -> int:
        """Kill its process group and return its exit status. With `grace`, it first gets SIGTERM and those seconds."""
        if grace:
            self.kill(force=False)
            self.wait(grace)
        self.kill()
        watchdog, self._watchdog = self._watchdog, None
        if watchdog:
            watchdog.kill()
            watchdog.communicate()
        return self._process.wait()


def describe_exit(status: int) -> str:
    """An exit status as the end of a sentence about the process."""
    return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
