"""The part of a state that matters to a call.

A state that fits is shown whole. A larger one is shown as lines of a JSON Pointer and a value, which is also what a
model needs to write a patch. Entries are chosen because the call mentions them, because this episode changed them,
or because a chosen entry refers to them.
"""

import math
import re
from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Action
from simlayer.core.state import ABSENT, Key, get_in, leaves

_INTRODUCTION = "Only parts are shown, each after its JSON Pointer."
_RECORD = 12  # a container with more entries than this is a collection, whose entries compete for the room
_MOST_TERMS = 40
_LEAST_ROOM = 150
_KEY, _VALUE, _MENTION, _CHANGED = 4.0, 2.0, 1.0, 3.0


class StateSlice(Struct, frozen=True):
    text: str
    whole: list[str]  # JSON Pointers to the parts that are shown with nothing left out


class _Line(Struct, frozen=True):
    pointer: str
    text: str
    value: Json = ABSENT  # set if the line shows all of it


def slice_state(state: JsonObject, initial: JsonObject, action: Action | None, room: int) -> StateSlice:
    """About `room` characters at most. With no action, an outline."""
    if len(text := _spell(state)) <= room:
        return StateSlice(text, [""])
    room -= len(_INTRODUCTION)
    terms = [] if action is None else _terms(action.arguments)
    subjects = set() if action is None else _stems(action.tool)
    lines = _Picker(terms, subjects).pick(state, initial, "", room * 3 // 4 if terms else room)
    if terms:
        lines += _referred_to(state, lines, terms, room - _length(lines))
    text = "\n".join([_INTRODUCTION, *(line.text for line in lines if line.pointer)])
    return StateSlice(text, [line.pointer for line in lines if line.value is not ABSENT])


class _Picker:
    def __init__(self, terms: list[str], subjects: set[str]) -> None:
        self._terms = terms
        self._subjects = subjects  # words of the tool's name: `list_users` is about `/users`

    def pick(self, value: Json, initial: Json, pointer: str, room: int, depth: int = 0) -> list[_Line]:
        """Lines for `value`, which was `initial` when the episode began."""
        if len(whole := f"{pointer}: {_spell(value)}") < room:
            return [_Line(pointer, whole, value)]
        if not isinstance(value, dict | list):
            note = f" (the start of {len(str(value))} characters)"
            return [_Line(pointer, whole[: room - len(note) - 1] + note)] if room > len(pointer + note) + 20 else []
        kind = "an object" if isinstance(value, dict) else "a list"
        if len(summary := f"{pointer}: ({kind} of {len(value)} entries)") >= room:
            return []
        lines = [_Line(pointer, summary)]
        if depth < 20:
            choose = self._from_record if len(value) <= _RECORD else self._from_collection
            lines += choose(value, initial, pointer, room - _length(lines), depth + 1)
        return lines

    def _from_record(self, value: Json, initial: Json, pointer: str, room: int, depth: int) -> list[_Line]:
        """Every field, smallest first, each with a share of what is left that grows with its relevance."""
        texts = {key: _spell(item).lower() for key, item in _entries(value)}
        weights = {}
        for key, text in texts.items():
            changed = initial is not ABSENT and get_in(initial, [key]) is not value[key]
            match = max((_match(term, key, text) for term in self._terms), default=0.0)
            weights[key] = 0.3 + match + _CHANGED * changed + _KEY * bool(_stems(str(key)) & self._subjects)
        picked: dict[Key, list[_Line]] = {}
        for key in sorted(texts, key=lambda key: len(texts[key])):
            share = int(room * weights[key] / sum(weights[other] for other in texts if other not in picked))
            share = max(share, min(room, len(pointer) + _LEAST_ROOM // 2))
            picked[key] = self.pick(value[key], get_in(initial, [key]), _child(pointer, key), share, depth)
            room -= _length(picked[key])
        return [line for key in texts for line in picked[key]]

    def _from_collection(self, value: Json, initial: Json, pointer: str, room: int, depth: int) -> list[_Line]:
        ranked = self._ranked(value, initial)
        keys = [key for key, _ in _entries(value)]
        # Further entries show the layout, and a call that names none may be a listing.
        listing = not ranked and (not self._terms or bool(_stems(pointer) & self._subjects))
        further = keys if (listing and self._subjects) or len(keys) <= 4 * _RECORD else [] if ranked else keys[:1]
        chosen = list(dict.fromkeys([*ranked, *further]))
        picked: dict[Key, list[_Line]] = {}
        for index, key in enumerate(chosen):
            if room < len(pointer) + 30:
                break
            rivals = min((len(ranked) if index < len(ranked) else len(chosen)) - index, 4)
            share = max(room // rivals, min(room, 4 * _LEAST_ROOM))
            before = get_in(initial, [key]) if isinstance(value, dict) else ABSENT
            if not (lines := self.pick(value[key], before, _child(pointer, key), share, depth)):
                break
            picked[key] = lines
            room -= _length(lines)
        return [line for key in keys if key in picked for line in picked[key]]

    def _ranked(self, value: Json, initial: Json) -> list[Key]:
        """The entries that matter, best first. A term that few entries have counts for more."""
        scores: dict[Key, float] = {}
        texts = [(key, _spell(item).lower()) for key, item in _entries(value)] if self._terms else []
        for term in self._terms:
            matches = {key: match for key, text in texts if (match := _match(term, key, text))}
            for key, match in matches.items():
                scores[key] = scores.get(key, 0.0) + match * math.log((len(texts) + 1) / len(matches))
        best = max(scores.values(), default=1.0)
        scores = {key: score for key, score in scores.items() if score >= best / 3}
        if initial is not ABSENT and initial is not value:
            # State is copy-on-write, so an entry that is the same object has not changed.
            old = {id(item) for item in initial} if isinstance(initial, list) else set()
            for key, item in _entries(value):
                if id(item) not in old if isinstance(value, list) else get_in(initial, [key]) is not item:
                    scores[key] = scores.get(key, 0.0) + best * 0.75
        return sorted(scores, key=lambda key: -scores[key])


def _referred_to(state: JsonObject, lines: list[_Line], terms: list[str], room: int) -> list[_Line]:
    """Entries of top-level collections whose keys are in an entry that the call names, such as an order's user."""
    shown = {line.pointer for line in lines}
    named = [
        line for line in lines if line.value is not ABSENT and not {*line.pointer.lower().split("/")}.isdisjoint(terms)
    ]
    names = dict.fromkeys(leaf for line in named for _, leaf in leaves(line.value) if isinstance(leaf, str))
    collections = {key: part for key, part in state.items() if isinstance(part, dict) and len(part) > _RECORD}
    targets = [
        (pointer, part[name])
        for name in islice(names, 200)
        for key, part in collections.items()
        if name in part and _child("", key) in shown and (pointer := _child(_child("", key), name)) not in shown
    ]
    whole = {line.pointer for line in lines if line.value is not ABSENT}
    found: list[_Line] = []
    for index, (pointer, value) in enumerate(targets):
        if pointer.rpartition("/")[0] not in whole:
            share = (room - _length(found)) // min(len(targets) - index, 2)
            found += _Picker(terms, set()).pick(value, ABSENT, pointer, share)
    return found


def _terms(arguments: JsonObject) -> list[str]:
    """What the call mentions: each argument, then the words of longer ones."""
    values = [str(leaf).strip().lower() for _, leaf in leaves(arguments) if type(leaf) in (str, int)]
    words = [word for value in values for word in re.findall(r"[\w.@-]{3,}", value[:500])]
    return list(islice(dict.fromkeys(term for term in (*values, *words) if 0 < len(term) <= 200), _MOST_TERMS))


def _match(term: str, key: Key, text: str) -> float:
    if isinstance(key, str) and (name := key.lower()) and (name == term or name.endswith("/" + term)):
        return _KEY
    if term not in text:
        return _MENTION if isinstance(key, str) and len(term) > 2 and term in key.lower() else 0.0
    if f'"{term}":' in text:
        return _KEY
    if f'"{term}"' in text or f":{term}," in text or f":{term}}}" in text:
        return _VALUE
    return _MENTION if len(term) > 2 else 0.0


def _stems(name: str) -> set[str]:
    return {word.lower().removesuffix("s") for word in re.findall(r"[A-Z]?[a-z]{3,}", name)}


def _entries(value: Json) -> Iterator[tuple[Key, Json]]:
    return iter(value.items()) if isinstance(value, dict) else enumerate(value)


def _child(pointer: str, key: Key) -> str:
    return f"{pointer}/{str(key).replace('~', '~0').replace('/', '~1')}"


def _spell(value: Json) -> str:
    return jsontext.dumps(value).decode()


def _length(lines: list[_Line]) -> int:
    return sum(len(line.text) + 1 for line in lines)
