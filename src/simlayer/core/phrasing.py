"""Small pieces of the messages that people and models read."""

from collections.abc import Sequence


def shortened(text: str, length: int) -> str:
    """The first `length` characters, and `...` if there were more."""
    return text if len(text) <= length else f"{text[:length]}..."


def abridged(text: str, length: int) -> str:
    """Like `shortened`, but it says how much was left out."""
    return text if len(text) <= length else f"{text[:length]}... ({len(text) - length:,} more characters)"


def counted(number: int, noun: str) -> str:
    """`1 run`, or `2 runs`."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def first_few(names: Sequence[str], most: int) -> str:
    """`a, b and 3 more`."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
