"""A server as a child process. However either side ends, none of its processes is left."""

import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from simlayer.core.errors import InputError
from simlayer.storage.files import PathLike
from simlayer.wire.process_group import Watchdog, stop_group
from simlayer.wire.stdio import LineWriter, read_lines

_TERM_SECONDS = 1.0


class Child:
    """A `Link` over a command's stdin and stdout. Its stderr is ours. Raises `InputError` if it cannot start."""

    def __init__(
        self, command: Sequence[str], *, env: Mapping[str, str] | None = None, cwd: PathLike | None = None
    ) -> None:
        """`env` adds to this process's environment."""
        if not command:
            raise InputError("the server's command is empty")
        self._name = command[0]
        environment = {**os.environ, **(env or {})}
        program = (shutil.which(command[0]) if sys.platform == "win32" else None) or command[0]  # npx is npx.cmd
        (their_input, our_output), (self._input, their_output) = os.pipe(), os.pipe()
        try:
            self._process = subprocess.Popen(
                [program, *command[1:]],
                stdin=their_input,
                stdout=their_output,
                env=environment,
                cwd=cwd,
                start_new_session=True,
            )
        except OSError as error:
            os.close(our_output)
            os.close(self._input)
            place = f" ({error.filename})" if error.filename not in (None, program) else ""
            raise InputError(f"cannot start the server {command[0]!r}: {error.strerror}{place}") from None
        finally:
            os.close(their_input)
            os.close(their_output)
        self._writer = LineWriter(our_output)
        self._watchdog = Watchdog(self._process)
        self._stopped = False
        self._gone = threading.Event()
        threading.Thread(target=self._reap, daemon=True).start()

    def send(self, raw: bytes) -> None:
        with suppress(OSError):
            self._writer.write(raw)

    def lines(self) -> Iterator[bytes]:
        try:
            yield from read_lines(self._input)
        finally:
            os.close(self._input)

    def finish(self) -> None:
        self._writer.close()

    def close(self, grace: float = 2.0) -> None:
        # On a thread, because a write to a server that has stopped reading holds the writer until the server dies.
        threading.Thread(target=self.finish, daemon=True).start()
        if not self._gone.wait(grace):
            self._stopped = True
            stop_group(self._process, force=False)
            if not self._gone.wait(_TERM_SECONDS):
                stop_group(self._process)
                self._gone.wait()

    @property
    def failure(self) -> str | None:
        self._gone.wait(0.5)  # its stdout closes a moment before its status is known
        status = self._process.returncode
        if self._stopped or status == 0:
            return None
        if status is None:
            return f"the server {self._name!r} closed its stdout"
        ending = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return f"the server {self._name!r} {ending}"

    def _reap(self) -> None:
        self._process.wait()
        # Its own children would run on, and hold its stdout open so that we never saw it end.
        stop_group(self._process)
        self._watchdog.close()
        self._gone.set()
