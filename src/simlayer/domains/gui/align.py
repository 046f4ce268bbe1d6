"""Which element of one screen is which of another, by role, name and structure."""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from itertools import pairwise

from rapidfuzz.distance import LCSseq

from simlayer.domains.gui.tree import end_of, parents
from simlayer.formats.screen import Node

Nodes = tuple[Node, ...]
Pairs = dict[int, int]


class _Tree:
    """A screen's elements by parent, with keys for matching them, from the strictest to the loosest."""

    def __init__(self, nodes: Nodes) -> None:
        self.nodes = nodes
        self.children: dict[int, list[int]] = {at: [] for at in range(-1, len(nodes))}
        for at, parent in enumerate(parents(nodes)):
            self.children[parent].append(at)
        contents, self.labels = [0] * len(nodes), [""] * len(nodes)
        for at, node in reversed(list(enumerate(nodes))):
            below = self.children[at]
            contents[at] = hash((node.role, node.name, node.value, *(contents[child] for child in below)))
            self.labels[at] = node.name or next(filter(None, (self.labels[child] for child in below)), "")
        self.keys: list[Sequence[Hashable]] = [
            [(content, node.id) for content, node in zip(contents, nodes, strict=True)],  # tells twins apart
            contents,
            [(node.role, label) for node, label in zip(nodes, self.labels, strict=True)],
            [(node.role, bool(self.children[at])) for at, node in enumerate(nodes)],
            [node.role for node in nodes],
        ]


_tree = lru_cache(maxsize=256)(_Tree)
_BY_NAME = 3  # how many of the keys include a name


def changed_into(old: Nodes, new: Nodes) -> Pairs:
    """Pairs the elements of one screen before and after an action, by their positions.

    Where elements were also added or removed, one with a new name is paired only if the names are similar.
    """
    return _matched(_tree(old), _tree(new), lenient=False)


@lru_cache(maxsize=256)
def counterparts(one: Nodes, other: Nodes) -> Pairs:
    """Pairs the elements of two screens by structure, whatever their texts. Do not change the cached result."""
    if [(node.depth, node.role) for node in one] == [(node.depth, node.role) for node in other]:
        return {at: at for at in range(len(one))}
    return _matched(_tree(one), _tree(other), lenient=True)


def around(one: Nodes, other: Nodes, mine: int, theirs: int) -> Pairs:
    """Pairs `mine` with `theirs`, and the rest of their rows likewise, as for buttons in two rows of a list."""
    pairs, target = counterparts(one, other), {mine: theirs}
    if pairs.get(mine) == theirs:
        return target
    up, over = parents(one), parents(other)
    while up[mine] >= 0 and over[theirs] >= 0 and pairs.get(up[mine]) != over[theirs]:
        if one[up[mine]].role != other[over[theirs]].role:
            break
        mine, theirs = up[mine], over[theirs]
    shift = other[theirs].depth - one[mine].depth
    row = tuple(node.but(depth=node.depth + shift) for node in one[mine : end_of(one, mine)])
    found = counterparts(row, other[theirs : end_of(other, theirs)])
    return {mine + i: theirs + j for i, j in found.items() if theirs + j not in target.values()} | target


def likeness(one: Sequence[Node], other: Sequence[Node]) -> float:
    """The share of two screens' elements that have a namesake in the other."""
    a, b = ({(node.role, node.name) for node in nodes} for nodes in (one, other))
    return 2 * len(a & b) / (len(a) + len(b) or 1)


def _matched(one: _Tree, other: _Tree, *, lenient: bool) -> Pairs:
    """Pairs siblings by the strictest key first, then those left between by looser keys, level by level."""
    pairs: Pairs = {}
    waiting = [(one.children[-1], other.children[-1], 0)]
    while waiting:
        left, right, level = waiting.pop()
        if not left or not right or level == len(one.keys):
            continue
        found = _common([one.keys[level][at] for at in left], [other.keys[level][at] for at in right])
        if level >= _BY_NAME and not lenient and not len(left) == len(right) == len(found):
            found = [(i, j) for i, j in found if _is_similar(one, left[i], other, right[j])]
        for i, j in found:
            pairs[left[i]] = right[j]
            waiting.append((one.children[left[i]], other.children[right[j]], 0))
        for (i, j), (k, m) in pairwise([(-1, -1), *found, (len(left), len(right))]):
            waiting.append((left[i + 1 : k], right[j + 1 : m], level + 1))
    return dict(sorted(pairs.items()))


def _common(one: Sequence[Hashable], other: Sequence[Hashable]) -> list[tuple[int, int]]:
    """The positions of a longest common subsequence."""
    codes: dict[Hashable, int] = {}
    a, b = ([codes.setdefault(key, len(codes)) for key in keys] for keys in (one, other))
    return [(run.a + n, run.b + n) for run in LCSseq.editops(a, b).as_matching_blocks() for n in range(run.size)]


def _is_similar(one: _Tree, i: int, other: _Tree, j: int) -> bool:
    """Whether two elements of one role are probably the same: containers with one id, roots, or similar in name."""
    holds = bool(one.children[i] or other.children[j]) and one.nodes[i].id == other.nodes[j].id
    return holds or not one.nodes[i].depth or LCSseq.normalized_similarity(one.labels[i], other.labels[j]) > 0.6
