"""JSON that is not a value a line, read a piece at a time, so that a long array is never in memory whole."""

import codecs
import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json
from simlayer.storage.files import LONGEST_RECORD, read_pieces, too_long

_PIECE = 2**20
_LONGEST_WORD = 16  # a number, literal or escape that a piece cuts in two fails this near the end
_CONTENT = re.compile(r"\S")
_decode = json.JSONDecoder().raw_decode


def values_in(path: Path, inside: Collection[str] = ()) -> Iterator[tuple[int, Json]]:
    """Values one after another, with their lines. An array at the start gives its items, as do lists in `inside`."""
    text = _Text(path)
    if text.next_sign() == "[":
        yield from _items(text)
    while sign := text.next_sign():
        yield from _members(text, inside) if inside and sign == "{" else [text.value()]


def _items(text: "_Text") -> Iterator[tuple[int, Json]]:
    text.take("[")
    while text.next_sign() != "]":
        yield text.value()
        if text.next_sign() != "]":
            text.take(",", "Expecting ',' or ']'")
    text.take("]")


def _members(text: "_Text", inside: Collection[str]) -> Iterator[tuple[int, Json]]:
    line, rest, opened = text.line, {}, False
    text.take("{")
    while (sign := text.next_sign()) != "}":
        if sign != '"':
            raise text.error("Expecting property name enclosed in double quotes")
        _, key = text.value()
        text.take(":")
        if key in inside and text.next_sign() == "[":
            opened = True
            yield from _items(text)
        else:
            _, rest[key] = text.value()
        if text.next_sign() != "}":
            text.take(",")
    text.take("}")
    if not opened:
        yield line, rest


class _Text:
    def __init__(self, path: Path) -> None:
        self._path, self._pieces = path, read_pieces(path, _PIECE)
        self._decoder = codecs.getincrementaldecoder("utf-8")()
        self._held, self._at = "", 0
        self.line, self._column = 1, 1

    def next_sign(self) -> str:
        """It moves past white space. Empty at the end."""
        while not (found := _CONTENT.search(self._held, self._at)):
            self._move(len(self._held))
            if not self._read_more():
                return ""
        self._move(found.start())
        return found[0]

    def take(self, sign: str, problem: str = "") -> None:
        if self.next_sign() != sign:
            raise self.error(problem or f"Expecting {sign!r} delimiter")
        self._move(self._at + 1)

    def value(self) -> tuple[int, Json]:
        self.next_sign()
        while True:
            try:
                value, end = _decode(self._held, self._at)
            except json.JSONDecodeError as error:
                cut = error.pos > len(self._held) - _LONGEST_WORD or error.msg.startswith("Unterminated")
                if not (cut and self._read_more()):
                    self._move(error.pos)
                    raise self.error(error.msg.removesuffix(" at")) from None
            except (RecursionError, ValueError) as error:
                cause = "it is nested too deeply" if isinstance(error, RecursionError) else "a number is too long"
                raise InputError(f"{self._path}:{self.line}: not valid JSON: {cause}") from None
            else:
                if isinstance(value, dict | list) or end < len(self._held) - _LONGEST_WORD or not self._read_more():
                    line = self.line
                    self._move(end)
                    return line, value

    def error(self, cause: str) -> InputError:
        return InputError(f"{self._path}:{self.line}: not valid JSON: {cause} at column {self._column}")

    def _move(self, to: int) -> None:
        last = self._held.rfind("\n", self._at, to)
        self._column = self._column + to - self._at if last < 0 else to - last
        self.line += self._held.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> bool:
        """As much again as is held, so that a long value is not parsed anew for every piece."""
        if (held := len(self._held) - self._at) >= LONGEST_RECORD:
            raise too_long(self._path, self.line)
        parts, size = [self._held[self._at :]], 0
        try:
            for piece in self._pieces:
                parts.append(self._decoder.decode(piece))
                if (size := size + len(piece)) >= held:
                    break
        except UnicodeDecodeError as error:
            line = self.line + sum(part.count("\n") for part in parts) + error.object.count(b"\n", 0, error.start)
            raise InputError(f"{self._path}:{line}: not UTF-8 text; save the file as UTF-8") from None
        if size:
            self._held, self._at = "".join(parts), 0
        return size > 0
