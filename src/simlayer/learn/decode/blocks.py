"""Finding the structure of replies of several lines: what is always there, what is optional and what repeats.

A region is the same stretch of every reply. It is split at lines that every instance has once, then at lines that some
have once. What remains is a list, whose items are a region in turn, or free text.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from simlayer.learn.decode.alignment import singular
from simlayer.learn.decode.draft import Each, Hole, Node, Text, When, holes_in, lists_in
from simlayer.learn.decode.evidence import Evidence, Row
from simlayer.learn.decode.kinds import Line
from simlayer.learn.decode.templates import template_of

Region = dict[Row, list[Line]]

_SHORT = 8  # lines; a region that is always so short may be sentences in a fixed order


def structure(region: Region, evidence: Evidence) -> list[Node]:
    present = {row: lines for row, lines in region.items() if lines}
    if not present:
        return []
    if len(present) == len(region):
        if places := _one_text(region) or _shared_gap(region) or _required_line(region) or _frame(region):
            return _around(region, places, evidence)
        if found := _blank_instead(region, evidence):
            return found
    if found := _optional_lines(region, evidence):
        return found
    if len(present) < len(region):
        return [When(set(present), structure(present, evidence))]
    return _repeated(region, evidence) or [Text([_whole(region)], multiline=True)]


def _around(region: Region, places: dict[Row, int], evidence: Evidence) -> list[Node]:
    before = structure({row: lines[: places[row]] for row, lines in region.items()}, evidence)
    after = structure({row: lines[places[row] + 1 :] for row, lines in region.items()}, evidence)
    return [*before, template_of({row: lines[places[row]] for row, lines in region.items()}, evidence), *after]


def _whole(region: Region) -> Hole:
    return Hole({row: "\n".join(line.text for line in lines) for row, lines in region.items()})


def _blank_instead(region: Region, evidence: Evidence) -> list[Node] | None:
    """A blank line stands where other instances have all their lines, or their last."""
    blank = {row for row, lines in region.items() if not lines[-1].text}
    rest = {row: lines for row, lines in region.items() if row not in blank}
    if not blank or not rest:
        return None
    if all(len(region[row]) == 1 for row in blank):
        return [When(set(rest), structure(rest, evidence), [Text([])])]
    last = {row: lines[-1:] for row, lines in rest.items()}
    if all(len(lines) == 1 or not lines[-2].text for lines in region.values()):
        above = structure({row: lines[:-1] for row, lines in region.items()}, evidence)
        return [*above, When(set(rest), structure(last, evidence), [Text([])])]
    return None


def _one_text(region: Region) -> dict[Row, int] | None:
    """One line of free text, which in some instances happens to begin like a label."""
    roles = Counter(lines[0].role if len(lines) == 1 else "several" for lines in region.values())
    is_text = roles.keys() <= {"plain", "field", "heading"} and 2 * roles["plain"] > len(region)
    return dict.fromkeys(region, 0) if is_text else None


def _shared_gap(region: Region) -> dict[Row, int] | None:
    for side in (0, -1):
        edges = {lines[side] for lines in region.values()}
        if len(edges) == 1 and edges.pop().role == "gap":
            return {row: side % len(lines) for row, lines in region.items()}
    return None


def _singles(region: Region) -> dict[str, dict[Row, int]]:
    """Where each kind of line stands that no instance has twice, and that is not part of a list."""
    places: dict[str, dict[Row, int]] = {}
    listed: set[str] = set()
    for lines in region.values():
        counts = Counter(line.kind for line in lines)
        listed.update(line.kind for line in lines if counts[line.kind] > 1 or line.role == "item")
    for row, lines in region.items():
        repeats = [at for at, line in enumerate(lines) if line.is_labelled and line.kind in listed]
        start, stop = (repeats[0], repeats[-1]) if repeats else (0, -1)
        while repeats and stop + 1 < len(lines) and lines[stop].role == lines[stop + 1].role == "field":
            if lines[stop + 1].margin != lines[stop].margin:
                break
            stop += 1
        for at, line in enumerate(lines):
            places.setdefault(line.kind, {})[row] = at
            if start < at <= stop:
                listed.add(line.kind)
    return {kind: found for kind, found in places.items() if kind not in listed}


def _required_line(region: Region) -> dict[Row, int] | None:
    """Where a line stands that every instance has once. One with a label is the safest."""
    row, lines = next(iter(region.items()))
    found = [places for places in _singles(region).values() if len(places) == len(region)]
    found = [places for places in found if lines[places[row]].text.strip()]
    return min(found, key=lambda places: not lines[places[row]].is_labelled, default=None)


def _frame(region: Region) -> dict[Row, int] | None:
    """A first or last line with no label, whose wording sets it apart from the lines beside it."""

    def words(line: Line) -> set[str]:
        return set(map(singular, re.findall(r"\b[^\W\d]+\b", line.text[:200])))

    def marks(line: Line) -> str:
        return re.sub(r"[\w ]+", "", line.text[:200])

    lengths = {len(lines) for lines in region.values()}
    for side in (0, -1):
        edges = [lines[side] for lines in region.values()]
        others = [line for lines in region.values() for line in (lines[:-1] if side else lines[1:])]
        shared = set.intersection(*map(words, edges)).difference(*map(words, others[:200]))
        alike = sum(marks(line) == marks(edges[0]) for line in others)
        stands_out = 4 * alike < len(others) if len(lengths) > 1 else max(lengths) <= _SHORT
        if shared and stands_out and all(line.role == "plain" for line in edges):
            return {row: side % len(lines) for row, lines in region.items()}
    return None


def _optional_lines(region: Region, evidence: Evidence) -> list[Node] | None:
    """Cut each instance before each line that only some have. A section runs from there to the next cut."""
    singles = {kind: places for kind, places in _singles(region).items() if len(places) < len(region)}
    for lines in region.values():
        content = [line for line in lines if line.role != "gap"]
        bodies = [b for a, b in pairwise(content) if a.role == "heading" and a.kind in singles and not b.is_labelled]
        for line in [*bodies, *_inside_elements(lines), *(line for line in lines if line.role == "gap")]:
            singles.pop(line.kind, None)
    if not singles:
        return None
    starts = {kind: _with_gaps_before(region, places) for kind, places in singles.items()}
    shared = {line.kind for row, lines in region.items() for line in lines[: _first(starts, row)] if line.role != "gap"}
    for kind, places in singles.items():  # a line above a list that is there without it too
        if not any(starts[kind].values()) and any(line.kind in shared for row in places for line in region[row]):
            cuts = {row: _after_gaps(region[row], at + 1) for row, at in places.items()}
            above = When(set(cuts), structure({row: region[row][:cut] for row, cut in cuts.items()}, evidence))
            return [above, *structure({row: lines[cuts.get(row, 0) :] for row, lines in region.items()}, evidence)]
    order: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(singles, ()))
    sections: dict[str, Region] = {kind: {} for kind in singles}
    for row, lines in region.items():
        own = sorted((places[row], kind) for kind, places in starts.items() if row in places)
        for (start, kind), stop in zip(own, [*(at for at, _ in own[1:]), len(lines)], strict=False):
            sections[kind][row] = lines[start:stop]
        for (_, kind), (_, following) in pairwise(own):
            order.add(following, kind)
    try:
        kinds = list(order.static_order())
    except CycleError:
        return None
    lead = structure({row: lines[: _first(starts, row)] for row, lines in region.items()}, evidence)
    optional = [When(set(sections[kind]), structure(sections[kind], evidence)) for kind in kinds]
    return _with_alternatives([*lead, *optional], set(region))


def _inside_elements(lines: list[Line]) -> Iterator[Line]:
    """The lines of XML that follow an opening tag among `lines`, up to and with its closing tag."""
    depth = 0
    for line in lines:
        if depth > 0:
            yield line
        if line.role == "tag" and not line.text.endswith(("/>", "?>")):
            depth = max(0, depth + line.text.count("<") - 2 * line.text.count("</"))


def _first(starts: dict[str, dict[Row, int]], row: Row) -> int | None:
    return min((places[row] for places in starts.values() if row in places), default=None)


def _after_gaps(lines: list[Line], at: int) -> int:
    return next((index for index in range(at, len(lines)) if lines[index].role != "gap"), len(lines))


def _with_gaps_before(region: Region, places: dict[Row, int]) -> dict[Row, int]:
    while all(at and region[row][at - 1].role == "gap" for row, at in places.items()):
        places = {row: at - 1 for row, at in places.items()}
    return places


def _with_alternatives(nodes: list[Node], rows: set[Row]) -> list[Node]:
    """Wording that stands exactly where a section is missing, such as `No items.`, becomes its `otherwise`."""
    optional = [node for node in nodes if isinstance(node, When)]
    for wording in filter(lambda node: is_wording(node.lines), optional):
        for other in optional:
            if other.rows == rows - wording.rows and not other.otherwise and not is_wording(other.lines):
                other.otherwise = wording.lines
                nodes.remove(wording)
                break
    return nodes


def is_wording(nodes: Sequence[Node]) -> bool:
    """Whether the lines show no data but the call's arguments."""
    holes = holes_in(nodes)
    return not lists_in(nodes) and all(text in row.arguments for hole in holes for row, text in hole.cells.items())


def _repeated(region: Region, evidence: Evidence) -> list[Node] | None:
    """A list, each of whose items starts with the same kind of line."""
    first = next(iter(region.values()))[0]
    if all(len(lines) == 1 for lines in region.values()) and any(lines[0].role != "item" for lines in region.values()):
        return _around(region, dict.fromkeys(region, 0), evidence)
    if first.role == "gap" or any(lines[0].kind != first.kind for lines in region.values()):
        return None
    # Items of several plain lines can only be told apart by the gaps between them.
    after_gap = [b.kind for lines in region.values() for a, b in pairwise(lines) if not a.text and b.role != "gap"]
    by_gaps = first.role == "plain" and not first.kind and set(after_gap) == {first.kind}
    items: Region = {}
    sizes: dict[Row, int] = {}
    gaps: set[tuple[Line, ...]] = set()
    for row, lines in region.items():
        starts = [at for at, line in enumerate(lines) if line.kind == first.kind]
        starts = [at for at in starts if not by_gaps or not at or lines[at - 1].role == "gap"]
        sizes[row] = len(starts)
        for position, (start, stop) in enumerate(pairwise([*starts, len(lines)]), 1):
            end = stop
            while stop < len(lines) and lines[end - 1].role == "gap":
                end -= 1
            gaps.update([tuple(lines[end:stop])] if stop < len(lines) else [])
            items[Row(row.arguments, row, position)] = lines[start:end]
    if len(gaps) > 1:
        return None
    lines_of_item = _around(items, dict.fromkeys(items, 0), evidence)
    # Plain lines with no template are one text, unless each was stored by itself.
    texts = [line.text for lines in items.values() for line in lines if not line.kind]
    is_bare = len(texts) == sum(line.role != "gap" for lines in items.values() for line in lines)
    is_bare = is_bare and (len(holes_in(lines_of_item[:1])) < 2 or len({len(lines) for lines in items.values()}) > 1)
    if is_bare and 2 * sum(text in evidence.strings for text in texts) < len(texts):
        if by_gaps or 2 * sum(text.endswith((".", "?", "!")) for text in texts) > len(texts):
            return None
    return [Each(sizes, lines_of_item, [line.text for gap in gaps for line in gap])]
