"""Confidence: how trials earn it, and two reasons to trust a reply less than its rule.

The reasons are that no recording shows such a call, and that it reads what an unsure write changed.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice

from simlayer.core import jsontext
from simlayer.core.jsontext import Json
from simlayer.core.records import Action
from simlayer.rules.footprint import ANY_KEY, keys_changed, keys_read, share_a_key
from simlayer.rules.rule import Rule
from simlayer.world.dependence import Dependencies, WriteKind
from simlayer.world.recordings import Recordings
from simlayer.world.toolbox import ToolEntry

SURE = 0.9  # from this confidence on, an answer is promised to be right 98 times in 100
IN_DOUBT = 0.7  # the most that is left of a confidence, for either reason

_PRIOR = 0.6  # the confidence of what was never tried; it weighs as much as one trial
_FEWEST_TRIALS = 4  # before it can be sure
_MOST_MISSES = 0.03  # of its trials
_ALMOST_SURE = 0.89
_RECENT_WRITES = 50  # how far back a repeat is looked for
_MOST_CHOICES = 10  # each value of a longer `enum` is data, such as a country, and not a case of its own


def confidence(results: Sequence[bool], most_misses: float = _MOST_MISSES) -> float:
    """The smoothed share of trials that were right. It reaches `SURE` only if enough were, and nearly all."""
    share = round((sum(results) + _PRIOR) / (len(results) + 1), 3)
    is_sure = len(results) >= _FEWEST_TRIALS and results.count(False) <= most_misses * len(results)
    return share if is_sure else min(share, _ALMOST_SURE)


class StateFlow(Dependencies):
    """The usual relation, less the pairs in which the call's rules read nothing that the write's rules change."""

    def __init__(self, usual: Dependencies, rules: Mapping[str, Sequence[Rule]]) -> None:
        super().__init__(usual.behavior, usual.writers)
        self._reads = {tool: keys_read(own) for tool, own in rules.items()}
        self._changes = {tool: keys_changed(own) for tool, own in rules.items()}

    def relation(self, kind: WriteKind, call: Action) -> str:
        changes, reads = self._changes.get(kind.tool_id) or {ANY_KEY}, self._reads.get(call.tool_id, {ANY_KEY})
        return super().relation(kind, call) if share_a_key(changes, reads) else "never"


class Coverage:
    """The cases that each tool's recordings show: how each argument was given, and whether a write was repeated."""

    def __init__(self, recordings: Recordings) -> None:
        self._recordings = recordings
        self._seen: dict[tuple[str, bool], tuple[set[str], set[tuple[str, str]]]] = {}

    def shows(self, tool: ToolEntry, action: Action, writes: Iterable[Action], failed: bool) -> bool:
        """Whether every case in this call was recorded. For a success, only successes count.

        Args:
            writes: The episode's earlier writes, newest first; none if the call is a read.
        """
        if (known := self._seen.get((tool.id, failed))) is None:
            steps = self._recordings.by_tool.get(tool.id, ())
            given = [tool.with_defaults(step.arguments) for step in steps if failed or not step.reply.failed]
            always = set.intersection(*map(set, given)) if given else set()
            cases = {case for arguments in given for case in _cases(tool, arguments)}
            known = self._seen[tool.id, failed] = always, cases
        if tool.id not in self._recordings.by_tool:
            return True  # the rule's own confidence is all that there is to go by
        arguments = tool.with_defaults(action.arguments)
        if not known[0] <= arguments.keys() or not known[1].issuperset(_cases(tool, arguments)):
            return False
        return tool.id in self.repeated or not _repeats(action, writes)

    @cached_property
    def repeated(self) -> set[str]:
        """The tools that some recorded episode called again with what an earlier call had written."""
        found = set()
        for episode in self._recordings.episodes:
            done: list[Action] = []
            for step in (step for step in episode.steps if step.is_truth):
                if step.action.tool_id not in found and _repeats(step.action, reversed(done)):
                    found.add(step.action.tool_id)
                done += [] if step.reply.failed else [step.action]
        return found


def _cases(tool: ToolEntry, arguments: Mapping[str, Json]) -> Iterator[tuple[str, str]]:
    """Each argument, with the kind of value that it has. Servers tend to treat these kinds differently."""
    for name, value in arguments.items():
        choices = schema.get("enum") if isinstance(schema := tool.parameters.get(name), dict) else None
        if value is None or isinstance(value, bool) or (isinstance(choices, list) and len(choices) <= _MOST_CHOICES):
            yield name, jsontext.canonical(value)
        elif isinstance(value, int | float):
            yield name, "negative" if value < 0 else "number"
        else:
            yield name, "empty" if not value else "text" if isinstance(value, str) else "container"


def _repeats(action: Action, writes: Iterable[Action]) -> bool:
    """Whether a recent write was the same call, or had one of the same records in its batch."""
    for write in islice(writes, _RECENT_WRITES):
        if write.tool == action.tool and write.server == action.server:
            pairs = ((value, write.arguments.get(name)) for name, value in action.arguments.items())
            batches = ((new, old) for new, old in pairs if isinstance(new, list) and isinstance(old, list))
            if write.key == action.key or any(isinstance(x, dict) and x in old for new, old in batches for x in new):
                return True
    return False
