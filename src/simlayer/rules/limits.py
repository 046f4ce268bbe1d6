"""How much a rule may loop over and build. Sizes are in characters, and an item of a list or object counts as ten."""

import threading

from simlayer.core.jsontext import Json
from simlayer.core.state import FrozenDict, FrozenList

MAX_SIZE = 50_000_000
ITEM = 10

# The containers that a rule can make. Frozen ones come from the state, and were counted on their way into it.
BUILT = (list, dict, tuple)

_LIMIT = f"{MAX_SIZE // ITEM:,} items or {MAX_SIZE:,} characters"


class LimitExceeded(Exception):
    """A rule or an expression passed the limit on its work or on the size of a value."""


class Budget:
    """What has been spent. Each expression starts afresh, unless it runs inside `with budget:`."""

    __slots__ = ("held", "loops", "spent")

    def __init__(self) -> None:
        self.held = self.spent = 0
        self.loops = 0  # the items looped over, by which the learner measures its work

    def __enter__(self) -> None:
        if not self.held:
            self.spent = self.loops = 0
        self.held += 1

    def __exit__(self, *_: object) -> None:
        self.held -= 1

    def spend(self, size: int) -> None:
        self.spent += size
        if self.spent > MAX_SIZE:
            raise LimitExceeded(f"it loops over or builds more than {_LIMIT}")


class _Threads(threading.local):
    def __init__(self) -> None:
        self.budget = Budget()


this_thread = _Threads()


def charged(value: Json) -> Json:
    """`value`, which was just built, after spending its own length. What it holds was counted before."""
    if type(value) is str:
        this_thread.budget.spend(len(value))
    elif type(value) in BUILT:
        this_thread.budget.spend(ITEM * len(value))
    return value


def allow(size: int) -> None:
    """Refuse a value before it is built."""
    if size > MAX_SIZE:
        raise LimitExceeded(f"it would build a value of more than {_LIMIT}")


def bounded(value: Json, measured: dict[int, int] | None = None) -> Json:
    """`value`, if it is safe to walk. A list that holds another twice is cheap to make, and doubles when walked.

    `measured` keeps the sizes of its parts by `id`, for later calls while `value` lives.
    """
    if type(value) in BUILT and (size := _size(value, {} if measured is None else measured)) > MAX_SIZE:
        allow(size)
    return value


def size_of(value: Json) -> int:
    """The size of `value` with every shared part written out, found without writing them out."""
    if type(value) is str:
        return len(value)
    return _size(value, {}) if isinstance(value, BUILT) else 0


def _size(container: Json, measured: dict[int, int]) -> int:
    kind = type(container)
    frozen = kind is FrozenDict or kind is FrozenList
    known: int | None = getattr(container, "known_size", None) if frozen else measured.get(id(container))
    if known is not None:
        return known
    size, items = ITEM * len(container), container
    if kind is dict or kind is FrozenDict:
        items = container.values()
        for key in container:
            if type(key) is str:
                size += len(key)
    for item in items:
        if type(item) is str:
            size += len(item)
        elif isinstance(item, BUILT):
            size += _size(item, measured)
    if frozen:
        container.known_size = size
    else:
        measured[id(container)] = size
    return size
