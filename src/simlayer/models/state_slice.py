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
from simlayer.core.state import ABSENT, Key, child_pointer, get_in, leaves

_INTRODUCTION = "Only parts are shown, each after its JSON Pointer."
_RECORD = 16  # an object with more entries than this is a collection, whose entries compete for the room
_MOST_TERMS = 40
_LEAST_ROOM, _ENTRY_ROOM = 120, 600  # characters
_DEEPEST = 20
_AMONG = ", among them "
_KEY, _VALUE, _MENTION, _CHANGED = 4.0, 2.0, 1.0, 3.0


class StateSlice(Struct, frozen=True):
    text: str
    whole: list[str]  # JSON Pointers to the parts that are shown with nothing left out


class _Line(Struct, frozen=True):
    pointer: str
    text: str
    whole: dict[str, Json] = {}  # the values that it shows all of, by pointer


def slice_state(state: JsonObject, initial: JsonObject, action: Action | None, room: int) -> StateSlice:
    """About `room` characters at most. With no action, an outline."""
    if len(text := _spell(state)) <= room:
        return StateSlice(text, [""])
    room -= len(_INTRODUCTION)
    terms = [] if action is None else _terms(action.arguments)
    subjects = set() if action is None else _stems(action.tool)
    lines = _Picker(terms, subjects).pick(state, initial, "", room * 3 // 4 if terms else room)
    if terms:
        lines = _with_references(state, lines, terms, room)
    text = "\n".join([_INTRODUCTION, *(line.text for line in lines)])
    return StateSlice(text, [pointer for line in lines for pointer in line.whole])


class _Picker:
    def __init__(self, terms: list[str], subjects: set[str]) -> None:
        self._terms = terms
        self._subjects = subjects  # words of the tool's name: `list_users` is about `/users`

    def pick(self, value: Json, initial: Json, pointer: str, room: int, depth: int = 0) -> list[_Line]:
        """Lines for `value`, which was `initial` when the episode began."""
        if len(text := f"{pointer or '/'}: {_spell(value)}") < room:
            return [_Line(pointer, text, {pointer: value})]
        if not isinstance(value, dict | list):
            note = f" (the start of {len(str(value))} characters)"
            return [_Line(pointer, text[: room - len(note) - 1] + note)] if room > len(pointer + note) + 20 else []
        kind = "an object" if isinstance(value, dict) else "a list"
        summary = _Line(pointer, f"{pointer or '/'}: {kind} of {len(value)} entries")
        if (room := room - len(summary.text + _AMONG) - 3) < 0:
            return []
        if depth > _DEEPEST:
            return [summary]
        is_record = len(value) <= _RECORD and isinstance(value, dict)
        picked = (self._from_record if is_record else self._from_collection)(value, initial, pointer, room, depth + 1)
        if isinstance(value, dict):
            # Entries that are whole share the summary's line, which saves a pointer for each.
            fields = {key: value[key] for key, lines in picked.items() if _is_whole(lines, child_pointer(pointer, key))}
            if fields:
                whole = {child_pointer(pointer, key): item for key, item in fields.items()}
                summary = _Line(pointer, summary.text + _AMONG + _spell(fields), whole)
            picked = {key: lines for key, lines in picked.items() if key not in fields}
        return [summary, *(line for lines in picked.values() for line in lines)]

    def _from_record(self, value: Json, initial: Json, pointer: str, room: int, depth: int) -> dict[Key, list[_Line]]:
        """Every field, smallest first, each with a share of what is left that grows with its relevance."""
        texts = {key: _spell(item).lower() for key, item in _entries(value)}
        weights = {}
        for key, text in texts.items():
            changed = initial is not ABSENT and get_in(initial, [key]) is not value[key]
            match = sum(_match(term, key, text) for term in self._terms) / max(len(self._terms), 1)
            weights[key] = 0.2 + match + _CHANGED * changed + _KEY * bool(_stems(str(key)) & self._subjects)
        picked: dict[Key, list[_Line]] = {}
        for key in sorted(texts, key=lambda key: len(texts[key])):
            share = int(room * weights[key] / sum(weights[other] for other in texts if other not in picked))
            share = max(share, min(room, len(pointer) + _LEAST_ROOM))
            picked[key] = self.pick(value[key], get_in(initial, [key]), child_pointer(pointer, key), share, depth)
            room -= _length(picked[key]) - (len(pointer) - 1) * _is_whole(picked[key], child_pointer(pointer, key))
        return {key: picked[key] for key in texts}

    def _from_collection(
        self, value: Json, initial: Json, pointer: str, room: int, depth: int
    ) -> dict[Key, list[_Line]]:
        """The entries that matter. Where the call names none it may be a listing, or else one shows the layout."""
        ranked, named = self._ranked(value, initial)
        keys = [key for key, _ in _entries(value)]
        about_it = not self._terms or _stems(pointer) & self._subjects
        further = keys if len(keys) <= _RECORD or (not named and about_it and self._subjects) else []
        chosen = list(dict.fromkeys([*ranked, *further])) or keys[:1]
        picked: dict[Key, list[_Line]] = {}
        for index, key in enumerate(chosen):
            rivals = min((len(ranked) if index < len(ranked) else len(chosen)) - index, 4)
            share = max(room // rivals, min(room, _ENTRY_ROOM))
            before = get_in(initial, [key]) if isinstance(value, dict) else ABSENT
            lines = self.pick(value[key], before, child_pointer(pointer, key), share, depth)
            if picked and share < _ENTRY_ROOM and not _is_whole(lines, child_pointer(pointer, key)):
                break
            picked[key] = lines
            room -= _length(lines)
        return {key: picked[key] for key in keys if key in picked}

    def _ranked(self, value: Json, initial: Json) -> tuple[list[Key], bool]:
        """The entries that matter, best first, and whether the call names any. A rare term counts for more."""
        scores: dict[Key, float] = {}
        texts = [(key, _spell(item).lower()) for key, item in _entries(value)] if self._terms else []
        for term in self._terms:
            matches = {key: match for key, text in texts if (match := _match(term, key, text))}
            for key, match in matches.items():
                scores[key] = scores.get(key, 0.0) + match * math.log((len(texts) + 1) / len(matches))
        best = max(scores.values(), default=1.0)
        scores = {key: score for key, score in scores.items() if score >= best / 3}
        named = bool(scores)
        if initial is not ABSENT and initial is not value:
            # State is copy-on-write, so an entry that is the same object has not changed.
            old = {id(item) for item in initial} if isinstance(initial, list) else set()
            for key, item in _entries(value):
                if id(item) not in old if isinstance(value, list) else get_in(initial, [key]) is not item:
                    scores[key] = scores.get(key, 0.0) + best * 0.75
        return sorted(scores, key=lambda key: -scores[key]), named


def _with_references(state: JsonObject, lines: list[_Line], terms: list[str], room: int) -> list[_Line]:
    """`lines`, and the top-level entries whose keys are in one that the call names, such as an order's user."""
    whole = {pointer: value for line in lines for pointer, value in line.whole.items()}
    named = [value for pointer, value in whole.items() if not {*pointer.lower().split("/")}.isdisjoint(terms)]
    names = list(islice(dict.fromkeys(leaf for _, leaf in leaves(named) if isinstance(leaf, str)), 200))
    collections = {child_pointer("", key): part for key, part in state.items() if isinstance(part, dict)}
    targets = [
        (child_pointer(pointer, name), part[name])
        for name in names
        for pointer, part in collections.items()
        if name in part and pointer not in whole and child_pointer(pointer, name) not in whole
    ]
    picker = _Picker([name.lower() for name in names if name][:_MOST_TERMS], set())
    for index, (pointer, value) in enumerate(targets):
        others = [line for line in lines if not f"{line.pointer}/".startswith(f"{pointer}/")]
        found = picker.pick(value, ABSENT, pointer, (room - _length(others)) // min(len(targets) - index, 2))
        if len(others) == len(lines) or _is_whole(found, pointer):
            lines = others + found
    return lines


def _is_whole(lines: list[_Line], pointer: str) -> bool:
    return len(lines) == 1 and pointer in lines[0].whole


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


def _spell(value: Json) -> str:
    return jsontext.dumps(value).decode()


def _length(lines: list[_Line]) -> int:
    return sum(len(line.text) + 1 for line in lines)
