"""Running a learned world over all its recordings, to state how each rule did."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.overlay import State
from simlayer.core.progress import Progress
from simlayer.core.records import Action, Episode, Observation, Step
from simlayer.rules.rule import Rule
from simlayer.rules.spec import RuleSpec
from simlayer.runtime.replay import replay_all
from simlayer.runtime.world import World
from simlayer.world.call import Call
from simlayer.world.doubt import ALMOST_SURE, IN_DOUBT, SURE, confidence
from simlayer.world.python.source import outcome_of

_STATE = re.compile(r"\b(?:state|before)\b")
_RECENT_FIRINGS = 30
_RECENT_WRITES = 50  # of those that nothing explains, how many a reply is counted against
_FEWEST_EPISODES = 4  # in which a sure guard on the state held, or a third of all if that is less
_FEWEST_UNUSUAL = 3  # replies, unless a sure rule's are all the same


class Firing(NamedTuple):
    """A recorded step at which a rule applied."""

    episode: str
    number: int  # of the step, from 1
    step: Step
    state: State  # before it
    reply: Observation | None
    right: bool
    excused: bool  # it was wrong where the world would not have been sure, whatever the rule's confidence


class Tally(Struct):
    firings: defaultdict[int, list[Firing]]  # by `id` of the rule's spec
    explained: Counter[str]  # by tool
    after_unexplained: Counter[tuple[str, str, bool]]  # (tool, write that nothing explains, whether still right)


def tally(world: World, episodes: Sequence[Episode], progress: Progress) -> Tally:
    """Replay the episodes, and count the replies that Python tools and rules, built-in ones too, match."""
    counts = Tally(defaultdict(list), Counter(), Counter())
    for done, (episode, steps) in enumerate(replay_all(world, episodes, predict=False)):
        progress("measuring rules", done, len(episodes))
        unsure: deque[Action] = deque(maxlen=_RECENT_WRITES)
        for replayed in steps:
            if (call := replayed.real_call()) is None:
                continue
            step, tool = replayed.step, call.tool
            if call.code_result is not None:
                counts.explained[tool.id] += replayed.matches(outcome_of(call, call.code_result).reply)
            elif fired := call.fired:
                right = replayed.matches(fired.reply)
                excused = not right and _is_in_doubt(call, fired.rule, unsure)
                firing = Firing(episode.id, replayed.index + 1, step, call.scope["state"], fired.reply, right, excused)
                counts.firings[id(fired.rule.spec)].append(firing)
                counts.explained[tool.id] += right
                writers = {write.tool_id for write in islice(call.sim_state.unexplained, _RECENT_WRITES)}
                counts.after_unexplained.update((tool.id, writer, right) for writer in writers)
            elif call.engine and not tool.inputs.problem(step.arguments):
                by_rules = replace(call.request, sources=frozenset(["rule"]))
                counts.explained[tool.id] += replayed.matches(call.engine.engine.answer(by_rules).reply)
            if call.writes and call.code_result is None and call.fired and _casts_doubt(call.fired.rule):
                unsure.append(call.action)
    return counts


def _casts_doubt(write: Rule) -> bool:
    changes_hold = write.spec.learned is not None and write.spec.learned.changes_hold
    return write.confidence <= IN_DOUBT if changes_hold else write.confidence < SURE


def _is_in_doubt(call: Call, rule: Rule, unsure: Sequence[Action]) -> bool:
    """`unsure` are the episode's writes that a simulation would not have been sure of."""
    if rule not in call.world.rules_of(call.tool.id):  # the copy that stands for it where `sure_if` is false
        return True
    if any(call.world.state_flow.affects(write, call.action) for write in unsure):
        return True
    return rule.reads_state and any(call.sim_state.unexplained.affecting(call.action, call.world.dependencies))


def stamp(rules: Sequence[RuleSpec], counts: Tally) -> list[RuleSpec]:
    """The learned rules that ever applied, each with its support and accuracy."""
    kept = []
    episodes = {firing.episode for firings in counts.firings.values() for firing in firings}
    for rule in rules:
        if rule.learned is not None and (support := len(firings := counts.firings[id(rule)])):
            right = sum(firing.right for firing in firings)
            rule.learned.support, rule.learned.accuracy = support, int(1000 * right / support) / 1000
            # Early on a shared back end little is known yet, and a rule that was kept must face the newest episodes.
            recent = firings[-max(support // 2, _RECENT_FIRINGS) :]
            trials = [firing.right for firing in recent if not firing.excused] or [False] * len(recent)
            most = 1 if _is_varied(rule, firings, len(episodes)) else ALMOST_SURE
            rule.learned.confidence = min(rule.learned.confidence, confidence(trials), most)
            rule.learned.changes_hold &= IN_DOUBT < rule.learned.confidence < SURE  # it means nothing otherwise
            rule.learned.checksum = rule.checksum()
            kept.append(rule)
    return kept


def _is_varied(rule: RuleSpec, firings: Sequence[Firing], episodes: int) -> bool:
    """Whether a rule's cases differ enough to show that it fits for a reason."""
    # A test of the state may fit an accident of a few episodes. That a record is missing seldom does.
    may_be_accident = rule.when is not None and _STATE.search(rule.when) and " not in " not in rule.when
    if may_be_accident and len({firing.episode for firing in firings}) < min(_FEWEST_EPISODES, episodes // 3):
        return False
    if not _STATE.search(repr([rule.let, rule.text, rule.json])):
        return True
    # Many formulas over the state give the usual reply, such as 0, and one or two others.
    ((_, usual),) = Counter(firing.step.observation for firing in firings).most_common(1)
    return not 0 < len(firings) - usual < _FEWEST_UNUSUAL
