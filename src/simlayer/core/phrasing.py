"""Small pieces of the messages that people and models read."""

from collections.abc import Sequence

from simlayer.core.english import plural


def shortened(text: str, length: int) -> str:
    """The first `length` characters, and `...` if there were more."""
    return text if len(text) <= length else f"{text[:length]}..."


def abridged(text: str, length: int) -> str:
    """Like `shortened`, but it says how much was left out."""
    return text if len(text) <= length else f"{text[:length]}... ({counted(len(text) - length, 'more character')})"


def counted(number: int, noun: str) -> str:
    """`1 run`, `2 tries` or `1,200 recorded calls`."""
    return f"{number:,} {noun if number == 1 else plural(noun)}"


def first_few(names: Sequence[str], most: int) -> str:
    """`a, b and 3 more`."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
