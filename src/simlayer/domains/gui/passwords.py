"""What an agent types into password fields, so that a recorder can keep it off the disk."""

from collections.abc import Sequence

from simlayer.domains.gui import roles
from simlayer.domains.gui.actions import Gesture
from simlayer.domains.gui.tree import Screen


def typed_passwords(planned: Sequence[Gesture], screen: Screen) -> list[str]:
    """The texts and single characters that these gestures send to a password field of `screen`.

    Text that is aimed at no element of a screen with such a field counts too: the agent may have had the id wrong.
    """
    if not any(node.has("password") for node in screen.nodes):
        return []
    in_password = any(node.has("password") for node in screen.nodes if roles.holds_focus(node))
    found = []
    for gesture in planned:
        if gesture.target is not None or gesture.point is not None:
            at = screen.at(*gesture.point) if gesture.point else screen.find(gesture.target)
            in_password = at is None or screen.nodes[at].has("password")
        if gesture.kind == "press" and gesture.text == "Tab":
            in_password = False  # only the next screen shows where the focus went
        elif in_password and (gesture.kind in ("fill", "type") or (gesture.kind == "press" and len(gesture.text) == 1)):
            found.append(gesture.text.rstrip("\n"))
    return [text for text in found if text]
