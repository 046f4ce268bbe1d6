"""What a reply holds besides a screen."""

import re

from simlayer.domains.gui.tree import Screen, parse

_ERROR = re.compile(r"(?:### (?:Result\n)?)?\w*Error\b")


def split(reply: str) -> tuple[str, Screen | None]:
    """The message in a reply, such as an error, and its screen. Either may be missing."""
    whole = parse(reply)
    if whole.head:
        return "", whole
    if not _ERROR.match(reply) and whole.is_tree:
        return "", whole
    for gap in re.finditer("\n\n", reply):
        if (screen := parse(reply[gap.end() :])).is_tree and screen.nodes[0].role:
            return reply[: gap.start()], screen
    return reply, None
