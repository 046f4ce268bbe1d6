"""Work that may take longer than a page should. The page shows how far it is, and loads itself again."""

from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from threading import Lock, Thread
from typing import Any, Generic, TypeVar

from simlayer.core.progress import Progress

T = TypeVar("T")

_PATIENCE = 1.0  # seconds that a request waits for the result
_KEPT = 64


class Job(Generic[T]):
    """One piece of work, in a thread that does not keep the viewer from stopping."""

    def __init__(self, work: Callable[[Progress], T], version: Hashable) -> None:
        self.version, self.done, self.total = version, 0, 0
        self.was_shown = False
        self._outcome: Future[T] = Future()
        Thread(target=self._run, args=[work], daemon=True).start()

    def result(self) -> T | None:
        """`None` if the work is not finished after a short wait. It raises what the work raised."""
        if not wait([self._outcome], _PATIENCE).done:
            return None
        self.was_shown = True
        return self._outcome.result()

    def _run(self, work: Callable[[Progress], T]) -> None:
        try:
            self._outcome.set_result(work(self._progress))
        except Exception as error:
            self._outcome.set_exception(error)

    def _progress(self, what: str, done: int, total: int) -> None:
        self.done, self.total = done, total


class Jobs:
    """The newest jobs, by what they work out."""

    def __init__(self) -> None:
        self._jobs: dict[Hashable, Job[Any]] = {}
        self._lock = Lock()

    def get(self, key: Hashable, version: Hashable, work: Callable[[Progress], T]) -> Job[T]:
        """A new `version` of the files starts the work again, once the last result was shown. A log may never rest."""
        with self._lock:
            job = self._jobs.pop(key, None)
            if job is None or (job.version != version and job.was_shown):
                job = Job(work, version)
            self._jobs[key] = job
            if len(self._jobs) > _KEPT:
                del self._jobs[next(iter(self._jobs))]
            return job
