"""The wording of an error, apart from the values that it quotes. A renamed error has nearly the old one's wording."""

import re
from difflib import SequenceMatcher
from typing import Final

from simlayer.core.phrasing import shortened
from simlayer.core.records import Step
from simlayer.core.state import leaves

Wording = tuple[str, ...]

_TOKEN = re.compile(r"\w+(?:[-.:]\w+)*")
_STATUS = re.compile(r"[1-5]\d\d")
_VALUE: Final = "<value>"
_LONGEST = 2000  # characters that are read


def wording(step: Step) -> Wording:
    """The reply's words, with a mark for each that is in the arguments or has a digit, other than an HTTP status."""
    given = {word for _, value in leaves(step.arguments) for word in _TOKEN.findall(str(value))}

    def is_value(word: str) -> bool:
        return word in given or (any(map(str.isdigit, word)) and not _STATUS.fullmatch(word))

    return tuple(_VALUE if is_value(word) else word for word in _TOKEN.findall(step.observation[:_LONGEST]))


def spelled(words: Wording) -> str:
    return shortened(" ".join(words), 120)


def are_near(one: Wording, other: Wording) -> bool:
    """Whether they differ in just one place, keep their status, and share most of their words."""
    matcher = SequenceMatcher(None, one, other, autojunk=False)
    statuses = [list(filter(_STATUS.fullmatch, each)) for each in (one, other)]
    changes = sum(kind != "equal" for kind, *_ in matcher.get_opcodes())
    return changes == 1 and statuses[0] == statuses[1] and matcher.ratio() > 0.6


def reworded(old: Step, new: Step) -> str:
    """The reply of `new`, with the values that `old` quotes in place of its own."""
    quoted = (
        [word for word, mark in zip(_TOKEN.findall(step.observation), wording(step), strict=False) if mark == _VALUE]
        for step in (new, old)
    )
    values = dict(zip(*quoted, strict=False))
    return _TOKEN.sub(lambda found: values.get(found[0], found[0]), new.observation)
