"""Which part of the selected rows a read shows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from simlayer.learn.records.queries.arguments import Argument
from simlayer.learn.records.queries.sample import Sample
from simlayer.world.dependence import words

# A limit that no call reached, or an offset that was always 0, has only its name to go by.
_LIMIT_WORDS = frozenset(("limit", "size", "per", "count", "results", "top"))
_OFFSET_WORDS = frozenset(("offset", "skip"))
_ARGUMENT, _NAMED, _CONSTANT = 0.5, -0.05, 1.5  # costs, in calls
_SMALLEST_PAGE = 3


@dataclass(frozen=True)
class Paging:
    """Expressions of the arguments for how many rows to show (null for all) and how many to skip."""

    size: str = "None"
    skip: str = "0"
    from_end: bool = False
    cost: float = 0
    arguments: tuple[Argument, ...] = ()
    number: str | None = None  # of the page, if pages are numbered

    def applied_to(self, rows: str) -> str:
        if self.from_end:
            return f"{rows}[-({self.size} or 0):]"
        return (
            rows + (f"[{self.skip}:]" if self.skip != "0" else "") + (f"[:{self.size}]" if self.size != "None" else "")
        )


def pagings(sample: Sample) -> Iterator[Paging]:
    numbers = [argument for argument in sample.arguments if argument.kind is int]
    for size in _sizes(sample, numbers):
        yield size
        if size.size != "None":
            yield Paging(size.size, "0", True, size.cost + _ARGUMENT, size.arguments)
        for start in numbers:
            if start not in size.arguments:
                for skip, cost, number in _skips(start, size.size):
                    yield Paging(size.size, skip, False, size.cost + cost, (*size.arguments, start), number)


def _skips(start: Argument, size: str) -> Iterator[tuple[str, float, str | None]]:
    names = words(start.name)
    yield start.or_default(0), _ARGUMENT if _OFFSET_WORDS.isdisjoint(names) else _NAMED, None
    if size != "None":
        size = size if re.fullmatch(r"\d+|.*, \d+\)", size) else f"({size} or 0)"
        if 0 not in start.counts:
            page = start.or_default(1)
            yield f"({page} - 1) * {size}", _NAMED if "page" in names else _ARGUMENT, page
        yield f"{start.or_default(0)} * {size}", _ARGUMENT, start.or_default(0)


def _sizes(sample: Sample, numbers: list[Argument]) -> Iterator[Paging]:
    lengths = [call.length for call in sample.calls]
    longest = max(lengths)
    yield Paging()
    if longest >= _SMALLEST_PAGE:
        yield Paging(str(longest), cost=_CONSTANT)
    for limit in numbers:
        given = [(n, length) for n, length in zip(limit.values, lengths, strict=True) if type(n) is int]
        if any(0 < n < length for n, length in given):
            continue
        usual = max((length for n, length in zip(limit.values, lengths, strict=True) if n is None), default=0)
        defaults = [None, usual] if usual >= _SMALLEST_PAGE else [None]
        caps = [None, longest] if longest >= _SMALLEST_PAGE and any(n > longest for n, _ in given) else [None]
        for default, cap in product(defaults, caps):
            size = limit.or_default(default or cap)
            if any(n <= 0 < length for n, length in given):  # 0 or -1 stands for no limit
                size = f"(max({limit.or_default(default or 0)}, 0) or {cap})"
            cost = _ARGUMENT if _LIMIT_WORDS.isdisjoint(words(limit.name)) else _NAMED
            cost += _CONSTANT * len({default, cap} - {None}) + 0.01 * bool(cap)
            yield Paging(f"min({size}, {cap})" if cap else size, cost=cost, arguments=(limit,))
