"""A recorded change as an edit of the tree, and the same edit made on another screen."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from urllib.parse import parse_qsl, urlencode

from msgspec import Struct

from simlayer.domains.gui import align, roles
from simlayer.domains.gui.align import Nodes, Pairs
from simlayer.domains.gui.local import ScreenConventions, find_focused, last_holder
from simlayer.domains.gui.rewrite import ActionTexts, Glossary, Rewrite, apply_rewrite, rewrites
from simlayer.domains.gui.tree import end_of, parents
from simlayer.formats.screen import Node

_ROW = 12  # the most elements that a row has
_TOGGLED = ("checked", "pressed")

Slot = tuple[str, str]  # a role, and "name" or "value"
Choose = Callable[[Slot, tuple[Rewrite, ...]], Rewrite]


class Edit(Struct, frozen=True):
    """From `start` to `end`, which carry no focus: where that goes is kept apart."""

    start: Nodes
    end: Nodes
    target: int | None  # in `start`
    kept: Pairs
    texts: dict[tuple[int, str], tuple[Rewrite, ...]]  # by position in `start` and "name" or "value"
    focus: tuple[int, ...] | None  # positions in `end`; `None` if it stays where it is in `start`
    refocuses: bool  # whether the focus goes back to where it last was
    whole: bool  # whether it replaces the page

    def slots(self) -> Iterator[tuple[Slot, tuple[Rewrite, ...]]]:
        return (((self.start[at].role, part), ways) for (at, part), ways in self.texts.items())

    def outline(self, choose: Choose) -> Hashable:
        """Equal for edits that do the same kind of thing."""
        stay = set(self.kept.values())
        gone = {node.role for at, node in enumerate(self.start) if at not in self.kept}
        come = {node.role for at, node in enumerate(self.end) if at not in stay}
        props = {key for i, j in self.kept.items() for key, _ in set(self.start[i].props) ^ set(self.end[j].props)}
        texts = {choose(slot, ways) for slot, ways in self.slots()}
        focus = self.refocuses or (self.focus and self.end[self.focus[0]].role)
        return frozenset(gone), frozenset(come), frozenset(props), frozenset(texts if len(texts) < 3 else ()), focus


class EditResult(Struct, frozen=True):
    """The nodes of a screen after an edit, and which of them are new or renamed."""

    nodes: Nodes
    new: frozenset[int] = frozenset()  # the positions of the elements that came from the recording
    renamed: frozenset[int] = frozenset()  # and of those that stayed and took a text from it


def derive(
    conventions: ScreenConventions,
    start: Nodes,
    end: Nodes,
    target: int | None,
    given: ActionTexts,
    marks: Sequence[str],
    *,
    whole: bool,
) -> Edit:
    """The edit that turns `start` into `end`. `marks` name the elements that have had the focus."""
    had, has = find_focused(start), find_focused(end)
    start, end = conventions.focusing(start, ()), conventions.focusing(end, ())
    kept = align.changed_into(start, end)
    if whole:
        kept = {i: j for i, j in kept.items() if start[i].name == end[j].name}
    texts = {
        (i, part): tuple(rewrites(old, new, given))
        for i, j in kept.items()
        for part in ("name", "value")
        if (old := getattr(start[i], part) or "") != (new := getattr(end[j], part) or "")
    }
    stays = [kept.get(at) for at in had] == has and not whole
    refocuses = not stays and bool(has) and has == last_holder(end, marks)
    return Edit(start, end, target, kept, texts, None if stays else tuple(has), refocuses, whole)


class EditTransfer:
    """One edit, laid over a screen that resembles the one it was recorded on."""

    def __init__(
        self, conventions: ScreenConventions, edit: Edit, nodes: Nodes, target: int | None, marks: Sequence[str]
    ) -> None:
        self._marks = marks
        self._conventions, self._edit, self._had = conventions, edit, find_focused(nodes)
        self._nodes = conventions.focusing(nodes, ())
        self._plain = align.counterparts(edit.start, self._nodes)
        self._row: Pairs = {}
        if edit.target is not None and target is not None:
            self._row = align.around(edit.start, self._nodes, edit.target, target)
        taken = set(self._row.values())
        self._pairs = {i: j for i, j in self._plain.items() if j not in taken} | self._row
        # The two rows change places, so that what the recording did to the other row is done too.
        displaced = {j: i for i, j in self._plain.items() if j in taken and i not in self._row}
        self._pairs |= {
            displaced[j]: self._plain[i] for i, j in self._row.items() if j in displaced and i in self._plain
        }

    def glossary(self, typed: Mapping[str, str]) -> Glossary:
        """What this screen says where the recorded one said something else. `typed` counts over the rest."""
        edit = self._edit
        elsewhere = {i: j for i, j in self._plain.items() if i in edit.kept or not edit.whole}
        row = {i: self._plain[i] for i in _row_of(edit.start, edit.target) if i in self._plain} | self._row
        beside = {was: now for was, now in self._words(row).items() if was not in typed}
        return Glossary({**self._words(elsewhere), **typed}, beside)

    def _words(self, pairs: Pairs) -> dict[str, str]:
        nodes = [(self._edit.start[i], self._nodes[j]) for i, j in pairs.items()]
        texts = [pair for old, new in nodes for pair in ((old.name, new.name), (old.value, new.value))]
        texts.sort(key=lambda pair: pair[0] == pair[1])  # a text that is the same somewhere stands for itself
        return {was: now for was, now in texts if was and now}

    def make(self, given: ActionTexts, glossary: Glossary, choose: Choose) -> EditResult:
        edit = self._edit
        if edit.whole:
            rows = [(self._copy(node, glossary), at, True) for at, node in enumerate(edit.end)]
            for i, at in edit.kept.items():
                if i in self._plain and (own := self._nodes[self._plain[i]]).name == edit.start[i].name:
                    stays = edit.start[i].id == edit.end[at].id
                    node = self._altered(own, i, given, glossary, choose)
                    rows[at] = node.but(id=own.id if stays else edit.end[at].id), at, not stays
            return self._finish(rows, [])
        source = {j: i for i, j in self._pairs.items()}
        gone, blocks = self._gone(source), self._blocks(glossary)
        rows, had = list(blocks.get(0, ())), []
        for at, node in enumerate(self._nodes):
            if at not in gone:
                if (twin := source.get(at, -1)) in edit.kept:
                    node = self._altered(node, twin, given, glossary, choose)
                had += [len(rows)] * (at in self._had)
                rows.append((node, edit.kept.get(twin, -1), False))
            rows += blocks.get(at + 1, ())
        return self._finish(rows, had)

    def _finish(self, rows: list[tuple[Node, int, bool]], had: list[int]) -> EditResult:
        """Each row has a node, the position of its counterpart in the edit's end, and whether it is new."""
        wanted = self._edit.focus
        focus = had if wanted is None else [at for at, row in enumerate(rows) if row[1] in wanted]
        plain = [row[0] for row in rows]
        if self._edit.refocuses:
            focus = last_holder(plain, self._marks) or focus
        retitled = {self._edit.kept[i] for i, _ in self._edit.texts}
        return EditResult(
            self._conventions.focusing(plain, focus),
            frozenset(at for at, row in enumerate(rows) if row[2]),
            frozenset(at for at, row in enumerate(rows) if row[1] in retitled and not roles.is_field(row[0])),
        )

    def _gone(self, source: Mapping[int, int]) -> set[int]:
        """The positions that the edit removes.

        An element that the recorded screen lacks goes if its parent does, or if all paired siblings of its role do.
        """
        above, kept = parents(self._nodes), self._edit.kept
        fates: dict[tuple[int, str], list[bool]] = {}
        for at, i in source.items():
            fates.setdefault((above[at], self._nodes[at].role), []).append(i not in kept)
        gone: set[int] = set()
        for at, node in enumerate(self._nodes):
            fate = fates.get((above[at], node.role), [])
            if above[at] in gone or (source[at] not in kept if at in source else len(fate) > 1 and all(fate)):
                gone.add(at)
        return gone

    def _blocks(self, glossary: Glossary) -> dict[int, list[tuple[Node, int, bool]]]:
        """The new elements, by the position before which they go."""
        edit, came_from = self._edit, {j: i for i, j in self._edit.kept.items()}
        blocks: dict[int, list[tuple[Node, int, bool]]] = {}
        anchor, place, shift = -1, None, 0
        for at, node in enumerate(edit.end):
            if at in came_from:
                anchor, place = came_from[at], None
                continue
            if place is None:
                place, shift = self._place(anchor, node.depth)
            copy = self._copy(node, glossary).but(depth=max(0, node.depth + shift))
            blocks.setdefault(place, []).append((copy, at, True))
        return blocks

    def _place(self, anchor: int, depth: int) -> tuple[int, int]:
        """Where a block goes that followed `anchor`, and how much deeper it lies there."""
        start, nodes = self._edit.start, self._nodes
        in_row = anchor in self._row and depth >= min(start[i].depth for i in self._row)
        pairs = self._row if in_row else self._plain
        anchor = next((i for i in range(anchor, -1, -1) if i in pairs), -1)
        if anchor < 0:
            return 0, 0
        shift = nodes[pairs[anchor]].depth - start[anchor].depth
        at, known = pairs[anchor] + 1, set(self._plain.values())
        first_child = depth > start[anchor].depth and end_of(start, anchor) > anchor + 1
        while at < len(nodes) and not first_child and nodes[at].depth >= depth + shift + (in_row or at in known):
            at += 1
        return at, shift

    def _copy(self, node: Node, glossary: Glossary) -> Node:
        node = self._addressed(node, glossary)
        value = node.value and (glossary.translate(node.value) or self._conventions.blank)
        return node.but(name=node.name if node.role == "option" else glossary.translate(node.name), value=value)

    def _altered(self, node: Node, i: int, given: ActionTexts, glossary: Glossary, choose: Choose) -> Node:
        old, new = self._edit.start[i], self._edit.end[self._edit.kept[i]]
        for part in ("name", "value"):
            if ways := self._edit.texts.get((i, part)):
                text = apply_rewrite(choose((old.role, part), ways), getattr(node, part) or "", given, glossary)
                text = text or (getattr(new, part) and "")
                node = node.but(name=text) if part == "name" else self._conventions.holding(node, text)
        if old.props == new.props:
            return node
        was, now = dict(old.props), dict(new.props)
        for key in was | now:
            if was.get(key) == now.get(key):
                continue
            if i == self._edit.target and old.has(key) != new.has(key) == node.has(key) and key in _TOGGLED:
                node = self._conventions.put(node, key, was.get(key))
            else:
                node = self._conventions.put(node, key, now.get(key))
        return node if was.get("url") == now.get("url") else self._addressed(node, glossary)

    def _addressed(self, node: Node, glossary: Glossary) -> Node:
        """The node with this episode's texts in its URL: an id in the path, and what a form put in the query."""
        path, mark, query = (node.get("url") or "").partition("?")
        pairs = parse_qsl(query, keep_blank_values=True)
        own = [(key, glossary.translate(value)) for key, value in pairs]
        url = "/".join(glossary.translate(part) if part.isdecimal() else part for part in path.split("/"))
        url += mark + (query if own == pairs else urlencode(own))
        return node if url == (node.get("url") or "") else self._conventions.put(node, "url", repr(url))


def _row_of(nodes: Nodes, at: int | None) -> range:
    """The largest small part of the screen around an element."""
    above = parents(nodes)
    while at is not None and above[at] > 0 and end_of(nodes, above[at]) - above[at] <= _ROW:
        at = above[at]
    return range(0) if at is None else range(at, end_of(nodes, at))
