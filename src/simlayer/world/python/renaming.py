"""Puts the real ids and times in place of the simulated ones, in what one call wrote."""

import re
from collections.abc import Iterable

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import ABSENT, freeze, leaves
from simlayer.world.dependence import is_key_name
from simlayer.world.python.differences import Swap

_SMALL_NUMBER = re.compile(r"-?\d{1,5}(?:\.\d+)?")


class Renaming:
    """A distinctive value is replaced wherever the call wrote it, unless the call's arguments gave it.

    A small number could mean anything. It is replaced only in a field of the name that the reply gave it, or as the id
    of a new record: in its key, and in the fields that hold an id.
    """

    def __init__(self, found: Iterable[Swap], arguments: JsonObject) -> None:
        self._texts: dict[str, str] = {}
        self._numbers: dict[str, dict[str, str]] = {}  # the real one, by the simulated one and then by field
        self._given = {str(value) for _, value in leaves(arguments)}
        for field, simulated, real in found:
            if _SMALL_NUMBER.fullmatch(simulated):
                self._numbers.setdefault(simulated, {}).setdefault(field, real)
            elif not any(_whole([simulated]).search(given) for given in self._given):
                self._texts.setdefault(simulated, real)
        self._pattern = _whole(self._texts)
        self._replaced: set[str] = set()

    def in_state(self, before: Json, after: Json) -> Json:
        """`after`, with the real values in the parts that differ from `before`."""
        return freeze(self._written(before, after, "")) if self._texts or self._numbers else after

    def in_reply(self, data: Json, field: str = "") -> Json:
        """The tool's reply, with the values that `in_state` has replaced."""
        if isinstance(data, dict):
            return {self.in_reply(key): self.in_reply(value, key) for key, value in data.items()}
        if isinstance(data, list):
            return [self.in_reply(item, field) for item in data]
        if str(data) in self._replaced and (real := self._numbers.get(str(data), {}).get(field)):
            return _typed_as(data, real)
        text = self._pattern.sub(lambda m: self._texts[m[0]] if m[0] in self._replaced else m[0], str(data))
        return data if text == str(data) else _typed_as(data, text)

    def _written(self, before: Json, after: Json, field: str) -> Json:
        if after is before:
            return after
        if isinstance(after, dict):
            return self._written_object(before, after)
        if isinstance(after, list):
            old = before if isinstance(before, list) else []
            kept = set(map(id, old))
            old = old if len(old) == len(after) else [ABSENT] * len(after)
            pairs = zip(old, after, strict=True)
            return [item if id(item) in kept else self._written(was, item, field) for was, item in pairs]
        if type(after) not in (str, int, float) or after == before:
            return after
        return self._replace(after, self._numbers.get(str(after), {}).get(field))

    def _written_object(self, before: Json, after: JsonObject) -> JsonObject:
        old, fields = before if isinstance(before, dict) else {}, {}
        for key, value in after.items():
            new = self._written(old.get(key, ABSENT), value, key)
            if before is ABSENT and new is value and is_key_name(key) and type(value) in (str, int):
                new = self._replace(value, self._as_id(str(value), shown_by=after))
            if key not in old:
                key = self._replace(key, self._real_key(key, value, new, old))
            fields[key] = new
        return fields

    def _real_key(self, key: str, record: Json, renamed: Json, siblings: JsonObject) -> str | None:
        """A key that is a small number follows the field of its record that it repeats."""
        if key not in self._numbers or not isinstance(record, dict):
            return self._as_id(key, shown_by={})
        fields = [name for name, value in record.items() if str(value) == key and is_key_name(name) and name in renamed]
        for other_key, other in siblings.items():
            if len(fields) > 1 and isinstance(other, dict):
                fields = [name for name in fields if str(other.get(name)) == other_key] or fields
        return str(renamed[fields[0]]) if fields else self._as_id(key, shown_by=record)

    def _as_id(self, number: str, shown_by: JsonObject) -> str | None:
        """The real number, where the reply shows it in a text, or under a name for ids that the record does not use."""
        shown = self._numbers.get(number, {}) if number not in self._given else {}
        ids = (real for field, real in shown.items() if field not in shown_by and (not field or is_key_name(field)))
        return next(ids, None)

    def _replace(self, value: Json, real_number: str | None) -> Json:
        if real_number is not None:
            self._replaced.add(str(value))
            return _typed_as(value, real_number)
        if not (found := self._pattern.findall(str(value))):
            return value
        self._replaced.update(found)
        return _typed_as(value, self._pattern.sub(lambda m: self._texts[m[0]], str(value)))


def _whole(texts: Iterable[str]) -> re.Pattern[str]:
    choices = "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?<![0-9A-Za-z])(?:{choices})(?![0-9A-Za-z])")


def _typed_as(old: Json, text: str) -> Json:
    if isinstance(old, str):
        return text
    return number if type(number := jsontext.parsed(text)) in (int, float) else old
