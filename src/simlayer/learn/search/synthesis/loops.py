"""The things that a comprehension can run over, and matching a reply's items to theirs."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from simlayer.core.jsontext import Json
from simlayer.learn.search.synthesis.likeness import tokens, usual_kind
from simlayer.learn.search.synthesis.terms import Term, TermBank, Uses
from simlayer.learn.sources import field

Bindings = list[tuple[Json, ...]]

_VARIABLES = (("x", "k", "v", "p"), ("y", "j", "w", "q"), ("z", "i", "u", "r"))
_ROOTS = ("args", "before", "state", "result")
_MOST_WORDS = 60
_COMMON = 60  # a word in more items than this tells none of them apart


class _Contents(Struct):
    collection: Json  # kept so that its `id` stays its own
    items: Bindings
    holders: dict[str, list[int]] | None = None  # the items that have each word


class Loop(Struct, eq=False):
    """`for {names} in {iterable}`, after `prefix` if it is the inner one of two."""

    term: Term
    names: tuple[str, ...]
    iterable: str
    unpack: Callable[[Json], Bindings]
    prefix: str = ""

    def header(self, iterable: str | None = None) -> str:
        return f"{self.prefix}for {', '.join(self.names)} in {iterable or self.iterable}"

    def numbered(self) -> "Loop":
        """The same loop, with `n` counting from 1."""
        iterable, unpack = f"enumerate({self.iterable}, 1)", self.unpack
        return Loop(self.term, ("n", *self.names), iterable, lambda c: [(n, *b) for n, b in enumerate(unpack(c), 1)])

    def items(self, row: int) -> Bindings:
        return self._contents(row).items

    def _contents(self, row: int) -> "_Contents":
        value = self.term.values[row]
        known: dict[int, _Contents] = self.term.facts.setdefault(self.iterable, {})
        if id(value) not in known:
            known[id(value)] = _Contents(value, self.unpack(value) if isinstance(value, self.term.kind) else [])
        return known[id(value)]

    def inside(self, pool: TermBank, chosen: Sequence[tuple[int, int]]) -> TermBank:
        """The pool over the chosen (row, position) items."""
        return pool.loop(self.names, [(row, self.items(row)[at]) for row, at in chosen], self.term)

    def whole(self, pool: TermBank, most: int = 2500) -> tuple[TermBank, list[int]] | None:
        """The pool over every item, and the row that each is from; `None` if there are too many, or none."""
        key = f"loop {self.header()}"
        if key not in pool.cache:
            pool.cache[key] = None
            if 0 < sum(len(self.items(row)) for row in range(len(pool))) <= most:
                chosen = [(row, at) for row in range(len(pool)) for at in range(len(self.items(row)))]
                pool.cache[key] = self.inside(pool, chosen), [row for row, _ in chosen]
        found: tuple[TermBank, list[int]] | None = pool.cache[key]
        return found

    def overlaps(self, row: int, words: frozenset[str]) -> Counter[int]:
        """How much each item has in common with `words`; rare words count most."""
        contents = self._contents(row)
        if contents.holders is None:
            contents.holders = {}
            for at, bound in enumerate(contents.items):
                for word in _words(bound):
                    contents.holders.setdefault(word, []).append(at)
        weights: Counter[int] = Counter()
        for word in words:
            if len(holders := contents.holders.get(word, ())) <= _COMMON:
                for at in holders:
                    weights[at] += 100 + 1000 // len(holders)
        return weights

    def align(self, row: int, wanted: list[Json]) -> list[int | None]:
        """For each wanted item, the position of the item that it was made from."""
        positions: list[int | None] = []
        last, used = -1, set[int]()
        for item in wanted:
            weights = self.overlaps(row, tokens(item))
            most = max((weight for at, weight in weights.items() if at not in used), default=0)
            tied = [at for at, weight in weights.items() if weight == most and at not in used]
            # Among equals, the item with least besides is the one meant: a folder, not a file inside it.
            sizes = {at: len(_words(self.items(row)[at])) if len(tied) > 1 else 0 for at in tied}
            if (best := min(tied, key=lambda at: (sizes[at], at < last, at), default=None)) is not None:
                used.add(last := best)
            positions.append(None if best is None else last)
        return positions

    def coverage(self, row: int, wanted: list[Json]) -> float:
        """How much of the first few wanted items the aligned items account for."""
        shares = []
        for item, at in zip(wanted[:4], self.align(row, wanted[:4]), strict=True):
            words = tokens(item)
            found = frozenset() if at is None else words & tokens(self.items(row)[at])
            shares.append(sum(map(len, found)) / (sum(map(len, words)) or 1))
        return sum(shares) / len(shares)


def _words(bound: tuple[Json, ...]) -> frozenset[str]:
    """The words by which an item is recognized. Those of a large record are the ones in its own fields."""
    if len(found := tokens(bound[0] if len(bound) == 1 else bound)) > _MOST_WORDS and isinstance(bound[-1], dict):
        return tokens([*bound[:-1], *(value for value in bound[-1].values() if not isinstance(value, dict | list))])
    return found


def loops(pool: TermBank) -> list[Loop]:
    if pool.depth >= len(_VARIABLES):
        return []
    if "loops" not in pool.cache:
        terms = [t for t in pool.of_kind(list, dict) if t.kind is list or t.source not in _ROOTS]
        pool.cache["loops"] = [
            loop
            for term in terms
            for loop in _loops_over(term, *_VARIABLES[pool.depth])
            if not (loop.prefix and pool.depth)
        ]
    found: list[Loop] = pool.cache["loops"]
    return found


def _loops_over(term: Term, item: str, key: str, value: str, parent: str) -> Iterator[Loop]:
    if not (samples := term.sample_items()):
        return
    inner = Term(parent, samples, term.name, Uses.ITEM)
    if term.kind is list:
        iterable = term.source
        yield Loop(term, (item,), iterable, lambda items: [(x,) for x in items])
    elif term.key_field():
        iterable = f"values({term.source})"
        yield Loop(term, (item,), iterable, lambda fields: [(x,) for x in fields.values()])
    elif term.is_map() or len(set(map(type, samples))) == 1:
        iterable = f"values({term.source})"
        yield Loop(term, (key, value), f"items({term.source})", lambda fields: list(fields.items()))
    else:
        return
    prefix = f"for {parent} in {iterable} "
    if term.holds_entries():
        yield Loop(term, (key, value), f"items({parent})", _nested(lambda x: list(x.items())), prefix)
    elif inner.kind is dict and len(samples) and max(map(len, term.containers())) < 100:
        for name in dict.fromkeys(k for x in inner.containers() for k in x):
            if usual_kind([x.get(name) for x in inner.containers()]) is list:
                yield Loop(term, (item,), field(parent, name), _nested(_list_field(name)), prefix)


def _list_field(name: str) -> Callable[[Json], Bindings]:
    return lambda record: [(x,) for x in record[name]] if isinstance(record.get(name), list) else []


def _nested(unpack: Callable[[Json], Bindings]) -> Callable[[Json], Bindings]:
    def every(collection: Json) -> Bindings:
        parents = collection.values() if isinstance(collection, dict) else collection
        return [bound for parent in parents if isinstance(parent, dict) for bound in unpack(parent)]

    return every
