"""A model's JSON Patch, applied only if the state keeps the shape that rules and checks rely on."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Action
from simlayer.core.state import ABSENT, FrozenDict, Key, apply_patch, get_in, leaves, pointer_key
from simlayer.models.answer import MalformedAnswer
from simlayer.models.fitting import GAP

_SIBLINGS = 20
_WORD = re.compile(r"\w[\w.@-]+\w")


def apply_model_patch(state: FrozenDict, patch: list[Json], action: Action, seen: Sequence[str]) -> FrozenDict:
    """`seen` points at what the model was shown whole. Raises `MalformedAnswer`."""
    given = _parts(action.arguments)
    for number, operation in enumerate(patch, 1):
        try:
            after = apply_patch(state, [operation])
        except ValueError as error:
            raise MalformedAnswer(f"operation {number}: {str(error).removeprefix('operation 1: ')}") from None
        if problem := _damage(state, operation, given, seen):
            raise MalformedAnswer(f"operation {number}: {problem}")
        state = after
    return state


def require_the_write(state: FrozenDict, patch: list[Json], action: Action) -> None:
    """Raises `MalformedAnswer` for a valid patch that cannot be the effect of this write, which succeeded."""
    if not patch:
        raise MalformedAnswer("the action is a write that succeeded, so its patch cannot be empty")
    only_adds = all(get_in(state, _path(state, operation["path"])) is ABSENT for operation in patch)
    stored = _words([[operation["path"], jsontext.canonical(operation.get("value"))] for operation in patch])
    if only_adds and (given := _words(action.arguments)) and given.isdisjoint(stored):
        raise MalformedAnswer("what it adds has none of the action's data")


def _words(value: Json) -> set[str]:
    texts = (str(leaf).lower() for _, leaf in leaves(value) if type(leaf) in (str, int, float))
    return {word for text in texts for word in _WORD.findall(text.replace("\\n", " "))}


def _damage(state: FrozenDict, operation: JsonObject, given: set[str], seen: Sequence[str]) -> str | None:
    pointer = operation["path"]
    if pointer in ("", "/") and (state or pointer):
        return "it replaces the whole state; change only the parts that the call changes"
    if not (path := _path(state, pointer)):
        return None
    parent = get_in(state, path[:-1])
    old = ABSENT if operation["op"] == "add" and isinstance(parent, list) else get_in(state, path)
    # What the call itself names or holds may be anything: a key-value store takes keys and values of every kind.
    named = jsontext.canonical(path[0]) in given
    if operation["op"] == "remove":
        whole_part = len(path) == 1 and isinstance(old, dict | list) and not named
        return f"it removes all of {pointer}; to empty it, replace it with an empty one" if whole_part else None
    collections = [key for key, value in state.items() if isinstance(value, dict | list)]
    if path[0] not in state and not named and (near := get_close_matches(str(path[0]), collections, 1, 0.85)):
        return f"the state has no /{path[0]}; it has /{near[0]}"
    if path[-1] == "-" and isinstance(parent, dict):
        return f"{pointer.removesuffix('/-') or 'the state'} is an object, so an entry needs a key"
    new = operation["value"]
    if GAP.search(jsontext.canonical(new)):
        return "its value has a note of left-out characters; write the value whole"
    shown = any(pointer == part or pointer.startswith(part + "/") for part in seen)
    own = jsontext.canonical(new) in given
    if isinstance(old, dict | list) and old and new and not shown and not (own and len(path) > 1):
        return f"it overwrites {pointer}, of which you saw only a part; change single entries"
    if own and (named or len(path) > 1) and not isinstance(parent, list):
        return None
    expected = _kind(old) if old is not ABSENT else _usual_kind(parent) if len(path) > 1 else None
    if expected not in (None, _kind(new)) and (new is not None or (len(path) == 1 and expected != "a plain value")):
        return f"{pointer} must be {expected}"
    return None


def _path(state: Json, pointer: str) -> list[Key]:
    path: list[Key] = []
    for token in pointer.split("/")[1:]:
        in_list = isinstance(get_in(state, path), list) and token.isdecimal()
        path.append(int(token) if in_list else pointer_key(token))
    return path


def _kind(value: Json) -> str | None:
    if value is None:
        return None
    return "an object" if isinstance(value, dict) else "a list" if isinstance(value, list) else "a plain value"


def _usual_kind(parent: Json) -> str | None:
    """The kind of a collection's entries, where they agree on one. An object of plain values may be a record."""
    if not isinstance(parent, dict | list):
        return None
    entries = parent.values() if isinstance(parent, dict) else parent
    kinds = {_kind(entry) for entry, _ in zip(entries, range(_SIBLINGS), strict=False)}
    if isinstance(parent, dict) and (kinds != {"an object"} or len(parent) < 2):
        return None
    return kinds.pop() if len(kinds) == 1 else None


def _parts(value: Json) -> set[str]:
    """Every value inside the arguments, as canonical JSON."""
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return {jsontext.canonical(value)}.union(*map(_parts, inner))
