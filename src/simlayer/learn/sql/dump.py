"""A database for a world's state, from a dump in SQL or from a SQLite file."""

import logging
import sqlite3
from contextlib import closing
from pathlib import Path

from simlayer.core.errors import InputError
from simlayer.core.state import FrozenDict
from simlayer.rules import sql_data
from simlayer.rules.sql_guard import Guard, connect, watch
from simlayer.rules.sql_text import quoted, statements, verb_of
from simlayer.storage.files import PathLike, read_text

log = logging.getLogger(__name__)

_MAGIC = b"SQLite format 3\0"
# A dump is loaded whole or not at all, so its own transactions say nothing.
_SKIPPED = ("BEGIN", "COMMIT", "END", "VACUUM", "ANALYZE")


def read_dump(path: PathLike) -> FrozenDict:
    try:
        with Path(path).open("rb") as file:
            is_database = file.read(len(_MAGIC)) == _MAGIC
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from None
    guard = Guard()
    with closing(connect(guard)) as connection:
        try:
            if is_database:
                _copy_file(path, connection)
            else:
                _run_script(path, connection, guard)
            database = sql_data.read(connection)
        except sqlite3.Error as error:
            raise InputError(f"{path}: cannot read the database: {error}") from None
    try:
        sql_data.build(database)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return database


def _copy_file(path: PathLike, connection: sqlite3.Connection) -> None:
    with closing(sqlite3.connect(f"{Path(path).resolve().as_uri()}?mode=ro", uri=True)) as source:
        virtual = source.execute("SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL %'").fetchall()
        image = bytearray(source.serialize())
    image[18:20] = b"\1\1"  # the header's mark of a write-ahead log, which memory cannot have
    connection.deserialize(bytes(image))
    for (name,) in virtual:
        log.warning("%s: the virtual table %s is left out", path, name)
        connection.execute(f"DROP TABLE {quoted(name)}")


def _run_script(path: PathLike, connection: sqlite3.Connection, guard: Guard) -> None:
    text = read_text(path)
    connection.execute("BEGIN")
    watch(connection, guard)
    for offset, statement in statements(text):
        if verb_of(statement) in _SKIPPED or "sqlite_stat" in statement[:40]:
            continue
        guard.begin(0, str(offset))
        try:
            connection.execute(statement).close()
        except (sqlite3.Error, ValueError) as error:
            line = text.count("\n", 0, offset) + 1
            raise InputError(
                f"{path}:{line}: {error}; a dump must be in SQLite's dialect, without ATTACH or virtual tables"
            ) from None
    watch(connection, None)
