"""Keeping two runs from writing one output."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from simlayer.core.errors import InputError
from simlayer.storage.files import PathLike, temporary


@contextmanager
def exclusive(path: PathLike) -> Iterator[None]:
    """Hold an output file or folder, which need not exist yet. Raises `InputError` at once if it is already held.

    Check whether the output exists inside the block, or another run may finish between the check and the lock.
    The operating system releases the lock of a process that is killed, and the next run removes its lock file.
    """
    output = Path(path)
    with ExitStack() as cleanup:
        try:
            if output.is_file() or output.is_dir() or not output.exists():  # anyone may write to a device or a pipe
                _hold(Path(os.path.realpath(output)), cleanup)
        except Timeout:
            raise InputError(f"{path}: another run is writing it; wait for that run, or choose another path") from None
        except OSError as error:
            raise InputError(f"{path}: cannot write it: {error.strerror}") from None
        yield


def _hold(target: Path, cleanup: ExitStack) -> None:
    for folder in reversed(target.parents):
        if not folder.exists():
            folder.mkdir(exist_ok=True)
            cleanup.callback(_remove_if_empty, folder)
    lock_file = _lock_file(target)
    cleanup.enter_context(FileLock(lock_file, timeout=0, thread_local=False))
    # Removed while still held. A run that opened it meanwhile sees that it is gone, and does not take it.
    cleanup.enter_context(temporary(lock_file))


def _lock_file(target: Path) -> Path:
    """Where an output's lock is: beside it, so that every user and machine finds it, and a folder can be replaced."""
    if os.access(target.parent, os.W_OK):
        return target.parent / _lock_name(target.name)
    # The output may be writable though its parent is not, as a mounted volume is.
    return Path(tempfile.gettempdir(), _lock_name(target))


def _lock_name(output: PathLike) -> str:
    return f".simlayer-{hashlib.sha256(os.fsencode(output)).hexdigest()[:16]}.lock"


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
