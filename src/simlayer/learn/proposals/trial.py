"""Trying a world's rules on recorded episodes, step by step."""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec import Struct

from simlayer.core.errors import InputError
from simlayer.core.records import Episode, Step
from simlayer.learn.proposals.prompt import Rejected
from simlayer.rules.spec import RuleSpec
from simlayer.runtime.replay import replay
from simlayer.runtime.world import World
from simlayer.world.folder import Contents


class RuleAttempt(Struct):
    """What the rules made of one recorded call."""

    tool: str
    step: Step
    rule: RuleSpec | None
    said: str  # their reply, or why they gave none
    right: bool

    @property
    def identity(self) -> tuple[str, str]:
        return self.step.action.key, self.step.observation


def try_rules(contents: Contents, episodes: Sequence[Episode]) -> list[RuleAttempt]:
    """What the rules give for each real reply of the episodes.

    Raises:
        Rejected: A rule exceeds its limits.
    """
    world, found = World(contents), []
    try:
        for episode in episodes:
            for each in replay(world, episode, predict=False):
                if call := each.real_call():
                    rule, reply = (call.fired.rule.spec, call.fired.reply) if call.fired else (None, None)
                    why = "; ".join(call.passed_over[:3]) or "no rule gives one"
                    said = reply.text if reply else f"(no reply; {why})"
                    found.append(RuleAttempt(call.tool.id, each.step, rule, said, each.matches(reply)))
    except InputError as error:
        raise Rejected(str(error)) from None
    return found


def count_hits(tried: Iterable[RuleAttempt]) -> Counter[str]:
    """How many replies were right, by tool."""
    return Counter(attempt.tool for attempt in tried if attempt.right)


def find_worse_tools(before: Iterable[RuleAttempt], after: Iterable[RuleAttempt]) -> list[str]:
    """The tools that have fewer replies right than they had."""
    return sorted(count_hits(before) - count_hits(after))
