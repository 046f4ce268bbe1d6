"""An in-memory SQLite connection that cannot reach the host, reads no real clock or entropy, and stops in time."""

import mmap
import sqlite3
import sys
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

MAX_STEPS = 100_000_000  # of SQLite's virtual machine, a call
MAX_VALUE_BYTES = 10_000_000
MAX_GROWTH_BYTES = 100_000_000  # of the database, a call
# One step can handle megabytes, so the count of steps alone bounds neither time nor memory.
MAX_SECONDS = 10.0
MAX_MEMORY_BYTES = 500_000_000

TICK = 500  # steps between calls of `Guard.overdue`
_LOOK_SECONDS = 0.005  # between looks at time and memory, which cost more than a tick of light work
_READS = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_WRITES = {sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE, sqlite3.SQLITE_CREATE_TABLE}
_REFUSED = {sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_DETACH, sqlite3.SQLITE_CREATE_VTABLE}
_REFUSED_FUNCTIONS = {"load_extension", "fts3_tokenizer"}
_REFUSED_TABLES = {"sqlite_dbpage", "dbstat", "sqlite_stmt", "sqlite_memstat"}
_DESCRIBING_PRAGMAS = {
    *("table_info", "table_xinfo", "table_list", "index_list", "index_info", "index_xinfo", "collation_list"),
    *("foreign_key_list", "foreign_key_check", "integrity_check", "quick_check"),
}
_SETTING_PRAGMAS = {"foreign_keys", "defer_foreign_keys", "recursive_triggers", "case_sensitive_like"}
# The position of the time among each function's arguments.
_TIME_FUNCTIONS = {"date": 0, "time": 0, "datetime": 0, "julianday": 0, "unixepoch": 0, "strftime": 1, "timediff": 0}
_TIME_KEYWORDS = {"current_date": "date", "current_time": "time", "current_timestamp": "datetime"}


class _Plain(threading.local):
    """A connection that still has SQLite's own time functions, for ours to call."""

    def __init__(self) -> None:
        self.connection = sqlite3.connect(":memory:")


_plain = _Plain()


class Guard:
    """Watches the statements of one call. It holds no connection, so that one is freed as soon as it is dropped."""

    def __init__(self) -> None:
        self.begin(0, "")

    def begin(self, now: float, noise: str) -> None:
        self.touched: set[str] = set()  # tables, in lower case
        self.only_read = True
        self._now, self._noise = now, noise
        self._chance: Random | None = None
        self._steps = 0
        self._next_look = time.monotonic() + _LOOK_SECONDS
        self._start: tuple[float, int] | None = None

    def authorize(self, action: int, first: str | None, second: str | None, *_: str | None) -> int:
        name = (first or "").lower()
        if action in _REFUSED or name in _REFUSED_TABLES:
            return sqlite3.SQLITE_DENY
        if action == sqlite3.SQLITE_FUNCTION and (second or "").lower() in _REFUSED_FUNCTIONS:
            return sqlite3.SQLITE_DENY
        if action in _READS or (action == sqlite3.SQLITE_PRAGMA and name in _DESCRIBING_PRAGMAS):
            return sqlite3.SQLITE_OK
        self.only_read = False
        if action in _WRITES:
            self.touched.add(name)
        ignored = action == sqlite3.SQLITE_ANALYZE or (action == sqlite3.SQLITE_PRAGMA and name not in _SETTING_PRAGMAS)
        return sqlite3.SQLITE_IGNORE if ignored else sqlite3.SQLITE_OK

    def overdue(self) -> bool:
        self._steps += TICK
        if (clock := time.monotonic()) >= self._next_look:
            self._next_look = clock + _LOOK_SECONDS
            seconds, memory = time.thread_time(), _memory()
            self._start = self._start or (seconds, memory)
            if seconds - self._start[0] > MAX_SECONDS or memory - self._start[1] > MAX_MEMORY_BYTES:
                return True
        return self._steps > MAX_STEPS

    def random(self) -> int:
        return self._random().getrandbits(64) - 2**63

    def randomblob(self, size: Any) -> bytes:
        count = max(1, int(size)) if isinstance(size, int | float) else 1
        if count > MAX_VALUE_BYTES:
            raise OverflowError  # reported as SQLite's "string or blob too big"
        return self._random().randbytes(count)

    def moment(self, function: str, *given: Any) -> Any:
        """One of SQLite's time functions, with the simulated time for `now` and UTC for the local zone."""
        at = _TIME_FUNCTIONS[function]
        arguments = list(given[:at])
        for index, value in enumerate(given[at:] or ["now"]):
            word = value.decode(errors="ignore") if isinstance(value, bytes) else value
            word = word.partition("\0")[0].lower() if isinstance(word, str) else ""
            if word == "now" or (index == 0 and word in ("subsec", "subsecond")):
                arguments.append(datetime.fromtimestamp(self._now, UTC).strftime("%Y-%m-%d %H:%M:%S.%f"))
            if word not in ("now", "localtime", "utc"):
                arguments.append(value)
        marks = ", ".join("?" * len(arguments))
        return _plain.connection.execute(f"SELECT {function}({marks})", arguments).fetchone()[0]

    def _random(self) -> Random:
        self._chance = self._chance or Random(f"sql {self._noise}")
        return self._chance


def connect(guard: Guard, image: bytes | None = None) -> sqlite3.Connection:
    """A private copy of `image`, or an empty database. `watch` it before it runs anyone else's SQL."""
    # A cached statement would not be authorized again, and so would not be seen.
    connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False, cached_statements=0)
    connection.text_factory = partial(bytes.decode, errors="replace")
    if image is None:
        connection.execute("PRAGMA user_version = 0")  # a database with no page cannot be serialized
    else:
        connection.deserialize(image)
    connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
    connection.execute("PRAGMA temp_store = MEMORY")
    connection.create_function("random", 0, guard.random)
    connection.create_function("randomblob", 1, guard.randomblob)
    for name in _TIME_FUNCTIONS:
        connection.create_function(name, -1, partial(guard.moment, name), deterministic=True)
    for keyword, name in _TIME_KEYWORDS.items():
        connection.create_function(keyword, 0, partial(guard.moment, name))
    return connection


def watch(connection: sqlite3.Connection, guard: Guard | None) -> None:
    """With `None`, the connection is ours again."""
    connection.set_authorizer(guard.authorize if guard else None)
    connection.set_progress_handler(guard.overdue if guard else None, TICK)


def limit_growth(connection: sqlite3.Connection, size: int) -> None:
    connection.execute(f"PRAGMA max_page_count = {(size + MAX_GROWTH_BYTES) // 4096}")


def _memory() -> int:
    """The bytes that the process holds; outside Linux, the most that it has held."""
    with suppress(OSError):
        return int(Path("/proc/self/statm").read_bytes().split()[1]) * mmap.PAGESIZE
    if sys.platform == "win32":
        return 0
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
