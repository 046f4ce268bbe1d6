"""From a keystroke action to the characters that a terminal receives."""

import re
from typing import Final, NamedTuple

from simlayer.core.jsontext import Json, JsonObject

UP, DOWN, RIGHT, LEFT, HOME, END, DELETE = "\x1b[A", "\x1b[B", "\x1b[C", "\x1b[D", "\x1b[H", "\x1b[F", "\x1b[3~"

_FUNCTION_KEYS: Final = ("OP", "OQ", "OR", "OS", "[15~", "[17~", "[18~", "[19~", "[20~", "[21~", "[23~", "[24~")
_NAMED: Final = {
    "Enter": "\r",
    "Tab": "\t",
    "BTab": "\x1b[Z",
    "Space": " ",
    "BSpace": "\x7f",
    "Escape": "\x1b",
    "Up": UP,
    "Down": DOWN,
    "Right": RIGHT,
    "Left": LEFT,
    "Home": HOME,
    "End": END,
    **dict.fromkeys(("DC", "Delete"), DELETE),
    **dict.fromkeys(("IC", "Insert"), "\x1b[2~"),
    **dict.fromkeys(("PPage", "PageUp", "PgUp"), "\x1b[5~"),
    **dict.fromkeys(("NPage", "PageDown", "PgDn"), "\x1b[6~"),
    **{f"F{number}": f"\x1b{code}" for number, code in enumerate(_FUNCTION_KEYS, 1)},
}
_CHORD: Final = re.compile(r"(?:C-|\^)(?P<control>[a-zA-Z@\[\\\]^_])|M-(?P<meta>.)")


class Burst(NamedTuple):
    """Characters to send, and how long to wait after them."""

    characters: str
    seconds: float


def parse_bursts(arguments: JsonObject) -> list[Burst] | None:
    """`None` unless the arguments are those of a keystroke action."""
    given = arguments.get("commands", [arguments])
    if not isinstance(given, list):
        return None
    found = [_burst(item) for item in given]
    return None if None in found else [burst for burst in found if burst]


def _burst(item: Json) -> Burst | None:
    if not isinstance(item, dict):
        return None
    keys, seconds = item.get("keystrokes"), item.get("duration")
    words = [keys] if isinstance(keys, str) else keys
    if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
        return None
    return Burst("".join(map(_characters, words)), max(seconds, 0) if isinstance(seconds, int | float) else 1.0)


def _characters(word: str) -> str:
    """As in `tmux send-keys`, a word is a key only if all of it is that key's name."""
    if chord := _CHORD.fullmatch(word):
        return chr(ord(chord["control"]) & 0x1F) if chord["control"] else f"\x1b{chord['meta']}"
    return _NAMED.get(word, word)
