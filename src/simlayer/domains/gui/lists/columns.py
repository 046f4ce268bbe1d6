"""A row as a record, and a record as a row.

A column is a typed text, another text or number that differs between rows, or a flag: something that a row shows or
does not, and that outlasts the pointer and the focus. A pattern is a text with a slot for each column that it shows.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from statistics import mode

from simlayer.domains.gui import roles
from simlayer.domains.gui.align import Nodes
from simlayer.domains.gui.cases import Case
from simlayer.domains.gui.lists.effects import NUMBER, Record, number
from simlayer.domains.gui.lists.layout import Layout, find_rows, is_being_edited, masked
from simlayer.domains.gui.rewrite import mentions
from simlayer.domains.gui.tree import Screen
from simlayer.formats.screen import Node

Cell = tuple[int, str, int, str]  # a depth within the row, a role, which of those it is, and "name", "value" or "url"
Mark = tuple[str, str, str]  # a role, a pattern, and a property or none

_FIRST_SLOT = 0xF0000  # characters for private use
_SLOT = re.compile("[\U000f0000-\U000f0fff]")
_MOST_STATES = 3  # a text with more wordings than this is data, and no flag
_NOT_STATE = ("box", "bounds", "url", "focused", "active", "index")


class Columns:
    """The columns of a list, learned from recorded rows.

    Args:
        added: Each row that was seen for the first time, with the texts of the fields that it was made from.
    """

    def __init__(self, layout: Layout, cases: Sequence[Case], added: Sequence[tuple[Nodes, Mapping[str, str]]]) -> None:
        self.layout, self.texts, self.flags = layout, list[str](), dict[str, Mark]()
        self._patterns: dict[Cell, list[re.Pattern[str]]] = {}
        self._read: dict[Nodes, Record] = {}
        screens = dict.fromkeys(screen for case in cases for screen in (case.screen, case.after))
        rows = list(dict.fromkeys(_bare(row) for screen in screens for row in self.rows(screen)))
        rows = [row for row in rows if not is_being_edited(layout, row)]
        self._learn_typed(added)
        self.typed = list(self.texts)
        self._learn_others(rows)
        self._learn_flags(rows, cases)
        firsts = [self.read(row) for row, _ in added]
        self._usual = {name: Counter(each[name] for each in firsts) for name in firsts[0] if name not in self.typed}
        boxes = (pair for screen in screens for pair in pairwise(row[0].box for row in self.rows(screen)))
        self.pitch = mode([b[1] - a[1] for a, b in boxes if a and b] or [0])  # pixels from one row to the next

    def rows(self, screen: Screen) -> list[Nodes]:
        return [screen.nodes[row.start : row.stop] for row in find_rows(self.layout, screen)]

    def records(self, screen: Screen) -> list[Record | None]:
        """A row that is being edited does not show its record."""
        return [None if is_being_edited(self.layout, row) else self.read(row) for row in self.rows(screen)]

    def read(self, row: Nodes) -> Record:
        if row not in self._read:
            texts = self._texts_of(row)
            marks = self._marks(row, texts)
            self._read[row] = {**texts, **{name: mark in marks for name, mark in self.flags.items()}}
        return self._read[row]

    def new_item(self, items: Sequence[Record]) -> Record:
        """The columns that no field gives: as in most new rows, or else a number that counts up."""
        item: Record = {}
        for name, seen in self._usual.items():
            item[name] = seen.most_common(1)[0][0]
            if not self.is_predictable(name) and str(item[name]).isdecimal():
                item[name] = str(int(max((number(other.get(name)) for other in items), default=0)) + 1)
        return item

    def is_predictable(self, name: str) -> bool:
        """False for a column such as an id or a time, which the program makes up."""
        return name not in self._usual or max(self._usual[name].values()) > 0.7 * self._usual[name].total()

    @property
    def copies_made_up_texts(self) -> bool:
        """Whether a new item gets a recorded one's time, random id or the like."""
        return any(
            not self.is_predictable(name) and not str(text).isdecimal() for name, text in self.new_item(()).items()
        )

    def pattern(self, text: str, record: Mapping[str, object]) -> str:
        """The text with a slot wherever it shows one of the record's columns."""
        slots = {str(record.get(name, "")): chr(_FIRST_SLOT + n) for n, name in reversed(list(enumerate(self.texts)))}
        if not (present := sorted((value for value in slots if value and value in text), key=len, reverse=True)):
            return text
        return re.sub(rf"(?<!\w)(?:{'|'.join(map(re.escape, present))})(?!\w)", lambda hit: slots[hit[0]], text)

    def template(self, row: Nodes, record: Record, position: int) -> Nodes:
        """The row with slots for the record's texts, as it would be at the top of the list."""
        return tuple(
            _moved(_with_texts(node, [self.pattern(text, record) for text in _texts(node)]), -position * self.pitch)
            for node in _bare(row)
        )

    def fill(self, template: Nodes, record: Record, position: int) -> Nodes:
        values = {_FIRST_SLOT + n: str(record.get(name, "")) for n, name in enumerate(self.texts)}
        return tuple(
            _moved(_with_texts(node, [text.translate(values) for text in _texts(node)]), position * self.pitch)
            for node in template
        )

    def _texts_of(self, row: Nodes) -> dict[str, str]:
        cells, found = _cells(row), dict[str, str]()
        for cell, patterns in self._patterns.items():
            matches = (pattern.fullmatch(cells[cell]) for pattern in patterns) if cell in cells else ()
            if match := next(filter(None, matches), None):
                found = {self.texts[int(slot[1:])]: text for slot, text in match.groupdict().items()} | found
        return {name: found.get(name, "") for name in self.texts}

    def _learn_typed(self, added: Sequence[tuple[Nodes, Mapping[str, str]]]) -> None:
        shown: dict[str, list[bool]] = defaultdict(list)
        for row, fields in added:
            for name, text in fields.items():
                shown[name] += [any(mentions(each, text) for each in _cells(row).values())] if text else []
        self.texts = [name for name, hits in shown.items() if hits and sum(hits) >= 0.8 * len(hits)]
        numeric = [all(NUMBER.fullmatch(fields.get(name) or "0") for _, fields in added) for name in self.texts]
        seen: dict[Cell, Counter[str]] = defaultdict(Counter)
        for row, fields in added:
            for cell, text in _cells(row).items():
                if _SLOT.search(pattern := self.pattern(text, fields)):
                    seen[cell][pattern] += 1

        def usual(cell: Cell) -> str:
            return seen[cell].most_common(1)[0][0]

        # A cell that shows one column alone is read first, and the longest of a cell's patterns is tried first.
        for cell in sorted(seen, key=lambda cell: (len(usual(cell)), -seen[cell].total())):
            kept = [pattern for pattern, count in seen[cell].items() if count > 1 or len(added) < 6]
            if any(
                seen[cell].total() >= 0.5 * len(shown[self.texts[ord(slot) - _FIRST_SLOT]])
                for slot in _SLOT.findall(usual(cell))
            ):
                self._patterns[cell] = [_regex(each, numeric) for each in sorted(kept, key=len, reverse=True)]

    def _learn_others(self, rows: Sequence[Nodes]) -> None:
        """Inner elements come first, since an outer one's name often repeats theirs."""
        cells = [_cells(row) for row in rows]
        for cell in sorted({cell for row in cells for cell in row} - self._patterns.keys(), reverse=True):
            own = [(row, each[cell]) for row, each in zip(rows, cells, strict=True) if cell in each]
            wordings = {self.pattern(text, self._texts_of(row)) for row, text in own}
            if not any(map(_SLOT.search, wordings)) and (regex := _data_regex(cell, wordings, len(self.texts))):
                self.texts.append(self._unused("url" if cell[3] == "url" else cell[1]))
                self._patterns[cell] = [regex]

    def _marks(self, row: Nodes, texts: Mapping[str, str]) -> set[Mark]:
        return {
            (node.role, masked(self.pattern(node.name or node.value or "", texts)), key)
            for node in row
            for key in ("", *(key for key, _ in node.props if key not in _NOT_STATE and node.has(key)))
        }

    def _learn_flags(self, rows: Sequence[Nodes], cases: Sequence[Case]) -> None:
        """Marks that always go together, or never, are one flag."""
        own, stray = Counter[Mark](), Counter[Mark]()
        for case in cases:
            for is_own, changed in self._changed_marks(case):
                (own if is_own and case.gesture.kind != "hover" else stray).update(changed)
        marks = [self._marks(row, self._texts_of(row)) for row in rows]
        lasting = [mark for mark in own if stray[mark] <= own[mark] / 10]
        taken = {(True,) * len(rows)}
        for mark in sorted(lasting, key=lambda mark: (not mark[2], sum(mark in each for each in marks), mark)):
            pattern = tuple((mark in each) == (mark in marks[0]) for each in marks)
            if pattern not in taken:
                taken.add(pattern)
                self.flags[self._unused(mark[2] or _SLOT.sub("", mark[1]).strip() or mark[0])] = mark

    def _changed_marks(self, case: Case) -> Iterator[tuple[bool, set[Mark]]]:
        """For a gesture in a row: of each row that stays, whether it is that one, and the marks that came or went."""
        before = find_rows(self.layout, case.screen)
        after = {tuple(self._texts_of(row).values()): row for row in self.rows(case.after)}
        for place in before if any(case.at in place for place in before) else ():
            row = case.screen.nodes[place.start : place.stop]
            texts = self._texts_of(row)
            later = after.get(tuple(texts.values())) if len(after) == len(self.rows(case.after)) else None
            if later and not is_being_edited(self.layout, row) and not is_being_edited(self.layout, later):
                yield case.at in place, self._marks(row, texts) ^ self._marks(later, texts)

    def _unused(self, name: str) -> str:
        names = (name if n == 1 else f"{name} {n}" for n in range(1, len(self.texts) + len(self.flags) + 2))
        return next(each for each in names if each not in self.texts and each not in self.flags)


def _bare(row: Nodes) -> Nodes:
    """Without the focus, and with one id for all."""
    return tuple(
        node.but(
            id=node.id and f"{node.id.rstrip('0123456789')}0",
            props=tuple(_unfocused(node)) if roles.holds_focus(node) else node.props,
        )
        for node in row
    )


def _unfocused(node: Node) -> Iterator[tuple[str, str]]:
    for key, text in node.props:
        if key not in ("focused", "active"):
            yield key, text
        elif text:
            yield key, text.replace("true", "false").replace("True", "False")


def _texts(node: Node) -> tuple[str, str, str]:
    return node.name, node.value or "", node.get("url") or ""


def _with_texts(node: Node, texts: Sequence[str]) -> Node:
    name, value, url = texts
    props = [(key, repr(url) if key == "url" and url != node.get(key) else text) for key, text in node.props]
    return node.but(name=name, value=None if node.value is None else value, props=tuple(props))


def _moved(node: Node, down: int) -> Node:
    if not down or node.get("box") is None or not (box := node.box):
        return node
    moved = repr((box[0], box[1] + down, *box[2:]))
    return node.but(props=tuple((key, moved if key == "box" else text) for key, text in node.props))


def _cells(row: Nodes) -> dict[Cell, str]:
    cells, uses = {}, Counter[tuple[int, str]]()
    for node in row:
        uses[kind := (node.depth - row[0].depth, node.role)] += 1
        for part, text in zip(("name", "value", "url"), _texts(node), strict=True):
            if text or part == "name":
                cells[*kind, uses[kind], part] = text
    return cells


def _regex(pattern: str, numeric: Sequence[bool]) -> re.Pattern[str]:
    seen: set[int] = set()

    def group(slot: re.Match[str]) -> str:
        if (n := ord(slot[0]) - _FIRST_SLOT) in seen:
            return f"(?P=s{n})"
        seen.add(n)
        return f"(?P<s{n}>{NUMBER.pattern if numeric[n] and len(pattern) > 1 else '.*'})"

    return re.compile(_SLOT.sub(group, re.escape(pattern)), re.DOTALL)


def _data_regex(cell: Cell, wordings: set[str], slot: int) -> re.Pattern[str] | None:
    """Reads what differs between rows in a cell: an id in an address, one number, or all of it. `None` for a flag."""
    in_address = re.compile(rf"[^?]*?(?P<s{slot}>\d+)[^\d?]*(?:\?.*)?")
    ids = {match and match[1] for match in map(in_address.fullmatch, wordings)}
    if cell[3] == "url" and None not in ids and len(ids) > 1:
        return in_address
    numbers = zip(*map(NUMBER.findall, wordings), strict=False)
    varying, text = [n for n, seen in enumerate(numbers) if len(set(seen)) > 1], min(wordings)
    if len(set(map(masked, wordings))) == 1 and len(varying) == 1:
        start, end = list(NUMBER.finditer(text))[varying[0]].span()
        return re.compile(f"{re.escape(text[:start])}(?P<s{slot}>{NUMBER.pattern}){re.escape(text[end:])}")
    return re.compile(f"(?P<s{slot}>.*)", re.DOTALL) if len(wordings) > _MOST_STATES else None
