"""Appending to an episode file as things happen: a line a step, from any number of threads and processes."""

import logging
import os
import secrets
import stat
import sys
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.phrasing import counted
from simlayer.core.records import FORMAT, RECORDED_AT, Step
from simlayer.core.redaction import Redactor, redactor_for, secret_variables
from simlayer.storage.files import PathLike, file_errors, read_lines
from simlayer.storage.late_secrets import hide_in_file

if sys.platform == "win32":
    from contextlib import nullcontext

    from filelock import FileLock
else:
    import fcntl

log = logging.getLogger(__name__)

# Redacting a step and learning from it recurse, and Python's stack ends at about twice this depth.
_MAX_DEPTH = 200


def new_episode_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(4)}"


def _holds_episodes(path: PathLike) -> bool:
    """Whether the first line is an episode's, or as much of one as a crash left."""
    first = next((line for line in read_lines(path) if line.strip()), b"")
    return first == b"{" or b'"format"' in first or (first.strip() != b"{" and b'{"format"'.startswith(first.strip()))


class RecordOptions(Struct, frozen=True):
    """Where and how episodes are written. Each field is the command-line option of its name."""

    output: PathLike
    redact: Sequence[str] = ()
    redact_env: Sequence[str] = ()
    detect: bool = True
    episode: str | None = None
    task: str | None = None

    def redactor(self, credentials: Iterable[str]) -> Redactor:
        """A redactor that hides these credentials, and what the options name."""
        return redactor_for(credentials, self.redact, self.redact_env, self.detect)


class EpisodeLog:
    """An episode file, open for appending. Raises `InputError` if it cannot be opened.

    Everything passes through `redactor`; the default one also knows the secrets in this process's environment.
    """

    def __init__(self, path: PathLike, redactor: Redactor | None = None) -> None:
        self.path = Path(path)
        self.redactor = redactor or Redactor(secret_variables(os.environ))
        self.hidden: Collection[str] = ()  # the remembered secrets that the file is known not to hold
        self._lost, self._cause = 0, ""
        self._failing = False
        self._lock = threading.Lock()
        self._end = 0  # where this process's last line ended
        self._rewrites = 0  # how often another log has put a new file in the place of ours
        with file_errors(path, "write"):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self.path.open("a+b", buffering=0)
        self._target = self.path.resolve()
        self._regular = stat.S_ISREG(os.fstat(self._file.fileno()).st_mode)
        if self._regular and not _holds_episodes(path):
            self._file.close()
            raise InputError(f"{path}:1: not a file of episodes, so nothing is added to it; choose another path")

    def episode(self, name: str | None = None, domain: str = "mcp", **fields: Json) -> "EpisodeWriter":
        """A new episode, or with `name` the one of that id, which other processes may be writing too.

        `fields` (`task`, `state`, ...) go on its first line. Nothing is written before the first `append`.
        """
        return EpisodeWriter(self, name, domain, fields)

    def remember(self, credentials: Iterable[str]) -> None:
        """Hide these from now on, and in what is written already."""
        self.redactor.remember(credentials)
        self.hide_late_secrets(since=self.hidden)

    def hide_late_secrets(self, since: Collection[str] = ()) -> None:
        """Take out of the file what the redactor has come to know. That cannot wait, as a recorder may be killed."""
        known = self.redactor.remembered
        if self._regular and not self._file.closed and (late := self.redactor.late_spellings(since)):
            try:
                with self.locked():
                    if self._target.exists():
                        hide_in_file(self._target, late)
            except (InputError, OSError, ValueError) as error:  # ValueError: another thread closed it
                log.warning("%s may hold a credential that was recognized only later: %s", self.path, error)
        self.hidden = known

    def close(self) -> None:
        """Raises `InputError` if anything was lost."""
        self.hide_late_secrets()  # another process may have written one that only this one knows
        with self._lock:
            if self._file.closed:
                return
            self._file.close()
        self.raise_if_incomplete()

    def raise_if_incomplete(self) -> None:
        if self._lost:
            raise InputError(
                f"{self.path}: the recording is incomplete; it lost {counted(self._lost, 'line')}: {self._cause}"
            )

    def lose(self, cause: object) -> None:
        """Count a line that could not be written."""
        self._lost += 1
        self._cause = str(cause)

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self._lock:
            if sys.platform == "win32":
                with FileLock(self.path.with_name(f".{self.path.name}.lock")) if self._regular else nullcontext():
                    yield
            else:
                fcntl.flock(self._file, fcntl.LOCK_EX)
                while self._is_replaced():
                    old, self._file = self._file, self._target.open("a+b", buffering=0)
                    old.close()
                    self._end, self._rewrites = 0, self._rewrites + 1
                    fcntl.flock(self._file, fcntl.LOCK_EX)
                try:
                    yield
                finally:
                    fcntl.flock(self._file, fcntl.LOCK_UN)

    def _is_replaced(self) -> bool:
        try:
            return self._regular and not os.path.samestat(os.fstat(self._file.fileno()), self._target.stat())
        except OSError:  # it was moved or deleted
            return False

    def write(self, episode: "EpisodeWriter", fields: JsonObject, steps: list[JsonObject]) -> bool:
        try:
            with self.locked():
                size = self._file.seek(0, os.SEEK_END) if self._regular else 0
                if episode.rewrites != self._rewrites:
                    episode.seen, episode.rewrites = 0, self._rewrites
                if episode.shared and size != episode.seen:
                    self._catch_up(episode, size)
                head = {"format": FORMAT, "id": episode.id, "domain": episode.domain, "first_step": episode.steps}
                if not episode.steps and any("source" not in step for step in steps):  # a simulation's log repeats
                    head[RECORDED_AT] = datetime.now(UTC).isoformat(timespec="milliseconds")
                # Counted even if the write fails, so that the reader reports the gap.
                episode.steps += len(steps)
                episode.seen = self._append(jsontext.dumps({**head, **fields, "steps": steps}) + b"\n", size)
        except (OSError, ValueError) as error:  # ValueError: the file was closed
            self.lose(cause := getattr(error, "strerror", None) or error)
            if not self._failing:
                log.warning("%s: cannot write it: %s; calls are not being recorded", self.path, cause)
            self._failing = True
            return False
        if self._failing:
            self._failing = False
            log.warning("%s: recording again, after losing %s", self.path, counted(self._lost, "line"))
        return True

    def append_lines(self, lines: bytes) -> None:
        """Whole episodes, as another log wrote them. Raises `InputError`."""
        with file_errors(self.path, "write"), self.locked():
            self._append(lines, self._file.seek(0, os.SEEK_END) if self._regular else 0)

    def _append(self, line: bytes, size: int) -> int:
        if size and size != self._end:
            self._file.seek(size - 1)
            if (last := self._file.read(1)) != b"\n":  # a crash tore the last line
                # A file that starts with a brace alone would be read as indented JSON, so that line is completed.
                line = line[1:] if (size, last) == (1, b"{") else b"\n" + line
        rest = memoryview(line)
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError:
            with suppress(OSError):
                self._file.truncate(size)
            raise
        self._end = size + len(line)
        return self._end

    def _catch_up(self, episode: "EpisodeWriter", size: int) -> None:
        """Count the steps that others have added to the episode."""
        # Another writer may have spelled the id with other escapes.
        plain = episode.id.encode() if episode.id.isascii() and episode.id.replace("-", "").isalnum() else b""
        with open(self._file.fileno(), "rb", closefd=False) as file:
            file.seek(episode.seen if episode.seen < size else 0)
            for line in file:
                if plain in line:
                    with suppress(ValueError, LookupError, TypeError):
                        if (row := jsontext.loads(line))["id"] == episode.id:
                            episode.steps = max(episode.steps, row.get("first_step", 0) + len(row["steps"]))
        episode.seen = size


class EpisodeWriter:
    """One episode of a log. Get one from `EpisodeLog.episode`."""

    def __init__(self, file: EpisodeLog, name: str | None, domain: str, fields: JsonObject) -> None:
        self.id = name or new_episode_id()
        self.domain = domain
        self.shared = bool(name)
        self.steps = 0  # in the episode, by all its writers
        self.seen = 0  # how much of the file `steps` accounts for
        self.rewrites = 0  # of the file, when `seen` was set
        self._file = file
        self._lock = threading.Lock()
        self._unwritten: JsonObject = {}
        self.note(**fields)

    def note(self, **fields: Json) -> None:
        """Fields of the episode that can wait for the next line."""
        with self._lock:
            self._unwritten |= {name: value for name, value in fields.items() if value is not None}

    def append(self, steps: Sequence[Step] = (), **fields: Json) -> list[Step]:
        """Write one line, and return the steps as written: without secrets.

        A write that fails, or a step that is nested too deeply, warns now and raises when the log is closed.
        When this returns, the line outlives the process, though not yet a power cut.
        """
        steps = list(filter(self._fits, steps))
        rows = [step.to_json() for step in steps]
        # Read before redacting: another thread may learn a secret of this line before the line is written.
        redactor, hidden = self._file.redactor, self._file.hidden
        self.note(**fields)
        with self._lock:
            head = {name: redactor.redact(value) for name, value in self._unwritten.items()}
            if self._file.write(self, head, clean := redactor.redact(rows)):
                self._unwritten = {}
        self._file.hide_late_secrets(since=hidden)
        return steps if clean is rows else [Step.from_json(row) for row in clean]

    def _fits(self, step: Step) -> bool:
        if not jsontext.deeper_than([step.arguments, step.structured, step.content, step.error], _MAX_DEPTH + 1):
            return True
        self._file.lose(cause := f"its data is nested more than {_MAX_DEPTH} levels deep")
        log.warning("a call of %r is not recorded: %s", step.tool, cause)
        return False
