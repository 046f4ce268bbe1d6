"""Blocking work, off the event loop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


async def on_own_thread(work: Callable[[], T]) -> T:
    """Unlike `asyncio.to_thread`, any number can wait for a model at once, and none keeps the process from ending."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()  # or a caller that is cancelled would cancel it, and `set_result` would raise

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)
