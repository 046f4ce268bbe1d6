"""The items behind a list, which of them are on show, and the ways in which a gesture can change either."""

import re
from collections.abc import Mapping
from typing import Final, Literal

from msgspec import Struct, field
from msgspec.structs import replace

Record = dict[str, str | bool]
Filter = tuple[str, str | bool]  # a column, and the value that the items on show have in it

_MOST_REMOVED = 20
NUMBER: Final = re.compile(r"\d+(?:\.\d+)?")


class Listing(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The state of a list in one episode."""

    items: tuple[Record, ...] = ()
    removed: tuple[Record, ...] = ()  # since their ids are not given out again
    filter: Filter | None = None
    search: tuple[str, str] = ("", "")  # a column, or none for all of them, and the text to look for
    order: tuple[str, bool] | None = None  # a column, and whether it descends
    filters: dict[str, Filter | None] = field(default_factory=dict)  # as each address last had it
    current: int | None = None  # the item that was last added or acted on
    editing: bool = False  # whether the program has put the current item into fields
    pointer: tuple[int, bool] | None = None  # a position among the rows, and whether a row was there when it came
    unsure: bool = False  # whether a gesture with an unknown effect came since the list was last really seen
    doubted: dict[str, float] = field(default_factory=dict)  # texts on show that an answer was unsure of

    @property
    def visible(self) -> list[int]:
        """The indexes of the items on show, in their order."""
        shown = [at for at, item in enumerate(self.items) if self.shows(item)]
        if order := self.order:
            shown.sort(key=lambda at: sort_key(self.items[at].get(order[0], "")), reverse=order[1])
        return shown

    def shows(self, item: Record) -> bool:
        if self.filter and item.get(self.filter[0]) != self.filter[1]:
            return False
        column, text = self.search
        searched = (value for name, value in item.items() if column in ("", name) and isinstance(value, str))
        return not text or any(text in value.casefold() for value in searched)


class Effect(Struct, frozen=True):
    """One thing that a gesture may do. Those that name no items are done to the current one."""

    kind: Literal[
        "none",
        "filter",  # to the items whose `column` is `value`; with no column, to all
        "restore filter",  # to that of the address which the gesture returns to
        "search",  # in `column`, for the text of the field that `value` names
        "sort",  # by `column`, descending if `value`; with no value, the other way each time
        "add",  # from the fields, in front if `value`
        "update",  # from the fields
        "set",  # `column` to `value`; with no value, to its opposite
        "step",  # the number in `column`, up if `value`
        "remove",
        "set all",  # with no value, to true unless it is true of all
        "copy to all",  # the new state of the checkbox that was clicked
        "remove all",  # whose `column` is `value`; with no column, every item
        "restart",
    ] = "none"
    column: str = ""
    value: str | bool | None = None


class Inputs(Struct, frozen=True, kw_only=True):
    """What an effect may draw on, besides the list."""

    fields: Mapping[str, str]  # the texts in the screen's fields, by name
    entered: Record  # those that stand for columns, by column
    new: Record  # the other columns of a new item
    ticked: bool  # whether the gesture's element is a checkbox that it leaves ticked
    address: str  # where Back or Forward leads
    start: Listing


def apply(effect: Effect, listing: Listing, inputs: Inputs) -> Listing:
    items, column, value = listing.items, effect.column, effect.value
    match effect.kind:
        case "filter":
            return replace(listing, filter=None if value is None else (column, value))
        case "restore filter":
            return replace(listing, filter=listing.filters.get(inputs.address))
        case "search":
            return replace(listing, search=(column, inputs.fields.get(str(value), "").strip().casefold()))
        case "sort":
            return replace(listing, order=(column, listing.order == (column, False) if value is None else bool(value)))
        case "add":
            item = inputs.entered | inputs.new | inputs.entered  # the typed columns come first
            return replace(
                listing, items=(item, *items) if value else (*items, item), current=0 if value else len(items)
            )
        case "set all" | "copy to all":
            unless_all = not all(item.get(column) for item in items)
            to = inputs.ticked if effect.kind == "copy to all" else unless_all if value is None else value
            return replace(listing, items=tuple(item | {column: to} for item in items))
        case "remove all":
            return _without(listing, [at for at, item in enumerate(items) if not column or item.get(column) == value])
        case "restart":
            return inputs.start
    if effect.kind == "none" or (at := listing.current) is None:
        return listing
    if effect.kind == "remove":
        return _without(listing, [at])
    return replace(listing, items=(*items[:at], items[at] | _changes(effect, items[at], inputs), *items[at + 1 :]))


def _without(listing: Listing, gone: list[int]) -> Listing:
    kept = tuple(item for at, item in enumerate(listing.items) if at not in gone)
    removed = (*listing.removed, *(listing.items[at] for at in gone))[-_MOST_REMOVED:]
    return replace(listing, items=kept, removed=removed, current=None)


def _changes(effect: Effect, item: Record, inputs: Inputs) -> Record:
    if effect.kind == "update":
        return inputs.entered
    if effect.kind == "step":
        return {effect.column: f"{number(item.get(effect.column)) + (1 if effect.value else -1):.12g}"}
    return {effect.column: not item.get(effect.column) if effect.value is None else effect.value}


def number(value: object) -> float:
    """The number that a column holds, or 0."""
    return float(value) if isinstance(value, str) and NUMBER.fullmatch(value) else 0.0


def sort_key(value: str | bool) -> tuple[float, str]:
    return number(value), str(value).casefold()
