"""An element as a line of a screen, in the notation that the web, android and os domains read."""

import re
from typing import Final

# What a password field shows when it holds any text. Its length says nothing of the password's.
MASK: Final = "•" * 8


def line(depth: int, role: str, name: str, id: int | None = None, value: str | None = None, **props: object) -> str:
    """A property that is `True` is written as a bare flag, and one that is `False` or `None` is left out."""
    parts = ["\t" * depth, "" if id is None else f"[{id}] ", re.sub(r"[^\w-]", "_", role, flags=re.ASCII), f" {name!r}"]
    if value is not None:
        parts.append(f" value={MASK if value and props.get('password') else value!r}")
    given = {key: item for key, item in props.items() if item is not None and item is not False}
    return "".join(parts + [f", {key}" if item is True else f", {key}={item!r}" for key, item in given.items()])


def truth(state: object) -> str:
    """The value of a property such as `checked`, which is written also when it does not hold."""
    return "true" if state else "false"
