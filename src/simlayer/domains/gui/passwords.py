"""What an agent types into password fields, so that a recorder can keep it off the disk."""

import json
from urllib.parse import quote, quote_plus

from simlayer.domains.gui import roles
from simlayer.domains.gui.actions import Gesture
from simlayer.domains.gui.tree import Screen

_SHORTEST = 4  # a recorder replaces a secret wherever it stands, and shorter ones stand inside ids and words


def typed_passwords(gesture: Gesture, screen: Screen) -> list[str]:
    """The text of a gesture that goes to a password field, also as code and URLs spell it."""
    if gesture.kind not in ("fill", "type") or len(text := gesture.text.rstrip("\n")) < _SHORTEST:
        return []
    if gesture.target is not None or gesture.point is not None:
        at = screen.at(*gesture.point) if gesture.point else screen.find(gesture.target)
        fields = [] if at is None else [screen.nodes[at]]
    else:
        fields = [node for node in screen.nodes if roles.holds_focus(node)]
    if not any(field.has("password") for field in fields):
        return []
    in_urls = [encode(text, safe="", errors="replace") for encode in (quote, quote_plus)]
    return list(dict.fromkeys([text, text.replace("\\", "\\\\").replace("'", "\\'"), json.dumps(text)[1:-1], *in_urls]))
