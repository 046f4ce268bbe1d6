"""Sorting the lines of replies into kinds, by their label or bullet, or by the table that they are a row of."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from simlayer.learn.decode.evidence import Evidence
from simlayer.rules.layouts.splitting import is_table_rule, table_cells

_BULLET = re.compile(r"\s*+(?:(?:[-*+•>]|\d{1,6}[.)]) +)?")
_NAME = r"[^\W\d_][^\W\d]*+(?:[ /-][^\W\d]++){0,4}"
_LABEL = re.compile(rf"(?:[^\x00-\x7f\w\s]+ )?[*_`]{{0,2}}({_NAME})[*_`]{{0,2}} *(?::(?!//)|=(?!=))[*_`]{{0,2}} *")
_HEADING = re.compile(rf"(#{{1,6}} |\*\*|[=-]{{2,9}} )(?:({_NAME})(?: \(\d+\))?:?(?:\*\*| [=-]+)?:?$)?")
_TAG = re.compile(r"\s*<[/?]?([\w:.-]+)")
_CSV_CELL = r'"(?:[^"]|"")*+"|[^"{0}]*+'


class Table(NamedTuple):
    headings: tuple[str, ...]
    delimiter: str

    def cells(self, line: str) -> list[str] | None:
        """The cells of a row as they are written, or `None` if `line` is no row of this table."""
        cells = _cells(line, self.delimiter)
        return cells if len(cells) == len(self.headings) else None


class Line(NamedTuple):
    text: str
    kind: str  # lines of one kind share a template
    # A gap is blank or a rule. A field is a label with its value, a heading is one without, and an item has a bullet.
    role: Literal["gap", "field", "heading", "item", "tag", "plain"]
    label: str = ""
    start: int = 0  # where the value of a field begins
    table: Table | None = None

    @property
    def is_labelled(self) -> bool:
        return self.role in ("field", "heading", "tag")

    @property
    def margin(self) -> str:
        return _margin(self.text)


def classify(replies: Sequence[list[str]], evidence: Evidence, is_xml: bool) -> list[list[Line]]:
    """The lines of each of one tool's replies."""
    tables = {} if is_xml else _tables(replies)
    result = []
    for texts in replies:
        lines: list[Line] = []
        table = None
        for text in texts:
            if text in tables:
                table = tables[text]
                lines.append(Line(text, text, "heading"))
            elif table and table.cells(text) and not is_table_rule(text):
                lines.append(Line(text, " ".join(table.headings), "item", table=table))
            else:
                table = table if is_table_rule(text) else None
                is_value = text in evidence.strings and any(map(str.isalnum, text))
                lines.append(_tag(text) if is_xml else Line(text, "", "plain") if is_value else _line(text))
        result.append(lines)
    values = _labels_that_are_values(result, evidence)
    return [[_unlabelled(line.text) if line.kind in values else line for line in lines] for lines in result]


def _margin(text: str) -> str:
    found = _BULLET.match(text)
    return found[0] if found else ""


def _line(text: str) -> Line:
    if not any(map(str.isalnum, text)) and (len(text) > 2 or not text.strip()) and text.strip() != "[]":
        return Line(text, text, "gap")
    margin = _margin(text)
    if found := _LABEL.match(text, len(margin)):
        role: Literal["field", "heading"] = "field" if found.end() < len(text) or text.endswith(" ") else "heading"
        return Line(text, f"{re.sub(r'[0-9]+', '0', margin)}{found[1]}:", role, found[1], found.end())
    if (found := _HEADING.match(text, len(margin))) and found[2] and not margin.strip():
        return Line(text, found[1] + found[2], "heading", found[2])
    return _unlabelled(text)


def _unlabelled(text: str) -> Line:
    margin = _margin(text)
    heading = _HEADING.match(text, len(margin))
    kind = re.sub(r"\d+", "0", margin) + (heading[1] if heading and not margin else ":" * text.endswith(":"))
    return Line(text, kind, "item" if margin.strip() else "plain")


def _tag(text: str) -> Line:
    if not (found := _TAG.match(text)):
        return _unlabelled(text)
    is_empty = text.endswith("/>") and "=" not in text
    return Line(text, found[0] + "/" * is_empty, "tag", found[1])


def _cells(line: str, delimiter: str) -> list[str]:
    if delimiter == "|":
        return table_cells(line) if line.startswith("|") else []
    cells = re.findall(rf"{delimiter}({_CSV_CELL.format(delimiter)})", delimiter + line)
    return cells if delimiter.join(cells) == line else []


def _tables(replies: Sequence[list[str]]) -> dict[str, Table]:
    """The tables in Markdown or CSV, by their first line."""
    tables = {}
    for lines in replies:
        for before, line, following in zip(["", *lines], lines, lines[1:], strict=False):
            if is_table_rule(following):
                tables[line] = Table(tuple(table_cells(line)), "|")
            for delimiter in ",;\t" if len(line) < 1000 else ():
                if delimiter in line and delimiter not in before:
                    table = Table(tuple(cell.strip('"') for cell in _cells(line, delimiter)), delimiter)
                    is_name = [re.fullmatch(r"[^\W\d][\w ()/-]{0,40}", heading) for heading in table.headings]
                    if is_name and all(is_name) and table.cells(following):
                        tables[line] = table
    # Rows of words alone look like headings too, but then different replies start with different ones.
    count = Counter((table.delimiter, len(table.headings)) for table in tables.values())
    return {k: t for k, t in tables.items() if t.delimiter == "|" or count[t.delimiter, len(t.headings)] == 1}


def _labels_that_are_values(replies: list[list[Line]], evidence: Evidence) -> set[str]:
    """The kinds whose label is data, as in `alice: hello` or `## Buy milk`. Labels of one form are judged together."""
    distinct = list(dict.fromkeys(map(tuple, replies)))
    forms: dict[tuple[str, str], dict[str, Line]] = defaultdict(dict)
    shown_in: Counter[str] = Counter()
    introduces: dict[str, set[str]] = defaultdict(set)
    for lines in distinct:
        content = [line for line in lines if line.role != "gap"]
        shown_in.update({line.kind for line in content})
        for line, following in zip(content, [*content[1:], None], strict=False):
            if line.label and line.role != "tag":
                forms[line.role, line.kind.replace(line.label, "")][line.kind] = line
                if following and following.role == "field" and following.margin + line.role != line.margin + "field":
                    introduces[following.kind].add(line.kind)
    values: set[str] = set()
    plain, total = (
        sum(line.role == "plain" and not line.kind for lines in distinct for line in lines),
        sum(map(len, distinct)),
    )
    for (role, _), labelled in forms.items():
        known = sum(evidence.resembles_value(line.label) for line in labelled.values())
        rare = sum(shown_in[kind] == 1 for kind in labelled) if len(distinct) > 3 else 0
        has_constant = any(shown_in[kind] == len(distinct) for kind in labelled)
        is_prose = (
            role == "field" and 2 * plain > total and all(2 * shown_in[kind] < len(distinct) for kind in labelled)
        )
        if (
            is_prose
            or (2 * known >= len(labelled) and (role == "heading" or not has_constant))
            or (2 * rare > len(labelled) > 3 and not has_constant)
            or any(len(kinds & labelled.keys()) > 1 for kinds in introduces.values())
        ):
            values.update(labelled)
    return values
