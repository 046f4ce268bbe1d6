"""The difference between two states, as JSON, so that a state crosses to the sandbox once and then only its changes.

Unlike a JSON Patch, a delta visits each container once. So applying one costs no more than its size and one copy of the
containers that it names, whoever wrote it. A delta is one of:

    ["value", VALUE]
    ["object", {KEY: DELTA}, REMOVED_KEYS, ALL_KEYS_IN_ORDER or null]
    ["list", {POSITION: DELTA}, START, STOP, ITEMS]      where ITEMS take the place of those from START to STOP
"""

from itertools import compress, count
from operator import is_not

from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import ABSENT, FrozenDict, FrozenList, freeze


def between(old: Json, new: Json) -> Json:
    """The delta from `old` to `new`, or `None` if they are the same, key order included. Shared parts are not read."""
    if old is new:
        return None
    if isinstance(old, dict) and isinstance(new, dict):
        return _between_objects(old, new)
    if isinstance(old, list) and isinstance(new, list):
        return _between_lists(old, new)
    return None if type(old) is type(new) and old == new else ["value", new]


def _between_objects(old: JsonObject, new: JsonObject) -> Json:
    keys, removed, order = list(new), list[str](), None
    if keys[: len(old)] == list(old):
        touched = [*compress(keys, map(is_not, old.values(), new.values())), *keys[len(old) :]]
    else:
        touched = [key for key, value in new.items() if old.get(key, ABSENT) is not value]
        removed, kept = list(old.keys() - new.keys()), [key for key in old if key in new]
        order = None if keys[: len(kept)] == kept else keys
    deltas = {key: delta for key in touched if (delta := between(old.get(key, ABSENT), new[key]))}
    return ["object", deltas, removed, order] if deltas or removed or order else None


def _between_lists(old: list[Json], new: list[Json]) -> Json:
    start = stop = shorter = min(len(old), len(new))
    if len(old) != len(new):  # items were put in or taken out before the end that both share
        tail = next(compress(count(), map(is_not, reversed(old), reversed(new))), shorter)
        start, stop = shorter - tail, len(old) - tail
    touched = compress(range(start), map(is_not, old, new))
    deltas = {str(position): delta for position in touched if (delta := between(old[position], new[position]))}
    items = new[start : stop + len(new) - len(old)]
    return ["list", deltas, start, stop, items] if deltas or len(old) != len(new) else None


def items_copied(new: Json, delta: Json) -> int:
    """How many items the containers hold that were copied to make `new`."""
    if delta is None or delta[0] == "value":
        return 0
    if isinstance(new, list):  # positions are of the old list, and those that changed lie before any that moved
        return len(new) + sum(items_copied(new[int(position)], each) for position, each in delta[1].items())
    return len(new) + sum(items_copied(new[key], each) for key, each in delta[1].items())


def applied(old: Json, delta: Json) -> Json:
    """The frozen value that `delta` makes of `old`. Raises `ValueError`, `LookupError` or `TypeError` for a bad one."""
    match delta:
        case None if old is not ABSENT:
            return old
        case ["value", value]:
            return freeze(value)
        case ["object", dict(deltas), list(removed), order] if isinstance(old, dict):
            fields = FrozenDict(old)
            for key in removed:
                dict.__delitem__(fields, key)
            dict.update(fields, {key: applied(old.get(key, ABSENT), each) for key, each in deltas.items()})
            return fields if order is None else FrozenDict({key: fields[key] for key in order})
        case ["list", dict(deltas), int(start), int(stop), list(items)] if isinstance(old, list):
            values = FrozenList(old)
            for position, each in {int(position): each for position, each in deltas.items()}.items():
                list.__setitem__(values, position, applied(old[position], each))
            list.__setitem__(values, slice(start, stop), freeze(items))
            return values
    raise ValueError("a change does not fit the state")
