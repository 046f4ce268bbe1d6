"""Confidence: how trials earn it, and two reasons to trust a reply less than its rule.

The reasons are that no recording shows such a call, and that it reads what an unsure write changed.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import islice

from simlayer.core import jsontext
from simlayer.core.compare.times import TIME
from simlayer.core.jsontext import Json, JsonObject, as_object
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
_MOST_FIELDS = 30  # the keys of an object with more are data
_DEEPEST = 4  # levels of an argument that are looked at
_MOST_CHOICES = 10  # each value of a longer `enum` is data, such as a country, and not a case of its own


def confidence(results: Sequence[bool], most_misses: float = _MOST_MISSES) -> float:
    """The smoothed share of trials that were right. It reaches `SURE` only if enough were, and nearly all."""
    share = round((sum(results) + _PRIOR) / (len(results) + 1), 3)
    is_sure = len(results) >= _FEWEST_TRIALS and results.count(False) <= most_misses * len(results)
    return share if is_sure else min(share, _ALMOST_SURE)


Path = tuple[str, ...]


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
        self._seen: dict[tuple[str, bool], _Shown] = {}

    def shows(self, tool: ToolEntry, action: Action, writes: Iterable[Action], failed: bool) -> bool:
        """Whether every case in this call was recorded. For a success, only successes count.

        Args:
            writes: The episode's earlier writes, newest first; none if the call is a read.
        """
        if (known := self._seen.get((tool.id, failed))) is None:
            steps = self._recordings.by_tool.get(tool.id, ())
            given = [tool.with_defaults(step.arguments) for step in steps if failed or not step.reply.failed]
            known = self._seen[tool.id, failed] = _Shown(tool, given)
        if tool.id not in self._recordings.by_tool:
            return True  # the rule's own confidence is all that there is to go by
        if not known.covers(tool.with_defaults(action.arguments)):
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


class _Shown:
    """The fields of some calls' arguments at any depth, and the kinds of value that each had."""

    def __init__(self, tool: ToolEntry, given: Sequence[JsonObject]) -> None:
        schemas = ((name, as_object(schema).get("enum")) for name, schema in tool.parameters.items())
        self._choices = {(name,) for name, enum in schemas if isinstance(enum, list) and len(enum) <= _MOST_CHOICES}
        self._kinds: dict[Path, set[str]] = defaultdict(set)
        self._always: dict[Path, set[str]] = {}  # the fields that each object always had
        for arguments in given:
            self._add((), arguments)
        fields = Counter(path[:-1] for path in self._kinds if len(path) > 1)
        self._maps = {path for path, count in fields.items() if count > _MOST_FIELDS}

    def _add(self, path: Path, value: Json) -> None:
        self._kinds[path].add(self._kind(path, value))
        if isinstance(value, dict):
            self._always[path] = self._always.get(path, set(value)) & value.keys()
        for inner, item in _inside(path, value):
            self._add(inner, item)

    def covers(self, value: Json, path: Path = ()) -> bool:
        if self._kind(path, value) not in self._kinds.get(path, ()):
            return False
        if path in self._maps:
            return True
        if isinstance(value, dict) and not self._always.get(path, set()) <= value.keys():
            return False
        return all(self.covers(item, inner) for inner, item in _inside(path, value))

    def _kind(self, path: Path, value: Json) -> str:
        """Servers tend to treat these kinds of value differently."""
        if value is None or isinstance(value, bool) or path in self._choices:
            return jsontext.canonical(value)
        if isinstance(value, int | float):
            return "negative" if value < 0 else "number"
        if not value and path:
            return "empty"
        return "container" if not isinstance(value, str) else "time" if TIME.fullmatch(value) else "text"


def _inside(path: Path, value: Json) -> Iterable[tuple[Path, Json]]:
    if len(path) < _DEEPEST and isinstance(value, dict):
        return (((*path, name), item) for name, item in value.items())
    return (((*path, "[]"), item) for item in value) if len(path) < _DEEPEST and isinstance(value, list) else ()


def _repeats(action: Action, writes: Iterable[Action]) -> bool:
    """Whether a recent write was the same call, or had one of the same records in its batch."""
    for write in islice(writes, _RECENT_WRITES):
        if write.tool == action.tool and write.server == action.server:
            pairs = ((value, write.arguments.get(name)) for name, value in action.arguments.items())
            batches = ((new, old) for new, old in pairs if isinstance(new, list) and isinstance(old, list))
            if write.key == action.key or any(isinstance(x, dict) and x in old for new, old in batches for x in new):
                return True
    return False
