"""Gestures and screens in the terms of a list: which row, which fields, which page, and what a screen reveals."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Final, Self

from msgspec import Struct
from msgspec.structs import replace

from simlayer.domains.gui import roles
from simlayer.domains.gui.align import Nodes
from simlayer.domains.gui.cases import Case, GestureContext
from simlayer.domains.gui.lists.columns import Columns
from simlayer.domains.gui.lists.effects import Inputs, Listing, Record
from simlayer.domains.gui.lists.layout import PLACEHOLDER, Layout, find_rows, frame_of, masked, paths
from simlayer.domains.gui.rewrite import mentions
from simlayer.domains.gui.tree import Screen
from simlayer.domains.gui.visit import field_names, fields_of, text_of

Added = tuple[Nodes, dict[str, str], dict[str, str]]  # a new row, and the fields before and after it was made

IN_ROW: Final = "in the row: "  # begins the name of a field in a row
_EMPTY_LINES = 4  # the most elements that only an empty list has


class Control(Struct, frozen=True):
    """A kind of gesture on a kind of element, whichever row it is in."""

    verb: str
    role: str
    name: str
    place: str  # "list", "other page", or "row" with which of its like the element is
    editing: bool


class Reader:
    """Reads the screens and gestures of one program."""

    @classmethod
    def learn(cls, layout: Layout, episodes: Sequence[Sequence[Case]]) -> Self | None:
        """`None` if the recordings show no item being added."""
        added = [found for each in episodes for found in _added_rows(layout, each)]
        reader = cls(layout, [case for each in episodes for case in each], added) if added else None
        return reader if reader and layout.key in reader.columns.typed else None

    def __init__(self, layout: Layout, cases: Sequence[Case], added: Sequence[Added]) -> None:
        self.layout, self.columns = layout, Columns(layout, cases, [(row, fields) for row, fields, _ in added])
        # A field that no row shows is part of the item if adding one empties the field, or leaves it behind.
        taken = Counter(name for _, fields, after in added for name in fields if fields[name] != after.get(name, ""))
        filled = Counter(name for _, fields, _ in added for name in fields if fields[name])
        self._columns_by_field = {name: name for name in filled if taken[name] > filled[name] / 2}
        self._columns_by_field |= {name: name for name in self.columns.typed} | self._prefilled(cases)
        with_rows = {each for case in cases for each in (case.screen, case.after) if find_rows(layout, each)}
        frames = [_lines(frame_of(layout, screen)) for screen in with_rows]
        self._beside_rows, self._always = frozenset().union(*frames), frozenset.intersection(*frames)

    @property
    def field_columns(self) -> Mapping[str, str]:
        """The column that each field stands for, by the field's name."""
        return self._columns_by_field

    def shows_list(self, screen: Screen) -> bool:
        """Whether this screen or frame is the list's page. With no rows, it has no controls that are another page's."""
        if find_rows(self.layout, screen) or any(node.role == PLACEHOLDER.role for node in screen.nodes):
            return True
        lines = _lines(screen)
        others = lines - self._beside_rows
        controls = sum(is_control for _, _, is_control in others)
        has_all = all(line in lines for line in self._always if line[2])
        return bool(lines & self._always) and len(others) <= _EMPTY_LINES and controls <= has_all

    def row_of(self, move: GestureContext) -> int | None:
        """The position among the rows of the one that holds the gesture's element."""
        return next((n for n, row in enumerate(find_rows(self.layout, move.screen)) if move.at in row), None)

    def aimed(self, listing: Listing, move: GestureContext) -> Listing:
        """The list with the pointer moved, and with the gesture's row as the current item."""
        rows, position = find_rows(self.layout, move.screen), self.row_of(move)
        if move.screen.url and self.shows_list(move.screen):
            listing = replace(listing, filters=listing.filters | {move.screen.url: listing.filter})
        if move.gesture.kind in ("click", "hover", "check", "uncheck", "long_press"):
            below = (len(rows), False) if not rows or (move.at or 0) >= rows[-1].stop else None
            listing = replace(listing, pointer=below if position is None else (position, True))
        elif move.gesture.kind in ("open", "reload"):
            listing = replace(listing, pointer=None)
        if position is None or (record := self.columns.records(move.screen)[position]) is None:
            return listing
        visible, key = listing.visible, self.layout.key
        alike = [
            at for at in (*visible[position : position + 1], *visible) if listing.items[at].get(key) == record[key]
        ]
        return replace(listing, current=alike[0] if alike else None)

    def control(self, listing: Listing, move: GestureContext) -> Control:
        """`listing` is `aimed`."""
        item = {} if listing.current is None else listing.items[listing.current]
        verb = "click left 1" if move.gesture.kind in ("check", "uncheck") else move.verb
        if move.node is None or move.at is None:
            return Control(verb, "", move.name, "", listing.editing)
        if (position := self.row_of(move)) is None:
            name = masked(self.columns.pattern(move.name, {self.layout.key: item.get(self.layout.key, "")}))
            place = "list" if self.shows_list(move.screen) else "other page"
            place += " dialog" * any(role.endswith("dialog") for role in paths(move.screen)[move.at])
        else:
            row = move.screen.nodes[find_rows(self.layout, move.screen)[position].start : move.at + 1]
            names = [masked(self.columns.pattern(node.name, item)) for node in row if node.role == move.role]
            name, place = names[-1], f"row {names.count(names[-1])}"
        if verb == "select" and move.name not in self._columns_by_field:
            name += f": {move.text}"
        return Control(verb, move.role, name, place, listing.editing)

    def inputs(self, listing: Listing, move: GestureContext, start: Listing) -> Inputs:
        screen, position = move.screen.showing(move.entered), self.row_of(move)
        fields = texts_in_fields(self.layout, screen, position)
        own = {name: text for name, text in fields.items() if name.startswith(IN_ROW) == (position is not None)}
        columns = self._columns_by_field
        earlier = move.visit.in_history(move.gesture.kind)
        return Inputs(
            fields=fields,
            entered={columns[name]: text for name, text in own.items() if name in columns},
            new=self.columns.new_item((*listing.items, *listing.removed)),
            ticked=move.at is not None and move.entered[move.at].has("checked"),
            address=(earlier and earlier.url) or "",
            start=start,
        )

    def is_editing(self, listing: Listing, move: GestureContext, after: Screen) -> bool:
        """Whether, after a gesture, the current item stands in fields where the program put it."""
        if None in self.columns.records(after):
            return True
        if listing.current is None or move.gesture.kind in ("fill", "type", "select"):
            return listing.editing
        key = self.layout.key
        was, now = (texts_in_fields(self.layout, each) for each in (move.screen.showing(move.entered), after))
        names = [name for name in now if self._columns_by_field.get(name) == key]
        if listing.editing and None not in self.columns.records(move.screen):
            if any(now[name] == was.get(name) and (now[name] or was == now) for name in names):
                return True
        return any(was.get(name) != now[name] == listing.items[listing.current].get(key) for name in names)

    def agrees(self, listing: Listing, screen: Screen) -> bool:
        """Whether the screen's rows are the items on show, as far as those can be predicted."""
        records, visible = self.columns.records(screen), listing.visible
        return len(records) == len(visible) and all(
            record is None
            or all(listing.items[at].get(n, "") == v or not self.columns.is_predictable(n) for n, v in record.items())
            for record, at in zip(records, visible, strict=True)
        )

    def corrected(self, listing: Listing, screen: Screen) -> Listing:
        """The list as a real screen shows it. Items that it would not show stay as they are."""
        if not self.shows_list(screen):
            return listing
        visible, key = listing.visible, self.layout.key
        spare = [*visible, *(at for at in range(len(listing.items)) if at not in visible)]
        shown: list[tuple[int | None, Record]] = []
        for record in self.columns.records(screen):
            alike = (
                at for at in spare if (listing.items[at].get(key) == record[key] if record else at == listing.current)
            )
            if (at := next(alike, None)) is not None:
                spare.remove(at)
            if at is not None or record:
                shown.append((at, ({} if at is None else listing.items[at]) | (record or {})))
        if [at for at, _ in shown] == visible:
            merged = sorted([*shown, *((at, listing.items[at]) for at in spare)], key=lambda pair: pair[0] or 0)
        else:
            merged = list(shown)
            for hidden in (at for at in spare if at not in visible):
                later = (n for n, (at, _) in enumerate(merged) if at is None or at > hidden)
                merged.insert(next(later, len(merged)), (hidden, listing.items[hidden]))
        current = next((n for n, (at, _) in enumerate(merged) if at is not None and at == listing.current), None)
        listing = replace(listing, items=tuple(item for _, item in merged), current=current)
        if all(listing.shows(item) for _, item in shown):
            return listing
        return replace(listing, filter=None, search=("", ""))

    def _prefilled(self, cases: Sequence[Case]) -> dict[str, str]:
        """The fields that a gesture in a row fills with one of that row's columns."""
        votes: dict[str, Counter[str]] = defaultdict(Counter)
        for case in cases:
            if (position := self.row_of(case)) is not None and (record := self.columns.records(case.screen)[position]):
                for name, text in texts_in_fields(self.layout, case.after, position).items():
                    votes[name].update([column for column in record if record[column] == text] or [""] if text else [])
        best = {name: counts.most_common(1)[0] for name, counts in votes.items() if counts}
        return {name: column for name, (column, count) in best.items() if column and count > votes[name].total() / 2}


@lru_cache(maxsize=4096)
def texts_in_fields(layout: Layout, screen: Screen, position: int | None = None) -> dict[str, str]:
    """What the fields beside the list hold, and those of the row at `position`."""
    found = _texts(frame_of(layout, screen).nodes)
    for row in find_rows(layout, screen)[position : position + 1] if position is not None else ():
        nodes = screen.nodes[row.start : row.stop]
        texts = fields_of(nodes)
        own = [texts[name] for at, name in field_names(nodes).items() if not roles.is_toggle(nodes[at])]
        found |= {f"{IN_ROW}{n}": str(text).strip() for n, text in enumerate(own, 1)}
    return found


def _texts(nodes: Nodes) -> dict[str, str]:
    return {name: text.strip() for name, text in fields_of(nodes).items() if isinstance(text, str)}


@lru_cache(maxsize=4096)
def _lines(screen: Screen) -> frozenset[tuple[str, str, bool]]:
    return frozenset((node.role, masked(text_of(node)), roles.is_control(node)) for node in screen.nodes)


def _added_rows(layout: Layout, cases: Sequence[Case]) -> Iterator[Added]:
    """Each new row, with the fields' texts when its own was last among them, and just after."""
    waiting: dict[str, tuple[dict[str, str], dict[str, str]]] = {}
    listed: set[str] = set()
    for case in cases:
        fields, key = texts_in_fields(layout, case.screen), layout.key
        rows = [[each.nodes[r.start : r.stop] for r in find_rows(layout, each)] for each in (case.screen, case.after)]
        if (text := fields.get(key, "")) in case.visit.typed and text not in listed:
            if not any(mentions(node.name or node.value, text) for row in rows[0] for node in row):
                waiting[text] = fields, texts_in_fields(layout, case.after)
        for text in list(waiting):
            if row := next((row for row in rows[1] if any(mentions(n.name or n.value, text) for n in row)), None):
                listed.add(text)
                yield row, *waiting.pop(text)
