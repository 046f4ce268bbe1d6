"""What an agent types into password fields, kept out of recordings."""

import json
import re
from urllib.parse import quote, quote_plus

from msgspec.structs import replace

from simlayer.core.jsontext import Json
from simlayer.core.records import Step
from simlayer.core.redaction import placeholder, secret_variables
from simlayer.domains.gui import roles
from simlayer.domains.gui.actions import Gesture
from simlayer.domains.gui.tree import Screen

# The arguments that can hold what is typed. The others, such as ids, stay as they are even if a password is `12`.
_TYPED = frozenset(("value", "text", "key", "key_comb", "code", "action", "fields", "arguments", "message", "keys"))


class Passwords:
    def __init__(self) -> None:
        self._typed: set[str] = set()

    def notice(self, gesture: Gesture, screen: Screen) -> None:
        """Remembers the text of a gesture that goes to a password field."""
        if gesture.kind not in ("fill", "type") and (gesture.kind != "press" or len(gesture.text) > 1):
            return
        if gesture.target is not None or gesture.point is not None:
            at = screen.at(*gesture.point) if gesture.point else screen.find(gesture.target)
            fields = [] if at is None else [screen.nodes[at]]
        else:
            fields = [node for node in screen.nodes if roles.is_focused(node)]
        if any(field.has("password") for field in fields) and (text := gesture.text.rstrip("\n")):
            self._typed.add(text)

    def conceal(self, step: Step) -> Step:
        """A screen may show a password again, as in a URL. It is hidden there too, unless it is an ordinary word."""
        arguments, observation = step.arguments, step.observation
        for secret in sorted(self._typed, key=len, reverse=True):
            spellings = {secret, repr(secret)[1:-1], json.dumps(secret)[1:-1], quote(secret), quote_plus(secret)}
            anywhere = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
            mask = placeholder(secret) if secret[1:] else "*"  # one character's digest would give it away
            arguments = _hidden(arguments, re.compile(rf"(?:(?<!\w)|(?<=\\[tn]))(?:{anywhere})(?!\w)"), mask)
            if secret_variables({"PASSWORD": secret}):
                observation = re.sub(anywhere, mask, observation)
        return replace(step, arguments=arguments, observation=observation)


def _hidden(value: Json, secret: re.Pattern[str], mask: str) -> Json:
    if isinstance(value, dict):
        return {key: _hidden(item, secret, mask) if key in _TYPED else item for key, item in value.items()}
    if isinstance(value, list):
        return [_hidden(item, secret, mask) for item in value]
    return secret.sub(mask, value) if isinstance(value, str) else value
