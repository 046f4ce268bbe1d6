"""Finding the shortest condition that tells two sets of examples apart."""

from msgspec import Struct

from simlayer.learn.search import costs
from simlayer.learn.search.costs import FEW
from simlayer.learn.search.synthesis.atoms import Atom, atoms
from simlayer.learn.search.synthesis.terms import TermBank
from simlayer.learn.sources import all_of

_BEAM = 6
_CAUTION = 1.5  # multiplies the price of a test where a wrong one is likely
_MOST_TESTS = 4
_MOST_ALTERNATIVES = 3

Conjunction = tuple[Atom, ...]


class LearnedCondition(Struct):
    """Alternatives, each of which is several tests that must all pass."""

    alternatives: list[Conjunction]
    holds: int
    mistakes: int
    cost: float

    def source(self, may_fail: bool = False) -> str:
        """With `may_fail`, the caller takes a failure for false, so a lone alternative needs no guards."""
        is_guarded = not may_fail or len(self.alternatives) > 1
        conjunctions = (
            [atom.guarded() if is_guarded else atom.source for atom in tests] for tests in self.alternatives
        )
        return " or ".join(filter(None, map(all_of, conjunctions)))


def separate(
    pool: TermBank, wanted: int, unwanted: int, price: float = 1, exploratory: bool = False
) -> LearnedCondition | None:
    """A condition that holds for the `wanted` examples and not the `unwanted`; `None` if none pays for itself.

    A test is taken only if it sets right more examples than `price` times its cost. A `exploratory` search
    takes only a short condition: while the state is unsettled, a long one fits the noise and hides what is missing.
    """
    if exploratory:
        return _cover(
            [atom for atom in atoms(pool, not pool.depth) if atom.cost < costs.SHORT_TEST],
            wanted,
            unwanted,
            price * _CAUTION,
        )
    plain = _cover(atoms(pool, False), wanted, unwanted, price)
    if plain is not None and not plain.mistakes and plain.cost < 2:
        return plain
    deep = _cover(atoms(pool, True), wanted, unwanted, price)
    found = [condition for condition in (plain, deep) if condition is not None]
    best = min(found, key=lambda condition: condition.mistakes + price * condition.cost, default=None)
    if best is not None and best.mistakes > FEW * min(wanted.bit_count(), unwanted.bit_count()):
        # The true condition is not among those that can be said. Of thousands of tests, some fit a part by chance.
        return _cover(atoms(pool, False), wanted, unwanted, price * 2 * _CAUTION)
    return best


def _cover(tests: list[Atom], wanted: int, unwanted: int, price: float) -> LearnedCondition | None:
    alternatives: list[Conjunction] = []
    holds = 0
    while wanted & ~holds and len(alternatives) < _MOST_ALTERNATIVES:
        if (found := _best_conjunction(tests, wanted & ~holds, unwanted & ~holds, price)) is None:
            break
        alternatives.append(found[0])
        holds |= found[1]
    if not alternatives:
        return None
    mistakes = (wanted & ~holds).bit_count() + (unwanted & holds).bit_count()
    return LearnedCondition(alternatives, holds, mistakes, sum(atom.cost for tests in alternatives for atom in tests))


def _best_conjunction(tests: list[Atom], wanted: int, unwanted: int, price: float) -> tuple[Conjunction, int] | None:
    tests = [atom for atom in tests if atom.holds & wanted and unwanted & ~atom.holds]
    best: tuple[Conjunction, int] | None = None
    best_gain = 0.0
    beam: list[tuple[Conjunction, int, float]] = [((), -1, 0.0)]
    for _ in range(_MOST_TESTS):
        grown: dict[int, tuple[float, Conjunction, float]] = {}
        for chosen, holds, cost in beam:
            for atom in tests:
                both, total = holds & atom.holds, cost + price * atom.cost
                right = (both & wanted).bit_count()
                if right - total <= best_gain or not holds & unwanted & ~both:
                    continue
                wrong = (both & unwanted).bit_count()
                if right - wrong - total > best_gain:
                    best, best_gain = ((*chosen, atom), both), right - wrong - total
                # Further tests can only drop examples, so keep those that still have most of the wanted ones.
                promise = (right - total) * (right / (right + wrong)) ** 0.5
                if wrong and (both not in grown or promise > grown[both][0]):
                    grown[both] = promise, (*chosen, atom), total
        ranked = sorted(grown.items(), key=lambda entry: -entry[1][0])[:_BEAM]
        beam = [(chosen, holds, cost) for holds, (_, chosen, cost) in ranked]
    return best
