"""Sorting the lines of replies into kinds, by their label or bullet, or by the table that they are a row of."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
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
    is_card: bool = False  # its rows are the names and values of one object's fields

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
    """The lines of each of one tool's replies. A value that holds line breaks is part of one line."""
    if is_xml:
        return [list(map(_tag, texts)) for texts in replies]
    tables = _tables(replies)
    result = [list(_lines(texts, tables, evidence)) for texts in replies]
    values = _labels_that_are_values(result, evidence)
    result = [[_unlabelled(line.text) if line.kind in values else line for line in lines] for lines in result]
    # A field that is usually followed by another goes on over any plain lines that follow it instead.
    closed = {a.kind for lines in result for a, b in pairwise(lines) if a.role == b.role == "field"}
    return [_with_continuations(lines, closed) for lines in result]


def _lines(texts: list[str], tables: dict[str, Table], evidence: Evidence) -> Iterator[Line]:
    table, at = None, 0
    while at < len(texts):
        line, text = _line(texts[at]), texts[at]
        if text in tables:
            table, line = tables[text], Line(text, text, "heading")
        elif table and line.role != "gap" and (cells := table.cells(text)):
            line = Line(text, " ".join(table.headings), "item", table=table)
            if table.is_card:
                line = Line(text, cells[0], "field", cells[0], text.find("| ", 1) + 2)
        elif line.role != "gap":
            table = None
            for start in {0, line.start}:
                if value := evidence.stored_text(text[start:], texts, at):
                    line = line._replace(text=text[:start] + value) if start else Line(value, "", "plain")
                    at += value.count("\n") - text.count("\n")
                    break
        elif not is_table_rule(text):
            table = None
        at += 1
        yield line


def _with_continuations(lines: list[Line], closed: set[str]) -> list[Line]:
    result: list[Line] = []
    for line in lines:
        if result and result[-1].kind in closed and line.role == "plain" and not line.kind:
            result[-1] = result[-1]._replace(text=f"{result[-1].text}\n{line.text}")
        else:
            result.append(line)
    return result


def _margin(text: str) -> str:
    found = _BULLET.match(text)
    return found[0] if found else ""


def _line(text: str) -> Line:
    if not any(map(str.isalnum, text)) and (len(text) > 2 or not text.strip()) and text.strip() != "[]":
        return Line(text, f"gap {text}", "gap")
    margin = _margin(text)
    if found := _LABEL.match(text, len(margin)):
        role: Literal["field", "heading"] = "field" if found.end() < len(text) or text.endswith(" ") else "heading"
        kind = f"{re.sub(r'[0-9]+', '0', margin)}{found[1]}:"
        return Line(text, kind, role, found[1], found.end())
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
    for heading, table in tables.items():
        rows = {tuple(lines[lines.index(heading) + 2 :][:2]) for lines in replies if heading in lines}
        names = {
            tuple(cell for row in pair for cell in table_cells(row)[:1])
            for pair in rows
            if pair and "| " in pair[0][1:]
        }
        if len(table.headings) == 2 and len(rows) > 2 and len(names) == 1 and not re.search(r"\d", str(names)):
            tables[heading] = table._replace(is_card=True)
    # Rows of words alone look like headings too, but then different replies start with different ones.
    count = Counter((table.delimiter, len(table.headings)) for table in tables.values())
    return {k: t for k, t in tables.items() if t.delimiter == "|" or count[t.delimiter, len(t.headings)] == 1}


def _labels_that_are_values(replies: list[list[Line]], evidence: Evidence) -> set[str]:
    """The kinds whose label is data, as in `alice: hello` or `## Buy milk`. Labels of one form are judged together."""
    distinct = [[line for line in lines if line.role != "gap"] for lines in dict.fromkeys(map(tuple, replies))]
    distinct = [lines for lines in distinct if len(lines) > 1] or distinct
    shown_in = Counter(kind for lines in distinct for kind in {line.kind for line in lines})
    counts = Counter(line.kind for lines in distinct for line in lines)
    pairs = {(a.kind, b.kind) for lines in distinct for a, b in pairwise(lines)}
    touching = {(a.kind, b.kind) for lines in replies for a, b in pairwise(lines) if a.role == b.role == "field"}
    fields = {line.kind for lines in distinct for line in lines if line.role == "field"}
    forms: dict[tuple[str, str], dict[str, Line]] = defaultdict(dict)
    for line in (line for lines in replies for line in lines if line.label):
        forms[line.role, line.kind.replace(line.label, "")][line.kind] = line
    values: set[str] = set()
    for (role, _), labelled in forms.items():
        bare = _unlabelled(next(iter(labelled.values())).text).kind  # their kind if they are values
        usual = {kind for kind in labelled if 10 * shown_in[kind] >= 9 * len(distinct)}
        are_known = 2 * sum(evidence.resembles_value(line.label) for line in labelled.values()) >= len(labelled)
        head_one_thing = max(Counter(b for a, b in pairs if a in labelled and b in fields).values(), default=0) > 1
        are_many = len(labelled) > 3 and all(2 * shown_in[kind] <= len(distinct) for kind in labelled)
        have_no_order = any((b, a) in pairs for a, b in pairs if a in labelled and b in labelled)
        are_outnumbered = counts[bare] > sum(counts[kind] for kind in labelled) and (bare or role == "field")
        if (role == "heading" and (are_known or head_one_thing)) or (
            not usual and (are_known or are_many or have_no_order or are_outnumbered)
        ):
            values.update(labelled)
        elif role == "field" and counts[bare]:
            # A line of a text may look like a field, but it stands where plain lines do, apart from the usual fields.
            for _ in range(min(len(labelled), 10)):
                usual |= {kind for pair in touching if not usual.isdisjoint(pair) for kind in pair if kind in labelled}
            in_text = {b for a, b in pairs if (a, bare) in pairs or a == bare}
            values.update(in_text & labelled.keys() - usual)
    return values
