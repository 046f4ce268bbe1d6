"""How the real environment worded its refusals of calls that break a tool's schema."""

from collections import Counter, defaultdict
from functools import cached_property

from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.records import Action, Observation
from simlayer.core.state import leaves
from simlayer.world.doubt import confidence
from simlayer.world.recordings import Recordings
from simlayer.world.toolbox import Toolbox


class Refusals:
    def __init__(self, recordings: Recordings, toolbox: Toolbox) -> None:
        self._recordings, self._toolbox = recordings, toolbox

    def usual(self, action: Action, problem: str) -> Observation | None:
        """What the tool mostly said when an argument had this problem, with the confidence that its record earns."""
        if not (replies := self._recorded[0].get(_kind(action, problem))):
            return None
        text = Counter(reply.text for reply in replies).most_common(1)[0][0]
        reply = next(reply for reply in replies if reply.text == text)
        # The reply itself is no trial of whether the next one is the same.
        trials = [other.text == text for other in replies if other is not reply]
        return replace(reply, source="recording", confidence=confidence(trials))

    @property
    def match_the_error_mode(self) -> bool:
        """Whether the world's `bad_arguments` wording gives every recorded refusal."""
        return self._recorded[1]

    @cached_property
    def _recorded(self) -> tuple[dict[tuple[str, str], list[Observation]], bool]:
        replies, all_match = defaultdict(list), True
        for step in (step for steps in self._recordings.by_tool.values() for step in steps if step.reply.failed):
            if (tool := self._toolbox.find(step.tool, step.server)) and (
                problem := tool.inputs.problem(step.arguments)
            ):
                replies[_kind(tool.named(step.action), problem)].append(step.reply)
                all_match &= self._toolbox.error("bad_arguments", step.action, problem).text == step.observation
        return replies, all_match


def _kind(action: Action, problem: str) -> tuple[str, str]:
    """The problem, without the value that it is about."""
    for _, value in leaves(action.arguments):
        problem = problem.replace(f": {jsontext.dumps(value).decode()} ", ": ", 1)
    return action.tool_id, problem
