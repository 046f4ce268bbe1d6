"""Sparing Python's cycle collector the work that finds nothing."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def reduced_gc() -> Iterator[None]:
    """For work that builds much JSON, which has no cycles. Walking a 5 MB state again and again was 30% of `learn`."""
    usual = gc.get_threshold()
    gc.set_threshold(200_000, 50)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
