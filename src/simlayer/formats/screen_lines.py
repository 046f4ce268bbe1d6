"""The lines of a screen, as the recorders and importers of the web, android and os domains write them."""

import re
from typing import Final

from simlayer.formats.screen import Node, write

# What a password field shows when it holds any text. Its length says nothing of the password's.
MASK: Final = "•" * 8


def line(depth: int, role: str, name: str, id: int | None = None, value: str | None = None, **props: object) -> str:
    """A property that is `True` is written as a bare flag, and one that is `False` or `None` is left out."""
    given = [(key, item) for key, item in props.items() if item is not None and item is not False]
    written = tuple((key, "" if item is True else repr(item)) for key, item in given)
    shown = MASK if value and props.get("password") else value
    node = Node(re.sub(r"[^\w-]", "_", role), name, None if id is None else str(id), depth, shown, written)
    return "\t" * depth + write(node, "gym")


def flag_text(state: object) -> str:
    """The value of a property such as `checked`, which is written also when it does not hold."""
    return "true" if state else "false"
