"""Turns the secrets that an agent sends into the placeholders that recordings have for them.

This works where the placeholder can be computed here: it was made with this user's key, or with none.
`world.foreign_secrets` deals with the rest.
"""

import re

from simlayer.core import jsontext
from simlayer.core.jsontext import Json
from simlayer.core.placeholders import PLACEHOLDER, key_id, placeholder, unkeyed_placeholder
from simlayer.core.redaction.credentials import is_recognizable
from simlayer.core.redaction.detection import find_secrets
from simlayer.core.redaction.replacing import find_spellings, map_texts, replace_spans

_WORD_SPLITS = [re.compile(p) for p in (r"\S+", r"[^\s\"'\\&,;=(){}\[\]<>]+", r"[\w.~+/-]*[\w~+/-]=*", r"[\w-]+")]


class Placeholders:
    """The placeholders in some recorded data."""

    def __init__(self, recorded: Json) -> None:
        found = set(PLACEHOLDER.findall(jsontext.dumps(recorded).decode()))
        self._keyed = frozenset(filter(key_id, found))
        self._unkeyed = frozenset(found - self._keyed)

    def __bool__(self) -> bool:
        return bool(self._keyed or self._unkeyed)

    def hide(self, value: Json) -> Json:
        """`value` with each secret replaced that has a placeholder here. Other secrets stay as they are."""
        return map_texts(value, self._hide) if self else value

    def _recorded_for(self, secret: str) -> str:
        """Its placeholder, or nothing if it has none here."""
        if self._keyed and (keyed := placeholder(secret)) in self._keyed:
            return keyed
        return unkeyed if self._unkeyed and (unkeyed := unkeyed_placeholder(secret)) in self._unkeyed else ""

    def _hide(self, text: str, name: str) -> str:
        # A secret may have been known to the recorder from its environment alone, so every word is a candidate.
        words = {text, *(word for split in _WORD_SPLITS for word in split.findall(text))}
        hidden = {word: word for word in words if is_recognizable(word) and self._recorded_for(word)}
        spans = find_secrets(text, name)
        spans += [
            span._replace(secret=text[span.start : span.end]) for span in spans
        ]  # a recorder may not have decoded it
        detected = [span for span in spans if self._recorded_for(span.secret)]
        return replace_spans(text, [*detected, *find_spellings(text, hidden)], self._recorded_for)
