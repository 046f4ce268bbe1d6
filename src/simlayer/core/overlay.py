"""Writes to wide objects and lists that cost only what they change.

`set_in` copies each container on its path, which is the fastest way for narrow ones. `write_in` does the same until
it meets a wide one. It leaves that one as it is, and returns an `Overlay`: the container and the writes on top of it.
The containers above it become overlays too, so frozen JSON never holds one.

An overlay is immutable, but it is not JSON. `flatten` gives the frozen JSON that it stands for. That makes the one copy
which all its writes share, and only when something reads the container whole.
"""

from collections.abc import Sequence
from typing import Any, Final

from rpds import HashTrieMap

from simlayer.core.jsontext import Json
from simlayer.core.state import ABSENT, EMPTY, FrozenDict, FrozenList, Key, freeze, get_in, set_in

WIDE: Final = 256  # from about this many items, a copy costs more than an overlay

_NO_WRITES: Final["HashTrieMap[Any, Any]"] = HashTrieMap()
_IN_PLACE: Final = 0  # the rank of a key that keeps its position in the base


class Overlay:
    """A frozen container with writes on top. It answers `len`, `in` and `[key]` as the flattened one would."""

    __slots__ = ("base", "flat", "length", "writes")

    def __init__(self, base: Json, writes: "HashTrieMap[Any, Any]", length: int) -> None:
        self.base, self.writes, self.length = base, writes, length
        self.flat: Json = None  # kept by `flatten`

    def __len__(self) -> int:
        return self.length

    def __contains__(self, item: Json) -> bool:
        return item in flatten(self)

    def __getitem__(self, key: Json) -> Json:
        found = self.item(key) if type(key) in (str, int) else ABSENT
        return flatten(self)[key] if found is ABSENT else found

    def item(self, key: Key) -> Json:
        """The item, which may be an overlay itself, or `ABSENT`."""
        raise NotImplementedError

    def written_out(self) -> Json:
        """A frozen copy of the base with the writes made."""
        raise NotImplementedError


class DictOverlay(Overlay):
    """`writes` maps a key to its rank and its value, or `ABSENT`. Added keys follow the base's, by rank.

    A narrow object is an overlay only because one of its values is. It is copied for each write, and has no `writes`.
    So a base of up to `WIDE` keys may hold overlays.
    """

    __slots__ = ("last_rank",)
    base: FrozenDict

    def __init__(self, base: FrozenDict, writes: "HashTrieMap[Any, Any]", length: int, last_rank: int = 0) -> None:
        self.base, self.writes, self.length, self.flat, self.last_rank = base, writes, length, None, last_rank

    def __contains__(self, key: Json) -> bool:
        return self.item(key) is not ABSENT if type(key) in (str, int) else key in self.base

    def __getitem__(self, key: Json) -> Json:
        if type(key) not in (str, int):
            return self.base[key]  # raises as a dict does
        if (found := self.item(key)) is ABSENT:
            raise KeyError(str(key))
        return found

    def item(self, key: Key) -> Json:
        key = str(key)
        written = None if self.writes is _NO_WRITES else self.writes.get(key)
        return self.base.get(key, ABSENT) if written is None else written[1]

    def with_item(self, key: str, value: Json) -> "DictOverlay":
        """`ABSENT` deletes a key, which must be there."""
        base, writes, length, last_rank = self.base, self.writes, self.length, self.last_rank
        if len(base) < WIDE:
            return DictOverlay(fields := _copy_with(base, key, value), writes, len(fields))
        if value is ABSENT:
            writes = writes.insert(key, (_IN_PLACE, ABSENT)) if key in base else writes.remove(key)
            return DictOverlay(base, writes, length - 1, last_rank)
        rank, old = writes.get(key) or (_IN_PLACE, base.get(key, ABSENT))
        if old is ABSENT:
            return DictOverlay(base, writes.insert(key, (last_rank + 1, value)), length + 1, last_rank + 1)
        return DictOverlay(base, writes.insert(key, (rank, value)), length, last_rank)

    def fields(self) -> FrozenDict:
        """The base with the writes made, whose values may still be overlays. `from_fields` undoes it."""
        if len(self.base) < WIDE:
            return self.base
        fields = FrozenDict(self.base)
        for key, (rank, value) in sorted(self.writes.items(), key=lambda write: write[1][0]):
            if rank != _IN_PLACE or value is ABSENT:
                dict.pop(fields, key, None)
            if value is not ABSENT:
                dict.__setitem__(fields, key, value)
        return fields

    def written_out(self) -> FrozenDict:
        fields = self.fields()
        if len(self.base) <= WIDE:
            return FrozenDict({key: flatten(value) for key, value in fields.items()})
        for key, (_, value) in self.writes.items():
            if isinstance(value, Overlay):
                dict.__setitem__(fields, key, flatten(value))
        return fields


class ListOverlay(Overlay):
    """`writes` maps a position to its item. Those past the base's end were appended."""

    __slots__ = ()

    def item(self, key: Key) -> Json:
        if not isinstance(key, int) or not -self.length <= key < self.length:
            return ABSENT
        written = self.writes.get(position := key % self.length, ABSENT)
        return self.base[position] if written is ABSENT else written

    def written_out(self) -> FrozenList:
        items = FrozenList(self.base)
        list.extend(items, [None] * (self.length - len(items)))
        for position, value in self.writes.items():
            list.__setitem__(items, position, flatten(value))
        return items


State = FrozenDict | DictOverlay

DICTS: Final = (dict, DictOverlay)
LISTS: Final = (list, ListOverlay)
_OVERLAYS: Final = (DictOverlay, ListOverlay)


def flatten(value: Json) -> Json:
    """The frozen JSON that an overlay stands for, which is the same object each time. Other values pass unchanged."""
    if type(value) not in _OVERLAYS:
        return value
    if value.flat is None:
        value.flat = value.written_out()
    return value.flat


def from_fields(fields: FrozenDict) -> State:
    """The state that has these fields, whose values may be overlays."""
    if len(fields) > WIDE:
        return FrozenDict({key: flatten(value) for key, value in fields.items()})
    return DictOverlay(fields, _NO_WRITES, len(fields))


def read_in(value: Json, path: Sequence[Key], default: Json = ABSENT) -> Json:
    """As `get_in`, where `value` and the result may be overlays."""
    for depth, key in enumerate(path):
        if type(value) not in _OVERLAYS:
            return get_in(value, path[depth:], default)
        value = value.item(key) if value.flat is None else get_in(value.flat, (key,))
    return default if value is ABSENT else value


def write_in(value: Json, path: Sequence[Key], new: Json) -> Json:
    """As `set_in`, where `value`, `new` and the result may be overlays. Deleting a list's item copies the list."""
    if not path:
        return freeze(new)
    key, rest = path[0], path[1:]
    if type(value) is FrozenDict or type(value) is DictOverlay:
        key = str(key)
        child = value.get(key, ABSENT) if type(value) is FrozenDict else read_in(value, (key,))
        if new is ABSENT and child is ABSENT:
            return value
        written = write_in(EMPTY if child is ABSENT else child, rest, new)
        if isinstance(value, DictOverlay) or len(value) >= WIDE or type(written) in _OVERLAYS:
            return _overlay_of(value).with_item(key, written)
        return _copy_with(value, key, written)
    if isinstance(value, LISTS) and (rest or new is not ABSENT) and (child := read_in(value, (key,))) is not ABSENT:
        written = write_in(child, rest, new)
        if type(value) is ListOverlay or len(value) >= WIDE or type(written) in _OVERLAYS:
            items = _overlay_of(value)
            return ListOverlay(items.base, items.writes.insert(int(key) % len(items), written), len(items))
        return set_in(value, (key,), written)
    return set_in(flatten(value), path, flatten(new))


def extend(items: Json, added: list[Json]) -> Json:
    """The list `items` followed by `added`. `items` and the result may be overlays."""
    if type(items) is not ListOverlay and len(items) < WIDE:
        return FrozenList([*items, *freeze(added)])
    items = _overlay_of(items)
    writes = items.writes
    for position, item in enumerate(freeze(added), len(items)):
        writes = writes.insert(position, item)
    return ListOverlay(items.base, writes, len(items) + len(added))


def _copy_with(fields: FrozenDict, key: str, value: Json) -> FrozenDict:
    copied = FrozenDict(fields)
    if value is ABSENT:
        dict.__delitem__(copied, key)
    else:
        dict.__setitem__(copied, key, value)
    return copied


def _overlay_of(container: Json) -> Json:
    """The overlay on which to write. One that was flattened starts afresh, so that its writes are not made twice."""
    if type(container) in _OVERLAYS:
        if container.flat is None:
            return container
        container = container.flat
    return (DictOverlay if isinstance(container, dict) else ListOverlay)(container, _NO_WRITES, len(container))
