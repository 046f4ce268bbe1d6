"""SQL and its results as text: statements, first words, names, and the layouts in which servers print rows."""

import csv
import io
import re
from collections.abc import Iterator, Sequence

from simlayer.core import jsontext
from simlayer.core.jsontext import Json
from simlayer.rules.limits import MAX_SIZE

_COMMENT = r"--[^\n]*+|/\*.*?(?:\*/|\Z)"
_BLANK = re.compile(rf"(?:\s|{_COMMENT})*+", re.DOTALL)
_QUOTED_OR_END = re.compile(rf"""'[^']*+'?|"[^"]*+"?|`[^`]*+`?|\[[^\]]*+\]?|{_COMMENT}|;""", re.DOTALL)
_WORD = re.compile(r"[A-Za-z]*")
_TRIGGER = re.compile(r"CREATE\s+(?:TEMP\w*\s+)?TRIGGER\b", re.IGNORECASE)


def _after_blank(text: str, at: int) -> int:
    return blank.end() if (blank := _BLANK.match(text, at)) else at


def verb_of(text: str, at: int = 0) -> str:
    """The first word after any comments, in capitals."""
    return word[0].upper() if (word := _WORD.match(text, _after_blank(text, at))) else ""


def statements(text: str) -> Iterator[tuple[int, str]]:
    """Each statement of a script, with the offset at which it starts."""
    start = previous = _after_blank(text, 0)
    for found in _QUOTED_OR_END.finditer(text):
        if found[0] != ";":
            continue
        # A trigger's body holds statements of its own, and ends at `; END;`.
        if not _TRIGGER.match(text, start) or verb_of(text, previous) == "END":
            if found.start() > start:
                yield start, text[start : found.end()]
            start = _after_blank(text, found.end())
        previous = found.end()
    if start < len(text):
        yield start, text[start:]


def quoted(name: str) -> str:
    return '"' + str.replace(name, '"', '""') + '"'


def table(rows: Sequence[Sequence[Json]], layout: str = "csv", null: str = "") -> str:
    """Lists of cells as `csv`, as `markdown`, as Python's `tuples`, or as lines with `layout` between the cells."""
    if layout == "tuples":
        return repr([tuple(row) for row in jsontext.copy(rows)])
    cells = [[null if cell is None else str(cell) for cell in row] for row in rows]
    if sum(len(layout) * len(row) + sum(map(len, row)) for row in cells) > MAX_SIZE:
        raise ValueError("the table would be too long")
    if layout == "csv":
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(cells)
        return text.getvalue().removesuffix("\n")
    if layout == "markdown":
        cells[1:1] = [["---"] * len(cells[0])] if cells else []
        return "\n".join(f"| {' | '.join(row)} |" for row in cells)
    return "\n".join(layout.join(row) for row in cells)
