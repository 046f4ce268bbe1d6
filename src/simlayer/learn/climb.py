"""Choosing effects: keep each change that sets later replies right, and drop each that does not."""

from collections.abc import Sequence

from simlayer.learn.calls import Call, Outcome
from simlayer.learn.candidates import candidates
from simlayer.learn.surprises import Surprises
from simlayer.learn.synthesis.source import compiled
from simlayer.learn.theory import Effect, Theory

_MOST_TRIED = 250
_HEAT = 8  # episodes on which every candidate is tried, before the best few run on all
_FINALISTS = 14


def climb(theory: Theory, outcomes: Sequence[Outcome]) -> bool:
    """Add the effects that pay for themselves. Returns whether any was added."""
    changed = False
    for outcome in outcomes:
        surprises = Surprises(theory)
        firsts = _firsts(outcome)
        suspects = sorted(firsts, key=lambda call: -len(surprises.misses_after(call)))[:_HEAT]
        suspects = [call for call in suspects if surprises.misses_after(call) or call in surprises.unexpected]
        held = {tuple(effect.sources) for effect in theory.effects.get(outcome, ())}
        options = [e for e in candidates(theory, outcome, surprises) if tuple(e.sources) not in held]
        options = [effect for effect in options if not _circular(theory, outcome, effect)][:_MOST_TRIED]
        heats = [(_best_fit(theory, outcome, effect, suspects)[0], effect) for effect in options]
        promising = sorted((e for e in heats if e[0] > 0.02), key=lambda entry: entry[1].cost - entry[0])[:_FINALISTS]
        finals = [(_best_fit(theory, outcome, effect, firsts)[0] - effect.cost, effect) for _, effect in promising]
        ranked = [effect for gain, effect in sorted(finals, key=lambda entry: -entry[0]) if gain > 0]
        for effect in [*ranked, *(effect for effect in options if effect.evident)]:
            gain, effects = _best_fit(theory, outcome, effect, firsts)
            taken = any(_overlap(effect, other) for other in theory.effects.get(outcome, ()))
            if gain > effect.cost or (effect.evident and gain > -1e-6 and not taken):
                theory.effects[outcome] = effects
                theory.refresh()
                changed = True
    return changed


def prune(theory: Theory) -> None:
    """Drop the effects that no reply depends on, and the hidden state that is then never written or read."""
    for outcome in list(theory.effects):
        for effect in sorted(theory.effects[outcome], key=lambda effect: -effect.cost):
            rest = [other for other in theory.effects[outcome] if other is not effect]
            if theory.gain(outcome, rest, _firsts(outcome)) > (1e-6 if effect.evident else -effect.cost / 2):
                theory.effects[outcome] = rest
                theory.refresh()
    used = {key for effects in theory.effects.values() for effect in effects for key in effect.keys}
    used |= {key for clauses in theory.clauses.values() for clause in clauses for key in clause.keys}
    if "*" not in used and not used >= theory.hidden.keys():
        theory.hidden = {key: value for key, value in theory.hidden.items() if key in used}
        theory.refresh()


def _firsts(outcome: Outcome) -> list[Call]:
    """Its first call in each episode."""
    return list({call.episode: call for call in reversed(outcome.calls)}.values())[::-1]


def _best_fit(theory: Theory, outcome: Outcome, effect: Effect, firsts: Sequence[Call]) -> tuple[float, list[Effect]]:
    """The gain from adding an effect, beside its rivals or in their place, and the effects that result."""
    held = theory.effects.get(outcome, [])
    others = [other for other in held if other.target != effect.target]
    replaces = effect.changes[0].set is not None
    trials = [[*others, effect]] + ([[*held, effect]] if len(others) < len(held) and not replaces else [])
    return max(((theory.gain(outcome, trial, firsts), trial) for trial in trials), key=lambda entry: entry[0])


def _overlap(a: Effect, b: Effect) -> bool:
    """Whether one writes all or part of what the other does."""
    left, right = a.changes[0].place, b.changes[0].place
    return left == right or left.startswith((right + ".", right + "[")) or right.startswith((left + ".", left + "["))


def _circular(theory: Theory, outcome: Outcome, effect: Effect) -> bool:
    """Whether the effect needs the reply while the reply needs the changed state."""
    clause = next((c for c in theory.clauses.get(outcome.tool, ()) if c.outcome is outcome), None)
    waits = any(effect.uses(name) for name in outcome.calls[0].made)
    return waits and clause is not None and "state" in compiled(clause.reply).uses
