"""How the real environment worded its refusals of calls that break a tool's schema."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.records import Action, Observation, Step
from simlayer.core.state import leaves
from simlayer.core.validators import Issue
from simlayer.world.doubt import IN_DOUBT, confidence
from simlayer.world.recordings import Recordings
from simlayer.world.toolbox import Toolbox, ToolEntry


class _Case(NamedTuple):
    """What a refusal is about, whatever the values."""

    tool: str
    kinds: tuple[tuple[str, str], ...]  # each issue's keyword, and the type of its value
    places: tuple[str, ...]

    @classmethod
    def of(cls, tool: ToolEntry, issues: list[Issue]) -> "_Case":
        kinds = tuple((issue.keyword, type(jsontext.copy(issue.value)).__name__) for issue in issues)
        return cls(tool.id, kinds, tuple(".".join(p for p in issue.path if isinstance(p, str)) for issue in issues))


class Refusals:
    def __init__(self, recordings: Recordings, toolbox: Toolbox) -> None:
        self._recordings, self._toolbox = recordings, toolbox

    def worded(self, tool: ToolEntry, action: Action) -> Observation | None:
        """The refusal by the server's validator or `problems`, unless recordings of the same case speak against it."""
        if (found := self._predicted(tool, action)) is None:
            return None
        reply, case, is_exact = found
        trials = self._trials.get(tool.server, {})
        same = trials.get(case, [])
        if same.count(False) > same.count(True):
            return None
        if not self._recordings.episodes or (tool.refusing.validator and all(map(all, trials.values()))):
            return reply if is_exact else replace(reply, confidence=max(IN_DOUBT, confidence(same)))
        # The first refusal is what the wording was learned from, and so no trial of it.
        alike = [all(results) for other, results in trials.items() if other.kinds == case.kinds]
        return replace(reply, confidence=confidence(sorted(same or alike)[:-1]))

    def _predicted(self, tool: ToolEntry, action: Action) -> tuple[Observation, _Case, bool] | None:
        """The reply, its case, and whether the schema tells all that decides its words."""
        if not (tool.refusing.validator or tool.refusing.problems):
            return None
        issues = tool.validator.parse(action.arguments)[1]
        if tool.refusing.validator:
            problem, is_exact = tool.validator.refusal(action.arguments)
            return self._toolbox.error("bad_arguments", action, problem or ""), _Case.of(tool, issues), is_exact
        reply = self._toolbox.in_own_words(tool, action, issues[0]) if issues else None
        return (reply, _Case.of(tool, issues), True) if reply else None

    @cached_property
    def _trials(self) -> dict[str | None, dict[_Case, list[bool]]]:
        """Whether each recorded refusal is predicted, by server and case."""
        trials: dict[str | None, dict[_Case, list[bool]]] = defaultdict(lambda: defaultdict(list))
        for tool, step, _ in self._refused():
            if found := self._predicted(tool, tool.named(step.action)):
                trials[tool.server][found[1]].append(found[0].text == step.observation)
        return trials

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
        for tool, step, problem in self._refused():
            replies[_kind(tool.named(step.action), problem)].append(step.reply)
            all_match &= self._toolbox.error("bad_arguments", step.action, problem).text == step.observation
        return replies, all_match

    def _refused(self) -> Iterator[tuple[ToolEntry, Step, str]]:
        for step in (step for steps in self._recordings.by_tool.values() for step in steps if step.reply.failed):
            if (tool := self._toolbox.find(step.tool, step.server)) and (
                problem := tool.inputs.problem(step.arguments)
            ):
                yield tool, step, problem


def _kind(action: Action, problem: str) -> tuple[str, str]:
    """The problem, without the value that it is about."""
    for _, value in leaves(action.arguments):
        problem = problem.replace(f": {jsontext.dumps(value).decode()} ", ": ", 1)
    return action.tool_id, problem
