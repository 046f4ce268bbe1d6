"""Learning without the replies that newer ones contradict.

They stay in the recordings, marked, and still move the state. Nothing is learned or replayed from them. An error that
was only reworded still shows when it is given, so the learner gets it in the new words.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from itertools import product

from msgspec.structs import replace

from simlayer.core.progress import silent
from simlayer.core.records import OUTDATED, Episode, Step
from simlayer.learn.measuring import Tally, stamp, tally
from simlayer.learn.pipeline import Learned
from simlayer.learn.tasks import draft_tasks
from simlayer.learn.update.disproved import BY_LEARN
from simlayer.learn.update.drift import Findings, Place, find_drift
from simlayer.learn.update.edits import Kept
from simlayer.rules.rule import CONTRADICTED
from simlayer.runtime.world import World
from simlayer.world.counterexamples import MARK
from simlayer.world.doubt import IN_DOUBT

Learner = Callable[[Sequence[Episode], Kept], Learned]


def preferring_newer(
    learned: Learned, kept: Kept, earlier: Tally | None, learn: Learner, *, several: bool
) -> tuple[Learned, Findings]:
    """`learned`, or if its recordings contradict each other, a world that follows the newer ones. See `find_drift`."""
    found, recorded = find_drift(learned.world, learned.counts, earlier, several=several), learned.contents.recordings

    def reworded(place: Place, step: Step) -> Step:
        if (text := found.outdated.get(place)) is None:
            return step
        return replace(step, observation=text, content=None, error=step.error and step.error | {"message": text})

    def without_the_rest(place: Place, step: Step) -> Step:
        return _marked(step) if found.outdated.get(place, "") is None else reworded(place, step)

    def made_alike(place: Place, step: Step) -> Step:
        return reduce(lambda step, field: field.hidden_in(step), found.new_fields, reworded(place, step))

    if any(found.outdated.values()) or found.new_fields:
        learned = learn([_map_steps(episode, made_alike) for episode in recorded], kept)
    if None in found.outdated.values():
        current = {episode.id: _map_steps(episode, without_the_rest) for episode in recorded}
        if not (found.new_fields and _take_new_fields(learned, found, current, kept)):
            # As over an existing world, so that a tool keeps its rules unless the new ones do as well on what is left.
            so_far = Kept.of(learned.contents.spec, learned.contents.state, kept.declared, learned.ledger)
            learned = learn(list(current.values()), so_far)
    if found.outdated:
        stored = {e.id: _map_steps(e, lambda at, s: _marked(s) if at in found.outdated else s) for e in recorded}
        learned.contents.recordings = [stored[episode.id] for episode in learned.contents.recordings]
    if several:
        _doubt_rules_lately_wrong(learned)
    return learned, found


def _take_new_fields(learned: Learned, found: Findings, current: Mapping[str, Episode], kept: Kept) -> bool:
    """Give the fields to rules that were learned without them. Says whether that is all that has to change."""
    spec = learned.contents.spec
    for field, rule in product(found.new_fields, spec.rules):
        if rule.learned and not rule.written() and rule.tool == field.steps[0].action.tool_id and field.add_to(rule):
            old, new = rule.learned.checksum, rule.checksum()
            rule.learned.checksum, rule.learned.confidence = new, IN_DOUBT  # no held-out episode has tested it
            learned.ledger.rules = [r._replace(checksum=new) if r.checksum == old else r for r in learned.ledger.rules]
    recordings = [current[episode.id] for episode in learned.contents.recordings]
    world = World(replace(learned.contents, spec=replace(spec, tasks=[]), recordings=recordings))
    counts = tally(world, recordings, silent)
    successes = {(name, index) for name, index in found.witnesses if not current[name].steps[index].reply.failed}
    if ((_right_places(learned.counts) - found.outdated.keys()) | successes) - _right_places(counts):
        return False
    stamp([rule for rule in spec.rules if not rule.written()], counts)
    spec.tasks = kept.tasks(draft_tasks(world))
    learned.world, learned.counts, learned.ledger = world, counts, kept.next_ledger(spec, counts)
    return True


def _right_places(counts: Tally) -> set[Place]:
    return {(each.episode, each.number - 1) for firings in counts.firings.values() for each in firings if each.right}


def unmarked(episode: Episode) -> Episode:
    """Less the marks of an earlier `learn`. Each judges afresh, so later recordings can overrule a finding."""

    def plain(_: Place, step: Step) -> Step:
        extra = {key: value for key, value in step.extra.items() if (key, value) != (MARK, BY_LEARN)}
        if step.source == "recording" and extra.pop(OUTDATED, None):
            return replace(step, source="real", extra=extra)
        return replace(step, extra=extra) if extra != step.extra else step

    return _map_steps(episode, plain) if any(step.extra for step in episode.steps) else episode


def _doubt_rules_lately_wrong(learned: Learned) -> None:
    """A rule whose only misses are its newest calls may be outdated, though those are too few to learn from."""
    for rule in learned.contents.spec.rules:
        rights = [firing.right for firing in learned.counts.firings[id(rule)] if not firing.excused]
        if rule.learned and not rule.written() and rights and not rights[-1] and rights == sorted(rights, reverse=True):
            rule.learned.confidence = min(rule.learned.confidence, CONTRADICTED)


def _marked(step: Step) -> Step:
    return replace(step, source="recording", extra=step.extra | {OUTDATED: True})


def _map_steps(episode: Episode, change: Callable[[Place, Step], Step]) -> Episode:
    return replace(episode, steps=[change((episode.id, index), step) for index, step in enumerate(episode.steps)])
