"""Making text fit a number of tokens."""

import math
import re
from collections.abc import Callable, Iterable

# Many tokenizers give each digit and mark its own token, so JSON has far more tokens than prose of the same length.
_PIECES = re.compile(r"[A-Za-z]{1,6}|[!-/:-@\[-`{-~]{1,2}|\s{2,16}|[^ ]")
_MARGIN = 1.25

GAP = re.compile(r"\[\.\.\. \d+ characters left out \.\.\.\]")  # what `TokenBudget.clip` leaves


def estimate(text: str) -> int:
    """Tokens in `text`, for a model whose tokenizer is not at hand. It is meant to err high."""
    extra_bytes = 0 if text.isascii() else len(text.encode(errors="replace")) - len(text)
    return math.ceil(len(_PIECES.findall(text)) * _MARGIN) + extra_bytes // 2


class TokenBudget:
    """Cuts texts to a number of tokens."""

    def __init__(self, count: Callable[[str], int]) -> None:
        self._count = count

    def clip(self, text: str, room: int) -> str:
        """`text`, with as much of its middle left out as is needed."""
        keep = min(len(text), room * 8)
        while keep > 0:
            tail = keep // 4
            gap = f" [... {len(text) - keep} characters left out ...] "
            clipped = text if keep == len(text) else text[: keep - tail] + gap + text[len(text) - tail :]
            if (tokens := self._count(clipped)) <= room:
                return clipped
            keep = int(keep * 0.9 * room / tokens)
        return ""

    def those_that_fit(self, texts: Iterable[str], room: int, each: int | None = None) -> list[str]:
        """Whole texts, first come first served, none longer than `each`."""
        kept = []
        for text in texts:
            most = room if each is None else min(room, each)
            if len(text) <= most * 8 and (tokens := self._count(text) + 2) <= most:
                kept.append(text)
                room -= tokens
        return kept
