"""Where a list's rows are on a screen. They are found by the texts that agents typed and then saw listed."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from simlayer.domains.gui import roles
from simlayer.domains.gui.align import Nodes
from simlayer.domains.gui.cases import Case
from simlayer.domains.gui.lists.effects import NUMBER
from simlayer.domains.gui.rewrite import mentions
from simlayer.domains.gui.tree import Screen, end_of, parents
from simlayer.domains.gui.visit import text_of
from simlayer.formats.screen import Node

# Stands for all the rows in a frame, which is a screen without them.
PLACEHOLDER: Final = Node("rows", "the rows of the list", props=(("clickable", ""),))

_ROW_ROLES = ("listitem", "row", "tablerow", "article", "treeitem")
_FEWEST_ITEMS = 3  # typed and then listed, for the recordings to show a list
_MOST_SIBLINGS = 12  # in one row

Path = tuple[str, ...]
Part = tuple[int, str, str]  # a depth within a row, a role, and a name or none
Sighting = tuple[Screen, list[int]]  # a screen, and the positions of typed texts on it


class Layout(Struct, frozen=True, cache_hash=True):
    """What rows look like. A row is one element with its children, or a run of siblings where nothing groups them."""

    key: str  # the name of the field whose text makes an item
    path: Path  # the roles of the rows' ancestors
    head: str  # the role of a row's first element
    siblings: int
    core: frozenset[Part]  # what every row has, unless it is being edited
    extras: frozenset[Part] = frozenset()  # siblings that follow only some rows
    fixed: frozenset[tuple[Part, ...]] = frozenset()  # what looks like a row and is the program's own, such as a menu


@lru_cache(maxsize=4096)
def find_rows(layout: Layout, screen: Screen) -> tuple[range, ...]:
    """The positions of each row's elements."""
    return tuple(row for row in _candidates(layout, screen) if _wording(screen.nodes, row) not in layout.fixed)


@lru_cache(maxsize=4096)
def frame_of(layout: Layout, screen: Screen) -> Screen:
    """The screen with `PLACEHOLDER` for its rows. It has the focus if they have."""
    if not (rows := find_rows(layout, screen)):
        return screen
    nodes, inside = screen.nodes, {at for row in rows for at in row}
    focus = [prop for at in inside if roles.holds_focus(nodes[at]) for prop in nodes[at].props]
    props = tuple(prop for prop in focus if prop[0] in ("focused", "active"))[:1]
    mark = PLACEHOLDER.but(depth=nodes[rows[0].start].depth, props=(*PLACEHOLDER.props, *props))
    return screen.showing(
        mark if at == rows[0].start else node
        for at, node in enumerate(nodes)
        if at == rows[0].start or at not in inside
    )


def is_being_edited(layout: Layout, row: Nodes) -> bool:
    """Whether a field has taken the place of the row's usual elements."""
    return not layout.core <= _parts(row)


def masked(text: str | None) -> str:
    return NUMBER.sub("#", text or "")


@lru_cache(maxsize=4096)
def paths(screen: Screen) -> list[Path]:
    """The roles of each element's ancestors."""
    found: list[Path] = []
    for parent in parents(screen.nodes):
        found.append(() if parent < 0 else (*found[parent], screen.nodes[parent].role))
    return found


def learn_layout(episodes: Sequence[Sequence[Case]]) -> Layout | None:
    """The layout of the list that shows the most typed texts side by side, if there is one."""
    sightings: dict[tuple[str, Path], list[Sighting]] = defaultdict(list)
    listed: dict[tuple[str, Path], dict[tuple[int, str], int]] = defaultdict(dict)
    for case, name, texts in _typed_so_far(episodes):
        for path, places in _places(case.after, texts).items():
            sightings[name, path].append((case.after, sorted(places.values())))
            for text, at in places.items() if len(places) > 1 or _row_level(path) is not None else ():
                # A text counts more beside others, and where it is all that its element says.
                weight = 2 * min(len(places), 2) + (text_of(case.after.nodes[at]) == text)
                listed[name, path][case.episode, text] = max(weight, listed[name, path].get((case.episode, text), 0))
    best = max(listed, key=lambda place: (sum(listed[place].values()), len(sightings[place])), default=None)
    if best is None or len(listed[best]) < _FEWEST_ITEMS:
        return None
    layout = _from_sightings(best[0], best[1], sightings[best])
    return layout and replace(layout, fixed=frozenset(_fixed(layout, sightings[best])))


def _typed_so_far(episodes: Sequence[Sequence[Case]]) -> Iterator[tuple[Case, str, set[str]]]:
    for cases in episodes:
        typed: dict[str, set[str]] = defaultdict(set)
        for case in cases:
            for name, text in case.visit.fields.items():
                if isinstance(text, str) and text.strip() in case.visit.typed:
                    typed[name].add(text.strip())
            yield from ((case, name, texts) for name, texts in typed.items())


def _places(screen: Screen, texts: set[str]) -> dict[Path, dict[str, int]]:
    """Where the screen shows these texts outside its fields, by the roles down to each element."""
    found: dict[Path, dict[str, int]] = defaultdict(dict)
    for at, (node, path) in enumerate(zip(screen.nodes, paths(screen), strict=True)):
        said = [text for text in texts if mentions(node.name, text) or mentions(node.value, text)]
        if said and not roles.is_field(node) and not (path and roles.is_field(Node(path[-1]))):
            found[*path, node.role].setdefault(max(sorted(said), key=len), at)
    return found


def _from_sightings(key: str, path: Path, sightings: Sequence[Sighting]) -> Layout | None:
    """Two items part at the list's own element. How far apart they are there is the length of a row."""
    gaps: Counter[tuple[int, int]] = Counter()
    for screen, places in sightings:
        for one, other in pairwise(_line_of(screen, at) for at in places):
            level = next(level for level, (a, b) in enumerate(zip(one, other, strict=True)) if a != b)
            siblings = _siblings(screen, one[level])
            gaps[level, siblings.index(other[level]) - siblings.index(one[level])] += 1
    gaps = gaps or Counter({(_row_level(path) or 0, 1): 1})
    level = gaps.most_common(1)[0][0][0]
    common = [gap for (at, gap), count in gaps.items() if at == level and 8 * count >= max(gaps.values())]
    if (length := min(common)) > _MOST_SIBLINGS:
        return None
    anchors = [(screen, _line_of(screen, at)[level]) for screen, places in sightings for at in places]
    # The text may stand anywhere in a run of siblings. At the right offset, the first and last rows are like the rest.
    options = [[_run(screen, at, offset, length) for screen, at in anchors] for offset in range(length)]
    rows = max(options, key=lambda rows: len(_shared(rows)))
    if not (core := _shared(rows)):
        return None
    head = Counter(row[0].role for row in rows if row).most_common(1)[0][0]
    # Names tell a run from its neighbours. An element with children needs none, and they may change with its state.
    layout = Layout(key, path[:level], head, length, frozenset(part for part in core if length > 1 or not part[2]))
    between = (
        screen.nodes[at]
        for screen, _ in sightings
        for one, other in pairwise(_candidates(layout, screen))
        if other.start - one.stop <= 2 and _parents(screen)[one.start] == _parents(screen)[other.start]
        for at in range(one.stop, other.start)
    )
    return replace(layout, extras=frozenset((0, node.role, text_of(node)) for node in between))


def _row_level(path: Path) -> int | None:
    """Where the roles themselves name a row, which tells it even if no episode added two items."""
    return max((level for level, role in enumerate(path) if roles.kind(Node(role)) in _ROW_ROLES), default=None)


def _line_of(screen: Screen, at: int) -> list[int]:
    """The positions of an element's ancestors from the top, and its own."""
    above, line = _parents(screen), [at]
    while above[line[0]] >= 0:
        line.insert(0, above[line[0]])
    return line


@lru_cache(maxsize=4096)
def _parents(screen: Screen) -> list[int]:
    return parents(screen.nodes)


def _siblings(screen: Screen, at: int) -> list[int]:
    above = _parents(screen)
    return [other for other, parent in enumerate(above) if parent == above[at]]


def _run(screen: Screen, at: int, offset: int, length: int) -> Nodes:
    siblings = _siblings(screen, at)
    first = siblings.index(at) - offset
    if first < 0 or first + length > len(siblings):
        return ()
    return screen.nodes[siblings[first] : end_of(screen.nodes, siblings[first + length - 1])]


def _parts(row: Nodes) -> set[Part]:
    return {(node.depth - row[0].depth, node.role, name) for node in row for name in ("", text_of(node))}


def _shared(rows: Sequence[Nodes]) -> set[Part]:
    """What nearly all of the rows have. A typed text may also stand somewhere that is no row."""
    counts = Counter(part for row in rows for part in _parts(row))
    return {part for part, count in counts.items() if count >= 0.97 * len(rows)}


def _candidates(layout: Layout, screen: Screen) -> Iterator[range]:
    nodes, free = screen.nodes, 0
    for at, path in enumerate(paths(screen)):
        if at < free or path != layout.path or nodes[at].role != layout.head:
            continue
        row = _run(screen, at, 0, layout.siblings)
        holds_text = layout.siblings == 1 and any(roles.is_field(node) and node.value for node in row[1:])
        holds_focus = layout.siblings == 1 and any(roles.is_field(n) and roles.holds_focus(n) for n in row[1:])
        if row and (layout.core <= _parts(row) or holds_text or holds_focus):
            free = at + len(row)
            while free < len(nodes) and (nodes[free].depth - row[0].depth, nodes[free].role, text_of(nodes[free])) in (
                layout.extras
            ):
                free = end_of(nodes, free)
            yield range(at, free)


def _wording(nodes: Nodes, row: range) -> tuple[Part, ...]:
    return tuple((0, nodes[at].role, masked(text_of(nodes[at]))) for at in row)


def _fixed(layout: Layout, sightings: Sequence[Sighting]) -> Iterator[tuple[Part, ...]]:
    """What looks like a row, and always stands apart from the rows with typed texts."""
    apart: Mapping[bool, set[tuple[Part, ...]]] = {True: set(), False: set()}
    for screen, places in sightings:
        blocks: list[list[range]] = []
        for row in _candidates(layout, screen):
            if blocks and blocks[-1][-1].stop == row.start:
                blocks[-1].append(row)
            else:
                blocks.append([row])
        for block in blocks:
            has_typed = any(at in row for row in block for at in places)
            apart[not has_typed].update(_wording(screen.nodes, row) for row in block)
    return iter(apart[True] - apart[False])
