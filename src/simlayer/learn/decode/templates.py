"""The template of one kind of line: a row of a table, an element of XML, a label with its value, or any other."""

import re
from itertools import pairwise
from xml.sax import saxutils

from simlayer.learn.decode.alignment import joined, line_parts
from simlayer.learn.decode.draft import Hole, Part, Text, holes_in
from simlayer.learn.decode.evidence import Evidence, Row
from simlayer.learn.decode.kinds import Line, Table
from simlayer.rules.layouts.splitting import split_lines

_XML_VALUE = re.compile(r'((?<==")[^"]*(?=")|(?<=>)[^<>\n]*(?=</))')
_QUOTES = {"&quot;": '"', "&apos;": "'"}


def template_of(lines: dict[Row, Line], evidence: Evidence) -> Text:
    parts = _parts(lines, evidence)
    holes = [part for part in parts if not isinstance(part, str)]
    if len(holes) == 1 and isinstance(hole := holes[0], Hole) and parts[-1] == ".":
        if all(" " in text for text in hole.cells.values()):
            parts[-2:] = [Hole({row: text + "." for row, text in hole.cells.items()})]  # the text is a sentence
    return Text(parts, any(len(split_lines(line.text, "\n")) > 1 for line in lines.values() if line.role != "tag"))


def _parts(lines: dict[Row, Line], evidence: Evidence) -> list[Part]:
    first, texts = next(iter(lines.values())), {row: line.text for row, line in lines.items()}
    if any(line.kind != first.kind for line in lines.values()):
        return line_parts(texts, evidence)
    if first.role in ("gap", "heading") and len(set(texts.values())) == 1 and not re.search(r"\d", first.text):
        return [first.text]
    if first.table:
        return _table_row(texts, first.table, evidence)
    if first.role == "tag" and (parts := _element(texts)):
        return parts
    if first.role == "field" and len(labels := {line.text[: line.start] for line in lines.values()}) == 1:
        values = {row: line.text[line.start :] for row, line in lines.items()}
        return joined([labels.pop(), *line_parts(values, evidence, is_value=True)])
    return _columns(texts, evidence) or line_parts(texts, evidence)


def _columns(texts: dict[Row, str], evidence: Evidence) -> list[Part] | None:
    """A line whose fields are padded with spaces, so that each starts at the same place in every instance."""
    distinct = set(texts.values())
    starts = set.intersection(*({found.end() for found in re.finditer(r"\S +(?=\S)", text)} for text in distinct))
    bounds = sorted(at for at in starts if any(text[at - 2] == " " for text in distinct))
    if not any(len({len(text[:at].rstrip()) for text in distinct}) > 1 for at in bounds):
        return None
    parts: list[Part] = []
    for start, stop in pairwise([0, *bounds]):
        cells = {row: text[start : stop - 1] for row, text in texts.items()}
        parts += [Hole({row: cell.rstrip() for row, cell in cells.items()}, encoding=f"pad:{stop - start - 1}"), " "]
    return joined([*parts, *line_parts({row: text[bounds[-1] :] for row, text in texts.items()}, evidence, True)])


def _table_row(texts: dict[Row, str], table: Table, evidence: Evidence) -> list[Part]:
    rows = {row: table.cells(text) or [] for row, text in texts.items()}
    is_markdown, delimiter = table.delimiter == "|", table.delimiter
    gap = " " * next(iter(texts.values())).startswith("| ")
    parts: list[Part] = [f"|{gap}" * is_markdown]
    for at, heading in enumerate(table.headings):
        cells = {row: found[at] for row, found in rows.items()}
        quoted = {row for row, cell in cells.items() if cell.startswith('"') and not is_markdown}
        cells |= {row: cells[row][1:-1].replace('""', '"') for row in quoted}
        found: list[Part]
        if any(delimiter not in cells[row] and '"' not in cells[row] for row in quoted):  # quoted whatever it holds
            found = ['"', Hole(cells), '"']
        elif is_markdown and any(r"\|" in cell for cell in cells.values()):
            found = [Hole({row: cell.replace(r"\|", "|") for row, cell in cells.items()}, encoding="cell")]
        elif is_markdown:
            found = line_parts(cells, evidence, is_value=True)
        else:
            found = [Hole(cells, encoding="csv" + f":{delimiter}" * (delimiter != ","))]
        for hole in holes_in([Text(found)]):
            hole.label = heading
        parts += [*found, f"{gap}{delimiter}{gap}" if at + 1 < len(table.headings) else f"{gap}|" * is_markdown]
    return joined(parts)


def _element(texts: dict[Row, str]) -> list[Part] | None:
    """A line of XML, if all its instances have the same attributes."""
    pieces = {row: _XML_VALUE.split(text) for row, text in texts.items()}
    if len({tuple(each[::2]) for each in pieces.values()}) > 1:
        return None
    first = next(iter(pieces.values()))
    if first[0].startswith("<?"):
        return ["".join(first)]
    parts: list[Part] = list(first)
    for at in range(1, len(first), 2):
        shown = "".join(each[at] for each in pieces.values()) + "&quot;" * first[at - 1].endswith('"')
        quotes = "".join(quote for entity, quote in _QUOTES.items() if entity in shown)
        cells = {row: saxutils.unescape(each[at], _QUOTES) for row, each in pieces.items()}
        tag = re.search(r'[\w.-]+(?==")|(?<=</)[\w.-]+', first[at + 1 if first[at - 1].endswith(">") else at - 1][-80:])
        parts[at] = Hole(cells, tag[0] if tag else "", "xml" + f":{quotes}" * bool(quotes))
    return parts
