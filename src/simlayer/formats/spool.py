"""Lists of JSON values in a temporary file, for what a reader must gather before it can hand anything on."""

import sqlite3
from collections.abc import Iterator
from typing import TypeVar

import msgspec

from simlayer.core import jsontext
from simlayer.core.errors import SimlayerError
from simlayer.core.jsontext import Json

T = TypeVar("T")

_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE keys (key BLOB UNIQUE);
CREATE TABLE items (key BLOB, rank, item BLOB);
CREATE INDEX by_key ON items (key, rank);
"""


class Spool:
    """Lists of JSON values by key, on disk.

    Keys come in the order of their first use. A key's items come by `rank`, and then in the order of adding.
    """

    def __init__(self) -> None:
        self._database = sqlite3.connect("")  # SQLite removes this file itself, even after a kill
        self._database.executescript(_SCHEMA)

    def claim(self, key: str) -> bool:
        """Notes a key as used, and returns whether it was new."""
        return self._run("INSERT OR IGNORE INTO keys VALUES (?)", key).rowcount > 0

    def has(self, key: str) -> bool:
        return self._run("SELECT 1 FROM keys WHERE key = ?", key).fetchone() is not None

    def add(self, key: str, item: Json, rank: float = 0) -> None:
        self.claim(key)
        self._run("INSERT INTO items VALUES (?, ?, ?)", key, rank, jsontext.dumps(item))

    def put(self, key: str, item: Json) -> None:
        """Makes `item` the key's only item."""
        self._run("DELETE FROM items WHERE key = ?", key)
        self.add(key, item)

    def items(self, key: str) -> Iterator[Json]:
        rows = self._run("SELECT item FROM items WHERE key = ? ORDER BY rank, rowid", key)
        return (jsontext.loads(item) for (item,) in rows)

    def records(self, key: str, kind: type[T]) -> Iterator[T]:
        """The items of a key that were added as typed records."""
        return (msgspec.convert(item, kind) for item in self.items(key))

    def __iter__(self) -> Iterator[str]:
        return (jsontext.loads(key) for (key,) in self._database.execute("SELECT key FROM keys ORDER BY rowid"))

    def close(self) -> None:
        self._database.close()

    def _run(self, query: str, key: str, *values: object) -> sqlite3.Cursor:
        try:
            return self._database.execute(query, (jsontext.dumps(key), *values))
        except sqlite3.OperationalError as error:
            raise SimlayerError(f"cannot use a temporary file: {error}; set TMPDIR to a folder with room") from None
