"""Finding records in a log's replies, with no help from a world."""

import re
from collections.abc import Iterator

from msgspec import Struct

from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Action, Observation
from simlayer.core.state import KeyPath, leaves
from simlayer.learn.solvable import has_words
from simlayer.learn.task_values import generated_in
from simlayer.rules import styles
from simlayer.world.dependence import words

_ID_WORDS = ("id", "uuid", "uid", "number", "key", "ref")
_ID_IN_TEXT = re.compile(r"[\w-]*\d[\w-]*")


class Sighting(Struct, frozen=True):
    """A record in a reply. `identity` is its id, if it has one. `place` is its path in the data, or its own text."""

    identity: str
    place: KeyPath | str
    is_listed: bool


def data_of(reply: Observation) -> Json:
    """The reply's object or list, or else its text."""
    return data if isinstance(data := styles.parse(reply.text), dict | list) else reply.text


def records_in(data: Json) -> Iterator[tuple[KeyPath, JsonObject]]:
    """Every object with its path, the outermost first."""
    level: list[tuple[KeyPath, Json]] = [((), data)]
    while level:
        yield from ((path, value) for path, value in level if isinstance(value, dict))
        level = [((*path, key), item) for path, value in level for key, item in _items(value)]


def id_field(record: JsonObject) -> str | None:
    """The name of a record's own id. A bare `id` goes before one such as `ticket_id`, which may name another record."""
    names = [name for name, value in record.items() if type(value) in (str, int) and is_id_name(name)]
    return min(names, key=lambda name: (len(words(name)) > 1, words(name) != ["id"]), default=None)


def is_id_name(name: str) -> bool:
    return any(word in _ID_WORDS for word in words(name)[-1:])


def new_id(action: Action, reply: Json) -> str | None:
    """The id that the reply to a write gives to what it made, unless the call itself had it."""
    if isinstance(reply, str):
        found = generated_in(reply, action.arguments)
        return min(found, key=reply.index, default=None)
    given = {plain_name(path): str(value) for path, value in leaves(action.arguments) if is_id_name(str(path[-1:]))}
    for _, record in records_in(reply):
        # `ticket_id` names the reply's own record, unless the reply has that field beside its id.
        fields = {plain_name((name,)) for name in record}
        named = {value for name, value in given.items() if name not in fields}
        own = {name: value for name, value in record.items() if given.get(plain_name((name,))) != str(value)}
        if (name := id_field(record)) is not None and (name not in own or str(record[name]) in named):
            if len(words(name)) == 1:
                return None
            name = id_field(own)
        if name is not None:
            return str(record[name])
    return None


def plain_name(path: KeyPath) -> str:
    """The last field on a path, the same for `customer_id` and `customerId`."""
    return "".join(words(next((key for key in reversed(path) if isinstance(key, str)), "")))


def mark_of(write: Action) -> str | None:
    """The argument by which a write's record is most easily known: its longest text, or else its longest number."""
    values = [value for value in _first_item(write).values() if type(value) in (str, int, float) and value != ""]
    return str(max(values, key=lambda value: (isinstance(value, str), len(str(value))))) if values else None


def sightings(write: Action, call: Action, reply: Observation) -> list[Sighting]:
    """The records in the reply to `call` that look as if `write` had made them."""
    data, mark = data_of(reply), mark_of(write)
    given = _first_item(write)
    asked = {str(value) for _, value in leaves(call.arguments)}
    if mark is None:
        return []
    # A list may show a title and leave out the longer description.
    marks = {mark, *(value for value in given.values() if isinstance(value, str) and " " in value.strip())}
    if isinstance(data, str):
        return _in_text(data, marks, asked)
    found = []
    for path, record in records_in(data):
        fields = {plain_name((key,)): str(value) for key, value in record.items() if type(value) in (str, int, float)}
        shared = [name for name in fields.keys() & given.keys() if type(given[name]) in (str, int)]
        name, is_listed = id_field(record), bool(path) and isinstance(path[-1], int)
        is_echo = not (name or is_listed) and not marks.isdisjoint(asked)
        if not is_echo and not marks.isdisjoint(fields.values()) and all(fields[n] == str(given[n]) for n in shared):
            found.append(Sighting(str(record[name]) if name else "", path, is_listed))
    return found


def _first_item(write: Action) -> JsonObject:
    """A write's values by their fields' plain names. Of a batch only the first record counts, and no list of values."""
    return {
        plain_name(path): value
        for path, value in leaves(write.arguments)
        if path and isinstance(path[-1], str) and not any(isinstance(key, int) and key for key in path)
    }


def _in_text(text: str, marks: set[str], asked: set[str]) -> list[Sighting]:
    """A record is a line, or a paragraph if it has several lines. A search's heading may quote what was sought."""
    paragraphs = text.split("\n\n")
    has_cards = len(paragraphs) > 1 and all("\n" in part.strip() for part in paragraphs[1:])
    by_mark: list[list[Sighting]] = []
    for mark in sorted(marks):
        by_mark.append(found := list[Sighting]())
        for part in (part for part in (paragraphs if has_cards else text.split("\n")) if has_words(part, mark)):
            name = _ID_IN_TEXT.search(part.replace(mark, ""))
            if name and any(each.identity.lower() == name[0].lower() for each in found):
                continue
            if mark not in asked or (name and not re.search(r"(?i)\b(?:match|found|result)", part)):
                found.append(Sighting(name[0] if name else "", part, True))
    return max(by_mark, key=lambda found: (sum(bool(each.identity) for each in found), len(found)))


def _items(value: Json) -> Iterator[tuple[str | int, Json]]:
    yield from value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
