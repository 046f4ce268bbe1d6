"""A pool on a Ray cluster that is already running."""

import logging
import os
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack, redirect_stdout, suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import ray

from simlayer.core.errors import InputError, SimlayerError

T = TypeVar("T")

_SETTINGS = "SIMLAYER_MODEL_"  # these change results, so workers get them; a key is never sent
_CONNECT_SECONDS = 10


class RayPool:
    def __init__(self, address: str, size: int | None, tries: int) -> None:
        _check(address)
        self._quiet = ExitStack()
        self._quiet.enter_context(redirect_stdout(sys.stderr))  # where Ray tells of a worker's death, at any time
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            self._quiet.close()
            raise InputError(f"cannot use the Ray cluster {address}: {str(error).strip().splitlines()[0]}") from None
        cpus = ray.cluster_resources().get("CPU", 0)
        self.size = size or max(int(cpus), 1)
        # Work that waits for a model needs little of a core, so more jobs than cores share them.
        share = max(int(100 * cpus / self.size), 1) / 100 if 0 < cpus < self.size else 1
        self._task = ray.remote(num_cpus=share, max_retries=tries - 1)(_run_on_node)
        self._context = Path.cwd(), {name: value for name, value in os.environ.items() if name.startswith(_SETTINGS)}
        self._pending: set[Any] = set()
        self._closed = False

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        if self._closed:
            raise SimlayerError("the pool is closed")
        self._pending.add(task := self._task.remote(*self._context, function, arguments))
        try:
            result: T = ray.get(task)
        except ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, SimlayerError):
                raise error.cause from None
            raise SimlayerError(
                f"a Ray worker failed; does each node have this simlayer? {_last_line(error)}"
            ) from error
        except ray.exceptions.RayError as error:
            raise SimlayerError(f"Ray gave up on a piece of work: {_last_line(error)}") from error
        finally:
            self._pending.discard(task)
        return result

    def close(self) -> None:
        self._closed = True
        for task in list(self._pending):
            with suppress(ray.exceptions.RayError):
                ray.cancel(task, force=True)
        if not self._pending:  # Ray ends the process if it is shut down under a thread that waits for it
            ray.shutdown()
        self._quiet.close()


def _run_on_node(folder: Path, settings: dict[str, str], function: Callable[..., T], arguments: tuple[Any, ...]) -> T:
    """A node without the caller's folder stays in its own, which is where `ray job submit` puts a copy."""
    with suppress(OSError):
        os.chdir(folder)
    os.environ.update(settings)
    return function(*arguments)


def _check(address: str) -> None:
    """Ray tries a dead address for minutes, and takes `local` as an order to start a cluster."""
    if address == "auto":
        return
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if host is None or port is None:
        raise InputError(f"--ray takes HOST:PORT, ray://HOST:PORT or auto, not {address!r}; see `ray start --head`")
    try:
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except OSError as error:
        raise InputError(f"no Ray cluster answers at {address}: {error.strerror or error}") from None


def _last_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[-1]
