"""`sql()`: a statement run on a database that is a JSON value. `docs/reference/rules.md` is the reference.

The value is the truth. SQLite's image of it is only a cache, found by the identity of the frozen value.
"""

import sqlite3
import threading
from collections import OrderedDict
from typing import Any

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import FrozenDict, FrozenList, freeze
from simlayer.rules import sql_data
from simlayer.rules.sql_guard import TICK, Guard, connect, limit_growth, watch
from simlayer.rules.sql_text import statements, verb_of

MAX_ROWS = 100_000
MAX_RESULT_BYTES = 20_000_000

_CACHE_BYTES = 256 * 2**20
_CONNECTION_BYTES = 128 * 2**10
# `ValueError` is for text that SQLite cannot take, and `OverflowError` for such a number.
_REFUSALS = (sqlite3.Error, sqlite3.Warning, ValueError, OverflowError, MemoryError)


class _Image:
    def __init__(self, database: FrozenDict, data: bytes) -> None:
        self.database = database  # held, so that no other value can take its `id`
        self.data = data
        self.cost = 2 * len(data) + _CONNECTION_BYTES
        self.idle: list[tuple[sqlite3.Connection, Guard]] = []  # connections that have only ever read
        self.last: tuple[object, JsonObject] | None = None  # a tool's rules each make the same call in turn


class _Images:
    """The most recently used, up to a size."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._images: OrderedDict[int, _Image] = OrderedDict()
        self._cost = 0

    def of(self, database: FrozenDict) -> _Image:
        with self._lock:
            if (image := self._images.get(id(database))) is not None:
                self._images.move_to_end(id(database))
                return image
        return self.add(_Image(database, sql_data.build(database)))

    def add(self, image: _Image) -> _Image:
        with self._lock:
            if self._images.setdefault(id(image.database), image) is image:
                self._cost += image.cost
            while self._cost > _CACHE_BYTES and len(self._images) > 2:
                self._cost -= self._images.popitem(last=False)[1].cost
        return image


_images = _Images()


def sql(
    database: Json,
    query: str,
    params: Json = None,
    now: float = 0,
    noise: str = "",
    script: bool = False,
    foreign_keys: bool = False,
) -> JsonObject:
    """Run `query` as if on a connection of its own. What SQLite refuses is the result's `error`."""
    if not isinstance(query, str) or not isinstance(params, list | dict | None):
        raise TypeError("sql() takes a query as text, and its parameters as a list or an object")
    image = _images.of(freeze(database))
    call = query, jsontext.dumps(params), now, noise, script, foreign_keys
    if (last := image.last) is not None and last[0] == call:
        return last[1]
    try:
        connection, guard = image.idle.pop()
    except IndexError:
        connection = connect(guard := Guard(), image.data)
        limit_growth(connection, len(image.data))
    watch(connection, None)
    connection.execute(f"PRAGMA foreign_keys = {int(bool(foreign_keys))}")
    guard.begin(now, noise)
    watch(connection, guard)
    fields = _run(connection, [text for _, text in statements(query)] if script else [query], params)
    after = image.database
    if guard.only_read and not image.idle:
        image.idle.append((connection, guard))
    else:
        try:
            after = _written(connection, guard, image) if guard.touched else after
        except _REFUSALS as error:  # such as a generated column that cannot be computed
            fields = _fields(fields["verb"], error=str(error))
        finally:
            connection.close()
    if str(fields["error"]).endswith("no transaction is active") or "no such savepoint" in str(fields["error"]):
        # The real server may have kept its connection, and with it a transaction that an earlier call began.
        raise ValueError("sql() cannot end a transaction that began in another call")
    result = FrozenDict(fields, database=after)
    image.last = call, result
    return result


def _fields(verb: str, **given: Json) -> JsonObject:
    nothing = FrozenList()
    empty = {"rows": nothing, "columns": nothing, "values": nothing, "changed": 0, "last_id": 0, "error": None}
    return empty | {"verb": verb} | given


def _run(connection: sqlite3.Connection, texts: list[str], params: Json) -> JsonObject:
    """The result of the last statement, or of the first that fails."""
    fields = _fields("")
    for text in texts:
        verb = verb_of(text)
        try:
            fields = _fields(verb, **_execute(connection, text, verb, params))
        except _REFUSALS as error:
            return _fields(verb, error=str(error) or "out of memory")
    return fields


def _execute(connection: sqlite3.Connection, text: str, verb: str, params: Json) -> JsonObject:
    if verb == "VACUUM" and text.strip("; \t\r\n").upper() == "VACUUM":
        return {}  # it has nothing to show, and SQLite would attach a database to do it
    bound: Any = [sql_data.from_cell(value) for value in params or ()]
    if isinstance(params, dict):
        bound = {name.lstrip(":@$"): sql_data.from_cell(value) for name, value in params.items()}
    changes = connection.total_changes
    cursor = connection.execute(text, bound)
    values: list[list[Json]] = []
    size = 0
    try:
        for row in cursor:
            size += sum([len(cell) if isinstance(cell, str | bytes) else 8 for cell in row])
            if len(values) == MAX_ROWS or size > MAX_RESULT_BYTES:
                raise sqlite3.DataError("result too big")
            values.append(FrozenList(sql_data.to_cells(row)))
        columns = [column[0] for column in cursor.description or ()]
    finally:
        cursor.close()
    places = {name: columns.index(name) for name in columns}
    fields: JsonObject = {
        "rows": FrozenList([FrozenDict({name: row[at] for name, at in places.items()}) for row in values]),
        "columns": FrozenList(columns),
        "values": FrozenList(values),
    }
    if connection.total_changes != changes:
        fields["changed"], fields["last_id"] = connection.execute("SELECT changes(), last_insert_rowid()").fetchone()
    return fields


def _written(connection: sqlite3.Connection, guard: Guard, image: _Image) -> FrozenDict:
    """The database after a call that may have changed it."""
    watch(connection, None)
    if connection.in_transaction:
        connection.execute("ROLLBACK")
    connection.set_progress_handler(guard.overdue, TICK)  # reading a row computes its generated columns
    old = image.database
    new = sql_data.read(connection, old, guard.touched)
    same_schema = new["schema"] is old.get("schema")
    if same_schema and new.get("rowids") == old.get("rowids"):
        if all(rows is old.get("tables", {}).get(name) for name, rows in new["tables"].items()):
            return old
    # A new schema is built afresh, so that its page numbers and order are the same as after a restore.
    if same_schema and "sqlite_master" not in guard.touched:
        _images.add(_Image(new, connection.serialize()))
    return new
