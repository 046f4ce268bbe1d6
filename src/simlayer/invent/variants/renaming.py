"""Replacing values. One value is replaced in the same way everywhere, so references hold."""

import re

from simlayer.core.jsontext import Json
from simlayer.core.records import Action
from simlayer.invent.variants.playing import PlayedCall
from simlayer.world.dependence import is_key_name


class Renaming:
    def __init__(self, names: dict[str, str]) -> None:
        self.names = names
        self._inside = sorted((name for name in names if len(name) > 2), key=lambda name: (-len(name), name))

    def of(self, value: Json, field: str = "") -> Json:
        """`field` is the name under which `value` is kept."""
        if isinstance(value, dict):
            return {self._key(key): self.of(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self.of(item, field) for item in value]
        if isinstance(value, str):
            return self.names[value] if value in self.names else self._within(value)
        if type(value) is int and is_key_name(field) and (new := self.names.get(str(value), "")).isdecimal():
            return int(new)
        return value

    def call(self, call: Action) -> Action:
        return Action(call.tool, {name: self.of(value, name) for name, value in call.arguments.items()}, call.server)

    def follow(self, seed: PlayedCall, move: PlayedCall) -> None:
        """Later calls must name the record that this run made, not the one that the recording made."""
        if len(seed.minted) == len(move.minted):
            self.names.update(zip(seed.minted, move.minted, strict=True))

    def _key(self, key: str) -> str:
        return self._within(key) if "/" in key else self.names.get(key, key)

    def _within(self, text: str) -> str:
        if not (present := [re.escape(name) for name in self._inside if name in text]):
            return text
        return re.sub(rf"(?<![\w-])(?:{'|'.join(present)})(?![\w-]|\.\w)", lambda found: self.names[found[0]], text)
