"""Ending a process together with all that it started. It must have been started in a session of its own."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

# SIGKILL leaves us no chance to clean up, so a shell waits for our end of a pipe to close, and does it then.
_WATCHDOG = 'read -r _; sleep 1; kill -s TERM -- "-$0" && sleep 1 && kill -s KILL -- "-$0"'


def stop_group(process: "subprocess.Popen[bytes]", *, force: bool = True) -> None:
    """It reaches the others also when `process` itself has ended."""
    with suppress(OSError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL if force else signal.SIGTERM)


class Watchdog:
    """Ends the group of `process` if this process dies before `close`. Without a shell it does nothing."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self._shell: subprocess.Popen[bytes] | None = None
        with suppress(OSError):
            self._shell = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG, str(process.pid)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    def close(self) -> None:
        if self._shell:
            self._shell.kill()
            self._shell.communicate()
