"""The table that was expected, and how an answer's columns line up with it."""

import re
from collections.abc import Sequence
from itertools import chain, zip_longest

from rapidfuzz import fuzz

from simlayer.core.jsontext import Json
from simlayer.core.phrasing import counted
from simlayer.tasks.answers.grids import Grid
from simlayer.tasks.answers.values import as_text, figure_of, is_blank, normalize_name, plain, same, tokens

# What an answer gives for one row: a cell for each expected column, by its position.
Row = dict[int, str]

_NO_DATA = {"", "no", "index", "source", "sources", "url", "link", "note", "notes", "reference", "comment", "comments"}
_SAMPLE = 60  # rows that decide what a column holds


class Table:
    """The table that an answer should give, with the columns that identify a row."""

    def __init__(self, columns: Sequence[str], rows: Sequence[Sequence[Json]], key: Sequence[str] = ()) -> None:
        """`key` names the columns that tell rows apart: by default as many of the first as that takes.

        Raises `ValueError`.
        """
        if not columns or not rows:
            raise ValueError("the expected table needs at least one column and one row")
        for number, row in enumerate(rows, 1):
            if len(row) != len(columns):
                raise ValueError(f"row {number} has {counted(len(row), 'value')} for {counted(len(columns), 'column')}")
        if unknown := [name for name in key if name not in columns]:
            raise ValueError(f"the key {unknown[0]!r} is not among the columns: {', '.join(columns)}")
        self.columns, self.rows = columns, list({repr(row): row for row in rows}.values())
        keys = [[columns.index(name) for name in key]] if key else [list(range(n + 1)) for n in range(len(columns))]
        unique = (k for k in keys if len({tuple(as_text(row[at]) for at in k) for row in self.rows}) == len(self.rows))
        if (found := next(unique, None)) is None:
            raise ValueError(f"two rows have the same {' and '.join(key or columns)}; add a column to the key")
        self.key = found
        self._by_spelling: dict[tuple[str, ...], list[int]] = {}
        for number, row in enumerate(self.rows):
            self._by_spelling.setdefault(tuple(normalize_name(as_text(row[at])) for at in self.key), []).append(number)

    def fits(self, number: int, column: int, cell: str) -> bool:
        return same(self.rows[number][column], cell, self.columns[column])

    def row_of(self, row: Row) -> int | None:
        """The expected row with this one's key."""
        cells = [row.get(at, "") for at in self.key]
        for number in chain(self._by_spelling.get(tuple(map(normalize_name, cells)), []), range(len(self.rows))):
            if all(self.fits(number, at, cell) for at, cell in zip(self.key, cells, strict=True)):
                return number
        return None

    def column_named(self, heading: str) -> int | None:
        """The one column that a heading can mean."""
        forms = (heading, re.sub(r"\(.*\)", "", heading))
        for form in forms:
            if exact := [at for at, name in enumerate(self.columns) if normalize_name(name) == normalize_name(form)]:
                return exact[0]
        words = " ".join(tokens(plain(forms[1])))
        near = [at for at, name in enumerate(self.columns) if fuzz.token_set_ratio(" ".join(tokens(name)), words) >= 85]
        return near[0] if len(near) == 1 else None

    def read(self, grid: Grid) -> list[Row]:
        """The grid's rows, or none if it is about something else. Its shape decides that, as well as its content."""
        rows = self._upright(grid.rows)
        first = rows[0]
        names = [self.column_named(cell) for cell in first]
        has_key = any(self._occurs(self.key[0], cell) for cell in first)
        wordy = not any(map(figure_of, first)) and len(rows) > 1 and any(map(figure_of, rows[1]))
        headed = not has_key and (grid.headed or wordy or any(name is not None for name in names))
        body = rows[1:] if headed else rows
        if len(self.columns) == 1 and len(rows) == 1:  # "a, b, c" is a list, not a row
            return []
        places = self._aligned(first if headed else [], body)
        found = [{column: row[at] for column, at in places.items() if at < len(row)} for row in body]
        relevant = len(first) == len(self.columns) or (headed and self.key[0] in names)
        if not (relevant or any(self.row_of(row) is not None for row in found[:_SAMPLE])):
            return []
        return [row for row in found if not all(map(is_blank, row.values()))]

    def _upright(self, rows: list[list[str]]) -> list[list[str]]:
        """Turns a table that has its headings down the side."""
        across, down = (
            {self.column_named(cell) for cell in line} - {None} for line in (rows[0], [r[0] for r in rows[:50]])
        )
        if len(down) > max(len(across), 1) and len(rows) <= len(self.columns) + 2:
            return [list(cells) for cells in zip_longest(*rows, fillvalue="")]
        return rows

    def _occurs(self, column: int, cell: str) -> bool:
        return any(self.fits(number, column, cell) for number in range(len(self.rows)))

    def _aligned(self, headings: list[str], body: list[list[str]]) -> dict[int, int]:
        """Where each expected column is: by its name, else by what it holds, else by its order."""
        cells = list(zip_longest(*body[:_SAMPLE], fillvalue=""))
        places: dict[int, int] = {}
        exact_first = sorted(
            enumerate(headings), key=lambda h: normalize_name(h[1]) not in map(normalize_name, self.columns)
        )
        for at, heading in exact_first:
            if (column := self.column_named(heading)) is not None:
                places.setdefault(column, at)
        missing = [column for column in range(len(self.columns)) if column not in places]
        free = [at for at in range(len(cells)) if at not in places.values()]
        if len(free) > len(missing):
            free = [at for at in free if not _is_apparatus(headings[at : at + 1], cells[at])] or free
        # With columns to spare, choosing by content would reward an answer that gives a column for each guess.
        judged = missing if len(free) <= len(missing) else [column for column in missing if column in self.key]
        likeness = {(c, at): sum(self._occurs(c, cell) for cell in cells[at]) for c in judged for at in free[:50]}
        for (column, at), count in sorted(likeness.items(), key=lambda item: -item[1]):
            if count and column not in places and at in free:
                places[column] = at
                free.remove(at)
        return places | dict(zip((column for column in missing if column not in places), free, strict=False))


def _is_apparatus(heading: list[str], cells: Sequence[str]) -> bool:
    """Whether a column only numbers the rows or cites sources."""
    counts = all(cell.rstrip(".") == str(number) for number, cell in enumerate(cells, 1))
    named = any(text and normalize_name(text) in _NO_DATA for text in heading)
    return counts or named or all("://" in cell for cell in cells)
