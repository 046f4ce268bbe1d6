"""How a tool's reply differs from the real one. A reply is its JSON data here, or else its text."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Final, NamedTuple

from simlayer.core import jsontext
from simlayer.core.jsontext import Json
from simlayer.core.state import leaves

TOKEN: Final = re.compile(r"[\w-]+(?:[:.+][\w-]+)*")  # a word, a number, an id or a time

_DEEPEST = 100  # levels of JSON; a deeper reply is taken as text
_SHORTEST_RANDOM = 6  # characters of an id that has no digit


class Swap(NamedTuple):
    """The real reply has `real` where the tool's has `simulated`."""

    field: str
    simulated: str
    real: str


def reply_data(text: str, structured: Json = None) -> Json:
    data = jsontext.parsed(text)
    if isinstance(data, dict | list) and not jsontext.deeper_than(data, _DEEPEST):
        return data
    return text if structured is None else {"text": text, "structured": structured}


def distance(simulated: Json, real: Json) -> float:
    """How many values only one of them has. A difference in order alone counts as half of one."""
    if simulated == real:
        return 0
    ours, theirs = Counter(_values(simulated)), Counter(_values(real))
    return (ours - theirs).total() + (theirs - ours).total() + 0.5


def _values(data: Json) -> Iterator[tuple[str, Json]]:
    """Each with its field, or in a text with the word before it."""
    for path, value in leaves(data):
        field = next((key for key in reversed(path) if isinstance(key, str)), "")
        if isinstance(value, str):
            for token in TOKEN.findall(value):
                yield field, token
                field = token if token.isalpha() else field
        else:
            yield field, value


def swaps(simulated: Json, real: Json, field: str = "") -> Iterator[Swap]:
    """The numbers, ids and times that differ in places where the two replies otherwise agree."""
    if simulated == real:
        return
    if isinstance(simulated, dict) and isinstance(real, dict):
        for key in simulated:
            yield from swaps(simulated[key], real.get(key), key)
        for ours, theirs in _unshared(list(simulated), list(real)):  # records by their ids
            if keys := list(swaps(ours, theirs)):
                yield from (*keys, *swaps(simulated[ours], real[theirs], field))
    elif isinstance(simulated, list) and isinstance(real, list):
        for ours, theirs in _unshared(simulated, real):
            yield from swaps(ours, theirs, field)
    elif isinstance(simulated, str) and isinstance(real, str):
        yield from _text_swaps(simulated, real, field)
    elif type(simulated) in (int, float) and type(real) in (int, float):
        yield Swap(field, str(simulated), str(real))


def _unshared(ours: list[Json], theirs: list[Json]) -> Iterator[tuple[Json, Json]]:
    """The items that only one side has, in pairs, if each side has as many."""
    shared = set(map(jsontext.canonical, ours)) & set(map(jsontext.canonical, theirs))
    ours, theirs = ([item for item in side if jsontext.canonical(item) not in shared] for side in (ours, theirs))
    if len(ours) == len(theirs):
        yield from zip(ours, theirs, strict=True)


def _text_swaps(simulated: str, real: str, field: str) -> Iterator[Swap]:
    ours, theirs = simulated.splitlines(), real.splitlines()
    shared = set(ours) & set(theirs)
    by_layout: dict[str, list[str]] = {}
    for line in reversed(theirs):
        if line not in shared:
            by_layout.setdefault(TOKEN.sub("x", line), []).append(line)
    for line in ours:
        if line not in shared and (alike := by_layout.get(TOKEN.sub("x", line))):
            tokens = list(zip(TOKEN.findall(line), TOKEN.findall(alike.pop()), strict=True))
            if all(old == new or _may_be_generated(old, new) for old, new in tokens):
                for old, new in tokens:
                    if old != new:
                        yield from (Swap(field, *pair) for pair in dict.fromkeys([(old, new), _trimmed(old, new)]))


def _may_be_generated(old: str, new: str) -> bool:
    return bool(re.search(r"\d", old) and re.search(r"\d", new)) or len(old) == len(new) >= _SHORTEST_RANDOM


def _trimmed(old: str, new: str) -> tuple[str, str]:
    """Without a shared prefix or suffix of letters, as in `task-7.md`, since the state may hold the id bare."""
    for affix in (r"^[A-Za-z]+[-_:.]", r"[-_:.][A-Za-z]+$"):
        if (ours := re.search(affix, old)) and (theirs := re.search(affix, new)) and ours[0] == theirs[0]:
            old, new = re.sub(affix, "", old), re.sub(affix, "", new)
    return old, new
