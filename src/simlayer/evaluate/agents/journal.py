"""Every finished run, on disk at once, so that a stopped test loses none that was paid for."""

import threading
from contextlib import suppress
from pathlib import Path

import msgspec

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.files import read_lines
from simlayer.evaluate.agents.report import Run

JOURNAL = "runs.jsonl"

_FINISHED = b'{"finished":true}\n'


def check_folder(folder: Path, *, resume: bool, force: bool) -> None:
    """Raise if a test in `folder` would replace what is not a finished test's."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; a report is a folder, so choose another path")
    if force or not folder.exists() or not any(folder.iterdir()):
        return
    if not (folder / JOURNAL).exists():
        raise InputError(f"{folder} holds other files; choose a new or empty folder, or pass --force")
    if not resume and (lines := list(read_lines(folder / JOURNAL))) and lines[-1] != _FINISHED:
        raise InputError(f"{folder} holds an unfinished test; pass --resume to go on with it, or --force to start anew")


class Journal:
    """With no `folder` it keeps the runs in memory. Nothing is written before the first run ends."""

    def __init__(self, folder: Path | None, *, resume: bool = False) -> None:
        self._path = None if folder is None else folder / JOURNAL
        self._lock = threading.Lock()
        self._mode = "ab" if resume else "wb"
        self._start = b""
        self.runs: dict[str, Run] = {}
        for line in read_lines(self._path) if resume and self._path and self._path.exists() else ():
            self._start = b"" if line.endswith(b"\n") else b"\n"
            with suppress(ValueError, msgspec.ValidationError, KeyError, TypeError):  # torn by a crash, or no run
                row = jsontext.loads(line)
                self.runs[row["key"]] = msgspec.convert(row["run"], Run)

    def add(self, key: str, run: Run) -> None:
        self.runs[key] = run
        self._write(jsontext.dumps({"key": key, "run": msgspec.to_builtins(run)}) + b"\n")

    def close(self, finished: bool) -> None:
        self._write(_FINISHED if finished else b"")

    def _write(self, line: bytes) -> None:
        if self._path is None:
            return
        with self._lock:
            try:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with self._path.open(self._mode) as file:
                    file.write(self._start + line)
            except OSError as error:
                raise InputError(f"{self._path}: cannot write it: {error.strerror}") from None
            self._mode, self._start = "ab", b""
