"""The exceptions that simlayer raises. An environment's own errors are observations, never exceptions."""

from collections.abc import Iterable
from difflib import get_close_matches


class SimlayerError(Exception):
    """The base of every exception that simlayer raises on purpose."""


class InputError(SimlayerError):
    """A file, option or argument from the user is wrong. The message says where and why."""


class Unanswerable(SimlayerError):
    """No permitted source can answer a call."""


class ModelError(SimlayerError):
    """The language model could not be reached, or gave no usable answer."""


def suggest(name: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest valid one, or the first few."""
    known = sorted(set(choices))
    if near := get_close_matches(name, known, n=1):
        return f"did you mean {near[0]!r}?"
    if not known:
        return "there are none to choose from"
    return f"choose from {', '.join(known[:12])}{', ...' if len(known) > 12 else ''}"
