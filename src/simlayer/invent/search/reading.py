"""Facts read back out of pages, by turning a theme's wording into regular expressions."""

import re
from collections.abc import Iterator
from datetime import date
from functools import cache

from simlayer.invent.search.lexicon import MONTHS
from simlayer.invent.search.templates import pattern
from simlayer.invent.search.theme import Column, Table, Value

_CAPITALIZED = r"[A-ZÀ-ÖØ-Þ][\w'’-]*"  # noqa: RUF001
_LINK = r"(?:of|the|and|&|a|at|for|from|in|on|to|de|van|von)"
_NAME = rf"{_CAPITALIZED}(?:(?: {_LINK})* {_CAPITALIZED}| \d+)*"
_MONTH = f"(?:{'|'.join(MONTHS)})"
_DATE = rf"\d\d? {_MONTH} \d{{4}}|{_MONTH} \d\d?, \d{{4}}|\d{{4}}-\d\d-\d\d"
_NUMBER = r"\d+(?:,\d{3})*(?:\.\d+)?"


def mentions(text: str, name: str) -> bool:
    return name in text and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) is not None


def read_value(title: str, text: str, name: str, column: Column) -> Value | None:
    """What a page says of a row: in a table, under a heading of its name, or anywhere if the title names it."""
    grid = [line.strip("| ").split(" | ") for line in text.split("\n") if line.startswith("| ")]
    if grid and column.label in grid[0]:
        cells = (row[grid[0].index(column.label)] for row in grid if row[0] == name and len(row) == len(grid[0]))
        return _typed(column, next(cells, ""))
    _, heading, below = text.partition(f"## {name}\n")
    if not (heading or mentions(title, name)):
        return None
    scope = below.partition("\n## ")[0] if heading else text
    found = (match["value"] for wording in _wordings(column) for match in wording.finditer(scope))
    return next((value for spelled in found if (value := _typed(column, spelled)) is not None), None)


def lists_members(title: str, parent: str, reference: Column) -> bool:
    """Whether a page with this title is a list of the parent's children."""
    called = re.escape(reference.parent.called(parent))
    which = "|".join(pattern(template, {"": called}) for template in reference.which)
    return re.search(rf"(?i:{re.escape(reference.table.nouns)}) (?:{which})(?!\w)", title) is not None


def read_members(text: str) -> list[str]:
    return re.findall(r"^- (.+)$", text, re.MULTILINE)


def names_in(title: str, table: Table) -> Iterator[str]:
    """What could be the names of this table's rows, going by their form."""
    return (found[0] for found in _name_forms(table).finditer(title))


@cache
def _name_forms(table: Table) -> re.Pattern[str]:
    forms = [pattern(name, {"person": f"{_CAPITALIZED} {_CAPITALIZED}"}, _CAPITALIZED) for name in table.names]
    return re.compile(rf"\b(?:{'|'.join(forms)})(?!\w)")


@cache
def _wordings(column: Column) -> list[re.Pattern[str]]:
    slots = {"": f"{'(?:[Tt]he )?' if column.ref and column.parent.the else ''}(?P<value>(?-i:{_form(column)}))"}
    field = re.compile(rf"^- {re.escape(column.label)}: (?P<value>.+)$", re.MULTILINE)
    # The page or section already says which row this is, so a mention at either end need not be matched.
    phrases = [re.sub(r"^<its?> |(?<= )<it>$", "", template.removesuffix(".")) for template in column.says]
    prose = [rf"(?<![\w,]){pattern(phrase, slots, '[^.]+?')}(?:(?<= )|(?!\w))" for phrase in phrases]
    return [field, *(re.compile(source, re.IGNORECASE) for source in prose)]


def _form(column: Column) -> str:
    if column.choice:
        return f"(?i:{'|'.join(map(re.escape, sorted(column.choice, key=len, reverse=True)))})"
    if column.ordered:
        return _DATE if column.date else _NUMBER if column.number else r"\d{4}"
    return _NAME


def _typed(column: Column, text: str) -> Value | None:
    if column.choice:
        return next((choice for choice in column.choice if choice.lower() == text.lower()), None)
    if not column.ordered:
        return text or None
    if not re.fullmatch(_form(column), text):
        return None
    if not column.date:
        return float(plain) if "." in (plain := text.replace(",", "")) else int(plain)
    if month := re.search(_MONTH, text):
        day, year = map(int, re.findall(r"\d+", text))
        return date(year, MONTHS.index(month[0]) + 1, day).isoformat()
    return text
