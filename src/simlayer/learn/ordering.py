"""Putting episodes in the order in which they ran, given what they show of it. An episode is its position here."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import accumulate, groupby, pairwise, product

_NEARLY_ALL = 0.8

Before = tuple[int, int]  # the first ran before the second


def merge_files(
    files: Sequence[Sequence[int]], clocks: Sequence[Mapping[int, float]], pairs: Collection[Before]
) -> list[int]:
    """Each file keeps its own order, and the order of the files only breaks ties.

    Args:
        clocks: Ways to tell when some of the episodes ran, the best first. The one that most files have decides.
        pairs: They decide if no clock has two files.
    """
    clock = max(clocks, key=lambda clock: sum(any(at in clock for at in file) for file in files))
    if sum(any(at in clock for at in file) for file in files) < 2:
        home = {at: number for number, file in enumerate(files) for at in file}
        votes = Counter((home[earlier], home[later]) for earlier, later in pairs)
        won = {(one, other) for (one, other), count in votes.items() if count > votes[other, one]}
        return [at for number in find_order(len(files), won, set()) for at in files[number]]
    keys: dict[int, float] = {}
    last = float("-inf")
    for file in filter(None, files):
        # An episode that shows no reading stays beside its neighbour, and such a file after the one before it.
        first = next((clock[at] for at in file if at in clock), last)
        keys |= zip(file, accumulate((clock.get(at, first) for at in file), max), strict=True)
        last = max(last, keys[file[-1]])
    return sorted(keys, key=keys.__getitem__)


def in_pairs(keys: Mapping[int, float]) -> Iterator[Before]:
    """Each episode with those that have the next key."""
    groups = [list(group) for _, group in groupby(sorted(keys, key=keys.__getitem__), keys.__getitem__)]
    return (pair for earlier, later in pairwise(groups) for pair in product(earlier, later))


def find_order(count: int, certain: set[Before], likely: set[Before]) -> list[int]:
    """The given order, unless the `certain` pairs rule it out. Then one that keeps them, and the `likely` if it can."""
    if all(earlier < later for earlier, later in certain):
        backward = [earlier for earlier, later in likely if earlier > later]
        is_newest_first = not certain and len(backward) > _NEARLY_ALL * len(likely) and len(set(backward)) > 2
        return sorted(range(count), reverse=is_newest_first)
    placed = {at for pair in certain for at in pair}
    likely = likely | {(at - 1, at) for at in range(1, count) if at not in placed}  # it stays beside its neighbour
    waits = {at: [0, 0] for at in range(count)}  # for how many certain and likely predecessors
    successors: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for kind, pairs in enumerate((certain, likely)):
        for earlier, later in pairs:
            waits[later][kind] += 1
            successors[earlier].append((later, kind))
    queue = [(bool(hard), bool(soft), at) for at, (hard, soft) in waits.items()]
    heapq.heapify(queue)
    order = []
    while waits:
        if waits.pop(at := heapq.heappop(queue)[-1], None) is not None:
            order.append(at)
            for later, kind in successors[at]:
                if wait := waits.get(later):
                    wait[kind] -= 1
                    heapq.heappush(queue, (bool(wait[0]), bool(wait[1]), later))
    return order
