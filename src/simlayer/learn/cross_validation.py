"""Testing a program on episodes that it was not learned from, in free runs, and the confidence that follows.

Everything is held out: replies, conditions, changes, and the state that was pieced together.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from simlayer.core.records import Action, Episode
from simlayer.learn.measuring import Tally
from simlayer.learn.program import Program
from simlayer.learn.untried_flags import doubt_untried_flags
from simlayer.rules.rule import Rule, fire_first
from simlayer.rules.spec import Evidence, RuleSpec
from simlayer.runtime.replay import Replayer
from simlayer.runtime.world import World
from simlayer.world.call import Call
from simlayer.world.doubt import SURE, confidence
from simlayer.world.folder import Contents

_PARTS = 3
_FEW_STEPS = 300  # with fewer, a third of them is too much to spare, and twice the folds are cheap
_RECENT_WRITES = 100
_MOST_MISSES = 0.06  # of a sure rule. A fold's has seen fewer cases, and misses several times as often as the final one
_FEWEST_READS = 10  # of what a rule wrote, before its changes are believed though its reply is not
_MOST_MISREAD = 0.02
_MOST_STEPS = 1500  # that are run for one fold, or 20 for each tool if that is more
_STEPS_PER_TOOL = 20

Place = tuple[str, int]  # an episode's id, and the number of a step in it, from 1


class Fold(NamedTuple):
    """The episodes to learn from and to test on. Of each of the latter, the first `known` steps are only followed."""

    train: Sequence[Episode]
    test: Sequence[Episode]
    known: Mapping[str, int] = {}


class Verdict(NamedTuple):
    """How a program did at one held-out step."""

    tool: str
    place: Place
    right: bool
    rule: int | None  # the `id` of the rule that answered, unless it was wrong where the world was in doubt anyway
    replay_right: bool | None  # whether a recording would have been right, if one held
    rival_right: bool  # whether the other program's rules would have been, in the same state
    after: list[Place]  # the episode's earlier writes that it reads, if the world was in no other doubt about it


def make_folds(episodes: Sequence[Episode], shared: bool) -> list[Fold]:
    """The most telling first. On a shared back end, only later episodes are held out against earlier ones."""
    if len(episodes) < _PARTS:
        known = {episode.id: len(episode.steps) * (_PARTS - 1) // _PARTS for episode in episodes}
        if shared:
            known = {episodes[-1].id: known[episodes[-1].id]}
        starts = [replace(episode, steps=episode.steps[: known.get(episode.id)]) for episode in episodes]
        return [Fold(starts, episodes[-len(known) :], known)] if any(known.values()) else []
    # Neighbours are often runs of one task, so each part is a run of neighbours.
    is_small = not shared and sum(len(episode.steps) for episode in episodes) < _FEW_STEPS
    parts = min(2 * _PARTS if is_small else _PARTS, len(episodes))
    cuts = [(len(episodes) * at // parts, len(episodes) * (at + 1) // parts) for at in reversed(range(parts))]
    if shared:
        return [Fold(episodes[:start], episodes[start:end]) for start, end in cuts[:-1]]
    return [Fold([*episodes[:start], *episodes[end:]], episodes[start:end]) for start, end in cuts]


def free_run(contents: Contents, program: Program, fold: Fold, rival: Program | None = None) -> list[Verdict]:
    """Run the fold's test episodes in a world that has only its training episodes, and believes all its rules."""
    believed = {tool: list(map(_believed, rules)) for tool, rules in program.rules.items()}
    world = replace(program, rules=believed).world(replace(contents, recordings=list(fold.train)))
    rivals = {tool: list(map(Rule, rules)) for tool, rules in rival.rules.items()} if rival else {}
    verdicts: list[Verdict] = []
    most = max(_MOST_STEPS, _STEPS_PER_TOOL * len(world.toolbox.entries))
    for episode, replayer in zip(fold.test, _replayers(world, fold), strict=True):
        verdicts += _verdicts(world, episode, replayer, fold.known.get(episode.id, 0), rivals)
        if len(verdicts) > most:
            break
    originals = {id(copy): id(rule) for tool in believed for copy, rule in zip(believed[tool], program.rules[tool])}  # noqa: B905
    return [verdict._replace(rule=verdict.rule and originals[verdict.rule]) for verdict in verdicts]


def _believed(rule: RuleSpec) -> RuleSpec:
    return replace(rule, learned=Evidence(support=1, accuracy=1, confidence=1))


def _replayers(world: World, fold: Fold) -> Iterator[Replayer]:
    if fold.known:  # each starts where its own beginning, which is a recording, did
        return (Replayer(world, episode, "free-run") for episode in fold.train[-len(fold.test) :])
    starts = zip(fold.test, world.timeline.starts(fold.test), strict=True)
    return (Replayer(world, episode, "free-run", start=start) for episode, start in starts)


def _verdicts(
    world: World, episode: Episode, replayer: Replayer, known: int, rivals: Mapping[str, Sequence[Rule]]
) -> Iterator[Verdict]:
    writes: deque[tuple[Action, Place, bool]] = deque(maxlen=_RECENT_WRITES)
    for index, step in enumerate(episode.steps):
        replayed = replayer.follow(step) if index < known else replayer.step(step)
        reply, before = replayed.prediction, replayed.before
        if reply is None or replayed.comparison is None or (real := replayed.real_call()) is None:
            continue
        call = Call(world, before.config, before.sim_state, real.tool, replayed.matcher.translate(step.action))
        read = [(at, was_right) for write, at, was_right in writes if world.state_flow.affects(write, call.action)]
        # A miss after a wrong write says nothing about this rule. That write is unsure, and so will this call be.
        is_fair = reply.confidence >= SURE and all(was_right for _, was_right in read)
        counts = is_fair or replayed.comparison.match
        recorded = world.recordings.replay(call.key, call.action)
        other = fire_first(rivals.get(call.tool.id, ()), call.scope)
        yield Verdict(
            call.tool.id,
            (episode.id, index + 1),
            replayed.comparison.match,
            id(call.fired.rule.spec) if counts and call.fired and call.fired.reply else None,
            None if recorded is None else replayed.matches(recorded),
            other is not None and replayed.matches(other.reply),
            [at for at, _ in read] if reply.confidence >= SURE and call.fired else [],
        )
        if call.writes and not (replayed.comparison.match and reply.failed):
            writes.append((call.action, (episode.id, index + 1), replayed.comparison.match))


def set_confidences(rules: Sequence[RuleSpec], counts: Tally, verdicts: Sequence[Verdict]) -> None:
    """Give each rule the record of the folds' rules that stand for it. A confidence that it has already is a cap."""
    owners = {(each.episode, each.number): rule for rule, firings in counts.firings.items() for each in firings}
    # A fold's rule stands for the final rule that mostly applies where it was right, or else where it was used.
    votes: defaultdict[int, Counter[tuple[bool, int | None]]] = defaultdict(Counter)
    for verdict in verdicts:
        if verdict.rule is not None:
            votes[verdict.rule][verdict.right, owners.get(verdict.place)] += 1
    twins = {rule: max(found, key=lambda vote: (vote[0], found[vote]))[1] for rule, found in votes.items()}

    def confidences(unsure: Collection[int | None]) -> dict[int | None, float]:
        """A miss after a write by one of these rules does not count, since the reply will be in doubt."""
        results: defaultdict[int | None, list[bool]] = defaultdict(list)
        for verdict in verdicts:
            if verdict.rule and (verdict.right or not any(owners.get(place) in unsure for place in verdict.after)):
                results[twins[verdict.rule]].append(verdict.right)
        return {id(rule): confidence(results[id(rule)], _MOST_MISSES) for rule in rules}

    # The second round may find a write sure after all. The third then counts the misses that it had excused.
    measured = confidences(())
    for _ in range(2):
        measured = confidences({None, *(rule for rule, value in measured.items() if value < SURE)})
    for rule in rules:
        if rule.learned is not None:  # two rules may have been given one record of evidence
            rule.learned = replace(rule.learned, confidence=min(rule.learned.confidence, measured[id(rule)]))
    doubt_untried_flags(rules, counts)
    _note_changes_that_hold(rules, verdicts, owners | {v.place: twins[v.rule] for v in verdicts if v.rule})


def _note_changes_that_hold(
    rules: Sequence[RuleSpec], verdicts: Sequence[Verdict], owners: Mapping[Place, int | None]
) -> None:
    """Mark the writes after which sure rules stayed right, also where the write's own reply was wrong."""
    sure = {id(rule) for rule in rules if rule.learned and rule.learned.confidence >= SURE}
    right, reads = {verdict.place: verdict.right for verdict in verdicts}, defaultdict(list)
    for verdict in (verdict for verdict in verdicts if owners.get(verdict.place) in sure):
        culprits = [] if verdict.right else [place for place in verdict.after if not right[place]]
        for writer in {owners.get(place) for place in culprits or verdict.after}:
            reads[writer].append(verdict.right)
    for rule in rules:
        if rule.learned and len(own := reads[id(rule)]) >= _FEWEST_READS:
            rule.learned.changes_hold = own.count(False) <= _MOST_MISREAD * len(own)


def replay_results(verdicts: Iterable[Verdict]) -> dict[str, list[bool]]:
    """For each tool, whether each recording that held for a held-out call was right."""
    results = defaultdict(list)
    for verdict in verdicts:
        if verdict.replay_right is not None:
            results[verdict.tool].append(verdict.replay_right)
    return results
