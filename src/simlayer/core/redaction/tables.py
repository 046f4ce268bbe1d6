"""Secrets in a column under a telling heading: CSV, Markdown, SQL's INSERT, and the data of a Kubernetes Secret."""

import re
from collections.abc import Iterator

from simlayer.core.redaction.labels import label_of, labelled_secret

Place = tuple[int, int, str]  # start, end and secret

_LINE = re.compile(r"[^\r\n]+")
_CELLS = {
    separator: re.compile(rf'(?:^|(?<={re.escape(separator)})) *("(?:[^"]|"")*"|[^{re.escape(separator)}]*)')
    for separator in "|\t,;"
}
_HEADING = re.compile(r"[\w -]{0,40}")
_INSERT = re.compile(r"\(([\w\s,\"`]{4,2000})\)\s*VALUES\s*", re.IGNORECASE)
_ROW = re.compile(r"[\s,]*\(((?:'(?:[^']|'')*+'|\([^()]*\)|[^'()])*+)\)")
_SQL_VALUE = re.compile(r"\s*(?:'((?:[^']|'')*+)'\s*|(?:\([^()]*\)|[^,])+)(?:,|$)")
_SECRET_DATA = re.compile(r"^(?:stringData|data):\n((?: +.*\n?)+)", re.MULTILINE)


def find_in_tables(text: str, lower: str) -> Iterator[Place]:
    if "\n" in text:
        yield from _in_columns(text)
    if "values" in lower:
        yield from _in_inserts(text)
    if "kind: secret" in lower:
        yield from _in_kubernetes_secrets(text)


def _in_columns(text: str) -> Iterator[Place]:
    headings: list[str] = []
    separator = ""
    for line in _LINE.finditer(text):
        cells = list(_CELLS[separator].finditer(line[0])) if headings else []
        if not headings or len(cells) != len(headings):
            separator, headings = _header(line[0])
            continue
        for heading, cell in zip(headings, cells, strict=True):
            value = cell[1].rstrip().strip('"')
            if value.strip("-: ") and (secret := labelled_secret(heading, value)):
                start = line.start() + cell.start(1) + cell[1].index(secret)
                yield start, start + len(secret), secret


def _header(line: str) -> tuple[str, list[str]]:
    """The separator and the headings, if the line is a table's first and names a secret. Code is indented."""
    separator = next((each for each in _CELLS if each in line), "")
    if not separator or len(line) > 2000 or line[0] in " \t" or line.endswith((",", ";")):
        return "", []
    headings = [cell[1].strip(' "') for cell in _CELLS[separator].finditer(line)]
    is_prose = separator in ",;" and f"{separator} " in line
    if len(headings) == 2 and headings[0].isdecimal():  # a numbered line of a file, such as `12<tab>pass`
        return "", []
    is_header = not is_prose and all(map(_HEADING.fullmatch, headings)) and any(map(label_of, headings))
    return (separator, headings) if is_header else ("", [])


def _in_inserts(text: str) -> Iterator[Place]:
    for insert in _INSERT.finditer(text):
        columns, at = [name.strip(' \n"`') for name in insert[1].split(",")], insert.end()
        while any(map(label_of, columns)) and (row := _ROW.match(text, at)):
            at = row.end()
            for column, value in zip(columns, _SQL_VALUE.finditer(text, *row.span(1)), strict=False):
                if value[1] and (secret := labelled_secret(column, value[1])):
                    yield value.end(1) - len(secret), value.end(1), secret.replace("''", "'")


def _in_kubernetes_secrets(text: str) -> Iterator[Place]:
    for document in re.finditer(r"(?:(?!^---).*\n?)+", text, re.MULTILINE):
        if re.search(r"^kind: Secret\s*$", document[0], re.MULTILINE):
            for data in _SECRET_DATA.finditer(text, *document.span()):
                for value in re.compile(r": +[\"']?([^\s\"'|>{$]{4,})").finditer(text, *data.span(1)):
                    if labelled_secret("secret", value[1]):
                        yield *value.span(1), value[1]
