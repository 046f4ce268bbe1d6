"""Learning without the replies that newer ones contradict.

They stay in the recordings, marked, and still move the state. Nothing is learned or replayed from them. An error that
was only reworded still shows when it is given, so the learner gets it in the new words.
"""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Final

from msgspec.structs import replace

from simlayer.core.records import Episode, Step
from simlayer.learn.measuring import Tally
from simlayer.learn.pipeline import Learned
from simlayer.learn.update.drift import Drift, Place, find_drift
from simlayer.learn.update.edits import Kept
from simlayer.learn.update.new_fields import NewField
from simlayer.world.doubt import IN_DOUBT

_MARK: Final = "outdated"
_EVEN = 0.5  # the confidence of a rule that is as likely to be outdated as not

Learner = Callable[[Sequence[Episode], Kept], Learned]


def preferring_newer(
    learned: Learned, kept: Kept, earlier: Tally | None, learn: Learner, *, several: bool
) -> tuple[Learned, list[Drift]]:
    """`learned`, or if its recordings contradict each other, a world that follows the newer ones. See `find_drift`."""
    found, recorded = find_drift(learned.world, learned.counts, earlier, several=several), learned.contents.recordings

    def reworded(place: Place, step: Step) -> Step:
        if (text := found.outdated.get(place)) is None:
            return step
        return replace(step, observation=text, content=None, error=step.error and step.error | {"message": text})

    def without_the_rest(place: Place, step: Step) -> Step:
        return _marked(step) if found.outdated.get(place, "") is None else reworded(place, step)

    if any(found.outdated.values()):
        learned = learn([_map_steps(episode, reworded) for episode in recorded], kept)
    if None in found.outdated.values():
        # As over an existing world, so that a tool keeps its rules unless the new ones do as well on what is left.
        _add_fields(learned, found.new_fields)
        so_far = Kept.of(learned.contents.spec, learned.contents.state, kept.declared, learned.ledger)
        learned = learn([_map_steps(episode, without_the_rest) for episode in recorded], so_far)
    if found.outdated:
        stored = {e.id: _map_steps(e, lambda at, s: _marked(s) if at in found.outdated else s) for e in recorded}
        learned.contents.recordings = [stored[episode.id] for episode in learned.contents.recordings]
    if several:
        _doubt_rules_lately_wrong(learned)
    return learned, found.drifts


def _add_fields(learned: Learned, fields: Sequence[NewField]) -> None:
    for field, rule in product(fields, learned.contents.spec.rules):
        if rule.learned and not rule.written() and rule.tool == field.steps[0].action.tool_id and field.add_to(rule):
            old, new = rule.learned.checksum, rule.checksum()
            rule.learned.checksum, rule.learned.confidence = new, IN_DOUBT  # no held-out episode has tested it
            learned.ledger.rules = [r._replace(checksum=new) if r.checksum == old else r for r in learned.ledger.rules]


def unmarked(episode: Episode) -> Episode:
    """As it was recorded. Each `learn` judges afresh, so later recordings can overrule an earlier finding."""

    def plain(_: Place, step: Step) -> Step:
        extra = {key: value for key, value in step.extra.items() if key != _MARK}
        return replace(step, source="real", extra=extra) if step.source == "recording" and _MARK in step.extra else step

    return _map_steps(episode, plain) if any(_MARK in step.extra for step in episode.steps) else episode


def _doubt_rules_lately_wrong(learned: Learned) -> None:
    """A rule whose only misses are its newest calls may be outdated, though those are too few to learn from."""
    for rule in learned.contents.spec.rules:
        rights = [firing.right for firing in learned.counts.firings[id(rule)] if not firing.excused]
        if rule.learned and not rule.written() and rights and not rights[-1] and rights == sorted(rights, reverse=True):
            rule.learned.confidence = min(rule.learned.confidence, _EVEN)


def _marked(step: Step) -> Step:
    return replace(step, source="recording", extra=step.extra | {_MARK: True})


def _map_steps(episode: Episode, change: Callable[[Place, Step], Step]) -> Episode:
    return replace(episode, steps=[change((episode.id, index), step) for index, step in enumerate(episode.steps)])
