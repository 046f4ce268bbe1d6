"""Keeping what an environment makes up, such as ids and times, out of drafted tasks."""

import re
from collections.abc import Sequence

from msgspec import UNSET

from simlayer.core.jsontext import Json
from simlayer.core.state import get_in, leaves
from simlayer.tasks.changes import ANY
from simlayer.world.dependence import words
from simlayer.world.task_spec import Change

_ID_WORDS = frozenset(("id", "uid", "uuid", "guid", "number", "ref", "sha", "etag", "token"))
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d|\d\d:\d\d:\d\d|\A1\d{9}(?:\d{3})?(?:\.\d+)?\Z")
_ID_IN_TEXT = re.compile(r"(?<![\w.:-])[\w-]*\d[\w-]*(?![\w:-]|\.\d)")


def generated_in(reply: Json, earlier: Json) -> set[str]:
    """The ids in a write's reply that neither the calls so far nor the `earlier` replies had."""
    if isinstance(reply, str):
        found = set(_ID_IN_TEXT.findall(reply))
    else:
        found = {str(value) for path, value in leaves(reply) if _is_id_field(path)}
    known = {str(value) for _, value in leaves(earlier)}
    return {name for name in found - known if len(name) < 3 or not any(name in text for text in known)}


def without_generated(first: Sequence[Change], second: Sequence[Change], before: Json, given: Json) -> list[Change]:
    """The changes of two runs with other seeds and times, with `ANY` for what the environment made up.

    That is what differs between them, and also new ids and any times, which a learned rule may give as constants.
    `given` holds the calls' arguments, which are never made up. With `None`, only what differs is left out.
    Empty if the runs differ in more than values.
    """
    if [len(change.at) for change in first] != [len(change.at) for change in second]:
        return []
    pairs = zip(first, second, strict=True)
    changes = [Change(*map(_common, _parts(one), _parts(other))) for one, other in pairs]
    if given is None:
        return changes
    asked = {str(value) for _, value in leaves(given)}
    # A number that is asked for as something else, such as a priority, may equal a new id by chance.
    named = {str(value) for path, value in leaves(given) if isinstance(value, str) or _is_id_field(path)}
    made_up = _new_ids(changes, before) - named

    def blurred(value: Json, path: tuple[str, ...]) -> Json:
        if isinstance(value, dict):
            return {key: blurred(item, (*path, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [blurred(item, path) for item in value]
        if (text := str(value)) in made_up and _is_id_field(path):
            return ANY
        if value is UNSET or text in asked:
            return value
        has_id = any(len(name) > 2 and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) for name in made_up)
        return ANY if has_id or _TIME.search(text) else value

    return [
        Change(
            [ANY if key in made_up and _is_new(change, before) else key for key in change.at],
            *(blurred(value, tuple(change.at)) for value in _parts(change)[1:]),
        )
        for change in changes
    ]


def _parts(change: Change) -> list[Json]:
    return [change.at, change.to, change.gains, change.loses]


def _common(one: Json, other: Json) -> Json:
    if isinstance(one, dict) and isinstance(other, dict) and one.keys() == other.keys():
        return {key: _common(value, other[key]) for key, value in one.items()}
    if isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        return list(map(_common, one, other))
    return one if one == other or one is UNSET else ANY


def _new_ids(changes: Sequence[Change], before: Json) -> set[str]:
    """Of each new record: its id fields, and its key if it repeats one of them or has a digit in it."""
    ids: set[str] = set()
    # An item that a list loses and gains is an old one that changed.
    old = {str(value) for change in changes for path, value in leaves(change.loses) if _is_id_field(path)}
    for change in changes:
        record = change.to if _is_new(change, before) else change.gains
        fields = record.items() if isinstance(record, dict) else ()
        own = {str(value) for key, value in fields if _is_id_field((key,)) and not isinstance(value, dict | list)}
        if fields and _is_new(change, before) and re.search(r"\d", change.at[-1]):
            own.add(change.at[-1])
        # A text that its list has already refers to something that exists.
        ids |= own - {value for _, value in leaves(get_in(before, change.at, None)) if isinstance(value, str)}
    return ids - old - {ANY}


def _is_new(change: Change, before: Json) -> bool:
    return change.to is not UNSET and get_in(before, change.at, UNSET) is UNSET


def _is_id_field(path: Sequence[str | int]) -> bool:
    name = next((key for key in reversed(path) if isinstance(key, str)), "")
    return not _ID_WORDS.isdisjoint(word.removesuffix("s") for word in words(name)[-1:])
