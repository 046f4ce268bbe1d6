"""A pool of processes on this machine."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from _thread import interrupt_main
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from queue import LifoQueue
from typing import Any, TypeVar

from simlayer.core.errors import SimlayerError
from simlayer.workers.pools import TRIES

log = logging.getLogger(__name__)

T = TypeVar("T")

_GRACE_SECONDS = 3


class LocalPool:
    """Each worker has an executor of its own, since one death breaks an executor for all of its workers."""

    def __init__(self, size: int) -> None:
        self.size = size
        # A fork would copy the threads of an index or a progress bar mid-step.
        self._context = multiprocessing.get_context("spawn")
        self._their_end, self._lifeline = self._context.Pipe(duplex=False)
        self._idle: LifoQueue[ProcessPoolExecutor | None] = LifoQueue()
        for _ in range(size):
            self._idle.put(None)

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        worker = self._idle.get()
        try:
            for _ in range(TRIES):
                if self._lifeline.closed:
                    raise SimlayerError("the pool is closed")
                worker = worker or ProcessPoolExecutor(1, self._context, _begin, (self._their_end,))
                try:
                    with _deaf_to_ctrl_c():
                        begun = worker.submit(function, *arguments)
                    return begun.result()
                except BrokenProcessPool:
                    worker.shutdown()
                    worker = None
                    if not self._lifeline.closed:
                        log.warning("a worker died; its work is done again")
        finally:
            self._idle.put(worker)
        raise SimlayerError(f"{TRIES} workers died on the same piece of work; they may be running out of memory")

    def close(self) -> None:
        for _ in range(self._idle.qsize()):
            if worker := self._idle.get():
                worker.shutdown()
        self._lifeline.close()


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """A worker that is started meanwhile inherits this, until `_begin`."""
    _mask(blocked=True)
    try:
        yield
    finally:
        _mask(blocked=False)


def _mask(*, blocked: bool) -> None:
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_BLOCK if blocked else signal.SIG_UNBLOCK, [signal.SIGINT])


def _begin(lifeline: Any) -> None:
    """Ctrl-C is left to the parent. When that closes the pool or dies, a worker has a moment to clean up."""
    ending = threading.Event()

    def end_with_parent() -> None:
        lifeline.poll(None)
        ending.set()
        interrupt_main()
        time.sleep(_GRACE_SECONDS)
        os._exit(1)

    # `SIG_IGN` would pass on to the programs that the worker starts.
    signal.signal(signal.SIGINT, lambda *_: sys.exit(1) if ending.is_set() else None)
    _mask(blocked=False)
    threading.Thread(target=end_with_parent, daemon=True).start()
