"""A pool of processes on this machine. Run as a module, this is one of its workers."""

import base64
import io
import logging
import pickle
import signal
import sys
import threading
import time
import traceback
from _thread import interrupt_main
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import LifoQueue, SimpleQueue
from typing import Any, TypeVar

from simlayer.core.errors import SimlayerError
from simlayer.core.phrasing import counted
from simlayer.workers.worker import Parent, Worker

log = logging.getLogger(__name__)

T = TypeVar("T")

_CLEAN_UP_SECONDS = 3  # that a worker has when the pool is closed, or its parent dies


class LocalPool:
    """A `Pool` that starts its workers when they are first needed, and makes a call up to `tries` times."""

    def __init__(self, size: int, tries: int) -> None:
        self.size, self._tries = size, tries
        self._lock = threading.Lock()
        self._closed = False
        self._alive: set[Worker] = set()
        self._idle: LifoQueue[Worker | None] = LifoQueue()
        for _ in range(size):
            self._idle.put(None)

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        request, worker = _pickle((function, arguments)), self._idle.get()
        try:
            for _ in range(self._tries):
                worker = worker or self._start_worker()
                if (reply := worker.ask(request)) is not None:
                    break
                worker = self._discard(worker)
                if self._closed:
                    raise SimlayerError("the pool is closed")
                log.warning("a worker died; its work is done again")
            else:
                raise SimlayerError(
                    f"{counted(self._tries, 'worker')} died on the same piece of work; "
                    "they may be running out of memory"
                )
        except BaseException:
            worker = worker and self._discard(worker)  # its late reply must not go to the next call
            raise
        finally:
            self._idle.put(worker)
        result: T = pickle.loads(base64.b64decode(reply["pickle"]))
        if isinstance(result, BaseException) and reply["raised"]:
            raise result
        return result

    def close(self) -> None:
        with self._lock:
            self._closed, workers = True, list(self._alive)
        for worker in workers:
            worker.finish()
        deadline = time.monotonic() + _CLEAN_UP_SECONDS
        for worker in workers:
            worker.close(max(deadline - time.monotonic(), 0))

    def _start_worker(self) -> Worker:
        with self._lock:
            if self._closed:
                raise SimlayerError("the pool is closed")
            self._alive.add(worker := Worker(__name__, orphan_seconds=_CLEAN_UP_SECONDS))
        main = sys.modules["__main__"]
        spec = getattr(main, "__spec__", None)
        importable_main = spec.name if spec else Path(getattr(main, "__file__", "__main__")).stem
        worker.tell([importable_main, list(map(str, sys.path))])
        return worker

    def _discard(self, worker: Worker) -> Any:
        worker.close(_CLEAN_UP_SECONDS)
        with self._lock:
            self._alive.discard(worker)


def _pickle(value: object) -> str:
    return base64.b64encode(pickle.dumps(value)).decode()


def _work() -> None:
    parent, requests = Parent(), SimpleQueue[str]()
    parents_main, sys.path[:] = parent.receive()

    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            return super().find_class(parents_main if module == "__main__" else module, name)

    def listen() -> None:
        """When the parent is gone, unwind the call that is under way, so that it cleans up."""
        with suppress(EOFError):
            while True:
                requests.put(parent.receive())
        interrupt_main()
        requests.put("")

    signal.signal(signal.SIGINT, lambda *_: sys.exit(1))
    threading.Thread(target=listen, daemon=True).start()
    while request := requests.get():
        try:
            function, arguments = Unpickler(io.BytesIO(base64.b64decode(request))).load()
            parent.tell({"raised": False, "pickle": _pickle(function(*arguments))})
        except Exception as error:
            if not isinstance(error, SimlayerError):
                error.add_note(f"In the worker:\n{traceback.format_exc()}")
            parent.tell({"raised": True, "pickle": _pickle(error)})


if __name__ == "__main__":
    with suppress(EOFError):
        _work()
