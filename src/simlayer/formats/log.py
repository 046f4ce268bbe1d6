"""Another tool's log as a format's reader sees it: JSON records with their lines, and a count of what was left out."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from msgspec import Struct

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.files import json_error, read_lines, read_text, stops_short
from simlayer.core.jsontext import Json

_SPACE = re.compile(r"\s*")


class Skipped(Struct):
    reason: str
    count: int
    first: str  # the file and line of the first


class Log:
    def __init__(self, path: Path, skipped: dict[str, Skipped] | None = None) -> None:
        self.path = path
        self.skipped = {} if skipped is None else skipped

    def skip(self, reason: str, line: int, count: int = 1) -> None:
        """Count something that was not imported. `reason` is a plural, such as "calls with no reply"."""
        if count:
            self.skipped.setdefault(reason, Skipped(reason, 0, f"{self.path}:{line}")).count += count

    def records(self) -> Iterator[tuple[int, Json]]:
        """Each line of JSON Lines, item of an array, or value among several, with the line where it starts."""
        lines = ((number, line) for number, line in enumerate(read_lines(self.path), 1) if line.strip())
        head = list(islice(lines, 2))
        # A first line that is not whole means indented JSON, unless it is an object gone wrong among whole ones.
        if len(head) < 2 or not (_is_whole(head[0][1]) or _looks_like_lines(head[0][1], head[1][1])):
            yield from self._values()
            return
        rows = chain(head, lines)
        for number, line in rows:
            try:
                yield number, jsontext.loads(line.rstrip(b"\r\n"))
            except ValueError as error:
                if not stops_short(line) or next(rows, None):
                    raise json_error(error, self.path, number) from None
                self.skip("last lines that were cut off", number)

    def _values(self) -> Iterator[tuple[int, Json]]:
        text, line, counted = read_text(self.path), 1, 0
        try:
            for start, value in _values_in(text):
                line, counted = line + text.count("\n", counted, start), start
                yield line, value
        except ValueError as error:
            raise json_error(error, self.path) from None
        except RecursionError:
            raise InputError(f"{self.path}:{line}: not valid JSON: it is nested too deeply") from None


def entries(folder: Path) -> list[Path]:
    """What a folder holds, by name, without hidden entries."""
    try:
        return sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    except OSError as error:
        raise InputError(f"{folder}: cannot read it: {error.strerror}") from None


def _is_whole(line: bytes) -> bool:
    try:
        jsontext.loads(line)
    except ValueError:
        return False
    return True


def _looks_like_lines(first: bytes, second: bytes) -> bool:
    return first.startswith(b'{"') and second.startswith(b"{") and not first.rstrip().endswith((b"[", b",", b":"))


def _values_in(text: str) -> Iterator[tuple[int, Json]]:
    """Values one after another, with their positions. An array that is the whole text gives its items."""
    decode = json.JSONDecoder().raw_decode

    def after_space(position: int) -> int:
        return space.end() if (space := _SPACE.match(text, position)) else position

    at = after_space(0)
    if text.startswith("[", at):
        at = after_space(at + 1)
        while not text.startswith("]", at):
            value, end = decode(text, at)
            yield at, value
            at = after_space(end)
            if text.startswith(",", at):
                at = after_space(at + 1)
            elif not text.startswith("]", at):
                raise json.JSONDecodeError("Expecting ',' or ']'", text, at)
        at = after_space(at + 1)
    while at < len(text):
        value, end = decode(text, at)
        yield at, value
        at = after_space(end)
