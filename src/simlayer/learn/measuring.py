"""Running a learned world over all its recordings, to state how each rule did."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.jsontext import same_reply
from simlayer.core.progress import Progress
from simlayer.core.records import Episode, Observation, Step
from simlayer.rules.spec import RuleSpec
from simlayer.runtime.replay import replay_all
from simlayer.runtime.world import World

_MOST_UNVALIDATED = 0.8  # the confidence of a rule that was measured only on the episodes that it was learned from
_RECENT_WRITES = 50  # of those that nothing explains, how many a reply is counted against


class Firing(NamedTuple):
    """A recorded step at which a rule applied."""

    episode: str
    number: int  # of the step, from 1
    step: Step
    reply: Observation | None
    right: bool


class Tally(Struct):
    firings: defaultdict[int, list[Firing]]  # by `id` of the rule's spec
    explained: Counter[str]  # by tool
    after_unexplained: Counter[tuple[str, str, bool]]  # (tool, write that nothing explains, whether still right)


def tally(world: World, episodes: Sequence[Episode], progress: Progress) -> Tally:
    """Replay the episodes, and count the replies that the rules, built-in ones too, match."""
    counts = Tally(defaultdict(list), Counter(), Counter())
    for done, (episode, steps) in enumerate(replay_all(world, episodes, predict=False)):
        progress("measuring rules", done, len(episodes))
        for replayed in steps:
            if (call := replayed.real_call()) is None:
                continue
            step, tool = replayed.step, call.tool
            if fired := call.fired:
                right = replayed.matches(fired.reply)
                firing = Firing(episode.id, replayed.index + 1, step, fired.reply, right)
                counts.firings[id(fired.rule.spec)].append(firing)
                counts.explained[tool.id] += right
                writers = {write.tool_id for write in islice(call.sim_state.unexplained, _RECENT_WRITES)}
                counts.after_unexplained.update((tool.id, writer, right) for writer in writers)
            elif call.engine and not tool.inputs.problem(step.arguments):
                by_rules = replace(call.request, sources=frozenset(["rule"]))
                counts.explained[tool.id] += replayed.matches(call.engine.engine.answer(by_rules).reply)
    return counts


def stamp(rules: Sequence[RuleSpec], counts: Tally) -> list[RuleSpec]:
    """The learned rules that ever applied, each with its support and accuracy."""
    kept = []
    for rule in rules:
        if rule.learned is not None and (support := len(firings := counts.firings[id(rule)])):
            right = sum(firing.right for firing in firings)
            rule.learned.support, rule.learned.accuracy = support, int(1000 * right / support) / 1000
            # The held-out figure counts identical replies, which one with a new id or time never is.
            exact = sum(same_reply(each.reply.text, each.step.observation) for each in firings if each.reply)
            held_out = _MOST_UNVALIDATED if 2 * exact < right else rule.learned.confidence
            rule.learned.confidence = min(held_out, round((right + 0.6) / (support + 1), 3))
            rule.learned.checksum = rule.checksum()
            kept.append(rule)
    return kept
