"""The comments and blank lines of a YAML file, taken off it by their place in the data and put on another version.

ruamel.yaml can carry comments itself, but it hangs each on the value before it. Replacing a list item would then take
the next item's comment with it. It also drops some that stand inside `[...]` and `{...}`.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

from simlayer.core.state import KeyPath
from simlayer.storage.document import Document, scalar_tokens


class Comment(NamedTuple):
    place: KeyPath | None  # of the key or list item that it goes with; `None` is the end of the file
    text: str  # empty for a blank line
    indent: int = 0  # relative to the line of its place
    beside: str = ""  # the spaces before it, if it ends a line and does not stand above one


def read_comments(document: Document) -> Iterator[Comment]:
    lines, outside = document.text.split("\n"), _outside_scalars(document.text)
    places: dict[int, KeyPath] = {}
    for place, number in document.lines.items():
        if place:
            places.setdefault(number - 1, place)
    starts = sorted(places)
    for number, line in enumerate(outside):
        following, column = bisect_right(starts, number), line.find("#")
        if column < 0 and (line.strip() or number == len(lines) - 1):
            continue
        text = lines[number][column:].rstrip() if column >= 0 else ""
        if text and (code := line[:column]).strip() and following:
            yield Comment(places[starts[following - 1]], text, beside=code[len(code.rstrip()) :] or " ")
        elif following < len(starts):
            yield Comment(places[starts[following]], text, column - _indent(lines[starts[following]]))
        else:
            yield Comment(None, text, column)


def without_comments(text: str) -> str:
    """Also without blank lines, and with spaces for the tabs between values."""
    pairs = zip(text.split("\n"), _outside_scalars(text), strict=True)
    kept = ((line, outside.partition("#")[0].rstrip(" \t")) for line, outside in pairs)
    lines = (zip(line, outside, strict=False) for line, outside in kept if outside)
    return "".join("".join(" " if mark == "\t" else char for char, mark in line) + "\n" for line in lines)


def with_comments(document: Document, comments: Iterable[Comment]) -> str:
    """The text of a document that has no comments, with these. Their places must be in it."""
    lines, outside = document.text.split("\n"), _outside_scalars(document.text)
    above: dict[int, list[str]] = defaultdict(list)
    ended: set[int] = set()
    for comment in comments:
        number = len(lines) - 1 if comment.place is None else document.line_of(comment.place) - 1
        if comment.beside and number not in ended and not outside[number].endswith(_GOES_ON):
            lines[number] += comment.beside + comment.text
            ended.add(number)
            continue
        # Indented further under a block of text, it would become part of the text.
        deeper = min(comment.indent, 0) if number and outside[number - 1].endswith(_BLOCK) else comment.indent
        above[number].append(" " * (_indent(lines[number]) + deeper) + comment.text if comment.text else "")
    return "\n".join(text for number, line in enumerate(lines) for text in (*above[number], line))


_BLOCK, _GOES_ON = "\1", "\2"


def _outside_scalars(text: str) -> list[str]:
    """The lines with every scalar blotted out, so that each `#` and each empty line that is left is no data."""
    lines = text.split("\n")
    offsets = [0, *accumulate(len(line) + 1 for line in lines)]
    for token in scalar_tokens(text):
        start, end = token.start_mark.index, token.end_mark.index
        if is_block := token.style in ("|", ">"):
            header, _, body = text[start:end].partition("\n")
            start += len(header) + 1
            end = start + len(body.rstrip("\n") if re.match(r".\d?\+", header) is None else body.removesuffix("\n"))
        first, last = bisect_right(offsets, start) - 1, bisect_right(offsets, end) - 1
        for number in range(first, last + 1) if end > start else ():
            line, left, right = lines[number], max(start - offsets[number], 0), end - offsets[number]
            mark = _BLOCK if is_block else "x" if number == last else _GOES_ON
            lines[number] = line[:left] + mark * max(len(line[left:right]), 1) + line[right:]
    return lines


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))
