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
_LONGEST_WORD = 16  # an error this near the end of a piece may only be a number, literal or escape cut in two
_CONTENT = re.compile(r"\S")
_decode = json.JSONDecoder().raw_decode


def values_in(path: Path, inside: Collection[str] = ()) -> Iterator[tuple[int, Json]]:
    """Yields each JSON value in a file, with its line.

    An array at the start of the file yields its items instead. So does an array under one of the keys `inside`.
    """
    text = _Cursor(path)
    if text.peek() == "[":
        yield from _items(text)
    while char := text.peek():
        yield from _members(text, inside) if inside and char == "{" else [text.value()]


def _items(text: "_Cursor") -> Iterator[tuple[int, Json]]:
    """The items of the array that comes next."""
    text.take("[")
    while text.peek() != "]":
        yield text.value()
        if text.peek() != "]":
            text.take(",", "Expecting ',' or ']'")
    text.take("]")


def _members(text: "_Cursor", inside: Collection[str]) -> Iterator[tuple[int, Json]]:
    """For the object that comes next: the items of its arrays that `inside` names, or else the object itself."""
    line, rest, opened = text.line, {}, False
    text.take("{")
    while (char := text.peek()) != "}":
        if char != '"':
            raise text.error("Expecting property name enclosed in double quotes")
        _, key = text.value()
        text.take(":")
        if key in inside and text.peek() == "[":
            opened = True
            yield from _items(text)
        else:
            _, rest[key] = text.value()
        if text.peek() != "}":
            text.take(",")
    text.take("}")
    if not opened:
        yield line, rest


class _Cursor:
    """A position in a JSON file, of which only the part being parsed is in memory."""

    def __init__(self, path: Path) -> None:
        self._path, self._pieces = path, read_pieces(path, _PIECE)
        self._decoder = codecs.getincrementaldecoder("utf-8")()
        self._held, self._at = "", 0
        self.line, self._column = 1, 1

    def peek(self) -> str:
        """Skips white space, and returns the next character without taking it. It is empty at the end of the file."""
        while not (found := _CONTENT.search(self._held, self._at)):
            self._move(len(self._held))
            if not self._read_more():
                return ""
        self._move(found.start())
        return found[0]

    def take(self, char: str, problem: str = "") -> None:
        if self.peek() != char:
            raise self.error(problem or f"Expecting {char!r} delimiter")
        self._move(self._at + 1)

    def value(self) -> tuple[int, Json]:
        """Parses the next value, reading more of the file while it may be cut off. Returns its line too."""
        self.peek()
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
        """Doubles the text in memory, so that a long value is not parsed anew for every piece. False at the end."""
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
