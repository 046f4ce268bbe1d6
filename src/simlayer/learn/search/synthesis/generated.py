"""Values that no program could predict, such as random ids and times. They get the right form."""

from simlayer.learn.generated import clock_proposal, is_time, random_proposal
from simlayer.learn.search import costs
from simlayer.learn.search.costs import HALF, MOST, SOME
from simlayer.learn.search.synthesis.goal import Fit, Goal
from simlayer.learn.search.synthesis.source import state_keys
from simlayer.learn.sources import substituted


def instead_of(goal: Goal, best: Fit) -> Fit:
    """A generator in place of `best`, if nothing predicts the value and it looks generated."""
    if goal.kind not in (str, int, float) or best.hits > max(1, SOME * len(goal.wanted)) or goal.variety < 2:
        return best
    if best.hits and goal.exploratory and state_keys(best.source):
        return best
    if (source := _generator(goal)) is None:
        return best
    return Fit(
        f"({source})",
        [HALF] * len(goal.wanted),
        costs.RARE_FUNCTION,
        max(best.score, HALF * len(goal.wanted) - goal.price),
        True,
    )


def _generator(goal: Goal) -> str | None:
    values = [value for value in goal.wanted if isinstance(value, goal.kind)]
    # A bare date is more often chosen than today's.
    if all(is_time(value) and (goal.kind is not str or ":" in str(value)) for value in values):
        found = clock_proposal(max(values, key=lambda value: len(str(value))))
    else:
        found = random_proposal(list(dict.fromkeys(values)), goal.name) if goal.variety >= MOST * len(values) else None
    # The items of one batch must get different ids.
    return found and substituted(found.source, "noise", "noise + str(x)" if "x" in goal.pool.scopes[0] else None)
