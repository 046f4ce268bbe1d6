"""Running a back end on a loopback port for as long as it is being recorded."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def running(command: Callable[[str], list], folder: Path, env: Mapping[str, str] | None = None) -> Iterator[str]:
    """Start `command(port)` in `folder`, and give the port once it accepts connections."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        command(str(port)), cwd=folder, env=os.environ | dict(env or {}), process_group=0, **quiet
    ) as server:
        try:
            while True:
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                if server.poll() is not None:
                    raise RuntimeError(f"{server.args[0]} ended with status {server.returncode}")
                time.sleep(0.2)
            yield str(port)
        finally:
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGTERM)
