"""A value to explain, and the measure by which explanations of it are compared."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from msgspec import Struct

from simlayer.core import jsontext
from simlayer.core.jsontext import Json
from simlayer.core.state import ABSENT
from simlayer.learn.search.synthesis.likeness import closeness, usual_kind
from simlayer.learn.search.synthesis.terms import Meter, TermBank

# A program that fails leaves the call to recordings, which is better than a wrong answer.
_ABSTAINED = 0.05
_MOST_WORK = 700_000
_DEEPEST = 24


class Fit(Struct):
    """An expression, and how near it comes to the goal in each example."""

    source: str
    marks: list[float]
    cost: float
    score: float
    invented: bool = False  # it makes up a value, such as an id, that cannot be predicted
    is_template: bool = False

    @property
    def perfect(self) -> bool:
        return min(self.marks, default=1) == 1

    @property
    def hits(self) -> int:
        return self.marks.count(1)


class Search:
    """What all the goals of one search share.

    `explain` is the whole search, with which a strategy solves the parts of its goal. An `exploratory` search expects
    the state to be partly wrong still, and prefers a use of it that is sometimes right to a constant that is often
    right.
    """

    def __init__(self, explain: Callable[["Goal"], Fit], exploratory: bool, meter: Meter, effort: float) -> None:
        self.explain, self.exploratory = explain, exploratory
        self._meter, self._start, self._effort = meter, meter.work, effort

    def affords(self, goal: "Goal") -> bool:
        """Whether there is effort left to look past plain terms. Lists are the costliest, so they stop first."""
        allowed = (
            _MOST_WORK
            * self._effort
            * (1 if goal.kind is list else 1.3 if goal.pool.depth or len(goal.keys[0]) > 60 else 2.5)
        )
        return (self._meter.work - self._start < allowed or goal.variety == 1) and goal.depth <= _DEEPEST


class Goal:
    """The `wanted` value in each of a pool's examples. `choices` bounds the nesting of conditionals."""

    def __init__(
        self, pool: TermBank, wanted: list[Json], name: str, search: Search, choices: int, depth: int = 0
    ) -> None:
        self.pool, self.wanted, self.name, self.search = pool, wanted, name, search
        self.exploratory, self.choices, self.depth = search.exploratory, choices, depth
        self.is_piece = False  # of a longer text
        self.size = sum(len(value) for value in wanted if isinstance(value, str))
        pool.meter.work += 300 + 25 * len(wanted) + self.size
        self.kind = usual_kind(wanted)
        self.price = 0.5 + 0.01 * len(wanted)  # of a unit of cost, in examples: more examples give more coincidences

    @cached_property
    def keys(self) -> list[str]:
        return [jsontext.canonical(value) for value in self.wanted]

    @cached_property
    def variety(self) -> int:
        return len(set(self.keys))

    def solve(
        self, pool: TermBank, wanted: list[Json], name: str = "", choices: int | None = None, is_piece: bool = False
    ) -> Fit:
        """Solve a smaller goal, over the examples in which it is not `ABSENT`."""
        rows = [row for row, value in enumerate(wanted) if value is not ABSENT]
        choices = self.choices if choices is None else choices
        part = Goal(
            pool.select(rows), [wanted[r] for r in rows], name or self.name, self.search, choices, self.depth + 1
        )
        part.is_piece = is_piece
        return self.search.explain(part)

    def judge(self, source: str, cost: float, values: list[Json] | None = None, parts: Sequence[Fit] = ()) -> Fit:
        """Measure `source`, whose own `cost` adds to that of the `parts` that it is built from."""
        values = self.pool.evaluate(source) if values is None else values
        marks = [_ABSTAINED if v is ABSENT else closeness(v, w) for v, w in zip(values, self.wanted, strict=True)]
        self.pool.meter.work += 10 * (len(marks) - marks.count(1)) + self.size / 4
        cost += sum(part.cost for part in parts)
        return Fit(source, marks, cost, sum(marks) - self.price * cost, any(part.invented for part in parts))


def best_of(fits: Iterable[Fit | None]) -> Fit | None:
    """The best of some fits, looking no further than the first that is perfect."""
    best = None
    for fit in fits:
        if fit is not None and (best is None or fit.score > best.score):
            best = fit
        if best is not None and best.perfect:
            break
    return best
