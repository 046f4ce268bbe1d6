"""The tables in an answer: JSON, HTML, Markdown, or delimited text."""

import csv
import json
import re
from contextlib import suppress
from itertools import groupby

from msgspec import Struct

from simlayer.core.jsontext import Json
from simlayer.core.python_text import parse_literal
from simlayer.tasks.answers.values import as_text
from simlayer.tasks.answers.wording import BULLET

_RULE = re.compile(r"[\s|:+=\u2500-\u257f-]*[-=\u2500-\u257f]{1,}[\s|:+=\u2500-\u257f-]*")
_PIPE = re.compile(r"(?<!\\)[|\u2502\u2503]")
_OPENS_JSON = re.compile(r"""\[\s*[\[{"']|\{\s*["']""")
_LEAD_IN = re.compile(r"^[^|]*(?::|<answer>)[* ]*(?=\|.*\|$)")
_MOST_FAILURES = 50  # each costs a pass over the rest of the text


class Grid(Struct, frozen=True):
    rows: list[list[str]]
    headed: bool = False  # whether the syntax says that the first row is a heading


def grids_in(answer: str) -> list[Grid]:
    rest, grids = _without_json(answer)
    for table in re.split(r"(?i)<table\b", rest)[1:]:
        grids.append(_from_html(table))
    for kind, lines in groupby(rest.split("\n"), _delimiter):
        if kind:
            grids.append(_from_lines(list(lines), kind))
    return [grid for grid in grids if grid.rows]


def _without_json(text: str) -> tuple[str, list[Grid]]:
    values, kept, at, failures = [], [], 0, 0
    while failures < _MOST_FAILURES and (opening := _OPENS_JSON.search(text, at)):
        kept.append(text[at : opening.start()])
        value, at = _value_at(text, opening.start())
        if value is None:
            kept.append(text[opening.start()])
            failures += 1
        else:
            values.append(value)
    # Several flat objects are JSON Lines, or what is left of an array that was cut off.
    if len(values) > 1 and all(isinstance(value, dict) and _is_flat(value) for value in values):
        values = [values]
    return "".join([*kept, text[at:]]), [_from_json(value) for value in values]


def _value_at(text: str, start: int) -> tuple[Json, int]:
    with suppress(ValueError, RecursionError):
        return json.JSONDecoder().raw_decode(text, start)
    end = text.rfind("]" if text[start] == "[" else "}") + 1
    with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):  # Python's spelling
        return json.loads(json.dumps(parse_literal(text[start:end]))), end
    return None, start + 1


def _is_flat(record: dict[str, Json]) -> bool:
    return not any(isinstance(value, dict | list) for value in record.values())


def _from_json(value: Json) -> Grid:
    match value:
        case {"columns": [*columns], **rest} if lists := [rows for rows in rest.values() if isinstance(rows, list)]:
            named = lists[-1] and isinstance(lists[-1][0], dict)
            return _from_json(lists[-1]) if named else Grid(_from_json([columns, *lists[-1]]).rows, headed=True)
        case dict() if _is_flat(value):  # one row, or a column of keys and one of values: see `_upright`
            return Grid([[name, as_text(cell)] for name, cell in value.items()])
        case dict() if all(isinstance(part, dict) and _is_flat(part) for part in value.values()):
            return _from_json([{"": name} | record for name, record in value.items()])
        case dict():
            parts = [part for part in value.values() if isinstance(part, dict | list)]
            nested = [part for part in parts if any(isinstance(item, dict | list) for item in part)]
            if nested or len(parts) < len(value) or len(parts) == 1:
                return _from_json((nested or parts)[0])
            return Grid([[name, *map(as_text, cells)] for name, cells in value.items()])
        case list() if value and all(isinstance(row, dict) for row in value):
            names = list(dict.fromkeys(name for row in value for name in row))[:200]
            return Grid([names, *([as_text(row.get(name)) for name in names] for row in value)], headed=True)
    return Grid([list(map(as_text, row)) if isinstance(row, list) else [as_text(row)] for row in value if row != []])


def _from_html(table: str) -> Grid:
    from bs4 import BeautifulSoup

    # End tags are optional in HTML, and this parser would nest what they leave open.
    rows = re.split(r"(?i)<tr\b[^<>]*>", re.split(r"(?i)</table", table)[0])[1:]
    cells = [re.split(r"(?i)<t[dh]\b[^<>]*>", row)[1:] for row in rows]
    texts = [[BeautifulSoup(f"<p>{cell}", "html.parser").get_text(" ", strip=True) for cell in row] for row in cells]
    return Grid([row for row in texts if row], headed="<th" in "".join(rows[:1]).lower())


def _delimiter(line: str) -> str:
    text = line.strip()
    if _PIPE.search(text) or text.startswith(("+-", "+=", "\u251c", "\u2521")):
        return "|"
    if BULLET.match(line) or text.startswith("<") or text.endswith(":"):
        return ""
    if "\t" in line.lstrip():
        return "\t"
    if re.search(r"[^\s,;.:] {2,}\S", text):
        return " "
    is_sentence = text.endswith((".", "!", "?")) and not re.search(r"[,;]\S", text)
    return "" if is_sentence else ";" if ";" in text else "," if "," in text else ""


def _from_lines(lines: list[str], kind: str) -> Grid:
    ruled = len(lines) > 1 and bool(_RULE.fullmatch(lines[1][:2000]))
    lines = [line.strip(" \r") for line in lines if not _RULE.fullmatch(line[:2000])]
    if kind == "|":
        inner = (
            re.sub(r"^[|\u2502\u2503]|(?<!\\)[|\u2502\u2503]$", "", BULLET.sub("", _LEAD_IN.sub("", line)))
            for line in lines
        )
        rows = [[cell.replace("\\|", "|") for cell in _PIPE.split(line)] for line in inner]
    elif kind == " ":
        rows = [re.split(" {2,}", line) for line in lines]
    else:
        rows = []
        with suppress(csv.Error):
            rows = list(csv.reader(lines, delimiter=kind, skipinitialspace=True))
        if len(rows) > 2 and len(rows[0]) < len(rows[1]) and not re.search(r"\d", "".join(rows[1])):
            del rows[0]  # a sentence that leads in to the heading
        if kind != "\t":
            rows = [_rejoined(row, len(rows[0])) for row in rows]
    return Grid([[cell.strip() for cell in row] for row in rows if row], ruled)


def _rejoined(row: list[str], width: int) -> list[str]:
    """Mends a row that is too long because "1,204" or "May 3, 1990" had no quotes."""
    cells, extra = row[:1], len(row) - width
    for cell in row[1:]:
        thousands = re.search(r"(?<![\d.])\d{1,3}$", cells[-1]) and re.match(r"\d{3}(?!\d)", cell)
        if extra > 0 and (
            thousands or (re.fullmatch(r"[A-Za-z.]+ \d\d?\w*", cells[-1]) and re.fullmatch(r"\d{4}", cell))
        ):
            cells[-1] += f",{cell}" if thousands else f", {cell}"
            extra -= 1
        else:
            cells.append(cell)
    return cells
