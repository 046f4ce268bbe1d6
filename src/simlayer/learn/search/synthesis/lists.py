"""Lists: a collection filtered, sorted and mapped; one list after another; or a fixed number of items."""

import re
from collections.abc import Iterator
from itertools import pairwise

from simlayer.core.jsontext import Json
from simlayer.core.state import ABSENT
from simlayer.learn.search import costs
from simlayer.learn.search.costs import FEW, HALF, MOST, NEARLY_ALL, SOME
from simlayer.learn.search.synthesis.conditions import LearnedCondition, separate
from simlayer.learn.search.synthesis.goal import Fit, Goal
from simlayer.learn.search.synthesis.likeness import tokens
from simlayer.learn.search.synthesis.loops import Loop, loops
from simlayer.learn.search.synthesis.source import is_inside, spread_record
from simlayer.learn.search.synthesis.terms import Term, Uses
from simlayer.learn.sources import bits

# For each example, the position in the collection that each wanted item came from.
Alignment = list[list[int | None]]

_MOST_ITEMS = 400
_MOST_REJECTS = 16
_LARGE = 200


def build(goal: Goal) -> Iterator[Fit | None]:
    wanted = [value if isinstance(value, list) else [] for value in goal.wanted]
    if not any(wanted):
        return
    yield from _extended(goal, wanted)
    fixed = len(set(map(len, wanted))) == 1 and len(wanted[0]) <= 8
    if goal.variety > 1 or not fixed:
        for loop in _likely_loops(goal, wanted):
            if loop.term.uses == Uses.ARGS and not loop.prefix and not goal.pool.depth and _counts_up(wanted):
                yield _comprehension(goal, loop.numbered(), wanted)
            if goal.search.affords(goal):
                yield _comprehension(goal, loop, wanted)
    if fixed:
        parts = [goal.solve(goal.pool, [items[at] for items in wanted]) for at in range(len(wanted[0]))]
        yield goal.judge(f"[{', '.join(part.source for part in parts)}]", costs.CONVERSION, parts=parts)


def first_match(goal: Goal) -> Iterator[Fit]:
    """One item picked out of a collection by a test, such as the first name in a batch that does not exist."""
    if (
        goal.kind not in (str, int, dict)
        or goal.pool.depth
        or goal.variety < 2
        or goal.choices <= 0
        or not goal.search.affords(goal)
    ):
        return
    wanted = [[value] for value in goal.wanted]
    for loop in _likely_loops(goal, wanted, least=NEARLY_ALL)[:1]:
        alignment = [loop.align(row, items) for row, items in enumerate(wanted)]
        if (element := _element(goal, loop, wanted, alignment)) is None or element.hits < MOST * len(element.marks):
            return
        for end, ignored in (("0", "later"), ("-1", "earlier")):
            for condition in (None, _filter(goal, loop, alignment, ignored)):
                test = f" if {condition.source()}" if condition else ""
                cost = (
                    loop.term.cost
                    + (costs.RARE_FUNCTION if loop.term.uses == Uses.ARGS else costs.ORDERING)
                    + (condition.cost if condition else 0)
                )
                yield goal.judge(f"[{element.source} {loop.header()}{test}][{end}]", cost, parts=[element])


def _counts_up(wanted: list[list[Json]]) -> bool:
    """Whether each item has a number one above the item before, as the ids of a batch do."""
    numbers = [[set(map(int, re.findall(r"\d{1,18}", str(item)[:300]))) for item in items[:3]] for items in wanted]
    steps = [any(n + 1 in later - earlier for n in earlier) for row in numbers for earlier, later in pairwise(row)]
    return sum(steps) > NEARLY_ALL * len(steps)


def _extended(goal: Goal, wanted: list[list[Json]]) -> Iterator[Fit]:
    """A list that is already there, with more items after it."""
    for term in goal.pool.of_kind(list):
        starts = [isinstance(v, list) and items[: len(v)] == v for v, items in zip(term.values, wanted, strict=True)]
        longer = sum(ok and 0 < len(v) < len(w) for ok, v, w in zip(starts, term.values, wanted, strict=True))
        if sum(starts) >= MOST * len(wanted) and longer >= (1 if term.name == goal.name else FEW * len(wanted)):
            rest = [w[len(v) :] if ok else ABSENT for ok, v, w in zip(starts, term.values, wanted, strict=True)]
            added = goal.solve(goal.pool, rest)
            yield goal.judge(f"({term.source} + {added.source})", term.cost + costs.FUNCTION, parts=[added])
            if [] in rest:  # what was there already is not added again
                added = goal.solve(goal.pool, [items or ABSENT for items in rest])
                yield goal.judge(f"unique({term.source} + {added.source})", term.cost + costs.SEARCH, parts=[added])
            return


def _likely_loops(goal: Goal, wanted: list[list[Json]], least: float = FEW) -> list[Loop]:
    """The collections whose items have the most in common with the wanted ones."""
    filled = [row for row, items in enumerate(wanted) if items]
    probes = filled[:: max(1, len(filled) // 6)]
    ranked = []
    for loop in loops(goal.pool):
        # A large collection is searched by a tool that lists it, not for a part deep inside some reply.
        if (size := max(len(loop.items(row)) for row in probes)) == 0 or (goal.depth > 1 and size > _LARGE):
            continue
        goal.pool.meter.work += 300 + 10 * size
        # Each version of a collection is indexed anew, so one must do for a large one.
        rows = [row for row in probes if size <= _LARGE or loop.term.values[row] is loop.term.values[probes[0]]]
        if (share := sum(loop.coverage(row, wanted[row]) for row in rows) / len(rows)) >= least:
            is_indirect = bool(loop.prefix or loop.term.uses & Uses.AFTER)
            ranked.append((share - costs.TIE * (loop.term.cost + is_indirect), loop))
    ranked.sort(key=lambda entry: -entry[0])
    best = [loop for share, loop in ranked if share >= HALF * ranked[0][0]][:2]
    # A batch is the likely source of its own results even when the state says more about them.
    return best + [loop for _, loop in ranked if loop.term.uses == Uses.ARGS and loop not in best][:1]


def _comprehension(goal: Goal, loop: Loop, wanted: list[list[Json]]) -> Fit | None:
    one_each = all(len(items) == len(loop.items(row)) for row, items in enumerate(wanted))
    alignment = [loop.align(row, items[:_MOST_ITEMS]) for row, items in enumerate(wanted)]
    goal.pool.meter.work += sum(len(items) * (30 + len(loop.items(row)) ** 0.5) for row, items in enumerate(wanted))
    if one_each and (loop.term.uses & Uses.INPUT) and any(None in positions for positions in alignment):
        alignment = [list(range(min(len(items), _MOST_ITEMS))) for items in wanted]
    if (element := _element(goal, loop, wanted, alignment)) is None:
        return None
    if element.hits < SOME * len(element.marks) and not element.invented:
        # Items that share a word with the wanted ones, but cannot be made into them, are not their source.
        if not any(is_inside(spread_record(element.source)[0], name) for name in loop.names):
            return None
    iterable, order_cost = _order(loop, alignment)
    fits: list[Fit] = []
    found = None if one_each else _filter(goal, loop, alignment)
    keeps_many = sum(len(loop.items(row)) for row in range(len(wanted))) < 5 * sum(map(len, wanted))
    for condition in [None] * keeps_many + [found] * (found is not None):
        test = f" if {condition.source()}" if condition else ""
        source = f"[{element.source} {loop.header(iterable)}{test}]"
        if not test and (element.source,) == loop.names and not loop.prefix:
            source = iterable
        cost = loop.term.cost + order_cost + (condition.cost if condition else 0)
        fits += [goal.judge(form, cost + more, parts=[element]) for form, more in _forms(source, wanted)]
    return max(fits, key=lambda fit: fit.score, default=None)


def _forms(source: str, wanted: list[list[Json]]) -> Iterator[tuple[str, float]]:
    """The list as it is, and sorted or without repeats if the wanted ones always are."""
    yield source, 0
    if all(isinstance(item, str | int | float) for items in wanted for item in items):
        longer = [items for items in wanted if len(items) > 1]
        ordered = longer and all(len(set(map(type, items))) == 1 and items == sorted(items) for items in longer)
        if ordered:
            yield f"sorted({source})", costs.FUNCTION
        if all(len(set(items)) == len(items) for items in longer):
            yield (f"sorted(unique({source}))" if ordered else f"unique({source})"), costs.RARE_FUNCTION


def _element(goal: Goal, loop: Loop, wanted: list[list[Json]], alignment: Alignment) -> Fit | None:
    pairs = [
        ((row, at), item)
        for row, positions in enumerate(alignment)
        for at, item in zip(positions, wanted[row], strict=False)
        if at is not None
    ]
    if not (pairs := pairs[:: len(pairs) // _MOST_ITEMS + 1]):
        return None
    return goal.solve(loop.inside(goal.pool, [place for place, _ in pairs]), [item for _, item in pairs])


def _order(loop: Loop, alignment: Alignment) -> tuple[str, float]:
    """The loop's iterable, in the order that the wanted items come in."""
    steps = [
        (row, a, b)
        for row, positions in enumerate(alignment)
        for a, b in pairwise(p for p in positions if p is not None)
    ][:500]
    options = [(sum(a < b for _, a, b in steps) + costs.RARE_FUNCTION, loop.iterable, 0.0)]
    if loop.prefix or options[0][0] > len(steps):
        return loop.iterable, 0.0
    options.append((sum(a > b for _, a, b in steps), f"reversed({loop.iterable})", costs.FUNCTION))
    fields: list[Json] = [0, 1] if len(loop.names) == 2 else [*loop.term.item_fields(), *_float_fields(loop.term)]
    for name in fields:
        rising = falling = 0
        for row, a, b in steps:
            try:
                left, right = (
                    bound[name] if len(bound) == 2 else bound[0][name]
                    for bound in (loop.items(row)[a], loop.items(row)[b])
                )
                rising += left < right or (left == right and a < b)
                falling += left > right or (left == right and a < b)
            except (LookupError, TypeError):
                continue
        options.append((rising - costs.TIE, f"sort_by({loop.iterable}, {name!r})", costs.SEARCH))
        options.append((falling - costs.FUNCTION, f"sort_by({loop.iterable}, {name!r}, reverse=True)", costs.SEARCH))
    return max(options, key=lambda option: option[0])[1:]


def _float_fields(term: Term) -> list[str]:
    records = (item for item in term.sample_items() if isinstance(item, dict))
    return list(dict.fromkeys(name for item in records for name, value in item.items() if isinstance(value, float)))


def _filter(goal: Goal, loop: Loop, alignment: Alignment, ignored: str = "") -> LearnedCondition | None:
    """What tells the items shown from those left out. With `ignored`, the "later" or "earlier" ones do not count."""
    chosen: list[tuple[int, int]] = []
    shown: list[bool] = []
    for row, positions in enumerate(alignment):
        kept = [at for at in positions if at is not None]
        rejects = _rejects(goal, loop, row, set(kept))
        if ignored:
            rejects = [at for at in rejects if kept and (at < kept[0]) == (ignored == "later")]
        chosen += [(row, at) for at in kept[:_MOST_REJECTS] + rejects]
        shown += [True] * len(kept[:_MOST_REJECTS]) + [False] * len(rejects)
    if all(shown) or not any(shown):
        return None
    unwanted = bits(not flag for flag in shown)
    condition = separate(loop.inside(goal.pool, chosen), bits(shown), unwanted, goal.price, goal.exploratory)
    # While the state is unsettled, items that were deleted look like items that were filtered out.
    return (
        condition
        if condition and condition.mistakes < (HALF if goal.exploratory else 1) * unwanted.bit_count()
        else None
    )


def _rejects(goal: Goal, loop: Loop, row: int, kept: set[int]) -> list[int]:
    """The items left out; of many, those most like the arguments, since they show where the line is drawn."""
    count = len(loop.items(row))
    if count <= _MOST_REJECTS + len(kept):
        return [at for at in range(count) if at not in kept]
    near = [
        at for at, _ in loop.overlaps(row, tokens(goal.pool.scopes[row].get("args"))).most_common() if at not in kept
    ]
    spread = [at for at in range(row % 7, count, count // 4) if at not in kept]
    return list(dict.fromkeys(near[:6] + near[6 :: len(near) // 6 + 1] + spread))
