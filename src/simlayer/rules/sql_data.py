"""A database as JSON, to and from SQLite.

    {"schema": {"users": "CREATE TABLE users (name TEXT)"}, "tables": {"users": [{"name": "Ada"}]}}

`rowids` is there only for tables whose hidden row ids are not 1, 2, 3 and so on.
"""

import marshal
import math
import sqlite3
from collections.abc import Collection, Sequence
from contextlib import closing
from itertools import groupby
from typing import Any

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import EMPTY, FrozenDict, FrozenList, freeze
from simlayer.rules.sql_guard import Guard, connect, watch
from simlayer.rules.sql_text import quoted, verb_of

_SEQUENCES = "sqlite_sequence"  # SQLite's own table of AUTOINCREMENT counters
_PLAIN = (int, str, type(None))


def to_cell(value: Any) -> Json:
    if isinstance(value, bytes):
        return FrozenDict(blob=value.hex())
    return FrozenDict(real=str(value)) if isinstance(value, float) and math.isinf(value) else value


def from_cell(cell: Json) -> Any:
    if not isinstance(cell, dict | list):
        return cell
    match cell:
        case {"blob": str(digits)} if len(cell) == 1:
            return bytes.fromhex(digits)
        case {"real": "inf" | "-inf" as text} if len(cell) == 1:
            return float(text)
    return jsontext.dumps(cell).decode()


def to_cells(row: Sequence[Any]) -> list[Json]:
    return [value if type(value) in _PLAIN else to_cell(value) for value in row]


def build(database: Json) -> bytes:
    """The image of a database. Raises `InputError` for one that SQLite refuses."""
    parts: JsonObject = database if isinstance(database, dict) else {"schema": None}
    schema, tables, rowids = (parts.get(name, EMPTY) for name in ("schema", "tables", "rowids"))
    if not all(isinstance(part, dict) for part in (schema, tables, rowids)):
        raise InputError('a SQL database in the state is an object such as {"schema": {}, "tables": {}}')
    guard, name = Guard(), ""
    with closing(connect(guard)) as connection:
        connection.execute("PRAGMA ignore_check_constraints = ON")
        watch(connection, guard)  # a world may come from a stranger
        try:
            # Triggers come last, so that loading the rows does not fire them.
            triggers = {}
            for name, text in schema.items():
                if _kind(text) == "TRIGGER":
                    triggers[name] = text
                elif name == _SEQUENCES:
                    _make_sequences(connection)
                else:
                    connection.execute(text)
            connection.execute("BEGIN")
            for name in sorted(tables, key=lambda name: name == _SEQUENCES):
                guard.begin(0, name)
                _fill(connection, name, tables[name], rowids.get(name))
            connection.execute("COMMIT")
            for name in triggers:
                connection.execute(triggers[name])
        except (sqlite3.Error, ValueError, TypeError, OverflowError) as error:
            raise InputError(f"the SQL database in the state cannot be built: {name}: {error}") from None
        watch(connection, None)
        return connection.serialize()


def _kind(text: Json) -> str:
    if not isinstance(text, str) or verb_of(text) != "CREATE":
        raise ValueError("each entry of `schema` is a CREATE statement")
    return verb_of(text, text.upper().index("CREATE") + len("CREATE"))


def _make_sequences(connection: sqlite3.Connection) -> None:
    """SQLite makes this table itself, with the first AUTOINCREMENT column, and keeps it after the last is gone."""
    if not _columns(connection, _SEQUENCES):
        connection.execute('CREATE TABLE " " (id INTEGER PRIMARY KEY AUTOINCREMENT)')
        connection.execute('DROP TABLE " "')


def _columns(connection: sqlite3.Connection, table: str) -> list[Any]:
    """Each is (position, name, type, not null, default, place in the key, generated)."""
    return connection.execute(f"PRAGMA main.table_xinfo({quoted(table)})").fetchall()


def _fill(connection: sqlite3.Connection, table: str, rows: Json, rowids: Json) -> None:
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise ValueError("a table is a list of objects")
    if not (columns := _columns(connection, table)):
        if not (names := dict.fromkeys(name for row in rows for name in row)):
            raise ValueError("a table with no rows needs its CREATE statement in `schema`")
        connection.execute(f"CREATE TABLE {quoted(table)} ({', '.join(map(quoted, names))})")
    if table == _SEQUENCES:
        connection.execute(f"DELETE FROM {_SEQUENCES}")
    if isinstance(rowids, list) and len(rowids) == len(rows):
        rows = [{"_rowid_": rowid, **row} for rowid, row in zip(rowids, rows, strict=True)]
    generated = {column[1] for column in columns if column[6]}
    for keys, alike in groupby(rows, key=tuple):
        given = [name for name in keys if name not in generated]
        values = f"({', '.join(map(quoted, given))}) VALUES ({', '.join('?' * len(given))})"
        connection.executemany(
            f"INSERT INTO {quoted(table)} {values if given else 'DEFAULT VALUES'}",
            ([from_cell(row[name]) for name in given] for row in alike),
        )


def read(connection: sqlite3.Connection, old: JsonObject = EMPTY, touched: Collection[str] = ()) -> FrozenDict:
    """The connection's database. Only tables that are new, altered or `touched` are read; the rest are `old`'s."""
    old_schema, old_tables, old_rowids = (old.get(name, EMPTY) for name in ("schema", "tables", "rowids"))
    entries = connection.execute(
        "SELECT type, name, sql FROM main.sqlite_master WHERE sql NOT NULL AND name NOT GLOB 'sqlite_stat*'"
    ).fetchall()
    # A trigger may share its name with a table.
    schema = {f"trigger {name}" if kind == "trigger" else name: text for kind, name, text in entries}
    tables, rowids = {}, {}
    for name in (name for kind, name, _ in entries if kind == "table"):
        intact = name.lower() not in touched and name != _SEQUENCES and old_schema.get(name) == schema[name]
        if intact and name in old_tables:
            tables[name], ids = old_tables[name], old_rowids.get(name)
        else:
            tables[name], ids = _rows(connection, name, old_tables.get(name, FrozenList()))
        if ids is not None:
            rowids[name] = ids
    same_schema = list(schema.items()) == list(old_schema.items())
    database = {"schema": old_schema if same_schema else schema, "tables": tables}
    frozen: FrozenDict = freeze(database | ({"rowids": rowids} if rowids else {}))
    return frozen


def _rows(connection: sqlite3.Connection, table: str, old: list[Json]) -> tuple[list[Json], list[int] | None]:
    columns, source = _columns(connection, table), f"main.{quoted(table)}"
    names = tuple(column[1] for column in columns)
    try:
        ids = [found for (found,) in connection.execute(f"SELECT _rowid_ FROM {source} ORDER BY 1")]
        found = connection.execute(f"SELECT * FROM {source} ORDER BY _rowid_").fetchall()
    except sqlite3.OperationalError:  # WITHOUT ROWID
        ids, found = [], connection.execute(f"SELECT * FROM {source} NOT INDEXED").fetchall()
    # Rows that did not change stay shared with every other simulation.
    known = {_key(tuple(row.values())): row for row in old} if old and tuple(old[0]) == names else {}
    rows = FrozenList(known.get(_key(row)) or FrozenDict(zip(names, to_cells(row), strict=True)) for row in found)
    if len(rows) == len(old) and all(new is row for new, row in zip(rows, old, strict=True)):
        rows = old  # type: ignore[assignment]
    indexed = any(index[3] == "pk" for index in connection.execute(f"PRAGMA main.index_list({quoted(table)})"))
    is_a_column = any(column[5] for column in columns) and not indexed
    return rows, None if is_a_column or ids == list(range(1, len(ids) + 1)) else ids


def _key(row: tuple[Any, ...]) -> bytes:
    """Unlike `==`, it tells 1 from 1.0."""
    try:
        return marshal.dumps(row, 2)
    except ValueError:  # a cell that is an object
        return marshal.dumps(tuple(map(from_cell, row)), 2)
