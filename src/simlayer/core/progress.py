"""How long work reports its progress, without knowing who is watching."""

from collections.abc import Callable

# Called with what is being done, the parts finished, and the parts in all.
Progress = Callable[[str, int, int], None]


def silent(what: str, done: int, total: int) -> None:
    """The default: a library call prints nothing."""
