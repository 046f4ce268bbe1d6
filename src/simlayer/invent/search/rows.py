"""A world's rows, drawn from a theme, and the SQLite database that holds them."""

import math
import sqlite3
from collections import defaultdict
from datetime import date, timedelta
from random import Random

from simlayer.core.errors import InputError
from simlayer.invent.search.lexicon import Lexicon
from simlayer.invent.search.templates import fill
from simlayer.invent.search.theme import (
    FEWEST_ROWS,
    LARGEST,
    LAST_YEAR,
    MOST_ROWS,
    Case,
    Column,
    Row,
    Rows,
    Table,
    Theme,
    Value,
)

_TRIES = 1000
_VARIANTS = 0.3  # the share of names that are made from another, in a table that has `variants`


class _Names:
    """No name holds another as whole words, so that a page about one row never seems to be about a second."""

    def __init__(self, theme: Theme, lexicon: Lexicon) -> None:
        self._theme, self._lexicon = theme, lexicon
        self._whole = {str(row["name"]).lower() for table in theme.tables.values() for row in table.given}
        self._parts = {part for name in self._whole for part in _runs(name)}
        self._originals: dict[Table, list[str]] = defaultdict(list)

    def fresh(self, table: Table) -> str:
        rng, originals = self._lexicon.rng, self._originals[table]
        for _ in range(_TRIES):
            if is_variant := bool(table.variants and originals) and rng.random() < _VARIANTS:
                name = fill(rng.choice(table.variants), rng, lambda _: rng.choice(originals))
            else:
                name = self._lexicon.say(rng.choice(table.names))
            name = _as_code(name, table.code)
            parts = _runs(name.lower())
            if parts and name.lower() not in self._parts and self._whole.isdisjoint(parts):
                self._whole.add(name.lower())
                self._parts.update(parts)
                if not is_variant:
                    originals.append(name)
                return name
        raise InputError(f"theme {self._theme.name}: tables.{table.id}.names ran out of names; allow more of them")


def _as_code(text: str, case: Case | None) -> str:
    return text if case is None else "-".join((text.lower() if case == "lower" else text.upper()).split())


def _runs(name: str) -> list[str]:
    words = name.split()
    return [" ".join(words[start:end]) for end in range(len(words) + 1) for start in range(end)]


def invent_rows(theme: Theme, lexicon: Lexicon) -> Rows:
    rng, names = lexicon.rng, _Names(theme, lexicon)
    rows: Rows = {}
    for key, size in theme.sizes(rng.randint(FEWEST_ROWS, MOST_ROWS)).items():
        table = theme.tables[key]
        drawn = [dict(row) for row in table.given]
        drawn += [{"name": names.fresh(table)} for _ in range(size - len(drawn))]
        for column in table.columns.values():
            for row in drawn:
                if column.id not in row:
                    row[column.id] = _draw(column, row, rows, lexicon)
        rows[key] = {str(row["name"]): row for row in drawn}
        coded = [column.id for column in table.attributes if column.code] + (["name"] if table.code else [])
        lexicon.keep_case(str(row[field]) for row in drawn for field in coded)
    return rows


def year_of(value: Value) -> int:
    return int(str(value)[:4])


def _draw(column: Column, row: Row, rows: Rows, lexicon: Lexicon) -> Value:
    rng = lexicon.rng

    def other(path: str) -> Value:
        first, _, second = path.partition(".")
        return rows[column.table.columns[first].parent.id][str(row[first])][second] if second else row[first]

    if column.number:
        return _number(column, float(other(column.per)) if column.per else 1, rng)
    if span := column.year or column.date:
        since = [(other(path), least, most) for path, (least, most) in column.after.items()]
        # The order of events matters more than the range, so the lower bounds win.
        first = max([span[0], *(year_of(value) + least for value, least, _ in since)])
        last = min([span[1], *(year_of(value) + most for value, _, most in since)])
        year = min(rng.randint(first, max(first, last)), LAST_YEAR)
        if column.year:
            return year
        start = max([date(year, 1, 1), *(date.fromisoformat(v) for v, _, _ in since if isinstance(v, str))])
        return (start + timedelta(rng.randint(0, (date(year, 12, 31) - start).days))).isoformat()
    if column.ref:
        return rng.choice(list(rows[column.ref]))
    if column.choice:
        return rng.choice(column.choice)
    return _as_code(lexicon.say(rng.choice(column.text or ())), column.code)


def _number(column: Column, scale: float, rng: Random) -> Value:
    assert column.number
    low, high = column.number
    # Sizes that span an order of magnitude are mostly small, as real ones are.
    value = math.exp(rng.uniform(math.log(low), math.log(high))) if 0 < low < high / 8 else rng.uniform(low, high)
    rounded = round(round(min(value * scale, LARGEST) / column.step) * column.step, 3)
    return int(rounded) if column.step == int(column.step) else rounded


def sql_name(column: Column) -> str:
    return f'"{column.id}_id"' if column.ref else f'"{column.id}"'


def database(theme: Theme, rows: Rows) -> sqlite3.Connection:
    connection = sqlite3.connect(":memory:")
    connection.executescript("PRAGMA page_size = 1024; PRAGMA foreign_keys = ON")
    ids = {key: {name: number for number, name in enumerate(named, 1)} for key, named in rows.items()}
    for key, table in theme.tables.items():
        columns = list(table.columns.values())
        lines = ["id INTEGER PRIMARY KEY", "name TEXT NOT NULL UNIQUE"]
        lines += [f"{sql_name(column)} {_sql_type(column)} NOT NULL" for column in columns]
        definition = ",\n  ".join(lines)
        connection.execute(f'CREATE TABLE "{key}" (\n  {definition}\n)')
        connection.executemany(
            f'INSERT INTO "{key}" VALUES ({", ".join("?" * len(lines))})',
            (
                (ids[key][name], name, *(ids[c.ref][str(row[c.id])] if c.ref else row[c.id] for c in columns))
                for name, row in rows[key].items()
            ),
        )
    connection.commit()
    return connection


def _sql_type(column: Column) -> str:
    if column.ref:
        return f'INTEGER REFERENCES "{column.ref}" (id)'
    if column.year or column.number:
        return "INTEGER" if column.step == int(column.step) else "REAL"
    return "TEXT"
