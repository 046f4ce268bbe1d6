"""A child process that takes lines on its stdin and answers on its stdout."""

import os
import shutil
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from simlayer.core.errors import InputError
from simlayer.workers.child_process import ChildProcess, describe_exit
from simlayer.workers.lines import LineWriter, read_lines

_TERM_SECONDS = 1.0


class PipedProcess:
    """The stdio `Link` to an MCP server, and the transport of a `Worker`. Its stderr is ours.

    Args:
        command: The program and its arguments.
        role: What error messages call it.
        env: Variables to add to this process's environment.
        **options: As for `ChildProcess`.

    Raises:
        InputError: The program cannot be started.
    """

    def __init__(
        self, command: Sequence[str], role: str, *, env: Mapping[str, str] | None = None, **options: Any
    ) -> None:
        if not command:
            raise InputError(f"{role}'s command is empty")
        self._name = f"{role} {command[0]!r}"
        program = (shutil.which(command[0]) if sys.platform == "win32" else None) or command[0]  # npx is npx.cmd
        (their_input, our_output), (self._input, their_output) = os.pipe(), os.pipe()
        options |= {"stdin": their_input, "stdout": their_output, "env": {**os.environ, **(env or {})}}
        try:
            self._process = ChildProcess([program, *command[1:]], role=role, **options)
        except InputError:
            os.close(our_output)
            os.close(self._input)
            raise
        finally:
            os.close(their_input)
            os.close(their_output)
        self._writer = LineWriter(our_output)
        self._killed = False
        self._gone = threading.Event()
        threading.Thread(target=self._reap, daemon=True).start()

    def send(self, raw: bytes) -> None:
        """Write a line. It is dropped if the process is gone."""
        with suppress(OSError):
            self._writer.write(raw)

    def lines(self) -> Iterator[bytes]:
        """Yield what the process writes, until it is gone."""
        try:
            yield from read_lines(self._input)
        finally:
            os.close(self._input)

    def finish(self) -> None:
        """Close its stdin. It may still write."""
        self._writer.close()

    def close(self, grace: float = 2.0) -> None:
        """Close its stdin, give it `grace` seconds to exit, and then end its process group."""
        # On a thread, because a write to a process that has stopped reading holds the writer until the process dies.
        threading.Thread(target=self.finish, daemon=True).start()
        if not self._gone.wait(grace):
            self._killed = True
            self._process.kill(force=False)
            if not self._gone.wait(_TERM_SECONDS):
                self._process.kill()
                self._gone.wait()

    @property
    def failure(self) -> str | None:
        """After `lines` has ended: why, unless the process exited cleanly or `close` ended it."""
        self._gone.wait(0.5)  # its stdout closes a moment before its status is known
        status = self._process.status
        if self._killed or status == 0:
            return None
        return f"{self._name} {'closed its stdout' if status is None else describe_exit(status)}"

    def _reap(self) -> None:
        self._process.wait()
        self._process.close()  # its own children would run on, and hold its stdout open so that we never saw it end
        self._gone.set()
