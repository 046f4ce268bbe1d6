"""Facts read back out of pages, by turning a theme's wording into regular expressions."""

import re
from collections.abc import Iterator
from datetime import date
from functools import cache

from simlayer.invent.search.lexicon import MONTHS
from simlayer.invent.search.styles import load_styles
from simlayer.invent.search.templates import pattern
from simlayer.invent.search.theme import CODE, Column, Table, Value

_CAPITALIZED = r"[A-ZÀ-ÖØ-Þ][\w'’-]*"  # noqa: RUF001
_LINK = r"(?:of|the|and|&|a|at|for|from|in|on|to|de|van|von)"
_NAME = rf"{_CAPITALIZED}(?:(?: {_LINK})* {_CAPITALIZED}| \d+)*"
_MONTH = f"(?:{'|'.join(MONTHS)})"
_DATE = rf"\d\d? {_MONTH} \d{{4}}|{_MONTH} \d\d?, \d{{4}}|\d{{4}}-\d\d-\d\d"
_NUMBER = r"\d+(?:,\d{3})*(?:\.\d+)?"
_IN_FIELD = r"(?P<value>[^|\n]+?)"
# The edges of a name. `tx-40` is not mentioned in `tx-40-mini`, `pro-tx-40` or `tx-40.2`.
_BEFORE, _AFTER = r"(?<!\w)(?<!\w[-.+/])", r"(?![-.+/]?\w)"


def mentions(text: str, name: str) -> bool:
    return name in text and re.search(_BEFORE + re.escape(name) + _AFTER, text) is not None


def read_value(title: str, text: str, name: str, column: Column) -> Value | None:
    """What a page says of a row: in a table, under a heading of its name, or anywhere if the title names it."""
    if (value := _typed(column, _cell(text, name, column.label))) is not None:
        return value
    _, heading, below = text.partition(f"## {name}\n")
    if not (heading or mentions(title, name)):
        return None
    scope = below.partition("\n## ")[0] if heading else text
    found = (match["value"] for wording in _wordings(column) for match in wording.finditer(scope))
    # Any word has the form of a code, the row's own name too: "On which shelf is tv744 kept?"
    return next((value for spelled in found if (value := _typed(column, spelled)) not in (None, name)), None)


def _cell(text: str, name: str, label: str) -> str:
    """The names may run down the table or across it."""
    grid = [line.strip("| ").split(" | ") for line in text.split("\n") if line.startswith("| ")]
    cells = {(row[0], heading): cell for row in grid[1:] for heading, cell in zip(grid[0], row, strict=False)}
    return cells.get((name, label)) or cells.get((label, name), "")


def lists_members(title: str, parent: str, reference: Column) -> bool:
    """Whether a page with this title is a list of the parent's children."""
    called = re.escape(reference.parent.called(parent))
    which = "|".join(pattern(template, {"": called}) for template in reference.which)
    return re.search(rf"(?i:{re.escape(reference.table.nouns)}) (?:{which}){_AFTER}", title) is not None


def read_members(text: str) -> list[str]:
    return re.findall(r"^- (.+)$", text, re.MULTILINE)


def names_in(title: str, table: Table) -> Iterator[str]:
    """What could be the names of this table's rows, going by their form."""
    return (found[0] for found in _name_forms(table).finditer(title))


@cache
def _name_forms(table: Table) -> re.Pattern[str]:
    if table.code:
        forms = [pattern(name.replace(" ", "-"), {}, r"[^\W_]+") for name in table.names]
        forms += [pattern(variant, {"name": f"(?:{'|'.join(forms)})"}) for variant in table.variants]
        return re.compile(f"{_BEFORE}(?:{'|'.join(forms)}){_AFTER}", re.IGNORECASE)
    forms = [pattern(name, {"person": f"{_CAPITALIZED} {_CAPITALIZED}"}, _CAPITALIZED) for name in table.names]
    return re.compile(rf"\b(?:{'|'.join(forms)})(?!\w)")


@cache
def _wordings(column: Column) -> list[re.Pattern[str]]:
    slots = {"": f"{'(?:[Tt]he )?' if column.ref and column.parent.the else ''}(?P<value>(?-i:{_form(column)}))"}
    parts = {slot: re.escape(text) for slot, text in column.headings.items()}
    layouts = dict.fromkeys(layout for style in load_styles().single.values() for layout in style.fields)
    fields = [re.compile(f"^{pattern(layout, parts, _IN_FIELD)}$", re.MULTILINE) for layout in layouts]
    # The page or section already says which row this is, so a mention at either end need not be matched.
    phrases = [re.sub(r"^<its?> |(?<= )<it>$", "", template.removesuffix(".")) for template in column.says]
    prose = [rf"(?<![\w,]){pattern(phrase, slots, '[^.]+?')}(?:(?<= )|(?!\w))" for phrase in phrases]
    return [*fields, *(re.compile(source, re.IGNORECASE) for source in prose)]


def _form(column: Column) -> str:
    if column.choice:
        return f"(?i:{'|'.join(map(re.escape, sorted(column.choice, key=len, reverse=True)))})"
    if column.ordered:
        return _DATE if column.date else _NUMBER if column.number else r"\d{4}"
    return CODE if column.code or (column.ref and column.parent.code) else _NAME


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
