"""Choosing effects: keep each change that sets later replies right, and drop each that does not."""

from collections.abc import Sequence

from simlayer.learn.search.calls import Call, ReplyCluster
from simlayer.learn.search.changes.candidates import candidates
from simlayer.learn.search.hypothesis import Effect, Hypothesis
from simlayer.learn.search.residuals import Residuals
from simlayer.learn.search.synthesis.source import compiled

_MOST_TRIED = 250
_HEAT = 8  # episodes on which every candidate is tried, before the best few run on all
_FINALISTS = 8
_LEAST_GAIN = 0.01


def adopt_evident(theory: Hypothesis, outcomes: Sequence[ReplyCluster]) -> None:
    """Add the effects that replies show outright, unless they do harm."""
    none = Residuals(theory, blind=True)
    for outcome in outcomes:
        for effect in _options(theory, outcome, none):
            held = theory.effects.get(outcome, [])
            if effect.evident and not any(_overlap(effect, other) for other in held):
                if theory.gain(outcome, [*held, effect], _firsts(outcome)) > -1e-6:
                    theory.effects[outcome] = [*held, effect]
                    theory.refresh()


def climb(theory: Hypothesis, outcomes: Sequence[ReplyCluster]) -> bool:
    """Add the effects that pay for themselves, the best of all outcomes first. Returns whether any was added."""
    surprises, queue = Residuals(theory), []
    for outcome in outcomes:
        if not theory.budget.is_spent:
            queue += _finalists(theory, outcome, surprises)
    changed = False
    while queue:
        # A gain was measured before the effects added since, so measure it again before acting on it.
        _, outcome, effect = queue.pop(max(range(len(queue)), key=lambda at: queue[at][0]))
        gain, effects = _best_fit(theory, outcome, effect, _firsts(outcome))
        if gain > _LEAST_GAIN and gain < max((entry[0] for entry in queue), default=0) - 1e-6:
            queue.append((gain, outcome, effect))
        elif gain > _LEAST_GAIN:
            theory.effects[outcome] = effects
            theory.refresh()
            changed = True
    return changed


def _options(theory: Hypothesis, outcome: ReplyCluster, surprises: Residuals) -> list[Effect]:
    held = {tuple(effect.sources) for effect in theory.effects.get(outcome, ())}
    options = (effect for effect in candidates(theory, outcome, surprises) if tuple(effect.sources) not in held)
    return [effect for effect in options if not _circular(theory, outcome, effect)][:_MOST_TRIED]


def _finalists(
    theory: Hypothesis, outcome: ReplyCluster, surprises: Residuals
) -> list[tuple[float, ReplyCluster, Effect]]:
    firsts = _firsts(outcome)
    trouble = {call: len(surprises.misses_after(call)) + (call in surprises.unexpected) for call in firsts}
    if not (suspects := sorted(filter(trouble.get, firsts), key=lambda call: -trouble[call])[:_HEAT]):
        return []
    heats = [
        (_best_fit(theory, outcome, effect, suspects, True)[0], effect)
        for effect in _options(theory, outcome, surprises)
    ]
    promising = sorted(((g, e) for g, e in heats if g + e.cost > 0.02), key=lambda entry: -entry[0])[: 4 * _FINALISTS]
    # Mending a miss is no use at the price of a hit.
    checked = [(_best_fit(theory, outcome, effect, suspects)[0], effect) for _, effect in promising]
    promising = sorted(((g, e) for g, e in checked if g + e.cost > 0.02), key=lambda entry: -entry[0])[:_FINALISTS]
    finals = [(_best_fit(theory, outcome, effect, firsts)[0], outcome, effect) for _, effect in promising]
    return [entry for entry in finals if entry[0] > _LEAST_GAIN]


def prune(theory: Hypothesis) -> None:
    """Drop the effects that no reply depends on, and the hidden state that is then never written or read."""
    for outcome in list(theory.effects):
        for effect in sorted(theory.effects[outcome], key=lambda effect: -effect.cost):
            rest = [other for other in theory.effects[outcome] if other is not effect]
            if theory.gain(outcome, rest, _firsts(outcome)) > (1e-6 if effect.evident else -effect.cost / 2):
                theory.effects[outcome] = rest
                theory.refresh()
    used = {key for effects in theory.effects.values() for effect in effects for key in effect.keys}
    used |= {key for start in theory.starts for key in start}  # a default for a given key may be of use yet
    used |= {key for clauses in theory.clauses.values() for clause in clauses for key in clause.keys}
    if "*" not in used and not used >= theory.hidden.keys():
        theory.hidden = {key: value for key, value in theory.hidden.items() if key in used}
        theory.refresh()


def _firsts(outcome: ReplyCluster) -> list[Call]:
    """Its first call in each episode."""
    return list({call.episode: call for call in reversed(outcome.calls)}.values())[::-1]


def _best_fit(
    theory: Hypothesis, outcome: ReplyCluster, effect: Effect, firsts: Sequence[Call], misses_only: bool = False
) -> tuple[float, list[Effect]]:
    """The gain, net of cost, from adding an effect beside its rivals or in place of one; and the new effects."""
    held = theory.effects.get(outcome, [])
    rivals = [other for other in held if _overlap(effect, other) and not other.evident]
    same_place = [other for other in held if other.target == effect.target and effect.changes[0].set is not None]
    results = []
    choices: list[Effect | None] = [*same_place] or [None, *rivals[:2]]
    for dropped in choices:
        trial = [*(other for other in held if other is not dropped), effect]
        results.append(
            (theory.gain(outcome, trial, firsts, misses_only) - effect.cost + (dropped.cost if dropped else 0), trial)
        )
    return max(results, key=lambda entry: entry[0])


def _overlap(a: Effect, b: Effect) -> bool:
    """Whether one writes all or part of what the other does."""
    left, right = a.changes[0].place, b.changes[0].place
    return left == right or left.startswith((right + ".", right + "[")) or right.startswith((left + ".", left + "["))


def _circular(theory: Hypothesis, outcome: ReplyCluster, effect: Effect) -> bool:
    """Whether the effect needs the reply while the reply needs the changed state."""
    clause = next((c for c in theory.clauses.get(outcome.tool, ()) if c.outcome is outcome), None)
    waits = any(effect.uses(name) for name in outcome.calls[0].made)
    return waits and clause is not None and "state" in compiled(clause.reply).uses
