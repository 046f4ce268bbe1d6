"""Work in other processes: on this machine, or on a Ray cluster.

A worker only returns its result, and the caller alone writes. So a call whose worker is killed can simply be made
again, and nothing is lost or doubled.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol, TypeVar

from simlayer.core.errors import InputError

T = TypeVar("T")
Item = TypeVar("Item")

_TRIES = 4  # of one call, while its worker dies
_AHEAD = 4  # results to hold for each worker, behind one that is slow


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
    """Yield `function` of each item, in the items' order. The pool works a few items ahead."""
    threads, begun = ThreadPoolExecutor(pool.size), deque[Future[T]]()
    try:
        for item in items:
            begun.append(threads.submit(pool.call, function, item))
            if len(begun) >= _AHEAD * pool.size:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
