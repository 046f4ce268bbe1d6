"""An episode's writes, and finding those that can affect a call without looking at all of them."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import TypeAlias

from rpds import HashTrieMap, List

from simlayer.core.records import Action
from simlayer.world.dependence import ANYTHING, Dependencies, WriteKind, kind_of, topics_of

_INDEX_EVERY = 64  # writes; the newer ones are scanned, so a short episode builds no index

# For each kind of write, those on each topic, and under `None` all of them. They are newest first, with their numbers.
Index: TypeAlias = "HashTrieMap[WriteKind, HashTrieMap[int | None, List[tuple[int, Action]]]]"


class Writes:
    """An immutable list of calls, newest first. A longer one shares the shorter one that it was made from."""

    __slots__ = ("index", "length", "newest", "older")

    def __init__(self, newest: Action | None = None, older: "Writes | None" = None) -> None:
        self.newest, self.older = newest, older
        self.length: int = 0 if older is None else older.length + 1
        self.index: Index | None = None

    @classmethod
    def of(cls, oldest_first: Iterable[Action]) -> "Writes":
        writes = cls()
        for action in oldest_first:
            writes = cls(action, writes)
        return writes

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Action]:
        writes = self
        while writes.newest is not None and writes.older is not None:
            yield writes.newest
            writes = writes.older

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Writes) and (self is other or list(self) == list(other))

    def __reduce__(self) -> tuple[object, ...]:
        return Writes.of, (list(self)[::-1],)

    def oldest(self, count: int) -> "Writes":
        """The list as it was when it had this length."""
        writes = self
        while writes.length > count and writes.older is not None:
            writes = writes.older
        return writes

    def affecting(self, call: Action, dependencies: Dependencies, since: int = 0) -> Iterator[Action]:
        """The writes that can affect `call`, newest first, leaving out the `since` oldest."""
        indexed = max(self.length - self.length % _INDEX_EVERY, since)
        for _, write in zip(range(self.length - indexed), self, strict=False):
            if dependencies.affects(write, call):
                yield write
        if indexed <= since:
            return
        topics, lists = topics_of(call), list["List[tuple[int, Action]]"]()
        for kind, by_topic in self.oldest(indexed).build_index().items():
            if (relation := dependencies.relation(kind, call)) != "never":
                wanted = [None] if relation == "always" or ANYTHING in topics else [*topics, ANYTHING]
                lists += [by_topic[topic] for topic in wanted if topic in by_topic]
        for (number, write), _ in groupby(heapq.merge(*lists, key=itemgetter(0), reverse=True)):
            if number <= since:
                return
            if dependencies.affects(write, call):
                yield write

    def build_index(self) -> Index:
        """The index of these writes. It is built on that of the nearest older list which has one."""
        pending, writes = [], self
        while writes.index is None and writes.newest is not None and writes.older is not None:
            pending.append((writes.length, writes.newest))
            writes = writes.older
        index = writes.index or HashTrieMap()
        for entry in reversed(pending):
            by_topic = index.get(kind := kind_of(entry[1])) or HashTrieMap()
            for topic in (None, *topics_of(entry[1])):
                by_topic = by_topic.insert(topic, (by_topic.get(topic) or List()).push_front(entry))
            index = index.insert(kind, by_topic)
        self.index = index
        return index


NO_WRITES = Writes()
