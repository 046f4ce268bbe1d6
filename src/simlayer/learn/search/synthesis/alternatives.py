"""Conditional expressions: a value that is one thing in some calls and another in the rest."""

from collections import Counter
from collections.abc import Iterator

from simlayer.core.jsontext import Json
from simlayer.core.state import ABSENT
from simlayer.learn.search import costs
from simlayer.learn.search.costs import HALF, MOST, NEARLY_ALL, SOME
from simlayer.learn.search.synthesis.conditions import separate
from simlayer.learn.search.synthesis.goal import Fit, Goal
from simlayer.learn.search.synthesis.source import compile_source, has_loop
from simlayer.learn.search.synthesis.terms import Term, Uses
from simlayer.learn.sources import all_of, bits, literal
from simlayer.world.dependence import is_key_name

_MOST_ENTRIES = 60


def truth(goal: Goal) -> Iterator[Fit]:
    true, false = bits(value is True for value in goal.wanted), bits(value is False for value in goal.wanted)
    if condition := separate(goal.pool, true, false):
        yield goal.judge(f"bool({condition.source()})", condition.cost)
    if (condition is None or condition.mistakes) and (opposite := separate(goal.pool, false, true)):
        yield goal.judge(f"(not ({opposite.source()}))", opposite.cost)


def build(goal: Goal, best: Fit) -> Iterator[Fit]:
    yield from _tables(goal)
    if best.invented:
        return
    yield from _fallbacks(goal)
    if goal.choices > 0 and goal.search.affords(goal):
        yield from _either(goal, best)


def _fallbacks(goal: Goal) -> Iterator[Fit]:
    """A term that is right wherever it exists, such as an optional argument, and something else where it does not."""
    for term in goal.pool.of_kind(goal.kind):
        given = [(v, w) for v, w in zip(term.values, goal.wanted, strict=True) if v is not ABSENT]
        if (
            term.needs
            and 0 < len(given) < len(goal.wanted)
            and sum(v == w for v, w in given) >= NEARLY_ALL * len(given)
        ):
            rest = [w if v is ABSENT else ABSENT for v, w in zip(term.values, goal.wanted, strict=True)]
            other = goal.solve(goal.pool, rest, choices=goal.choices - 1)
            source = f"({term.source} if {all_of(term.needs)} else {other.source})"
            yield goal.judge(source, term.cost + costs.BRANCH + _remembering(goal, rest, other), parts=[other])
            return


def _either(goal: Goal, best: Fit) -> Iterator[Fit]:
    """The best fit where it is right, and another where it is not, if a condition tells the two cases apart."""
    if best.hits < SOME * len(goal.wanted) or (
        goal.exploratory and (goal.kind in (dict, list) or has_loop(best.source))
    ):
        return
    wrong = [w if mark < 1 else ABSENT for w, mark in zip(goal.wanted, best.marks, strict=True)]
    other = goal.solve(goal.pool, wrong, choices=goal.choices - 1)
    if other.hits < HALF * len(other.marks):
        return
    marks = goal.judge(other.source, 0).marks
    wanted = bits(second == 1 > first for first, second in zip(best.marks, marks, strict=True))
    unwanted = bits(first == 1 > second for first, second in zip(best.marks, marks, strict=True))
    for positive, negative, then, otherwise in ((wanted, unwanted, other, best), (unwanted, wanted, best, other)):
        condition = separate(goal.pool, positive, negative)
        # While the state is unsettled, a condition that nearly fits would hide the change that is missing.
        if condition is None or (goal.exploratory and condition.cost > costs.SHORT_TEST):
            continue
        if condition.mistakes <= (0 if goal.exploratory else SOME * wanted.bit_count()):
            source = f"({then.source} if {condition.source()} else {otherwise.source})"
            yield goal.judge(
                source, condition.cost + costs.BRANCH + _remembering(goal, wrong, other), parts=[then, otherwise]
            )


def _remembering(goal: Goal, wanted: list[Json], fit: Fit) -> float:
    """The cost of a long expression that is there for one example, or for one record that was asked for again."""
    records = [value for value in wanted if isinstance(value, dict) and len(value) > 2]
    if records and goal.pool.scopes[0].get("args") and compile_source(fit.source).uses <= {"noise", "now"}:
        return len(records) / goal.price + len(fit.source) / 30  # the state lacks them; they are no default for others
    return len(fit.source) / 30 if len(fit.marks) == 1 else 0


def _tables(goal: Goal) -> Iterator[Fit]:
    """A fixed value for each value of some term, or for each place in a sequence that every episode repeats."""
    if goal.kind in (dict, list) or goal.variety < 2:
        return
    for term in goal.pool.of_kind(str, int):
        if term.uses & Uses.AFTER or is_key_name(term.name) or (table := _table(goal, term)) is None:
            continue
        # An entry that was seen once proves nothing, so it pays for itself in full.
        counts = Counter(term.values)
        entries = sum(1 if count == 1 else HALF for count in counts.values()) * (MOST if term.source == "nth" else 1)
        cost = term.cost + costs.RARE_FUNCTION + entries / goal.price
        if term.source == "nth" and sorted(table) == list(range(len(table))):
            known, beyond = literal([table[n] for n in range(len(table))]), _beyond(table[len(table) - 1])
            yield goal.judge(f"({known}[nth] if nth < {len(table)} else {beyond})", cost)
        elif term.source != "nth":
            usual = literal(Counter(table.values()).most_common(1)[0][0])
            yield goal.judge(f"get({literal({str(k): v for k, v in table.items()})}, {term.source}, {usual})", cost)


def _table(goal: Goal, term: Term) -> dict[Json, Json] | None:
    table: dict[Json, Json] = {}
    for key, value in zip(term.values, goal.wanted, strict=True):
        if not isinstance(key, term.kind) or isinstance(value, dict | list) or table.setdefault(key, value) != value:
            return None
    return table if len(table) <= min(_MOST_ENTRIES, HALF * len(goal.wanted)) else None


def _beyond(last: Json) -> str:
    """A value for calls past the end of a recorded sequence, different for each."""
    return f"{last!r} + nth" if isinstance(last, int | float) else f"{str(last)!r} + str(nth)"
