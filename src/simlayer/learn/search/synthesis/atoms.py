"""The simple tests that conditions are built from. Each is a set of examples, kept as the bits of an integer."""

import ast
import math
import operator
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import combinations, pairwise, permutations

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.jsontext import Json
from simlayer.core.state import ABSENT
from simlayer.learn.search import costs
from simlayer.learn.search.costs import FEW, SOME
from simlayer.learn.search.synthesis.likeness import affinity
from simlayer.learn.search.synthesis.loops import loops
from simlayer.learn.search.synthesis.source import is_built_on, tree_of
from simlayer.learn.search.synthesis.terms import Term, TermBank, Uses
from simlayer.learn.sources import all_of, bits, negation_of
from simlayer.rules.functions import FUNCTIONS
from simlayer.world.dependence import is_key_name, words

_SCALARS = (str, int, float, bool, type(None))
_QUERY_WORDS = frozenset(
    ("q", "query", "search", "keyword", "text", "term", "pattern", "filter", "prefix", "name", "title")
)
_OPPOSITES = {"{} == {}": "{} != {}", "{} > {}": "{} <= {}", "{} < {}": "{} >= {}", "{} in {}": "{} not in {}"}
_MOST_CONSTANTS = 12
_FEW_VALUES = 3
_MOST_NUMBERS = 12
_MOST_MEMBERS = 250
_MOST_SUBJECTS = 90


class Atom(Struct):
    source: str
    holds: int
    cost: float  # how many examples it must set right to be believed
    uses: int
    needs: tuple[str, ...] = ()

    def guarded(self) -> str:
        """Its source, in a form that is false where it would have failed."""
        return all_of((*self.needs, self.source)) or self.source


def atoms(pool: TermBank, deep: bool) -> list[Atom]:
    """The cheapest atom for each set of examples. `deep` adds tests of sums, products and whole lists."""
    key = f"atoms {deep}"
    if key not in pool.cache:
        cheapest: dict[int, Atom] = {}
        every = (1 << len(pool)) - 1
        for atom in [*atoms(pool, False), *_deep(pool)] if deep else _plain(pool):
            pool.meter.work += 3 + 0.1 * len(pool)
            if 0 < atom.holds < every and (atom.holds not in cheapest or atom.cost < cheapest[atom.holds].cost):
                cheapest[atom.holds] = atom
        pool.cache[key] = list(cheapest.values())
    found: list[Atom] = pool.cache[key]
    return found


def _plain(pool: TermBank) -> Iterator[Atom]:
    terms = [term for term in pool.terms if not term.uses & Uses.AFTER]
    if len(terms) > _MOST_SUBJECTS:
        terms = sorted(
            terms, key=lambda term: term.cost - costs.SEARCH * bool(term.uses & Uses.ITEM) - (term.uses == Uses.ARGS)
        )[:_MOST_SUBJECTS]
    # Inside a loop, what does not vary with the item matters only if the caller chose it.
    subjects = [t for t in terms if not pool.depth or t.uses & Uses.ITEM or t.uses == Uses.ARGS]
    focus = Uses.ITEM if pool.depth else Uses.INPUT
    for term in subjects:
        yield from _alone(term)
    scalars = [(t, {v for v in t.values if type(v) is t.kind}) for t in terms if t.kind in (str, int, float, bool)]
    for (a, left), (b, right) in combinations(scalars, 2):
        if (
            (a.uses | b.uses) & focus
            and "nth" not in (a.source, b.source)
            and (a.kind is bool) == (b.kind is bool)
            and _are_comparable(a, left, b.name, right)
        ):
            cost = costs.EQUALITY - 2 * costs.NAME_HINT * affinity(a.name, b.name)
            yield from _compare(b, a, "{} == {}", operator.eq, cost)
    for collection in (t for t in terms if t.kind is list or (t.kind is dict and (_is_top_level(t) or t.is_map()))):
        related = [(t, seen) for t, seen in scalars if (t.uses | collection.uses) & focus and t.source != "nth"]
        yield from _memberships(collection, related, [t for t in terms if t.kind is dict and t.uses & focus])
    yield from _searches([t for t in terms if t.kind is str and t.uses == Uses.ARGS], subjects)
    for a, b in permutations(_ordered(terms), 2):
        if a.uses & focus and a.source != "nth" != b.source and (a.kind is str) == (b.kind is str):
            cost = costs.ORDERING - costs.UNLIKE_NAME * affinity(a.name, b.name)
            yield from _compare(a, b, "{} > {}", operator.gt, cost)
            yield from _compare(a, b, "{} < {}", operator.lt, cost)


def _is_top_level(term: Term) -> bool:
    return not term.hops and not term.uses & Uses.ITEM


def _are_comparable(term: Term, values: set[Json], other_name: str, others: set[Json]) -> bool:
    """Whether two sets of values are of one sort. Some price will equal some count, and that explains nothing."""
    if not (shared := values & others):
        return False
    if affinity(term.name, other_name) or (is_key_name(term.name) and is_key_name(other_name)):
        return True
    return (term.kind is str or not term.uses & Uses.STATE) and len(shared) >= SOME * min(len(values), len(others))


def _ordered(terms: list[Term]) -> list[Term]:
    """Numbers, and texts that start like dates: the terms that it makes sense to put in order."""
    dates = [t for t in terms if t.kind is str and all(str(v)[:4].isdigit() and "-" in str(v) for v in t.present())]
    numbers = [t for t in terms if t.kind in (int, float) and not is_key_name(t.name)]
    return sorted(numbers + dates, key=lambda t: (not t.uses & Uses.INPUT, t.cost))[:_MOST_NUMBERS]


def _alone(term: Term) -> Iterator[Atom]:
    defined = bits(value is not ABSENT for value in term.values)
    if term.needs:
        test, earlier = term.needs[-1], term.needs[:-1]
        # That a key was given or a record found is a common test; that a record has some field is a rare one.
        cost = term.cost / 2 + (
            costs.PRESENCE if term.uses == Uses.ARGS or not _asks_for_a_field(test) else costs.EMPTINESS
        )
        yield Atom(test, defined, cost, term.uses, earlier)
        negated = negation_of(test) if not earlier else f"not ({all_of(term.needs)})"
        yield Atom(negated, bits(value is ABSENT for value in term.values), cost, term.uses)
    if term.source in ("args", "before"):
        return
    counting = costs.CALL_COUNT if term.source == "nth" else 0
    cost = term.cost + counting + (costs.FLAG if term.kind in (bool, type(None)) or counting else costs.EMPTINESS)
    if term.kind is bool and term.uses == Uses.ARGS:
        cost = costs.SWITCH
    truthy = bits(value is not ABSENT and value for value in term.values)
    yield from _both(term.source, f"not {term.source}", truthy, defined, cost, term)
    if term.kind not in _SCALARS or is_key_name(term.name):
        return  # to name an id, or to compare it with a number, is to remember a record
    counts = Counter(value for value in term.values if isinstance(value, str | int | float))
    if term.kind in (str, int) and is_category(counts):
        # Naming one value of many is remembering an example, not explaining it.
        choosing = (costs.TIE if term.uses & Uses.ARGS else costs.PER_CHOICE) * min(len(counts), 20)
        cost = term.cost + costs.FLAG + choosing + counting
        for constant in (value for value, _ in counts.most_common(_MOST_CONSTANTS) if len(str(value)) <= 60):
            holds = bits(value == constant for value in term.values)
            equal, unequal = f"{term.source} == {constant!r}", f"{term.source} != {constant!r}"
            yield from _both(equal, unequal, holds, defined, cost, term, negation=costs.TIE)
    if term.kind in (int, float):
        yield from _thresholds(term, costs.THRESHOLD + counting)


def is_category(counts: Counter[Json]) -> bool:
    """Whether values come from a small fixed set, so that a rule may name them: few, or seldom seen only once."""
    return len(counts) <= _FEW_VALUES or sum(count == 1 for count in counts.values()) <= FEW * counts.total()


def _asks_for_a_field(test: str) -> bool:
    return isinstance(tree := tree_of(test), ast.Compare) and isinstance(tree.left, ast.Constant)


def _both(
    source: str, negated: str, holds: int, defined: int, cost: float, *terms: Term, negation: float = 0
) -> Iterator[Atom]:
    uses, needs = terms[0].uses | terms[-1].uses, tuple(dict.fromkeys(terms[0].needs + terms[-1].needs))
    yield Atom(source, holds, cost, uses, needs)
    # Where both fit, "is this value" is likelier than "is anything but that one", and errs on the narrow side.
    yield Atom(negated, defined & ~holds, cost + negation, uses, needs)


def _thresholds(term: Term, cost: float) -> Iterator[Atom]:
    rows: dict[float, int] = {}
    for row, value in enumerate(term.values):
        if type(value) in (int, float) and math.isfinite(value):
            rows[value] = rows.get(value, 0) | 1 << row
    defined = above = sum(rows.values())
    for low, high in pairwise(sorted(rows)[:200]):
        above &= ~rows[low]
        limit, digits = _roundest(low, high)
        more, less = (">=", "<") if limit == high else (">", "<=")
        price = term.cost + cost + costs.PER_CHOICE * digits
        yield from _both(f"{term.source} {more} {limit}", f"{term.source} {less} {limit}", above, defined, price, term)


def _roundest(low: float, high: float) -> tuple[float, int]:
    """The number from `low` to `high` with the fewest digits, which is where people put limits."""
    if low <= 0 <= high:
        return 0, 0
    for digits in range(1, 8):
        for near in ((low + high) / 2, low, high):
            if low <= (limit := float(f"{near:.{digits}g}")) <= high:
                return int(limit) if limit.is_integer() else limit, digits
    return low, 8


def _compare(a: Term, b: Term, form: str, test: Callable[..., bool], cost: float) -> Iterator[Atom]:
    holds = defined = 0
    for row, (left, right) in enumerate(zip(a.values, b.values, strict=True)):
        if left is not ABSENT and right is not ABSENT:
            try:
                holds |= test(left, right) << row
                defined |= 1 << row
            except (TypeError, AttributeError):
                continue
    if not holds:
        return
    source, cost = form.format(a.source, b.source), cost + a.cost + b.cost - costs.VARIABLE
    negated = _OPPOSITES.get(form, f"not {form}").format(a.source, b.source)
    yield from _both(source, negated, holds, defined, cost, a, b, negation=costs.TIE * (test is operator.eq))
    for option, other in ((a, b), (b, a)):
        # An optional filter lets everything through when it is left out.
        if option.uses == Uses.ARGS and other.uses & Uses.ITEM and option.is_argument:
            if unset := bits(value is ABSENT or value is None for value in option.values):
                left_out, given = f"get(args, {option.name!r}) is None", all_of((*other.needs, source))
                yield Atom(f"({left_out} or {given})", holds | unset, cost + costs.CONVERSION, a.uses | b.uses)


def _memberships(collection: Term, scalars: list[tuple[Term, set[Json]]], records: list[Term]) -> Iterator[Atom]:
    if collection.source in ("args", "before"):
        return
    views = [collection]
    if collection.kind is list:
        views += [_plucked(collection, name) for name in collection.item_fields()[:8]]
    elif not collection.uses & Uses.INPUT and collection.sample_items()[:1] and not collection.item_fields():
        views.append(collection.derive(f"values({collection.source})", lambda fields: list(fields.values())))
    if collection.kind is list and collection.holds_entries():
        source = f"flatten([keys(e) for e in {collection.source}])"
        views.append(
            collection.derive(
                source, lambda items: [k for x in items if isinstance(x, dict) for k in x], costs.SPELLING
            )
        )
    for view in views:
        # A large map is a look-up's business, and has its atom already.
        small = [items for items in view.containers()[:200] if len(items) <= _MOST_MEMBERS]
        members = {x for items in small for x in items if isinstance(x, str | int)}
        found = [t for t, seen in scalars if t.kind in (str, int) and _are_comparable(t, seen, view.name, members)]
        for term in found + (records if view is collection and view.kind is list and small and not members else []):
            yield from _compare(term, view, "{} in {}", _within, costs.MEMBERSHIP)


def _plucked(collection: Term, name: str) -> Term:
    made = {id(items): FUNCTIONS["pluck"](items, name) for items in collection.containers()}
    view = collection.derive(f"pluck({collection.source}, {name!r})", lambda items: made[id(items)], costs.SPELLING)
    return replace(view, name=name)


def _within(item: Json, collection: Json) -> bool:
    return item in collection


def _searches(queries: list[Term], subjects: list[Term]) -> Iterator[Atom]:
    """Tests of an item against a text. Queries over tables know many more."""
    named = [query for query in queries if not _QUERY_WORDS.isdisjoint(words(query.name))]
    for query in queries if len(queries) <= 2 else named:
        for term in (term for term in subjects if term.uses & Uses.ITEM and not term.hops):
            if term.kind in (str, list) or (term.kind is dict and term.is_variable):
                yield from _compare(term, query, "mentions({}, {})", FUNCTIONS["mentions"], costs.TEXT_MATCH)
            if term.kind is str:
                yield from _compare(term, query, "{}.startswith({})", str.startswith, costs.TEXT_MATCH + costs.TIE)
                yield from _compare(term, query, "glob({}, {})", FUNCTIONS["glob"], costs.TEXT_MATCH + 2 * costs.TIE)


def _deep(pool: TermBank) -> Iterator[Atom]:
    terms = [term for term in pool.terms if not term.uses & Uses.AFTER and term.source != "nth"]
    numbers = [term for term in _ordered(terms) if term.kind is not str]
    for term in terms:
        if term.kind in (list, str) and term.uses & Uses.INPUT and not term.hops and not is_key_name(term.name):
            yield from _thresholds(term.derive(f"len({term.source})", len), costs.DERIVED_THRESHOLD)
    for a, b in permutations(numbers, 2):
        if a.uses == Uses.ARGS and b.uses != Uses.ARGS:
            yield from _thresholds(combine_atoms(b, "+", a), costs.DERIVED_THRESHOLD)
            yield from _thresholds(combine_atoms(a, "/", b), costs.DERIVED_THRESHOLD + costs.SEARCH)
            product = combine_atoms(a, "*", b)
            for limit in numbers:
                if limit is not a and limit is not b:
                    yield from _compare(product, limit, "{} > {}", operator.gt, costs.THRESHOLD)
    if not pool.depth:
        yield from _quantified(pool)


def combine_atoms(a: Term, sign: str, b: Term) -> Term:
    function = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}[sign]
    values = [
        function(x, y) if type(x) in (int, float) and type(y) in (int, float) and (y or sign != "/") else ABSENT
        for x, y in zip(a.values, b.values, strict=True)
    ]
    source = f"({a.source} {sign} {b.source})"
    return Term(source, values, a.name, a.uses | b.uses, a.cost + b.cost + costs.FUNCTION, a.needs + b.needs)


def _quantified(pool: TermBank) -> Iterator[Atom]:
    """Whether any item of a list passes a test."""
    every = (1 << len(pool)) - 1
    for loop in [loop for loop in loops(pool) if not loop.term.uses & Uses.AFTER and not loop.term.hops][:6]:
        if (whole := loop.whole(pool, 1200)) is None:
            continue
        inner, rows = whole
        spans = dict.fromkeys(rows, 0)
        for at, row in enumerate(rows):
            spans[row] |= 1 << at
        for atom in atoms(inner, False):
            # A test of an item against its own collection says nothing, though it may fit by chance.
            if (
                atom.uses & Uses.ITEM
                and atom.cost < costs.SHORT_TEST
                and not is_built_on(atom.guarded(), loop.term.source)
            ):
                holds = sum(1 << row for row, span in spans.items() if atom.holds & span)
                cost = atom.cost + (costs.SEARCH if loop.term.uses == Uses.ARGS else costs.RARE_FUNCTION)
                source = f"any({atom.guarded()} {loop.header()})"
                yield Atom(source, holds, cost, loop.term.uses, loop.term.needs)
                yield Atom(f"not {source}", every & ~holds, cost + costs.TIE, loop.term.uses, loop.term.needs)
