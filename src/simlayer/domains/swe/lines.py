"""The text of a file of which only some lines may be known."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Final, Self

from msgspec import Struct

from simlayer.core.jsontext import Json

# Where a gap stops if the length of the file is not known.
ENDLESS: Final = 2**40
_MOST_FILLED: Final = 2000

# A line, or a gap: unseen lines, by their positions in the file as the episode found it.
Piece = str | range


class Unknown(Exception):
    """The answer depends on something that the episode has not shown."""


def length(piece: Piece) -> int:
    return 1 if isinstance(piece, str) else len(piece)


class Lines(Struct, frozen=True):
    """Text split at each newline, so a file that ends with one has an empty last line. Positions count from 0."""

    pieces: tuple[Piece, ...] = (range(ENDLESS),)

    @classmethod
    def of(cls, text: str) -> Self:
        return cls(tuple(text.split("\n")))

    @classmethod
    def from_json(cls, data: Sequence[Json]) -> Self:
        return cls(tuple(piece if isinstance(piece, str) else range(*piece) for piece in data))

    def to_json(self) -> list[Json]:
        return [piece if isinstance(piece, str) else [piece.start, piece.stop] for piece in self.pieces]

    @property
    def whole(self) -> bool:
        return all(isinstance(piece, str) for piece in self.pieces)

    @property
    def span(self) -> int:
        """The number of lines, which is huge if it is not known."""
        return sum(map(length, self.pieces))

    @property
    def bounded(self) -> bool:
        return self.span < ENDLESS // 2

    @property
    def count(self) -> int:
        """The number of lines as an editor counts them: without the empty last one."""
        if not self.bounded:
            raise Unknown
        return self.span - (self.pieces[-1:] == ("",))

    def text(self) -> str:
        return "\n".join(self.known(0, self.span))

    def known(self, start: int, stop: int, *, fill: bool = False) -> list[str]:
        """Raises `Unknown` for an unseen line, unless it may be filled in as empty."""
        lines: list[str] = []
        for piece in self.cut(start, stop):
            if isinstance(piece, range) and not fill:
                raise Unknown
            lines += [piece] if isinstance(piece, str) else [""] * min(len(piece), _MOST_FILLED)
        return lines

    def cut(self, start: int, stop: int) -> Iterator[Piece]:
        at = 0
        for piece in self.pieces:
            if at >= stop:
                return
            if isinstance(piece, range):
                if part := piece[max(start - at, 0) : stop - at]:
                    yield part
            elif at >= start:
                yield piece
            at += length(piece)

    def splice(self, start: int, stop: int, lines: Iterable[str]) -> Self:
        return type(self)((*self.cut(0, start), *lines, *self.cut(max(start, stop), 2 * ENDLESS)))

    def runs(self) -> Iterator[tuple[int, list[str]]]:
        """Each stretch of known lines, after its position."""
        at = 0
        for _, group in groupby(self.pieces, type):
            pieces = list(group)
            if lines := [piece for piece in pieces if isinstance(piece, str)]:
                yield at, lines
            at += sum(map(length, pieces))

    def places(self, wanted: str) -> list[int]:
        """The line on which each occurrence begins, among the known lines."""
        found = []
        for at, lines in self.runs():
            for before in "\n".join(lines).split(wanted)[:-1]:
                found.append(at := at + before.count("\n"))
                at += wanted.count("\n")
        return found

    def replace(self, old: str, new: str) -> Self:
        """With each occurrence among the known lines replaced."""
        result = self
        for at, lines in reversed(list(self.runs())):
            result = result.splice(at, at + len(lines), "\n".join(lines).replace(old, new).split("\n"))
        return result

    def agrees(self, start: int, lines: Sequence[str], span: int | None) -> bool:
        """Whether the file can have these lines at `start`, and `span` lines in all."""
        if span is not None and (self.span != span if self.bounded else self.span - length(self.pieces[-1]) > span):
            return False
        at = 0
        for piece in self.cut(start, start + len(lines)):
            if isinstance(piece, str) and piece != lines[at]:
                return False
            at += length(piece)
        return at == len(lines)

    def informed(self, other: "Lines", start: int, lines: Sequence[str], span: int | None) -> Self:
        """These lines, with the gaps filled that become known when `other` shows `lines` at `start`.

        `other` is these lines or an edit of them. `span` is its number of lines, if that became known too.
        """
        filled: list[Piece] = list(self.pieces)
        at = 0
        for piece in other.cut(start, start + len(lines)):
            if isinstance(piece, range):
                filled = _filled(filled, piece, lines[at : at + len(piece)])
            at += length(piece)
        if span is not None and not other.bounded:
            filled = _filled(filled, range(ENDLESS - (other.span - span), ENDLESS), [])
        return type(self)(tuple(filled))


def _filled(pieces: list[Piece], gap: range, lines: Sequence[str]) -> list[Piece]:
    result: list[Piece] = []
    for piece in pieces:
        if isinstance(piece, range) and gap and piece.start <= gap.start and gap.stop <= piece.stop:
            parts: list[Piece] = [range(piece.start, gap.start), *lines, range(gap.stop, piece.stop)]
            result += [part for part in parts if length(part)]
        else:
            result.append(piece)
    return result
