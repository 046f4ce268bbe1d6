"""The engine's bookkeeping, which travels in the state."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from simlayer.core.jsontext import JsonObject
from simlayer.core.state import FrozenDict, get_in, set_in
from simlayer.domains.engine import NOTES

_PLACE = (NOTES, "terminal")


class Notes(Struct, frozen=True, kw_only=True, omit_defaults=True):
    status: int = 0  # of the last command; 1 stands for any failure that was only observed
    trail: Sequence[str] = ()  # earlier commands whose effects the state lacks
    partial: bool = False  # the episode began with files that the state lacks
    stale: bool = False  # a command has since done unknown things to the files
    listed: Sequence[str] = ()  # directories whose names are known all the same
    unread: Sequence[str] = ()  # paths of which only the name is known
    unsure: Sequence[str] = ()  # variables that were set from a guess; `PWD` stands for the directory
    capacity: int | None = None  # of the disk, once it has become small
    terminal: JsonObject | None = None  # the screen, and what is being typed


def notes_of(state: FrozenDict) -> Notes:
    return Notes(**get_in(state, _PLACE, {}))


def with_notes(state: FrozenDict, **changes: Any) -> FrozenDict:
    """The state with these fields of its `Notes` replaced: the same object if they had those values."""
    notes = notes_of(state)
    if all(getattr(notes, name) == value for name, value in changes.items()):
        return state
    changed: FrozenDict = set_in(state, _PLACE, to_builtins(replace(notes, **changes)))
    return changed
