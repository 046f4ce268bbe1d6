"""Which element of one screen is which of another. Ids play no part, since they change."""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from itertools import pairwise

from rapidfuzz.distance import LCSseq

from simlayer.core.screen import Node
from simlayer.domains.gui.tree import end_of, parents

Nodes = tuple[Node, ...]
Pairs = dict[int, int]

_KEYS: tuple[Callable[[Node], Hashable], ...] = (
    lambda node: (node.depth, node.role, node.name),
    lambda node: (node.depth, node.role),
)


def changed_into(old: Nodes, new: Nodes) -> Pairs:
    """For one screen before and after an action. An element was renamed only if nothing came or went beside it."""
    pairs = _common(old, new, range(len(old)), range(len(new)), _KEYS[0])
    for left, right in _gaps(pairs, len(old), len(new)):
        found = _common(old, new, left, right, _KEYS[1])
        if len(left) == len(right) == len(found):
            pairs |= found
        else:
            pairs |= {i: j for i, j in found.items() if _akin(old[i], new[j])}
    return _tidy(old, new, pairs)


@lru_cache(maxsize=2048)
def counterparts(one: Nodes, other: Nodes) -> Pairs:
    """For two screens that are built alike, whatever they say. The result is shared, and must not be changed."""
    if len(one) == len(other) and all(_KEYS[1](a) == _KEYS[1](b) for a, b in zip(one, other, strict=True)):
        return {at: at for at in range(len(one))}
    pairs = _common(one, other, range(len(one)), range(len(other)), _KEYS[0])
    for left, right in _gaps(pairs, len(one), len(other)):
        pairs |= _common(one, other, left, right, _KEYS[1])
    return pairs


def around(one: Nodes, other: Nodes, mine: int, theirs: int) -> Pairs:
    """Counterparts within the rows of two elements that play the same part, such as buttons in two rows of a list."""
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


def _common(one: Nodes, other: Nodes, left: range, right: range, key: Callable[[Node], Hashable]) -> Pairs:
    codes: dict[Hashable, int] = {}
    a = [codes.setdefault(key(one[at]), len(codes)) for at in left]
    b = [codes.setdefault(key(other[at]), len(codes)) for at in right]
    blocks = LCSseq.editops(a, b).as_matching_blocks()
    return {left[block.a + n]: right[block.b + n] for block in blocks for n in range(block.size)}


def _gaps(pairs: Pairs, rows: int, columns: int) -> list[tuple[range, range]]:
    ends = [(-1, -1), *sorted(pairs.items()), (rows, columns)]
    gaps = [(range(i + 1, k), range(j + 1, m)) for (i, j), (k, m) in pairwise(ends)]
    return [(left, right) for left, right in gaps if left and right]


def _akin(old: Node, new: Node) -> bool:
    return old.depth == 0 or LCSseq.normalized_similarity(old.name, new.name) > 0.6


def _tidy(old: Nodes, new: Nodes, pairs: Pairs) -> Pairs:
    """An element stays only if its parent does."""
    up, over = parents(old), parents(new)
    kept: Pairs = {}
    for i, j in sorted(pairs.items()):
        if up[i] < 0 or over[j] < 0 or up[i] in kept:
            kept[i] = j
    return kept
