"""Running a learned world over all its recordings, to state how each rule did."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.jsontext import same_reply
from simlayer.core.progress import Progress
from simlayer.core.records import Episode, Observation, Step
from simlayer.rules.rule import fire_first
from simlayer.rules.spec import RuleSpec
from simlayer.runtime.world import World
from simlayer.world import transitions
from simlayer.world.call import rule_scope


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
    counts = Tally(defaultdict(list), Counter(), Counter())
    for done, episode in enumerate(episodes):
        progress("measuring rules", done, len(episodes))
        config = world.config(state=episode.state, initial_observation=episode.initial_observation)
        moment = world.opening(config)
        for number, step in enumerate(episode.steps, 1):
            if not step.took_place:
                continue
            tool = world.toolbox.find(step.tool, step.server)
            if tool is not None and step.is_truth and not (step.reply.failed and tool.inputs.problem(step.arguments)):
                if fired := fire_first(world.rules_of(tool.id), rule_scope(world, config, moment, tool, step.action)):
                    right = fired.reply is not None and same_reply(fired.reply.text, step.observation)
                    counts.firings[id(fired.rule.spec)].append(Firing(episode.id, number, step, fired.reply, right))
                    counts.explained[tool.id] += right
                    writers = {write.tool_id for write, _ in zip(moment.unexplained, range(50), strict=False)}
                    counts.after_unexplained.update((tool.id, writer, right) for writer in writers)
                elif (built_in := world.built_in_for(tool)) and not tool.inputs.problem(step.arguments):
                    request = built_in.request(config, moment, tool, step.action)
                    reply = built_in.engine.answer(replace(request, sources=frozenset(["rule"]))).reply
                    real = built_in.engine.as_read(step.observation)
                    counts.explained[tool.id] += reply is not None and same_reply(reply.text, real)
            if step.fault is None:
                moment = transitions.observe(world, config, moment, step.action, step.reply)
            elif tool is not None:
                moment = transitions.unseen(world, config, moment, tool, step.performed)
    return counts


def stamp(rules: Sequence[RuleSpec], counts: Tally) -> list[RuleSpec]:
    """The learned rules that ever applied, each with its support and accuracy."""
    kept = []
    for rule in rules:
        if rule.learned is not None and (support := len(firings := counts.firings[id(rule)])):
            right = sum(firing.right for firing in firings)
            rule.learned.support, rule.learned.accuracy = support, int(1000 * right / support) / 1000
            rule.learned.confidence = min(rule.learned.confidence, round((right + 0.6) / (support + 1), 3))
            rule.learned.checksum = rule.checksum()
            kept.append(rule)
    return kept
