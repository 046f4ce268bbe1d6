"""Copy-on-write state.

State is JSON whose containers refuse changes, so any number of simulations can share it. A write copies only the
containers on the path to the changed value.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Final, NoReturn

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject

Key = str | int
KeyPath = tuple[Key, ...]

ABSENT: Final = object()


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise TypeError("this is a read-only view; use copy.deepcopy() for a copy that you can change")


class FrozenDict(dict[str, Any]):
    __slots__ = ("known_size",)  # kept by the rules' limits, so that shared parts are measured once
    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)

    def __deepcopy__(self, memo: Any) -> Json:
        return jsontext.copy(self)


class FrozenList(list[Any]):
    __slots__ = ("known_size",)
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenList, (list(self),)

    def __deepcopy__(self, memo: Any) -> Json:
        return jsontext.copy(self)


EMPTY: Final = FrozenDict()


def freeze(value: Json) -> Json:
    """A read-only equal of `value`. Parts that are already frozen are shared, not copied."""
    kind = type(value)
    if kind is dict:
        return FrozenDict(
            {k if type(k) is str else str(k): v if type(v) is str else freeze(v) for k, v in value.items()}
        )
    if kind is list or kind is tuple:
        return FrozenList([v if type(v) is str else freeze(v) for v in value])
    return value


def get_in(value: Json, path: Sequence[Key], default: Json = ABSENT) -> Json:
    for key in path:
        if isinstance(value, dict):
            value = value.get(str(key), ABSENT)
        elif isinstance(value, list) and isinstance(key, int) and -len(value) <= key < len(value):
            value = value[key]
        else:
            return default
    return default if value is ABSENT else value


def set_in(value: Json, path: Sequence[Key], new: Json) -> Json:
    """`value` with `new` at `path`; `ABSENT` deletes. Missing objects on the way are made.

    Raises `LookupError` or `TypeError` when the path cannot exist.
    """
    if not path:
        return freeze(new)
    key, rest = path[0], path[1:]
    if isinstance(value, list):
        if not isinstance(key, int):
            raise TypeError(f"{key!r} is not a position in a list")
        items = FrozenList(value)
        if rest or new is not ABSENT:
            list.__setitem__(items, key, set_in(value[key], rest, new))
        else:
            list.__delitem__(items, key)
        return items
    if not isinstance(value, dict):
        raise TypeError(f"cannot put {key!r} inside {value!r}")
    key = str(key)
    if new is ABSENT and key not in value:
        return value
    fields = FrozenDict(value)
    if rest or new is not ABSENT:
        dict.__setitem__(fields, key, set_in(value.get(key, EMPTY), rest, new))
    else:
        dict.__delitem__(fields, key)
    return fields


def leaves(value: Json, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Json]]:
    """Every scalar inside `value`, with its path."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, (*path, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from leaves(item, (*path, index))
    else:
        yield path, value


def map_scalars(value: Json, change: Callable[[str, Json], Json], field: str = "") -> Json:
    """A copy with each scalar replaced by `change(field, scalar)`, where `field` is the nearest key above it."""
    if isinstance(value, dict):
        return {key: map_scalars(item, change, key) for key, item in value.items()}
    if isinstance(value, list):
        return [map_scalars(item, change, field) for item in value]
    return change(field, value)


def diff(old: Json, new: Json, pointer: str = "") -> list[JsonObject]:
    """A JSON Patch (RFC 6902) from `old` to `new` that keeps key order. Shared parts are skipped unread."""
    if old is new:
        return []
    if isinstance(old, dict) and isinstance(new, dict):
        return _diff_objects(old, new, pointer)
    if isinstance(old, list) and isinstance(new, list):
        return _diff_lists(old, new, pointer)
    if type(old) is type(new) and old == new:
        return []
    return [{"op": "replace", "path": pointer, "value": new}]


def _diff_objects(old: JsonObject, new: JsonObject, pointer: str) -> list[JsonObject]:
    # Replies show key order, so a key that moved is removed and added again at the end.
    remaining = iter(old)
    in_place = set()
    for key in new:
        if key not in remaining:
            break
        in_place.add(key)
    patch: list[JsonObject] = [
        {"op": "remove", "path": child_pointer(pointer, key)} for key in old if key not in in_place
    ]
    for key, value in new.items():
        if key not in in_place:
            patch.append({"op": "add", "path": child_pointer(pointer, key), "value": value})
        elif old[key] is not value:
            patch += diff(old[key], value, child_pointer(pointer, key))
    return patch


def _diff_lists(old: list[Json], new: list[Json], pointer: str) -> list[JsonObject]:
    shorter, tail = min(len(old), len(new)), 0
    while tail < shorter and old[-1 - tail] is new[-1 - tail]:
        tail += 1
    paired = shorter - tail
    patch = [op for i in range(paired) for op in diff(old[i], new[i], f"{pointer}/{i}")]
    patch += [{"op": "remove", "path": f"{pointer}/{paired}"} for _ in range(paired, len(old) - tail)]
    return patch + [{"op": "add", "path": f"{pointer}/{i}", "value": new[i]} for i in range(paired, len(new) - tail)]


def child_pointer(pointer: str, key: Key) -> str:
    """The JSON Pointer to `key` inside what `pointer` names."""
    return f"{pointer}/{str(key).replace('~', '~0').replace('/', '~1')}"


def pointer_key(token: str) -> str:
    """The key that one part of a JSON Pointer stands for."""
    return token.replace("~1", "/").replace("~0", "~")


def apply_patch(state: FrozenDict, patch: Json) -> FrozenDict:
    """Apply a JSON Patch of `add`, `replace` and `remove` operations. Raises `ValueError` for any that does not fit."""
    if not isinstance(patch, list):
        raise ValueError("a patch is a list of operations")
    for number, operation in enumerate(patch, 1):
        try:
            state = _apply(state, operation)
        except (LookupError, TypeError, ValueError) as error:
            raise ValueError(f"operation {number}: {error}") from None
        if not isinstance(state, dict):
            raise ValueError(f"operation {number}: the state must stay an object")
    return state


def _apply(state: Json, operation: Json) -> Json:
    if not isinstance(operation, dict) or operation.get("op") not in ("add", "replace", "remove"):
        raise ValueError('"op" must be "add", "replace" or "remove"')
    op, pointer = operation["op"], operation.get("path")
    if not isinstance(pointer, str) or pointer[:1] not in ("", "/"):
        raise ValueError('"path" must be a JSON Pointer, such as "/items/a"')
    if op != "remove" and "value" not in operation:
        raise ValueError('"value" is missing')
    path: list[Key] = []
    parent = None
    for token in pointer.split("/")[1:]:
        parent = get_in(state, path)
        if isinstance(parent, list):
            if token != "-" and not token.isdecimal():
                raise ValueError(f"{token!r} in {pointer} is not a position in a list")
            path.append(len(parent) if token == "-" else int(token))
        else:
            path.append(pointer_key(token))
    if op != "add" and get_in(state, path) is ABSENT:
        raise ValueError(f"there is nothing at {pointer}")
    if op == "add" and isinstance(parent, list):
        at = int(path[-1])
        if at > len(parent):
            raise ValueError(f"{pointer} is past the end of the list")
        return set_in(state, path[:-1], [*parent[:at], operation["value"], *parent[at:]])
    if op == "add" and parent is ABSENT and path[-1] == "-":
        return set_in(state, path[:-1], [operation["value"]])
    return set_in(state, path, ABSENT if op == "remove" else operation["value"])
