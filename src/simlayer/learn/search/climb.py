"""Choosing effects: keep each change that sets later replies right, and drop each that does not."""

from collections.abc import Sequence

from simlayer.learn.search.calls import RecordedCall, ReplyCluster
from simlayer.learn.search.changes.candidates import candidates
from simlayer.learn.search.hypothesis import Hypothesis, StateEffect
from simlayer.learn.search.residuals import Residuals
from simlayer.learn.search.synthesis.source import compile_source, is_inside
from simlayer.rules.footprint import ANY_KEY

_MOST_TRIED = 250
_HEAT = 8  # episodes on which every candidate is tried, before the best few run on all
_FINALISTS = 8
_LEAST_GAIN = 0.01


def adopt_evident(hypothesis: Hypothesis, outcomes: Sequence[ReplyCluster]) -> None:
    """Add the effects that replies show outright, unless they do harm."""
    none = Residuals(hypothesis, blind=True)
    for outcome in outcomes:
        for effect in _options(hypothesis, outcome, none):
            held = hypothesis.effects.get(outcome, [])
            if effect.evident and not any(_overlap(effect, other) for other in held):
                if hypothesis.gain(outcome, [*held, effect], _firsts(outcome)) > -1e-6:
                    hypothesis.effects[outcome] = [*held, effect]
                    hypothesis.refresh()


def climb(hypothesis: Hypothesis, outcomes: Sequence[ReplyCluster]) -> bool:
    """Add the effects that pay for themselves, the best of all outcomes first. Returns whether any was added."""
    surprises, queue = Residuals(hypothesis), []
    for outcome in outcomes:
        if not hypothesis.budget.is_spent:
            queue += _finalists(hypothesis, outcome, surprises)
    changed = False
    while queue:
        # A gain was measured before the effects added since, so measure it again before acting on it.
        _, outcome, effect = queue.pop(max(range(len(queue)), key=lambda at: queue[at][0]))
        gain, effects = _best_fit(hypothesis, outcome, effect, _firsts(outcome))
        if gain > _LEAST_GAIN and gain < max((entry[0] for entry in queue), default=0) - 1e-6:
            queue.append((gain, outcome, effect))
        elif gain > _LEAST_GAIN:
            hypothesis.effects[outcome] = effects
            hypothesis.refresh()
            changed = True
    return changed


def _options(hypothesis: Hypothesis, outcome: ReplyCluster, surprises: Residuals) -> list[StateEffect]:
    held = {tuple(effect.sources) for effect in hypothesis.effects.get(outcome, ())}
    options = (effect for effect in candidates(hypothesis, outcome, surprises) if tuple(effect.sources) not in held)
    return [effect for effect in options if not _circular(hypothesis, outcome, effect)][:_MOST_TRIED]


def _finalists(
    hypothesis: Hypothesis, outcome: ReplyCluster, surprises: Residuals
) -> list[tuple[float, ReplyCluster, StateEffect]]:
    firsts = _firsts(outcome)
    trouble = {call: len(surprises.misses_after(call)) + (call in surprises.unexpected) for call in firsts}
    if not (suspects := sorted(filter(trouble.get, firsts), key=lambda call: -trouble[call])[:_HEAT]):
        return []
    heats = [
        (_best_fit(hypothesis, outcome, effect, suspects, True)[0], effect)
        for effect in _options(hypothesis, outcome, surprises)
    ]
    promising = sorted(((g, e) for g, e in heats if g + e.cost > _LEAST_GAIN), key=lambda entry: -entry[0])[
        : 4 * _FINALISTS
    ]
    # Mending a miss is no use at the price of a hit.
    checked = [(_best_fit(hypothesis, outcome, effect, suspects)[0], effect) for _, effect in promising]
    promising = sorted(((g, e) for g, e in checked if g + e.cost > _LEAST_GAIN), key=lambda entry: -entry[0])[
        :_FINALISTS
    ]
    finals = [(_best_fit(hypothesis, outcome, effect, firsts)[0], outcome, effect) for _, effect in promising]
    return [entry for entry in finals if entry[0] > _LEAST_GAIN]


def prune(hypothesis: Hypothesis) -> None:
    """Drop the effects that no reply depends on, and the hidden state that is then never written or read."""
    for outcome in list(hypothesis.effects):
        for effect in sorted(hypothesis.effects[outcome], key=lambda effect: -effect.cost):
            rest = [other for other in hypothesis.effects[outcome] if other is not effect]
            if hypothesis.gain(outcome, rest, _firsts(outcome)) > (1e-6 if effect.evident else -effect.cost / 2):
                hypothesis.effects[outcome] = rest
                hypothesis.refresh()
    used = {key for effects in hypothesis.effects.values() for effect in effects for key in effect.keys}
    used |= {key for start in hypothesis.starts for key in start}  # a default for a given key may be of use yet
    used |= {key for clauses in hypothesis.clauses.values() for clause in clauses for key in clause.keys}
    if ANY_KEY not in used and not used >= hypothesis.hidden.keys():
        hypothesis.hidden = {key: value for key, value in hypothesis.hidden.items() if key in used}
        hypothesis.refresh()


def _firsts(outcome: ReplyCluster) -> list[RecordedCall]:
    """Its first call in each episode."""
    return list({call.episode: call for call in reversed(outcome.calls)}.values())[::-1]


def _best_fit(
    hypothesis: Hypothesis,
    outcome: ReplyCluster,
    effect: StateEffect,
    firsts: Sequence[RecordedCall],
    misses_only: bool = False,
) -> tuple[float, list[StateEffect]]:
    """The gain, net of cost, from adding an effect beside its rivals or in place of one; and the new effects."""
    held = hypothesis.effects.get(outcome, [])
    rivals = [other for other in held if _overlap(effect, other) and not other.evident]
    same_place = [other for other in held if other.target == effect.target and effect.changes[0].set is not None]
    results = []
    choices: list[StateEffect | None] = [*same_place] or [None, *rivals[:2]]
    for dropped in choices:
        trial = [*(other for other in held if other is not dropped), effect]
        results.append(
            (
                hypothesis.gain(outcome, trial, firsts, misses_only) - effect.cost + (dropped.cost if dropped else 0),
                trial,
            )
        )
    return max(results, key=lambda entry: entry[0])


def _overlap(a: StateEffect, b: StateEffect) -> bool:
    """Whether one writes all or part of what the other does."""
    left, right = a.changes[0].place, b.changes[0].place
    return is_inside(left, right) or is_inside(right, left)


def _circular(hypothesis: Hypothesis, outcome: ReplyCluster, effect: StateEffect) -> bool:
    """Whether the effect needs the reply while the reply needs the changed state."""
    clause = next((c for c in hypothesis.clauses.get(outcome.tool, ()) if c.outcome is outcome), None)
    waits = any(effect.uses(name) for name in outcome.calls[0].made)
    return waits and clause is not None and "state" in compile_source(clause.reply).uses
