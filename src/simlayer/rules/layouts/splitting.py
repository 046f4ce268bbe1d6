"""Cutting a reply into the lines that a layout describes, and the padding of Markdown tables."""

import re
from collections.abc import Iterator
from itertools import groupby

from simlayer.core import jsontext

_OPENING_TAG = re.compile(r"<[^/<>][^<>]*(?<!/)>")
_TABLE_RULE = re.compile(r"\|(?: ?:?-++:? ?\|)++")
_CELL_BORDER = re.compile(r"(?<!\\)\|")


def split_lines(text: str, newline: str) -> list[str]:
    """The lines of `text`. Indented JSON counts as part of the line on which it starts."""
    if not text:
        return []
    return list(_with_json_whole(text.split(newline), newline) if newline else _xml_pieces(text))


def _with_json_whole(lines: list[str], newline: str) -> Iterator[str]:
    held: list[str] = []
    for line in lines:
        if held and line.startswith(" "):
            held.append(line)
            continue
        if held and line.startswith(("}", "]")):
            if jsontext.parsed("".join([held[0][-1], *held[1:], line[0]])) is not jsontext.NOT_JSON:
                yield newline.join([*held, line])
                held = []
                continue
        yield from held
        held = [line] if line.endswith(("{", "[")) else []
        if not held:
            yield line
    yield from held


def _xml_pieces(text: str) -> list[str]:
    """Each tag is a piece, except that an element with no children is one piece."""
    pieces: list[str] = []
    for piece in re.split(r"(?<=>)(?=<)", text):
        if piece.startswith("</") and pieces and _OPENING_TAG.fullmatch(pieces[-1]):
            pieces[-1] += piece
        else:
            pieces.append(piece)
    return pieces


def is_table_rule(line: str) -> bool:
    """Whether it is the line under the heading of a Markdown table."""
    return _TABLE_RULE.fullmatch(line) is not None


def table_cells(line: str) -> list[str]:
    return [cell.strip() for cell in _CELL_BORDER.split(line)[1:-1]]


def pad_tables(lines: list[str], margin: int | None) -> list[str]:
    """`lines` with the columns of each Markdown table aligned, or with no padding if `margin` is `None`."""
    result: list[str] = []
    for _, group in groupby(lines, lambda line: line.startswith("|")):
        table = list(group)
        rows = [table_cells(line) for line in table] if len(table) > 1 and is_table_rule(table[1]) else []
        if len(set(map(len, rows))) != 1:
            result += table
            continue
        rule = rows.pop(1)
        widths = [
            0 if margin is None else max(len(top) + margin, *map(len, (top, *rest)))
            for top, *rest in zip(*rows, strict=True)
        ]
        justify = [str.rjust if cell[0] + cell[-1] == "-:" else str.ljust for cell in rule]
        padded = [[pad(cell, width) for pad, cell, width in zip(justify, row, widths, strict=True)] for row in rows]
        texts = ["| " + " | ".join(row) + " |" for row in padded]
        gap = " " if table[1][1] == " " else ""
        dashes = [
            cell[0] + "-" * max(width - 2 * len(gap), 1) + cell[-1] for cell, width in zip(rule, widths, strict=True)
        ]
        result += [texts[0], f"|{gap}" + f"{gap}|{gap}".join(dashes) + f"{gap}|", *texts[1:]]
    return result
