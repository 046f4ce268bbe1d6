"""Proposals for a list: made from another item by item, or an earlier list with items added, removed or changed."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from simlayer.core.jsontext import Json
from simlayer.learn.records.proposals import ARITHMETIC, COINCIDENCE, Proposal, Term, terms_of
from simlayer.learn.records.views import spread
from simlayer.learn.sources import FAILED, path_source, run, same
from simlayer.rules.expression import Scope

Examples = Sequence[tuple[Scope, list[Json]]]
Fit = Callable[[Sequence[Scope], Sequence[Json]], str]

_LONGEST_WRITTEN_OUT = 3
_LENGTH = "length_so_far"  # a variable while the added items are fitted, since they may be numbered on from it


def list_proposals(examples: Examples, fit: Fit) -> Iterator[Proposal]:
    if "x" in examples[0][0]:  # lists inside the items of a list are only copied
        return
    examples = spread(examples, 30)
    for source in _new_lists(examples, fit):
        yield from _in_any_order(source, examples, COINCIDENCE)
    for old in _lists_at_hand(examples, from_arguments=False):
        pairs = [(scope, items, wanted) for scope, wanted in examples if isinstance(items := run(old, scope), list)]
        grown = [
            (s, items, wanted)
            for s, items, wanted in pairs
            if len(wanted) > len(items) and all(i in wanted for i in items)
        ]
        added = [(scope | {_LENGTH: len(items)}, _added(items, wanted)) for scope, items, wanted in grown]
        for source in _new_lists(added, fit) if any(items for _, items, _ in grown) else ():
            yield from _replacing(old, source, added, examples)
            source = f"{old} + {source.replace(_LENGTH, f'len({old})')}"
            yield from _in_any_order(source, examples, COINCIDENCE - 0.1)
            yield from _in_any_order(f"unique({source})", examples, COINCIDENCE - 0.15 * ("before" in source))
        for scope, items, wanted in pairs[:6]:
            if len(wanted) < len(items):
                yield from _removals(old, scope, items, wanted)
            elif len(wanted) == len(items) + 1 and wanted[1:] == items != []:
                yield Proposal(f"[{fit([scope], wanted[:1])}] + {old}", COINCIDENCE)
        yield from _edits(old, [pair for pair in pairs if len(pair[1]) == len(pair[2])], fit)


def _replacing(old: str, new: str, added: Examples, examples: Examples) -> Iterator[Proposal]:
    """A new item takes the place of the one with the same name, which an argument gives."""
    scope, items = added[0]
    for name, value in (
        items[0].items() if len(items) == 1 and isinstance(items[0], dict) and _LENGTH not in new else ()
    ):
        for term in (term for term in terms_of(scope) if term.is_argument and same(term.value, value)):
            other = f"{path_source('x', (name,))} != {term.source}"
            yield from _in_any_order(f"[x for x in {old} if {other}] + {new}", examples, COINCIDENCE)
            # With no name given twice, a list of pairs is taken for a map.
            cost = COINCIDENCE + (-0.2 if name.lower() == "key" and len(items[0]) == 2 else 0.05)
            in_place = f"[x if {other} else {new}[0] for x in {old}]"
            yield Proposal(f"{in_place} if {term.source} in pluck({old}, {name!r}) else {old} + {new}", cost)


def _added(items: list[Json], wanted: list[Json]) -> list[Json]:
    return wanted[len(items) :] if wanted[: len(items)] == items else [item for item in wanted if item not in items]


def _lists_at_hand(examples: Examples, from_arguments: bool) -> list[str]:
    counts = Counter(
        term.source
        for scope, _ in examples
        for term in terms_of(scope)
        if isinstance(term.value, list) and term.value and term.is_argument == from_arguments
    )
    return [source for source, _ in counts.most_common(4)]


def _new_lists(examples: Examples, fit: Fit) -> Iterator[str]:
    """Lists with an item for each of a list at hand, or with a fixed number of items."""
    for source in (*_lists_at_hand(examples, from_arguments=True), *_lists_at_hand(examples, from_arguments=False)):
        scopes, values = [], []
        for scope, wanted in examples:
            if isinstance(items := run(source, scope), list) and len(items) == len(wanted):
                start = scope.get(_LENGTH, 0)
                scopes += [scope | {"x": item, "n": at} for at, item in enumerate(items, start)]
                values += _in_order_of(items, wanted)
        if scopes:
            item = fit(scopes, values)
            is_numbered = any(
                run(item, {k: v for k, v in s.items() if k != "n"}) is FAILED is not run(item, s) for s in scopes[:2]
            )
            loop = (
                f"n, x in enumerate({source}{f', {_LENGTH}' * (_LENGTH in scopes[0])})"
                if is_numbered
                else f"x in {source}"
            )
            if not is_numbered and not source.startswith("args") and not re.search(r"\bx\b", item):
                continue  # the two lists only happen to be as long
            yield source if item == "x" else f"[{item} for {loop}]"
    ((length, count),) = Counter(len(wanted) for _, wanted in examples).most_common(1)
    if 0 < length <= _LONGEST_WRITTEN_OUT and count > 0.8 * len(examples):
        fitting = [(scope, wanted) for scope, wanted in examples if len(wanted) == length]
        yield (
            "["
            + ", ".join(fit([s for s, _ in fitting], [wanted[at] for _, wanted in fitting]) for at in range(length))
            + "]"
        )


def _in_order_of(keys: list[Json], records: list[Json]) -> list[Json]:
    """A server may show the records that a list names in an order of its own."""
    for name in records[0] if records and all(isinstance(each, dict) for each in records) else ():
        column = [each.get(name) for each in records]
        if all(column.count(key) == keys.count(key) == 1 for key in keys):
            return [records[column.index(key)] for key in keys]
    return records


def _in_any_order(source: str, examples: Examples, cost: float) -> Iterator[Proposal]:
    yield Proposal(source, cost)
    longest = max((wanted for _, wanted in examples), key=len)
    if len(longest) > 1 and all(isinstance(item, str) for item in longest):
        yield Proposal(f"sorted({source})", cost + 0.1)
    elif len(longest) > 1 and all(isinstance(item, dict) for item in longest):
        for name in longest[0]:
            values = [item.get(name) for item in longest]
            if set(map(type, values)) in ({str}, {int}) and values == sorted(set(values)):
                yield Proposal(f"sort_by({source}, {name!r})", cost + 0.1)


def _tests(scope: Scope, items: list[Json], picked: list[int]) -> Iterator[str]:
    """Tests on `x` and its position `n` that hold for just the picked items."""
    arguments: list[Term] = [term for term in terms_of(scope) if term.path[0] == "args" and term.path[-1] != 0]
    features = {"n": list(range(len(items))), "n + 1": list(range(1, len(items) + 1))}
    if isinstance(items[0], dict):
        features = {path_source("x", (name,)): [item.get(name) for item in items] for name in items[0]} | features
    for feature, values in ({"x": items} | features).items():
        for term in arguments:
            wanted = term.value if isinstance(term.value, list) else [term.value]
            if [at for at, value in enumerate(values) if any(same(value, each) for each in wanted)] == picked:
                yield f"{feature} {'in' if isinstance(term.value, list) else '=='} {term.source}"


def _loop(old: str, test: str) -> str:
    return f"n, x in enumerate({old})" if test.startswith("n ") else f"x in {old}"


def _removals(old: str, scope: Scope, items: list[Json], wanted: list[Json]) -> Iterator[Proposal]:
    """The items may be numbered, and then the rest are numbered anew."""
    numbering = _numbering(items) if _numbering(wanted) == _numbering(items) or not wanted else None
    if numbering is not None:
        wanted = [item | {numbering[0]: None} for item in wanted]
    missing = [
        at for at, item in enumerate(items) if (item | {numbering[0]: None} if numbering else item) not in wanted
    ]
    for test in _tests(scope, items, missing):
        kept = test.replace(" == ", " != ", 1).replace(" in ", " not in ", 1)
        source = f"[x for {_loop(old, test)} if {kept}]"
        if numbering is not None:
            source = f"[{{**x, {numbering[0]!r}: n}} for n, x in enumerate({source}, {numbering[1]})]"
        yield Proposal(source, COINCIDENCE)


def _numbering(items: list[Json]) -> tuple[str, int] | None:
    """The field that counts the items, and from where."""
    for name, first in items[0].items() if items and all(isinstance(item, dict) for item in items) else ():
        if type(first) is int and first in (0, 1) and all(item.get(name) == n for n, item in enumerate(items, first)):
            return name, first
    return None


def _edits(old: str, pairs: Sequence[tuple[Scope, list[Json], list[Json]]], fit: Fit) -> Iterator[Proposal]:
    """The same list, with a field changed in the items that the arguments pick."""
    tests: Counter[str] = Counter()
    changes: dict[str, list[tuple[Scope, Json]]] = defaultdict(list)
    for scope, items, wanted in pairs:
        picked = [at for at, item in enumerate(items) if item != wanted[at]]
        if picked and all(isinstance(item, dict) for item in (*items, *wanted)):
            tests.update(_tests(scope, items, picked))
            for at in picked:
                for name in (name for name, value in wanted[at].items() if not same(value, items[at].get(name))):
                    changes[name].append((scope | {"x": items[at]}, wanted[at][name]))
    tests[""] = len(changes)  # every item may be treated alike, as by a replacement
    for test, _ in (+tests).most_common(4):
        fields = ", ".join(
            f"{name!r}: {fit([s for s, _ in found], [v for _, v in found])}" for name, found in changes.items()
        )
        item = f"{{**x, {fields}}}" + f" if {test} else x" * bool(test)
        yield Proposal(f"[{item} for {_loop(old, test)}]", ARITHMETIC - 0.3)
