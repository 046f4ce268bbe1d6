"""The search for an expression: plain terms first, then ways of building the value, then choices between ways."""

from collections import Counter
from collections.abc import Callable, Iterator

from simlayer.core.jsontext import Json
from simlayer.core.state import ABSENT
from simlayer.learn.search import costs
from simlayer.learn.search.costs import HALF
from simlayer.learn.search.synthesis import alternatives, generated, lists, numbers, objects, texts
from simlayer.learn.search.synthesis.goal import Fit, Goal, Search, best_of
from simlayer.learn.search.synthesis.likeness import affinity
from simlayer.learn.search.synthesis.terms import Term, TermBank, Uses
from simlayer.learn.sources import literal, same

Strategy = Callable[[Goal], Iterator[Fit | None]]

_BUILDERS: dict[type, Strategy] = {
    dict: objects.build,
    list: lists.build,
    str: texts.build,
    int: numbers.build,
    float: numbers.build,
    bool: alternatives.truth,
}
_HOPE = 0.2  # what is left of a constant's merit while the state may yet explain the value
_LONGEST_CONSTANT = 4000


def synthesize(
    pool: TermBank, wanted: list[Json], name: str, exploratory: bool = False, choices: int = 2, effort: float = 1
) -> Fit:
    """The expression over `pool` that best gives `wanted`, a value an example. `name` is what the value is called."""
    return explain(Goal(pool, wanted, name, Search(explain, exploratory, pool.meter, effort), choices))


def explain(goal: Goal) -> Fit:
    if not goal.wanted:
        return Fit("None", [], 0, 0)
    constant, plain = _constant(goal), _best_term(goal)
    best = plain if plain is not None and plain.score > constant.score else constant
    # A constant text or container may still hold an argument that happened to be the same in every example.
    if best.perfect and (best is plain or goal.kind not in (str, dict, list)):
        return best
    if not goal.search.affords(goal):
        return generated.instead_of(goal, best)
    built = best_of(_BUILDERS[goal.kind](goal)) if goal.kind in _BUILDERS else None
    if built is not None and (built.score > best.score or _is_likelier(goal, built, best, constant)):
        best = built
    if best.perfect:
        return best
    # A piece's own pieces have tried the alternatives, and trying them at every level would never end.
    tried = goal.is_piece and built is not None and built.is_template
    options = best, best_of(() if tried else alternatives.build(goal, best)), best_of(lists.first_match(goal))
    best = max(filter(None, options), key=lambda fit: fit.score)
    return best if best.perfect else generated.instead_of(goal, best)


def _is_likelier(goal: Goal, built: Fit, best: Fit, constant: Fit) -> bool:
    """Whether an exact fit is to be taken though it scores lower than `best`."""
    if not built.perfect:
        return False
    if best.perfect:  # a short template, whose argument happened never to vary
        return best is constant and built.cost < costs.SHORT_TEST
    return best is constant or (not goal.exploratory and not best.hits and built.cost < len(goal.wanted))


def _constant(goal: Goal) -> Fit:
    key, count = Counter(goal.keys).most_common(1)[0]
    value = goal.wanted[goal.keys.index(key)]
    if len(key) > _LONGEST_CONSTANT:
        value = type(value)()
    fit = goal.judge(literal(value), 0, [value] * len(goal.wanted))
    if count < len(goal.wanted):
        # Its first example is no evidence for it, and its near misses are no promise of anything better.
        fit.score = (fit.hits - 1) * (_HOPE if goal.exploratory else 1) + costs.TIE * len(goal.wanted) + costs.FIELD
    return fit


def _best_term(goal: Goal) -> Fit | None:
    numeric = goal.kind in (int, float)
    ranked = []
    for term in goal.pool.terms:
        if term.kind is goal.kind or term.kind is type(None) or (numeric and term.kind in (int, float)):
            hits = sum(map(same, term.values, goal.wanted))
            if (
                hits
                or (goal.kind in (dict, list) and (term.uses & Uses.INPUT or term.kind is list))
                or affinity(term.name, goal.name)
            ):
                ranked.append((hits - goal.price * _cost(goal, term), term))
    ranked.sort(key=lambda entry: -entry[0])
    fits = [goal.judge(term.source, _cost(goal, term), term.values) for _, term in ranked[:6]]
    for fit, (_, term) in zip(fits, ranked, strict=False):
        if goal.variety == 1 and fit.perfect and _is_no_accident(goal, term):
            fit.score += goal.price * (fit.cost + 1) - fit.cost
    return max(fits, key=lambda fit: fit.score, default=None)


def _cost(goal: Goal, term: Term) -> float:
    return (
        term.cost
        + costs.UNLIKE_NAME * (1 - affinity(term.name, goal.name))
        + (costs.AFTER if term.uses & Uses.AFTER else 0)
    )


def _is_no_accident(goal: Goal, term: Term) -> bool:
    """Whether a value that never varies is more likely to come from `term` than to be fixed."""
    value = next(value for value in term.values if value is not ABSENT)
    if affinity(term.name, goal.name) >= HALF:
        return True
    distinctive = len(goal.keys[0]) > 4 and not isinstance(value, bool | None)
    return bool(term.uses & Uses.INPUT) and (distinctive or (bool(term.hops) and isinstance(value, str)))
