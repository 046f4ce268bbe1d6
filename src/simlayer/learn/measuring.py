"""Running a learned world over all its recordings, to state how each rule did."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.progress import Progress
from simlayer.core.records import Episode, Observation, Step
from simlayer.rules.rule import Rule
from simlayer.rules.spec import RuleSpec
from simlayer.runtime.replay import replay_all
from simlayer.runtime.world import World
from simlayer.world.call import Call
from simlayer.world.python.source import outcome_of

_PRIOR = 0.6  # the confidence of a rule that was never tried; it weighs as much as one trial
_FEWEST_TRIALS = 4  # for a rule to be sure
_MOST_MISSES = 0.02  # the share of its trials that a sure rule may have got wrong
_ALMOST_SURE = 0.89
_RECENT_WRITES = 50  # of those that nothing explains, how many a reply is counted against


class Firing(NamedTuple):
    """A recorded step at which a rule applied."""

    episode: str
    number: int  # of the step, from 1
    step: Step
    reply: Observation | None
    right: bool
    in_doubt: bool  # the world would not have been sure of the reply, whatever the rule's confidence


class Tally(Struct):
    firings: defaultdict[int, list[Firing]]  # by `id` of the rule's spec
    explained: Counter[str]  # by tool
    after_unexplained: Counter[tuple[str, str, bool]]  # (tool, write that nothing explains, whether still right)


def tally(world: World, episodes: Sequence[Episode], progress: Progress) -> Tally:
    """Replay the episodes, and count the replies that Python tools and rules, built-in ones too, match."""
    counts = Tally(defaultdict(list), Counter(), Counter())
    for done, (episode, steps) in enumerate(replay_all(world, episodes, predict=False)):
        progress("measuring rules", done, len(episodes))
        for replayed in steps:
            if (call := replayed.real_call()) is None:
                continue
            step, tool = replayed.step, call.tool
            if call.code_result is not None:
                counts.explained[tool.id] += replayed.matches(outcome_of(call, call.code_result).reply)
            elif fired := call.fired:
                right = replayed.matches(fired.reply)
                firing = Firing(
                    episode.id, replayed.index + 1, step, fired.reply, right, _is_in_doubt(call, fired.rule)
                )
                counts.firings[id(fired.rule.spec)].append(firing)
                counts.explained[tool.id] += right
                writers = {write.tool_id for write in islice(call.sim_state.unexplained, _RECENT_WRITES)}
                counts.after_unexplained.update((tool.id, writer, right) for writer in writers)
            elif call.engine and not tool.inputs.problem(step.arguments):
                by_rules = replace(call.request, sources=frozenset(["rule"]))
                counts.explained[tool.id] += replayed.matches(call.engine.engine.answer(by_rules).reply)
    return counts


def _is_in_doubt(call: Call, rule: Rule) -> bool:
    if rule not in call.world.rules_of(call.tool.id):  # the copy that stands for it where `sure_if` is false
        return True
    return rule.reads_state and any(call.sim_state.unexplained.affecting(call.action, call.world.dependencies))


def stamp(rules: Sequence[RuleSpec], counts: Tally) -> list[RuleSpec]:
    """The learned rules that ever applied, each with its support and accuracy."""
    kept = []
    for rule in rules:
        if rule.learned is not None and (support := len(firings := counts.firings[id(rule)])):
            right = sum(firing.right for firing in firings)
            rule.learned.support, rule.learned.accuracy = support, int(1000 * right / support) / 1000
            fair = [firing.right for firing in firings if not firing.in_doubt]
            rule.learned.confidence = min(rule.learned.confidence, confidence(fair or [f.right for f in firings]))
            rule.learned.checksum = rule.checksum()
            kept.append(rule)
    return kept


def confidence(results: Sequence[bool]) -> float:
    """The smoothed share of trials that were right. It reaches `doubt.SURE` only if enough were, and nearly all."""
    share = round((sum(results) + _PRIOR) / (len(results) + 1), 3)
    is_sure = len(results) >= _FEWEST_TRIALS and results.count(False) <= _MOST_MISSES * len(results)
    return share if is_sure else min(share, _ALMOST_SURE)
