"""Frozen state that can be changed as plain dicts and lists are, and is copied only where it is touched.

A draft is a real `dict` or `list`: a shallow copy of a frozen container, whose items become drafts as they are taken
out. `finished` compares it with its base, so no write needs tracking.

Even a shallow copy of a wide container costs too much. Its draft starts empty, answers lookups from the base, and keeps
its writes aside. The first operation on the whole of it fills it in and turns it into an ordinary draft.
"""

import math
from collections.abc import Callable
from operator import is_
from typing import Any, Final, NoReturn

from simlayer.core.jsontext import Json
from simlayer.core.overlay import WIDE, DictOverlay, ListOverlay, extend, flatten, read_in, write_in
from simlayer.core.state import ABSENT, FrozenDict, FrozenList

_WIDE_DICT: Final = 32  # from about this many keys, lookups in the base cost less than a copy and its comparison
_OVERLAYS: Final = frozenset((DictOverlay, ListOverlay))
_FROZEN: Final = frozenset((FrozenDict, FrozenList, *_OVERLAYS))
_FINISHED: Final = frozenset((str, int, bool, type(None), FrozenDict, FrozenList))


class NotJson(Exception):
    """A value cannot be kept as JSON. `path` leads to it."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.path: list[str | int] = []

    def describe(self, root: str) -> str:
        return f"{root}{''.join(f'[{key!r}]' for key in self.path)} {self}"


def draft_of(value: Json) -> Json:
    """A draft of a frozen container. Other values pass unchanged."""
    kind = type(value)
    if kind not in _FROZEN:
        return value
    draft: Any
    if kind is FrozenDict and len(value) < _WIDE_DICT:
        draft = Dict(value)
    elif kind is FrozenList and len(value) < WIDE:
        draft = List(value)
    elif kind is FrozenDict or kind is DictOverlay:
        draft = _WideDict(unfilled=None)  # `json` takes a dict with no keys of its own as empty
        draft.taken, draft.added, draft.removed = {}, {}, set()
    else:
        draft = _WideList(_UNFILLED)
        draft.taken, draft.added = {}, []
    draft.base = value
    return draft


class Dict(dict[Any, Any]):
    __slots__ = ("added", "base", "removed", "taken")
    base: Any
    taken: dict[str, Json]  # while it is wide: the base's keys that were written, or whose drafts were taken out
    added: dict[Any, Json]  # the keys that follow the base's
    removed: set[str]

    def __getitem__(self, key: Any) -> Json:
        if type(value := dict.__getitem__(self, key)) in _FROZEN:
            value = self[key] = draft_of(value)
        return value

    def get(self, key: Any, default: Json = None) -> Json:
        return self[key] if key in self else default  # noqa: SIM401

    def setdefault(self, key: Any, default: Json = None) -> Json:
        if key not in self:
            self[key] = default
        return self[key]

    def pop(self, key: Any, default: Json = ABSENT) -> Json:
        if default is not ABSENT and key not in self:
            return default
        value = self[key]
        del self[key]
        return value

    def __iter__(self) -> Any:  # with this, `dict(x)` and `{**x}` go through `__getitem__`
        return dict.__iter__(self)

    def __reduce__(self) -> tuple[Any, ...]:  # so `copy` and `pickle` give a plain one
        return dict, (dict(self),)

    def draft_items(self) -> None:
        dict.update(self, {key: draft_of(value) for key, value in dict.items(self) if type(value) in _FROZEN})


class List(list[Any]):
    __slots__ = ("added", "base", "taken")
    base: Any
    taken: dict[int, Json]
    added: list[Json]

    def __getitem__(self, index: Any) -> Json:
        if isinstance(index, slice):
            return [self[at] for at in range(*index.indices(len(self)))]
        if type(value := list.__getitem__(self, index)) in _FROZEN:
            value = self[index] = draft_of(value)
        return value

    def pop(self, index: Any = -1) -> Json:
        return draft_of(list.pop(self, index))

    def __radd__(self, other: Any) -> Any:  # `plain + draft` goes on as usual, once the items are drafts
        self.draft_items()
        return NotImplemented

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def draft_items(self) -> None:
        if not _FROZEN.isdisjoint(map(type, list.__iter__(self))):
            self[:] = map(draft_of, list.__iter__(self))


class _WideDict(Dict):
    __slots__ = ()

    def _in_base(self, key: Any) -> bool:
        return key not in self.removed and isinstance(key, str) and key in self.base

    def __contains__(self, key: Any) -> bool:
        return key in self.taken or key in self.added or self._in_base(key)

    def __len__(self) -> int:
        return len(self.base) - len(self.removed) + len(self.added)

    def __getitem__(self, key: Any) -> Json:
        if key in self.taken:
            return self.taken[key]
        if key in self.added or not self._in_base(key):
            return self.added[key]
        if type(value := self.base[key]) in _FROZEN:
            value = self.taken[key] = draft_of(value)
        return value

    def __setitem__(self, key: Any, value: Json) -> None:
        (self.taken if self._in_base(key) else self.added)[key] = value

    def __delitem__(self, key: Any) -> None:
        if self._in_base(key):
            self.removed.add(key)
            self.taken.pop(key, None)
        else:
            del self.added[key]

    def fill(self) -> None:
        self.__class__ = Dict  # type: ignore[assignment]
        dict.clear(self)
        dict.update(self, flatten(self.base))
        for key in self.removed:
            del self[key]
        dict.update(self, self.taken | self.added)


class _WideList(List):
    __slots__ = ()

    def __len__(self) -> int:
        return len(self.base) + len(self.added)

    def __getitem__(self, index: Any) -> Json:
        if isinstance(index, slice):
            return super().__getitem__(index)
        if (at := self._position(index)) >= len(self.base):
            return self.added[at - len(self.base)]
        if at not in self.taken:
            self.taken[at] = draft_of(self.base[at])
        return self.taken[at]

    def __setitem__(self, index: Any, value: Json) -> None:
        if isinstance(index, slice):
            self.fill()
            self[index] = value
        elif (at := self._position(index)) < len(self.base):
            self.taken[at] = value
        else:
            self.added[at - len(self.base)] = value

    def append(self, value: Json) -> None:
        self.added.append(value)

    def _position(self, index: int) -> int:
        try:
            return range(len(self))[index]
        except IndexError:
            raise IndexError("list index out of range") from None

    def fill(self) -> None:
        self.__class__ = List  # type: ignore[assignment]
        self[:] = flatten(self.base)
        for at, value in self.taken.items():
            self[at] = value
        self.extend(self.added)


class _Unfilled:
    """What `heapq`, which bypasses a list's methods, finds in a wide one."""

    def __lt__(self, _: object) -> NoReturn:
        raise TypeError(
            f"heapq cannot change a list of {WIDE} items or more in the state; store `list(...)` of it first"
        )

    __gt__ = __lt__


_UNFILLED: Final = (_Unfilled(),) * 4  # enough that each of its functions compares one


def _drafting(name: str) -> Callable[..., Any]:
    """For a method that hands out or compares many items at once."""

    def call(self: Dict | List, *args: Any, **kwargs: Any) -> Any:
        for each in (self, *args):
            if isinstance(each, _WideDict | _WideList):
                each.fill()
            if isinstance(each, Dict | List):
                each.draft_items()
        return getattr(dict if isinstance(self, dict) else list, name)(self, *args, **kwargs)

    return call


def _filling(name: str) -> Callable[..., Any]:
    """For a method that needs the whole of a wide container."""

    def call(self: _WideDict | _WideList, *args: Any, **kwargs: Any) -> Any:
        self.fill()
        return getattr(self, name)(*args, **kwargs)

    return call


def _override(kind: type, wrap: Callable[[str], Callable[..., Any]], names: str) -> None:
    for name in names.split():
        setattr(kind, name, wrap(name))


_override(Dict, _drafting, "values items copy popitem __or__ __ror__ __eq__ __ne__")
_override(List, _drafting, "copy sort count index remove __iter__ __reversed__ __contains__ __add__ __mul__ __rmul__")
_override(List, _drafting, "__imul__ __eq__ __ne__ __lt__ __le__ __gt__ __ge__")
_override(_WideDict, _filling, "keys update clear __ior__ __iter__ __reversed__ __repr__")
_override(_WideList, _filling, "pop clear extend insert reverse __delitem__ __iadd__ __radd__ __repr__")


def finished(value: Any) -> Json:
    """The frozen JSON, or overlay, that a draft or any data now holds. An unchanged draft gives its base.

    Raises:
        NotJson: It holds something that JSON does not have. A tuple becomes a list.
    """
    kind = type(value)
    if kind in _FINISHED or kind in _OVERLAYS:
        return value
    if kind is _WideDict or kind is _WideList:
        return _finish_wide(value)
    if isinstance(value, dict):
        return _finish_dict(value)
    if isinstance(value, list | tuple):
        return _finish_list(value)
    if kind is float and math.isfinite(value):
        return value
    raise NotJson(
        f"is {value!r}, which JSON does not have" if kind is float else f"is a {kind.__name__}, not JSON data"
    )


def _finish_item(key: Any, value: Any) -> Json:
    try:
        done = finished(value)
    except NotJson as error:
        error.path.insert(0, key)
        raise
    return done.flat if type(done) in _OVERLAYS and done.flat is not None else done


def _check_keys(keys: Any) -> None:
    for key in keys:
        if type(key) is not str:
            raise NotJson(f"has the key {key!r}, but JSON's keys are text; use str(key)")


def _finish_dict(value: dict[Any, Any]) -> Json:
    base = getattr(value, "base", None) if type(value) is Dict else None
    if type(base) is FrozenDict and _holds_same(value, base):  # as for most of the records that a loop has read
        return base
    items = dict.items(value) if type(value) is Dict else value.items()
    fields = {key: item if type(item) in _FINISHED else _finish_item(key, item) for key, item in items}
    if base is not None and _holds_same(fields, flatten(base)):
        return base
    _check_keys(fields)
    if _OVERLAYS.isdisjoint(map(type, fields.values())):
        return FrozenDict(fields)
    return _with_overlays(FrozenDict, dict.fromkeys(fields), fields.items())


def _holds_same(new: dict[Any, Any], old: FrozenDict) -> bool:
    return len(new) == len(old) and all(map(is_, dict.values(new), old.values())) and [*dict.keys(new)] == [*old]


def _finish_list(value: list[Any] | tuple[Any, ...]) -> Json:
    held = enumerate(list.__iter__(value) if type(value) is List else value)
    items = [item if type(item) in _FINISHED else _finish_item(at, item) for at, item in held]
    if type(value) is List and hasattr(value, "base") and len(old := flatten(value.base)) == len(items):
        if all(map(is_, items, old)):
            return value.base
    if _OVERLAYS.isdisjoint(map(type, items)):
        return FrozenList(items)
    return _with_overlays(FrozenList, items, list(enumerate(items)))


def _with_overlays(kind: type, shell: Any, items: Any) -> Json:
    """Frozen JSON never holds an overlay, so those are written on top of it."""
    for key, item in items:
        shell[key] = None if type(item) in _OVERLAYS else item
    done = kind(shell)
    for key, item in items:
        if type(item) in _OVERLAYS:
            done = write_in(done, (key,), item)
    return done


def _finish_wide(value: Any) -> Json:
    done = value.base
    for key, item in value.taken.items():
        new, old = _finish_item(key, item), read_in(value.base, (key,))
        if new is not old and (type(old) not in _OVERLAYS or old.flat is None or new is not old.flat):
            done = write_in(done, (key,), new)
    if type(value) is _WideList:
        added = [flatten(_finish_item(at, item)) for at, item in enumerate(value.added, len(value.base))]
        return extend(flatten(done) if len(done) < WIDE else done, added) if added else done
    for key in value.removed:
        done = write_in(done, (key,), ABSENT)
    _check_keys(value.added)
    for key, item in value.added.items():
        done = write_in(done, (key,), _finish_item(key, item))
    return done


def finished_reply(value: Any) -> Json:
    """As `finished`, with no overlay. A reply is never read back, so its keys may be numbers, as with `json.dumps`."""
    if type(value) in _FINISHED:
        return value
    if isinstance(value, Dict | List):
        return flatten(finished(value))
    if isinstance(value, dict):
        return {str(key) if type(key) in (int, float) else key: finished_reply(item) for key, item in value.items()}
    return [finished_reply(item) for item in value] if isinstance(value, list | tuple) else finished(value)
