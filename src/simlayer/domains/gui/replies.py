"""What a reply holds besides a screen."""

import re

from msgspec.structs import replace

from simlayer.domains.gui.tree import Screen, parse

_ERROR = re.compile(r"(?:### (?:Result\n)?)?\w*Error\b")


def split(reply: str) -> tuple[str, Screen | None]:
    """The message in a reply, such as an error, and its screen. Either may be missing."""
    whole = parse(reply)
    if not _ERROR.match(reply) and whole.is_tree and (whole.head or whole.nodes[0].role):
        return "", whole
    for gap in re.finditer("\n\n", reply):
        if (screen := parse(reply[gap.end() :])).is_tree and screen.nodes[0].role:
            return reply[: gap.start()], screen
    return ("", whole) if whole.head or (whole.is_tree and not _ERROR.match(reply)) else (reply, None)


def format_reply(message: str, screen: Screen | None) -> str:
    """A reply's text: its message, and then the screen."""
    return "\n\n".join(part for part in (message, screen.text if screen else "") if part)


def without_code(screen: Screen) -> Screen:
    """A Playwright MCP reply begins with the code that it ran, which does not hold for the next reply."""
    page = screen.head.find("### Page")
    return replace(screen, head=screen.head[page:]) if page > 0 else screen
