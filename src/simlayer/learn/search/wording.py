"""Telling a reply's fixed wording from the data inside it."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from simlayer.core.jsontext import Json
from simlayer.core.state import leaves
from simlayer.learn.search.synthesis.generated import TIME, UUID

SLOT = "\0"

_WORD = re.compile(rf"{UUID}|{TIME}|(?:(?<![\w.])-)?\d+\.\d+|(?<![\w.])-\d+\b|(?=[\w-]*\d)\w+(?:-\w+)*|\w+")
_LONGEST_VALUE = 400


class KnownValues:
    """The texts that are known to be data, because they were an argument or part of a state."""

    def __init__(self, values: Iterable[Json]) -> None:
        self._texts = {text for value in values for text in _texts(value)}
        spans: dict[str, set[tuple[int, int]]] = {}
        for text in self._texts:
            if first := _WORD.search(text):
                spans.setdefault(first[0], set()).add((len(text), first.start()))
        self._spans = {word: sorted(found, reverse=True)[:200] for word, found in spans.items()}

    def split(self, text: str) -> tuple[str, list[str]]:
        """`text` with `SLOT` in place of each known value, number, id and time; and what stood there."""
        wording, slots, done = [], [], 0
        for word in _WORD.finditer(text):
            if word.start() < done:
                continue
            span = self._known(text, word, done) or (word.span() if re.search(r"\d", word[0]) else None)
            if span is not None:
                wording.append(text[done : span[0]])
                slots.append(text[span[0] : span[1]])
                done = span[1]
        return SLOT.join([*wording, text[done:]]), slots

    def _known(self, text: str, word: re.Match[str], done: int) -> tuple[int, int] | None:
        for length, offset in self._spans.get(word[0], ()):
            start, end = word.start() - offset, word.start() - offset + length
            if start >= done and end <= len(text) and text[start:end] in self._texts:
                if not (text[end - 1].isalnum() and text[end : end + 1].isalnum()):
                    return start, end
        return None


def _texts(value: Json) -> Iterator[str]:
    for _, leaf in leaves(value):
        if isinstance(leaf, str) and leaf:
            if len(leaf) <= _LONGEST_VALUE:
                yield leaf
            if "\n" in leaf:
                yield from (line for line in leaf.split("\n")[:50] if 0 < len(line) <= _LONGEST_VALUE)
            elif "/" in leaf and len(leaf) <= _LONGEST_VALUE:
                yield from filter(None, (posixpath.basename(leaf), posixpath.dirname(leaf)))
