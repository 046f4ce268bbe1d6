"""The ways in which servers spell JSON."""

import json
import re
from collections.abc import Sequence
from typing import Literal, get_args

import msgspec

from simlayer.core import jsontext
from simlayer.core.jsontext import NOT_JSON, Json
from simlayer.core.python_text import parse_literal

Style = Literal["spaced", "compact", "indent2", "indent4", "python", "pandas"]
STYLES: tuple[Style, ...] = get_args(Style)
PYTHON_STYLES = ("python", "pandas")

_LONGEST_PYTHON = 2_000_000  # characters; Python's own parser needs some hundred bytes for each
# `pandas` is Python's spelling, with `nan` for an empty cell. These find one, and skip the texts that might hold it.
_TEXT = r"""'(?:[^'\\]|\\.)+'|"(?:[^"\\]|\\.)+\""""
_EMPTY_CELL, _NAN = re.compile(rf"(: (?:''|None))|''|{_TEXT}"), re.compile(rf"(: nan)|''|{_TEXT}")
_INDENTS = {"spaced": 0, "compact": -1, "indent2": 2, "indent4": 4}
# msgspec writes 1e16, 1e-7 and 0.00001 where Python, whose style `spaced` is, writes 1e+16, 1e-07 and 1e-05.
_EXPONENT = re.compile(rb"e(?<=\de)-?\d+(?:[,\]}]|$)")


def render(value: Json, style: Style = "spaced", escape: bool = False) -> str:
    """`value` as text. With `escape`, characters beyond ASCII are written as `\\uXXXX`."""
    if style == "python":
        return repr(jsontext.copy(value))
    if style == "pandas":
        return _EMPTY_CELL.sub(lambda found: ": nan" if found[1] else found[0], repr(jsontext.copy(value)))
    indent = _INDENTS[style]
    try:
        data = msgspec.json.encode(value)
        if style == "spaced" and (b"0.0000" in data or _EXPONENT.search(data)):
            return json.dumps(jsontext.loads(data), ensure_ascii=escape)
        data = msgspec.json.format(data, indent=indent)
        if not escape or data.isascii():
            return data.decode()
    except UnicodeEncodeError:
        pass
    return json.dumps(value, indent=indent if indent > 0 else None, separators=(",", ":") if indent < 0 else None)


def spellings(value: Json, text: str, styles: Sequence[Style] = STYLES) -> list[tuple[Style, bool]]:
    """Each style, and whether it escapes, in which `render` gives `text` for `value`."""
    return [(style, escape) for style in styles for escape in (False, True) if render(value, style, escape) == text]


def parse(text: str) -> Json:
    """The data that `text` spells, as JSON or as Python prints a list or an object; else `NOT_JSON`."""
    value = jsontext.parsed(text)
    if value is not NOT_JSON or not text.startswith(("[", "{")) or len(text) > _LONGEST_PYTHON:
        return value
    literal = _NAN.sub(lambda found: ": ''" if found[1] else found[0], text) if ": nan" in text else text
    try:
        value = jsontext.copy(parse_literal(literal))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return NOT_JSON
    return value if render(value, "python" if literal == text else "pandas") == text else NOT_JSON
