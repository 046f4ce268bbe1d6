"""Work in other processes: on this machine, or on a Ray cluster.

A worker only returns its result, and the caller alone writes. So a call whose worker is killed can simply be made
again, and nothing is lost or doubled.
"""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from typing import Any, Protocol, TypeVar

from simlayer.core.errors import InputError

T = TypeVar("T")
Item = TypeVar("Item")

_TRIES = 4  # of one call, while its worker dies
_AHEAD = 4  # batches to hold for each worker, behind one that is slow
_BATCH_SECONDS = 0.03  # sending a call and its result takes about a hundredth of this
_LARGEST_BATCH = 64


class Pool(Protocol):
    """Safe to use from several threads."""

    size: int  # how many calls it works on at once

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call `function` in a worker. It, the arguments and the result are pickled.

        Raises what the function raises, or `SimlayerError` if the worker was killed on every try.
        """

    def close(self) -> None:
        """End the calls that are under way."""


def open_pool(jobs: int | None, ray: str | None = None) -> Pool:
    """Return a pool of `jobs` workers, or one for each core: here, or on the Ray cluster at the address `ray`."""
    if ray is None:
        from simlayer.workers.pools.local import LocalPool

        return LocalPool(jobs or cores(), _TRIES)
    try:
        from simlayer.workers.pools.cluster import RayPool
    except ModuleNotFoundError as error:
        raise InputError(f"--ray needs {error.name}; install simlayer[ray]") from None
    return RayPool(ray, jobs, _TRIES)


def in_order(pool: Pool, function: Callable[[Item], T], items: Iterable[Item]) -> Iterator[T]:
    """Yield `function` of each item, in the items' order. The pool works ahead, and takes quick items in batches."""
    threads, waiting, size = ThreadPoolExecutor(pool.size), iter(items), 1
    begun: deque[tuple[list[Item], Future[tuple[list[T], float]]]] = deque()
    try:
        while True:
            while len(begun) < _AHEAD * pool.size and (batch := list(islice(waiting, size))):
                begun.append((batch, threads.submit(pool.call, _run_batch, function, batch)))
            if not begun:
                return
            batch, future = begun.popleft()
            results, seconds = future.result()
            size = max(1, min(int(_BATCH_SECONDS * len(results) / max(seconds, 1e-6)), _LARGEST_BATCH))
            yield from results
            if rest := batch[len(results) :]:
                begun.appendleft((rest, threads.submit(pool.call, _run_batch, function, rest)))
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def _run_batch(function: Callable[[Item], T], items: list[Item]) -> tuple[list[T], float]:
    """The results, and the seconds that they took. It stops before an item that raises, unless that is the first."""
    began = time.perf_counter()
    results = [function(items[0])]
    with suppress(Exception):  # the caller gets the results so far, and the error when it sends that item again
        for item in items[1:]:
            results.append(function(item))
    return results, time.perf_counter() - began


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
