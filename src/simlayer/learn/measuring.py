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
from simlayer.world.doubt import confidence
from simlayer.world.python.source import outcome_of

_RECENT_FIRINGS = 30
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
            # Early on a shared back end little is known yet, and a rule that was kept must face the newest episodes.
            recent = firings[-max(support // 2, _RECENT_FIRINGS) :]
            trials = [firing.right for firing in recent if firing.right or not firing.in_doubt] or [False] * len(recent)
            rule.learned.confidence = min(rule.learned.confidence, confidence(trials))
            rule.learned.checksum = rule.checksum()
            kept.append(rule)
    return kept
