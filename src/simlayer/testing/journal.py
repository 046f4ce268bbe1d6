"""Every finished run, on disk at once, so that a stopped test loses none that was paid for.

A line is a run, a version of the agent (the digests of its files), or the mark of a finished test.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject
from simlayer.storage.files import file_errors, read_lines
from simlayer.testing.report import AgentRun
from simlayer.testing.writing import clear_report

JOURNAL = "runs.jsonl"

Files = dict[str, str]  # digests, by path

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
    """The runs that `--resume` reads. With no `folder` they stay in memory. Nothing is written before one ends."""

    def __init__(self, folder: Path | None = None, files: Files | None = None) -> None:
        """`files` are the agent's, as they are now."""
        self._folder, self.files = folder, files or {}
        self._version = jsontext.digest(self.files)
        self._lock = threading.Lock()
        self._begun = self._appending = False
        self.runs: dict[str, AgentRun] = {}
        self.changed: list[str] = []  # the agent's files that keep the saved runs from being used

    def resume(self, digest_of: Callable[[Path], str]) -> None:
        """Take up the runs of the latest version whose files are as they were. Files added since do not count."""
        if self._folder is None or not (path := self._folder / JOURNAL).exists():
            return
        versions: dict[str, Files] = {}
        runs: dict[str, dict[str, AgentRun]] = {}
        for line in read_lines(path):
            with suppress(ValueError, msgspec.ValidationError, KeyError, TypeError):  # torn by a crash, or no run
                row = jsontext.loads(line)
                if "files" in row:
                    versions[row["version"]] = msgspec.convert(row["files"], Files)
                else:
                    runs.setdefault(row["version"], {})[row["key"]] = msgspec.convert(row["run"], AgentRun)
        self._appending = bool(versions)
        for version, files in reversed(versions.items()):
            changed = [name for name, was in files.items() if (self.files.get(name) or digest_of(Path(name))) != was]
            if not changed:
                self._version, self.files, self.runs, self.changed = version, files, runs.get(version, {}), []
                return
            self.changed = self.changed or changed

    def add(self, key: str, run: AgentRun) -> None:
        self._write(_line({"version": self._version, "key": key, "run": msgspec.to_builtins(run)}))

    def narrow(self, files: Files) -> None:
        """From now on, only these of the files tell this version from another."""
        if self._begun and files != self.files:
            self._write(_line({"version": self._version, "files": files}))

    def close(self, finished: bool) -> None:
        self._write(_FINISHED if finished else b"")

    def _write(self, line: bytes) -> None:
        if self._folder is None:
            return
        path = self._folder / JOURNAL
        with self._lock, file_errors(path, "write"):
            if not self._begun:
                self._folder.mkdir(parents=True, exist_ok=True)
                clear_report(self._folder)  # if this test is killed, the last one's must not pass for its own
                # The line break ends a last line that a crash tore.
                line = b"\n" * self._appending + _line({"version": self._version, "files": self.files}) + line
            with path.open("ab" if self._appending else "wb") as file:
                file.write(line)
            self._begun = self._appending = True


def _line(row: JsonObject) -> bytes:
    return jsontext.dumps(row) + b"\n"
