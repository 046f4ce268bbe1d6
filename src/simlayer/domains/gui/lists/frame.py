"""The rest of a screen, where it follows from the items: counts, totals, and elements that only some lists have."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import combinations

from simlayer.domains.gui import roles
from simlayer.domains.gui.lists.columns import Columns
from simlayer.domains.gui.lists.effects import NUMBER, Listing, Record, number
from simlayer.domains.gui.lists.layout import PLACEHOLDER, masked, paths
from simlayer.domains.gui.local import ScreenConventions
from simlayer.domains.gui.tree import Screen, end_of
from simlayer.domains.gui.visit import text_of
from simlayer.formats.screen import Node

Key = Hashable  # the same for an element on every screen, whatever numbers it shows
Condition = tuple[Hashable, ...]  # facts that must all hold

_STATES = ("checked", "disabled", "pressed", "selected", "current")
_ANY_SHOWN: Condition = (((("shown",),), 0, False),)  # the count of the items on show is not 0
_FEWEST = 3  # screens that bear a condition or a count out
_TOLERANCE = 0.03  # the share of screens that may contradict it, since the items are themselves inferred


class Frame:
    """Learned from frames, each with the list at the time and whether it is the list's page."""

    def __init__(self, columns: Columns, samples: Sequence[tuple[Screen, Listing, bool]]) -> None:
        self._columns = columns
        self._numeric = [
            name
            for name in columns.texts
            if all(NUMBER.fullmatch(str(item.get(name) or 0)) for _, listing, _ in samples for item in listing.items)
        ]
        amounts = [self._amounts(listing) for _, listing, _ in samples]
        self._holding: dict[Hashable, int] = defaultdict(int)  # each set of samples is the bits of a number
        sightings: dict[Key, dict[int, Node]] = defaultdict(dict)
        for n, (frame, listing, _) in enumerate(samples):
            for fact in _facts(listing, amounts[n]):
                self._holding[fact] |= 1 << n
            for key, node in zip(_keys(frame), frame.nodes, strict=True):
                sightings[key][n] = node
        page = sum(is_list << n for n, (_, _, is_list) in enumerate(samples))
        self._order = _merged([_keys(frame) for frame, _, is_list in samples if is_list])
        # An element that has to be put back is as it was seen at that address, if it was.
        self._nodes = {
            key: {samples[n][0].url: node for n, node in sorted(sightings[key].items(), key=lambda s: bool(s[1].id))}
            for key in self._order
        }
        present = {key: self._condition(_bits(sightings[key]) & page, page) for key in self._order}
        self._present = {key: condition for key, condition in present.items() if condition is not None}
        self._present |= {
            key: _ANY_SHOWN
            for key in self._order
            if any(node.role == PLACEHOLDER.role for node in self._nodes[key].values())
        }
        self._numbers = {key: dict(_fitted_numbers(seen, amounts)) for key, seen in sightings.items()}
        self._states = {key: dict(self._fitted_states(seen)) for key, seen in sightings.items()}

    def knows(self, listing: Listing) -> bool:
        """False for a list of a kind that no recording shows, such as an empty one."""
        return all(fact in self._holding for fact in _facts(listing, self._amounts(listing)))

    def fitted(self, conventions: ScreenConventions, frame: Screen, listing: Listing, *, is_list: bool) -> Screen:
        """The frame as it is with these items."""
        amounts = self._amounts(listing)
        facts, elements = set(_facts(listing, amounts)), list(zip(_keys(frame), frame.nodes, strict=True))
        if is_list:
            wanted = {key: facts.issuperset(condition) for key, condition in self._present.items()}
            elements = self._with_missing([each for each in elements if wanted.get(each[0], True)], wanted, frame.url)
        nodes = []
        for key, node in elements:
            for state, condition in self._states.get(key, {}).items():
                node = conventions.switch(node, state, facts.issuperset(condition))
            nodes.append(_with_numbers(node, {n: amounts[name] for n, name in self._numbers.get(key, {}).items()}))
        return frame.showing(nodes)

    def _with_missing(
        self, elements: list[tuple[Key, Node]], wanted: Mapping[Key, bool], url: str | None
    ) -> list[tuple[Key, Node]]:
        place = 0
        for key in self._order:
            keys, sights = [each for each, _ in elements], self._nodes[key]
            if key in keys:
                place = keys.index(key) + 1
            elif wanted.get(key):
                node = sights.get(url) or next(iter(sights.values()))
                while place < len(elements) and elements[place][1].depth > node.depth:
                    place += 1
                props = [
                    prop for prop in node.props if not (roles.holds_focus(node) and prop[0] in ("focused", "active"))
                ]
                elements.insert(place, (key, node.but(props=tuple(props))))
                place += 1
        return elements

    def _amounts(self, listing: Listing) -> dict[Hashable, float]:
        """The counts and totals that a screen might show. A count is named by its group of items alone."""
        groups: dict[tuple[str, ...], list[Record]]
        groups = {("all",): list(listing.items), ("shown",): [listing.items[at] for at in listing.visible]}
        groups |= {
            (flag, str(value)): [item for item in listing.items if bool(item.get(flag)) == value]
            for flag in self._columns.flags
            for value in (True, False)
        }
        amounts: dict[Hashable, float] = {(group,): len(items) for group, items in groups.items()}
        for group, items in groups.items():
            for name in self._numeric:
                amounts[group, name] = sum(number(item.get(name)) for item in items)
            for a, b in combinations(self._numeric, 2):
                amounts[group, a, b] = sum(number(item.get(a)) * number(item.get(b)) for item in items)
        return amounts

    def _condition(self, yes: int, among: int) -> Condition | None:
        """The facts, at most two, that hold in just the samples `yes` of those `among`."""
        fewer = min(yes.bit_count(), (among & ~yes).bit_count())
        if yes.bit_count() < _FEWEST or not fewer:
            return None
        allowed = _TOLERANCE * fewer
        needed = [(fact, mask & among) for fact, mask in self._holding.items() if (yes & ~mask).bit_count() <= allowed]
        options: list[tuple[Condition, int]] = [((fact,), mask) for fact, mask in needed]
        options += [((a, b), one & other) for (a, one), (b, other) in combinations(needed, 2)]
        condition, mask = min(options, key=lambda option: (option[1] ^ yes).bit_count(), default=((), 0))
        return condition if (mask ^ yes).bit_count() <= allowed else None

    def _fitted_states(self, seen: Mapping[int, Node]) -> Iterator[tuple[str, Condition]]:
        for state in _STATES:
            if condition := self._condition(_bits([n for n, node in seen.items() if node.has(state)]), _bits(seen)):
                yield state, condition


def _bits(samples: Sequence[int] | Mapping[int, object]) -> int:
    return sum(1 << n for n in samples)


def _facts(listing: Listing, amounts: Mapping[Hashable, float]) -> Iterator[Hashable]:
    for name, amount in amounts.items():
        if isinstance(name, tuple) and len(name) == 1:
            yield from ((name, n, amount == n) for n in (0, 1))
    yield from (("filter", listing.filter), ("filtered", bool(listing.filter)), ("order", listing.order))
    yield from (("searching", bool(listing.search[1])), ("editing", listing.editing))
    yield "hiding", len(listing.visible) < len(listing.items)


@lru_cache(maxsize=4096)
def _keys(frame: Screen) -> list[Key]:
    """An element with no name is known by the first control that it holds, which is no matter of the items."""
    keys: list[Key] = []
    nodes, uses = frame.nodes, Counter[Key]()
    for at, (node, path) in enumerate(zip(nodes, paths(frame), strict=True)):
        inside = (each for each in nodes[at + 1 : end_of(nodes, at)] if each.role != PLACEHOLDER.role)
        name = text_of(node) or next((each.name for each in inside if roles.is_control(each)), "")
        uses[kind := (path, node.role, masked(name) if at else "")] += 1
        keys.append((kind, uses[kind]))
    return keys


def _merged(orders: Sequence[list[Key]]) -> list[Key]:
    """One order for the elements of all the frames."""
    merged: list[Key] = []
    for order in sorted(dict.fromkeys(map(tuple, orders)), key=len, reverse=True):
        place = 0
        for key in order:
            if key not in merged:
                merged.insert(place, key)
            place = merged.index(key) + 1
    return merged


def _fitted_numbers(
    seen: Mapping[int, Node], amounts: Sequence[Mapping[Hashable, float]]
) -> Iterator[tuple[int, Hashable]]:
    """For each of an element's numbers that changes, the amount that it shows."""
    for place, texts in enumerate(zip(*(NUMBER.findall(text_of(node)) for node in seen.values()), strict=False)):
        if len(set(texts)) > 1 and len(texts) >= _FEWEST:
            pairs = list(zip(seen, map(float, texts), strict=True))
            misses = {name: sum(abs(amounts[n][name] - shown) > 0.006 for n, shown in pairs) for name in amounts[0]}
            if misses[best := min(misses, key=misses.__getitem__)] <= _TOLERANCE * len(pairs):
                yield place, best


def _with_numbers(node: Node, amounts: Mapping[int, float]) -> Node:
    text = text_of(node)
    for place, found in reversed(list(enumerate(NUMBER.finditer(text)))):
        if place in amounts:
            digits = len(found[0].partition(".")[2])
            written = f"{amounts[place]:.2f}" if digits == 2 else f"{round(amounts[place], 9):.12g}"
            text = text[: found.start()] + written + text[found.end() :]
    return node if not amounts else node.but(name=text) if node.name else node.but(value=text)
