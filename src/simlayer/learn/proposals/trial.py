"""Trying a world's rules on recorded episodes, step by step."""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec import Struct

from simlayer.core.errors import InputError
from simlayer.core.jsontext import same_reply
from simlayer.core.records import Episode, Step
from simlayer.learn.proposals.prompt import Rejected
from simlayer.rules.rule import fire_first
from simlayer.rules.spec import RuleSpec
from simlayer.runtime.world import World
from simlayer.world import transitions
from simlayer.world.call import rule_scope
from simlayer.world.folder import Contents


class Attempt(Struct):
    """What the rules made of one recorded call."""

    tool: str
    step: Step
    rule: RuleSpec | None
    said: str  # their reply, or why they gave none
    right: bool

    @property
    def identity(self) -> tuple[str, str]:
        return self.step.action.key, self.step.observation


def attempts(contents: Contents, episodes: Sequence[Episode]) -> list[Attempt]:
    """Raises `Rejected` if a rule runs away."""
    world, found = World(contents), []
    try:
        for episode in episodes:
            config = world.config(state=episode.state)
            moment = world.opening(config)
            for step in (step for step in episode.steps if step.took_place):
                if (tool := world.toolbox.find(step.tool, step.server)) is None:
                    continue
                if step.is_truth and not (step.reply.failed and tool.inputs.problem(step.arguments)):
                    why: list[str] = []
                    given = rule_scope(world, config, moment, tool, step.action)
                    fired = fire_first(world.rules_of(tool.id), given, why)
                    reply = fired.reply if fired else None
                    said = reply.text if reply else f"(no reply; {'; '.join(why[:3]) or 'no rule gives one'})"
                    marked_alike = reply is not None and reply.is_error == step.reply.is_error
                    right = marked_alike and same_reply(said, step.observation)
                    found.append(Attempt(tool.id, step, fired.rule.spec if fired else None, said, right))
                if step.fault is None:
                    moment = transitions.observe(world, config, moment, step.action, step.reply)
                else:
                    moment = transitions.unseen(world, config, moment, tool, step.performed)
    except InputError as error:
        raise Rejected(str(error)) from None
    return found


def hits(tried: Iterable[Attempt]) -> Counter[str]:
    """By tool."""
    return Counter(attempt.tool for attempt in tried if attempt.right)


def worse(before: Iterable[Attempt], after: Iterable[Attempt]) -> list[str]:
    """The tools that have fewer replies right than they had."""
    return sorted(hits(before) - hits(after))
