"""Ending a command on a signal without leaving temporary files or child processes behind."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from simlayer.storage.files import remove_temporaries

# Kubernetes allows 30 seconds before it sends SIGKILL, Docker 10, and GitHub Actions 7.5.
_GRACE_SECONDS = 5.0

_INTERRUPTED = 130


def stop_signals() -> list[signal.Signals]:
    """The signals that ask this process to stop and that this thread can handle. Under `nohup`, SIGHUP is not one."""
    if threading.current_thread() is not threading.main_thread():
        return []
    hangs_up = hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([signal.SIGHUP] if hangs_up else [])]


@contextmanager
def handling_stop_signals(handler: Callable[..., object]) -> Iterator[None]:
    """Ctrl-C, SIGTERM and SIGHUP go to this signal handler while the block runs."""
    before = {number: signal.signal(number, handler) for number in stop_signals()}
    try:
        yield
    finally:
        for number, earlier in before.items():
            if earlier is not None:  # a handler that Python did not install cannot be put back
                signal.signal(number, earlier)


class Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP. Code that cleans up after Ctrl-C needs no more; code that goes on after it must not."""


@contextmanager
def stopping_cleanly() -> Iterator[None]:
    """SIGTERM and SIGHUP unwind the block as Ctrl-C does, and the exit status is then 128 plus the signal's number.

    If that takes too long, as when a thread waits for a model, temporary files are removed and the process exits.
    """
    received: list[int] = []

    def stop(number: int, _frame: object) -> None:
        if received:  # `timeout` and a closing terminal each signal twice, which must not cut the clean-up short
            return
        received.append(number)
        deadline = threading.Timer(_GRACE_SECONDS, _exit_now, [128 + number])
        deadline.daemon = True
        deadline.start()
        raise Terminated

    for number in stop_signals():
        if number != signal.SIGINT:
            signal.signal(number, stop)
    try:
        yield
    except SystemExit as ending:
        if received and ending.code == _INTERRUPTED:
            raise SystemExit(128 + received[0]) from None
        raise
    except Terminated:
        raise SystemExit(128 + received[0]) from None
    finally:
        remove_temporaries()


def _exit_now(status: int) -> None:
    remove_temporaries()
    os._exit(status)
