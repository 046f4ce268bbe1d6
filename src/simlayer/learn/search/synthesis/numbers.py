"""Numbers: counts, sums, counters and arithmetic."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import combinations, islice, permutations

from msgspec.structs import replace

from simlayer.core.jsontext import Json
from simlayer.core.state import ABSENT
from simlayer.learn.search import costs
from simlayer.learn.search.costs import SOME
from simlayer.learn.search.synthesis.atoms import combine_atoms
from simlayer.learn.search.synthesis.goal import Fit, Goal
from simlayer.learn.search.synthesis.likeness import affinity
from simlayer.learn.search.synthesis.loops import Loop, loops
from simlayer.learn.search.synthesis.terms import Term, TermBank, Uses
from simlayer.rules.expression import MISMATCH
from simlayer.rules.functions import calculate
from simlayer.world.dependence import is_key_name

_MOST_OPERANDS = 12
_MOST_TRIED = 4
_PROBES = 12
_AGGREGATES: list[tuple[str, Callable[[list[float]], Json], float]] = [
    ("sum({0})", sum, costs.SEARCH),
    ("max({0} or [0])", lambda found: max(found, default=0), costs.RARE_FUNCTION),
    ("min({0})", lambda found: min(found, default=ABSENT), costs.RARE_FUNCTION),
    ("(sum({0}) / len({0}))", lambda found: sum(found) / len(found) if found else ABSENT, costs.RARE_FUNCTION),
]


def build(goal: Goal) -> Iterator[Fit]:
    """Formulas from the simplest up. Each level is screened on a few examples, and its best are then measured."""
    usable = [row for row, value in enumerate(goal.wanted) if _is_number(value)]
    rows = usable[:: max(1, len(usable) // _PROBES)]
    small = goal.pool.select(rows)
    wanted = [goal.wanted[row] for row in rows]
    for level in islice(_levels(small, goal.name, wanted), _depth_of(goal)):
        goal.pool.meter.work += 30 * len(level)
        scored = [(sum(map(_near, term.values, wanted)) - term.cost, term) for term in level]
        scored = [entry for entry in scored if entry[0] + entry[1].cost >= max(1, SOME * len(rows))]
        scored.sort(key=lambda entry: -entry[0])
        fits = [fit for _, term in scored[:_MOST_TRIED] for fit in _spellings(goal, term)]
        yield from sorted(fits, key=lambda fit: -fit.score)[:1]


def _depth_of(goal: Goal) -> int:
    """How many levels of formula are worth trying. Long numbers of one width are ids, not amounts."""
    widths = {len(str(value)) for value in goal.wanted}
    if goal.kind is int and len(widths) == 1 and min(widths) > 4 and goal.pool.depth:
        return 1
    return 3 if goal.exploratory or goal.pool.depth or goal.depth > 4 else 4


def _is_number(value: Json) -> bool:
    return (type(value) is int and abs(value) < 10**18) or (type(value) is float and math.isfinite(value))


def _near(value: Json, wanted: float) -> bool:
    """Equal, or equal once rounded as the wanted number seems to be."""
    if not _is_number(value):
        return False
    return bool(
        abs(value - wanted) < 1e-9 or (abs(value - wanted) < 0.051 and round(value, _decimals(wanted)) == wanted)
    )


def _decimals(number: float) -> int:
    return max(1, len(repr(float(number)).partition(".")[2]))


def _spellings(goal: Goal, term: Term) -> Iterator[Fit]:
    yield (plain := goal.judge(term.source, term.cost))
    if plain.perfect:
        return
    if goal.kind is int:
        yield goal.judge(f"int({term.source})", term.cost + costs.CONVERSION)
        return
    yield goal.judge(f"float({term.source})", term.cost + costs.CONVERSION)
    if (digits := max(_decimals(value) for value in goal.wanted if _is_number(value))) < 10:
        yield goal.judge(f"round(float({term.source}), {digits})", term.cost + costs.FUNCTION)


def _levels(pool: TermBank, name: str, wanted: list[float]) -> Iterator[list[Term]]:
    plain = pool.of_kind(int, float)
    sizes = [t.derive(f"len({t.source})", len) for t in pool.of_kind(list, dict, str) if _countable(t)]
    yield [*plain, *sizes, *_from_text(pool), *_functions(pool)]
    totals = [term for loop in loops(pool)[: 4 if pool.depth else 10] for term in _aggregates(pool, loop)]
    yield totals
    ranked = sorted(
        plain + sizes,
        key=lambda t: (
            t.cost
            - affinity(t.name, name)
            - costs.RARE_FUNCTION * (bool(t.uses & Uses.INPUT) or (t in plain and not t.hops))
        ),
    )
    operands = [t for t in ranked if t.source != "nth" and any(_is_number(value) for value in t.values)][
        :_MOST_OPERANDS
    ]
    operands += sorted(totals, key=lambda t: t.cost)[:6]
    counters = [t for t in plain if t.source == "nth"]
    products = [combine_atoms(a, "*", b) for a, b in combinations(operands, 2)]
    pairs = [*(combine_atoms(a, "+", b) for a, b in combinations(operands, 2)), *products]
    pairs += [combine_atoms(a, sign, b) for a, b in permutations(operands, 2) for sign in "-/"]
    # An id that counts the calls stays unique after a deletion; one that counts the records does not.
    bases = [replace(t, cost=t.cost + costs.UNLIKE_NAME) if is_key_name(name) and t in sizes else t for t in operands]
    yield [fitted for term in bases + counters for fitted in _with_constant(term, wanted)] + pairs
    if len(set(wanted)) > 3:
        triples = [combine_atoms(a, sign, product) for a in operands for product in products for sign in "+-"]
        yield triples + [fitted for term in products for fitted in _with_constant(term, wanted)]


def _countable(term: Term) -> bool:
    return term.source not in ("args", "before", "state") and (term.kind is not str or bool(term.uses & Uses.INPUT))


def _functions(pool: TermBank) -> Iterator[Term]:
    """What a calculator does with its arguments, beyond the four operations."""
    given = [term.source for term in pool.of_kind(int, float) if term.uses == Uses.ARGS and not is_key_name(term.name)]
    if pool.depth or len(given) > 3:
        return
    sources = [form.format(a) for a in given for form in ("abs({})", "({} ** 0.5)")]
    forms = ("({} ** {})", "({} % {})", "({} // {})", "round({}, {})", "({} / {} * 100)", "max({}, {})", "min({}, {})")
    sources += [form.format(a, b) for a, b in permutations(given, 2) for form in forms]
    yield from (
        Term(source, pool.evaluate(source), "", Uses.ARGS, costs.FITTED_CONSTANT, kind=float) for source in sources
    )


def _from_text(pool: TermBank) -> Iterator[Term]:
    def worked_out(text: str) -> Json:
        try:
            return calculate(text[:2000])
        except MISMATCH:
            return ABSENT

    for term in pool.of_kind(str):
        if term.uses & Uses.INPUT:
            yield term.derive(f"calculate({term.source})", worked_out)
            yield term.derive(f"len({term.source}.split())", lambda text: len(text.split()), costs.RARE_FUNCTION)
            yield term.derive(
                f"len({term.source}.split('\\n'))", lambda text: text.count("\n") + 1, costs.RARE_FUNCTION
            )


def _aggregates(pool: TermBank, loop: Loop) -> Iterator[Term]:
    if (whole := loop.whole(pool, 400)) is None:
        return
    inner, rows = whole
    pool.meter.work += 40 * len(rows)
    parts = [t for t in inner.of_kind(int, float) if t.uses & Uses.ITEM and all(map(_is_number, t.values))][:8]
    for part in [*parts, *(combine_atoms(a, "*", b) for a, b in combinations(parts, 2))]:
        groups: list[list[Json]] = [[] for _ in range(len(pool))]
        for row, value in zip(rows, part.values, strict=True):
            groups[row].append(value)
        for form, combine, cost in _AGGREGATES if part in parts else _AGGREGATES[:1]:
            source, values = form.format(f"[{part.source} {loop.header()}]"), list(map(combine, groups))
            yield Term(source, values, loop.term.name, loop.term.uses, loop.term.cost + part.cost + cost, kind=float)


def _with_constant(term: Term, wanted: list[float]) -> Iterator[Term]:
    """`term` plus or times a constant, where more different examples agree than there are constants to choose."""
    points = list(dict.fromkeys((x, y) for x, y in zip(term.values, wanted, strict=True) if _is_number(x)))
    if len({x for x, _ in points}) < 2:
        return

    def fitted(source: str, scale: float, offset: float, cost: float) -> Iterator[Term]:
        if sum(_near(x * scale + offset, y) for x, y in points) >= (2 if cost < 1 else 3):
            values = [x * scale + offset if _is_number(x) else ABSENT for x in term.values]
            yield Term(source, values, term.name, term.uses, term.cost + cost, term.needs, kind=float)

    if offset := _usual([y - x for x, y in points]):
        cost = (
            costs.RARE_FUNCTION + costs.TIE
            if term.source == "nth"
            else costs.FUNCTION + costs.CONVERSION
            if abs(offset) == 1
            else costs.FITTED_CONSTANT
        )
        yield from fitted(f"({term.source} {'+' if offset > 0 else '-'} {abs(offset)})", 1, offset, cost)
    if total := _usual([y + x for x, y in points]):
        yield from fitted(f"({total} - {term.source})", -1, total, costs.FITTED_CONSTANT + costs.TIE)
    if (scale := _scale(points)) not in (0, 1):
        source = f"(-{term.source})" if scale == -1 else f"({term.source} * {scale})"
        yield from fitted(source, scale, 0, costs.FUNCTION if scale == -1 else costs.FITTED_CONSTANT)
    if divisor := _scale([(y, x) for x, y in points]):
        yield from fitted(f"({term.source} / {divisor})", 1 / divisor, 0, costs.FITTED_CONSTANT + costs.TIE)
    (x0, y0), (x1, y1) = min(points), max(points)
    if (slope := _plain((y1 - y0) / (x1 - x0), 6)) and (intercept := _plain(y0 - slope * x0, 6)):
        yield from fitted(f"({term.source} * {slope} + {intercept})", slope, intercept, 2 * costs.FITTED_CONSTANT)


def _plain(number: float, digits: int = 12) -> float:
    rounded = float(f"{number:.{digits}g}")
    return int(rounded) if rounded.is_integer() else rounded


def _usual(numbers: list[float]) -> float:
    return Counter(number if type(number) is int else _plain(number) for number in numbers).most_common(1)[0][0]


def _scale(points: list[tuple[float, float]]) -> float:
    """The shortest factor that takes the most points from x to y."""
    ratios = sorted(y / x for x, y in points if x)
    if not ratios:
        return 0
    options = [_plain(ratios[len(ratios) // 2], digits) for digits in range(1, 13)]
    return max(options, key=lambda scale: sum(_near(x * scale, y) for x, y in points))
