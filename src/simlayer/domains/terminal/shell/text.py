"""Text that may hold any bytes, and the ways in which GNU tools quote and count it."""

import math
import re
from typing import Final

# bashkit hands Python only valid text without NULs, so other bytes travel as private characters. NUL travels as a
# rare control character, because `read -d` takes a single byte.
CARRIED_NUL: Final = "\x1c"
ENDLESS: Final = "\U0010ff01"  # ends the output of a command that would have gone on
DISGUISE: Final = "\U0010ff02"  # goes before a tool's name to keep bashkit from knowing it, and is never shown

_CARRY: Final = {0: 0x1C, 0x1C: 0x10FF1C, **{0xDC00 + byte: 0x10FF00 + byte for byte in range(128, 256)}}
_UNLOAD: Final = {ord(DISGUISE): None, **{carried: code for code, carried in _CARRY.items()}}
_ESCAPES: Final = dict(zip("abefnrtv\\", "\a\b\x1b\f\n\r\t\v\\", strict=True))
_ESCAPE: Final = re.compile(r"\\([0-7]{1,3}|x[0-9a-fA-F]{1,2}|.)", re.DOTALL)
_PLAIN_NAME: Final = re.compile(r"(?![~#])[\w%+,./@\]{}~#-]+")


def to_text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def carry(text: str) -> str:
    """The text in the form that passes through bashkit unharmed. `unload` is the inverse."""
    return text if text.isascii() and "\0" not in text and CARRIED_NUL not in text else text.translate(_CARRY)


def unload(text: str) -> str:
    return text.replace(CARRIED_NUL, "\0") if text.isascii() else text.translate(_UNLOAD)


def lines(text: str, end: str = "\n") -> list[str]:
    """The lines of a text, without their ends."""
    return text.removesuffix(end).split(end) if text else []


def whole_lines(text: str) -> list[str]:
    """The lines of a text with their ends. The last one may have none."""
    *ended, rest = text.split("\n")
    return [line + "\n" for line in ended] + ([rest] if rest else [])


def unescape(text: str) -> str:
    def replace(match: re.Match[str]) -> str:
        code = match[1]
        if code[0] in "01234567" or len(code) > 1:
            return to_text(bytes([(int(code[1:], 16) if code[0] == "x" else int(code, 8)) & 255]))
        return _ESCAPES.get(code, match[0])

    return _ESCAPE.sub(replace, text)


def quote(name: str) -> str:
    """A file's name, in a message that always quotes it."""
    if "'" in name:
        return f'"{name}"'
    controls = {"\n": "n", "\t": "t", "\r": "r"}
    return re.sub("[\n\t\r]", lambda match: f"'$'\\{controls[match[0]]}''", f"'{name}'").removesuffix(
        "''" * (name[-1:] in controls)
    )


def quote_odd(name: str) -> str:
    """A file's name, in a message that quotes it only if the shell would need that."""
    return name if _PLAIN_NAME.fullmatch(name) else quote(name)


def human_size(size: float, base: int = 1024) -> str:
    if size < base:
        return str(int(size))
    for unit in "KMGTP":
        size /= base
        if (tenths := math.ceil(size * 10)) < 100:
            return f"{tenths / 10:.1f}{unit}"
        if math.ceil(size) < base:
            break
    return f"{math.ceil(size)}{unit}"


def parse_size(text: str) -> int | None:
    """A count such as 10, 4K or 1MB."""
    match = re.fullmatch(r"(\d{1,19})(?:([kKmMGT])(B|iB)?|([bc]))?", text)
    if match is None:
        return None
    if match[2]:
        return int(match[1]) * int((1000 if match[3] == "B" else 1024) ** ("KMGT".index(match[2].upper()) + 1))
    return int(match[1]) * (512 if match[4] == "b" else 1)
