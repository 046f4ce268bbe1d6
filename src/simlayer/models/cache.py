"""Completions by key: in memory, and in a bounded SQLite file that processes share.

The first answer stored under a key wins, so processes that race for one still agree. The file is only a help: when it
cannot be used, the memory alone keeps `predict` and `step` in agreement.
"""

import logging
import os
import sqlite3
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

log = logging.getLogger(__name__)

FILE = "completions-1.sqlite"

_MEMORY_BYTES = 64 * 2**20
_ROW_BYTES = 200  # what an entry costs beside its value
_WAIT_SECONDS = 5.0
_PAUSE_SECONDS = 60.0  # before a file that failed is tried again
_SCHEMA = """
PRAGMA auto_vacuum = FULL;
CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, used REAL NOT NULL, value BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS by_use ON entries (used);
"""


class Cache:
    """Use it from one thread at a time. A `limit` of 0 bytes keeps nothing on disk."""

    def __init__(self, folder: Path, limit: int) -> None:
        self._path, self._limit = folder / FILE, limit
        self._memory: OrderedDict[str, bytes] = OrderedDict()
        self._memory_bytes = 0
        self._connections: dict[int, sqlite3.Connection] = {}  # by process: a child must not use or close its parent's
        self._failed_at: float | None = None

    def get(self, key: str) -> bytes | None:
        if key in self._memory:
            self._memory.move_to_end(key)
            return self._memory[key]
        value = self._on_disk(lambda database: _read(database, key))
        return None if value is None else self._keep(key, value)

    def add(self, key: str, value: bytes, *, replace: bool = False) -> bytes:
        """Store `value` unless another is there or `replace` is set. Returns the one that holds."""

        def write(database: sqlite3.Connection) -> bytes | None:
            verb = "REPLACE" if replace else "IGNORE"
            database.execute(f"INSERT OR {verb} INTO entries VALUES (?, ?, ?)", (key, time.time(), value))
            held = _read(database, key)
            self._evict(database)
            return held

        return self._keep(key, self._on_disk(write) or value)

    def _keep(self, key: str, value: bytes) -> bytes:
        if (old := self._memory.pop(key, None)) is not None:
            self._memory_bytes -= len(old) + _ROW_BYTES
        self._memory[key] = value
        self._memory_bytes += len(value) + _ROW_BYTES
        while self._memory_bytes > _MEMORY_BYTES and len(self._memory) > 1:
            self._memory_bytes -= len(self._memory.popitem(last=False)[1]) + _ROW_BYTES
        return value

    def _evict(self, database: sqlite3.Connection) -> None:
        size = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size"  # noqa: E501
        oldest = "DELETE FROM entries WHERE key IN (SELECT key FROM entries ORDER BY used LIMIT 4)"
        while database.execute(size).fetchone()[0] > self._limit and database.execute(oldest).rowcount:
            pass

    def _on_disk(self, work: Callable[[sqlite3.Connection], bytes | None]) -> bytes | None:
        if not self._limit or (self._failed_at is not None and time.monotonic() < self._failed_at + _PAUSE_SECONDS):
            return None
        try:
            with self._connection() as database:
                return work(database)
        except (sqlite3.Error, OSError) as error:
            if self._failed_at is None:
                log.warning(
                    "cannot use the model cache %s (%s), so other processes may get other answers; "
                    "delete it, or set SIMLAYER_CACHE_DIR",
                    self._path,
                    error,
                )
            self._failed_at = time.monotonic()
            return None

    def _connection(self) -> sqlite3.Connection:
        if os.getpid() not in self._connections:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # answers may quote private data
            database = sqlite3.connect(self._path, _WAIT_SECONDS, isolation_level="IMMEDIATE", check_same_thread=False)
            try:
                if database.execute("SELECT 1 FROM sqlite_master WHERE name = 'by_use'").fetchone() is None:
                    database.executescript(_SCHEMA)
                database.execute("PRAGMA synchronous = OFF")
            except sqlite3.Error:
                database.close()
                raise
            self._connections[os.getpid()] = database
        return self._connections[os.getpid()]


def _read(database: sqlite3.Connection, key: str) -> bytes | None:
    rows = database.execute("SELECT value, used FROM entries WHERE key = ?", (key,)).fetchall()
    if not rows:
        return None
    value: bytes = rows[0][0]
    if time.time() - rows[0][1] > _PAUSE_SECONDS:
        with suppress(sqlite3.OperationalError):  # a read-only cache still answers
            database.execute("UPDATE entries SET used = ? WHERE key = ?", (time.time(), key))
    return value
