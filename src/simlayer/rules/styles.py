"""The ways in which servers spell JSON."""

import json
from typing import Literal, get_args

import msgspec

from simlayer.core import jsontext
from simlayer.core.jsontext import Json

Style = Literal["spaced", "compact", "indent2", "indent4", "python"]
STYLES: tuple[Style, ...] = get_args(Style)

_INDENTS = {"spaced": 0, "compact": -1, "indent2": 2, "indent4": 4}


def render(value: Json, style: Style = "spaced", escape: bool = False) -> str:
    """`value` as text. With `escape`, characters beyond ASCII are written as `\\uXXXX`."""
    if style == "python":
        return repr(jsontext.copy(value))
    indent = _INDENTS[style]
    try:
        data = msgspec.json.format(msgspec.json.encode(value), indent=indent)
        if not escape or data.isascii():
            return data.decode()
    except UnicodeEncodeError:
        pass
    return json.dumps(value, indent=indent if indent > 0 else None, separators=(",", ":") if indent < 0 else None)
