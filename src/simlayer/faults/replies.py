"""Changing a reply so that its text and its structured content still agree."""

import json
import re
from collections.abc import Iterator

from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.jsontext import Json
from simlayer.core.records import Observation
from simlayer.core.state import KeyPath, get_in, leaves, set_in

_DEPTH = 6


class Body:
    """What a successful reply holds. `data` is an object or a list, or `None` for plain text."""

    def __init__(self, reply: Observation) -> None:
        self.reply = reply
        value = jsontext.parsed(reply.text)
        self.data: Json = value if isinstance(value, dict | list) else None
        self._text_at = _place(reply.structured, reply.text)
        self._data_at = None if self.data is None else _place(reply.structured, self.data)
        self._spelled = self.data is not None
        self.is_prose = False  # whether the text sets the data out for a reader, as search results do
        if isinstance(reply.structured, dict | list) and self._text_at is None and self._data_at is None:
            self.data, self._data_at = reply.structured, ()  # the text is only a summary, or several blocks
            self.is_prose = _sets_out(reply.text, self.data)

    @property
    def wraps_text(self) -> bool:
        return self._text_at is not None

    def with_data(self, data: Json, shown: Json = None) -> Observation:
        """The reply with other data. Its text spells `shown` instead, if that is given."""
        text = dump_like(data if shown is None else shown, self.reply.text if self._spelled else "")
        reply = self.with_text(text)
        if self._data_at is None:
            return reply
        return replace(reply, structured=set_in(reply.structured, self._data_at, data))

    def with_prose(self, data: Json, text: str) -> Observation:
        return replace(self.with_text(text), structured=data)

    def paragraphs(self) -> list[str] | None:
        """Of prose that has one for each item."""
        parts = self.reply.text.split("\n\n")
        return parts if self.is_prose and len(parts) == count_items(self.data) else None

    def with_text(self, text: str) -> Observation:
        structured = self.reply.structured
        if self._text_at is not None:
            structured = set_in(structured, self._text_at, text)
        others = [block for block in self.reply.content or () if block.get("type") != "text"]
        content = [{"type": "text", "text": text}, *others] if others else None
        return replace(self.reply, text=text, structured=structured, content=content)


def find_collections(data: Json, path: KeyPath = ()) -> Iterator[KeyPath]:
    """The places of the outermost lists, and of objects that serve as lists of records."""
    if isinstance(data, list) or _is_table(data):
        yield path
    elif isinstance(data, dict) and len(path) < _DEPTH:
        for key, value in data.items():
            yield from find_collections(value, (*path, key))


def slice_items(data: Json, start: int, stop: int) -> Json:
    """`data` with only these items, counted through its collections in order."""
    for path in list(find_collections(data)):
        whole = get_in(data, path)
        part = slice(max(start, 0), max(stop, 0))
        data = set_in(data, path, whole[part] if isinstance(whole, list) else dict(list(whole.items())[part]))
        start, stop = start - len(whole), stop - len(whole)
    return data


def count_items(data: Json) -> int:
    return sum(len(get_in(data, path)) for path in find_collections(data))


def _sets_out(text: str, data: Json) -> bool:
    """Whether the text is not JSON, and shows most of the fields of the data's records."""
    if not text.strip() or text.lstrip().startswith(("{", "[")):
        return False
    values = [(path[-1], str(value)) for path, value in leaves(data) if value not in (None, "", [], {})]
    shown = [key for key, value in values if isinstance(key, str) and value in text]
    return not values or (len(set(shown)) > 1 and 2 * len(shown) > len(values))


def _is_table(data: Json) -> bool:
    if not isinstance(data, dict) or len(data) < 2 or not all(isinstance(row, dict) and row for row in data.values()):
        return False
    return len({frozenset(row) for row in data.values()}) == 1


def _place(whole: Json, part: Json, path: KeyPath = ()) -> KeyPath | None:
    if type(whole) is not bool and whole == part:
        return path
    if len(path) < 3 and isinstance(whole, dict | list):
        for key, value in whole.items() if isinstance(whole, dict) else enumerate(whole[:1]):
            if (found := _place(value, part, (*path, key))) is not None:
                return found
    return None


def dump_like(data: Json, like: str, *, escape: bool = True) -> str:
    """JSON in the layout of the text `like`. With `escape`, it also follows how that writes characters."""
    indent = re.match(r"\s*[\[{]\r?\n([ \t]*)", like)
    bare = re.sub(r'"(?:[^"\\]|\\.)*"', "", like[:2000])
    compact = not indent and re.search(r"[,:]\S", bare) is not None and re.search(r"[,:] ", bare[:40]) is None
    return json.dumps(
        data,
        indent=indent[1] if indent else None,
        separators=(",", ":") if compact else None,
        ensure_ascii=escape and like.isascii() and "\\u" in like,
    )
