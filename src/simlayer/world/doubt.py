"""Confidence: how trials earn it, and two reasons to trust a reply less than its rule.

The reasons are that no recording shows such a call, and that it reads what an unsure write changed.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import islice, repeat

from simlayer.core import jsontext
from simlayer.core.compare.times import TIME
from simlayer.core.jsontext import Json, JsonObject, as_object
from simlayer.core.records import Action, Observation
from simlayer.rules.footprint import ANY_KEY, keys_changed, keys_read, share_a_key
from simlayer.rules.rule import Rule
from simlayer.world.dependence import Dependencies, WriteKind
from simlayer.world.recordings import Recordings
from simlayer.world.toolbox import ToolEntry

SURE = 0.9  # from this confidence on, an answer is promised to be right 98 times in 100
ALMOST_SURE = 0.89
IN_DOUBT = 0.7  # the most that is left of a confidence, for either reason

_PRIOR = 0.6  # the confidence of what was never tried; it weighs as much as one trial
_FEWEST_TRIALS = 4  # before it can be sure
_MOST_MISSES = 0.03  # of its trials
_FEWEST_WRITES = 10  # before an unsure rule is taken to change nothing but what it says
_RECENT_WRITES = 50  # how far back a repeat is looked for
_MOST_FIELDS = 30  # the keys of an object with more are data
_ITEMS = "[]"
_TIME_ENDINGS = "0123456789Z"
_DEEPEST = 4  # levels of an argument that are looked at
_MOST_CHOICES = 10  # each value of a longer `enum` is data, such as a country, and not a case of its own


def confidence(results: Sequence[bool], most_misses: float = _MOST_MISSES) -> float:
    """The smoothed share of trials that were right. It reaches `SURE` only if enough were, and nearly all."""
    share = round((sum(results) + _PRIOR) / (len(results) + 1), 3)
    is_sure = len(results) >= _FEWEST_TRIALS and results.count(False) <= most_misses * len(results)
    return share if is_sure else min(share, ALMOST_SURE)


class StateFlow(Dependencies):
    """The usual relation, less the pairs in which the call's rules read nothing that the write's rules change."""

    def __init__(self, usual: Dependencies, rules: Mapping[str, Sequence[Rule]]) -> None:
        super().__init__(usual.behavior, usual.writers)
        self._reads = {tool: keys_read(own) for tool, own in rules.items()}
        self._changes = {tool: keys_changed(own) for tool, own in rules.items() if _changes_are_known(own)}

    def relation(self, kind: WriteKind, call: Action) -> str:
        changes, reads = self._changes.get(kind.tool_id) or {ANY_KEY}, self._reads.get(call.tool_id, {ANY_KEY})
        return super().relation(kind, call) if share_a_key(changes, reads) else "never"


def _changes_are_known(rules: Sequence[Rule]) -> bool:
    """An unsure rule from a few calls may lack changes to other parts of the state."""
    return any(
        rule.confidence >= SURE or rule.spec.learned is None or rule.spec.learned.support >= _FEWEST_WRITES
        for rule in rules
        if rule.changes
    )


class Coverage:
    """The cases that each tool's recordings show: how each argument was given, and whether a write was repeated."""

    def __init__(self, recordings: Recordings) -> None:
        self._recordings = recordings
        self._seen: dict[tuple[str, bool], _Shown] = {}

    def shows(self, tool: ToolEntry, action: Action, writes: Iterable[Action], reply: Observation) -> bool:
        """Whether every case in this call was recorded. For a success, only successes count.

        Args:
            writes: The episode's earlier writes, newest first; none if the call is a read.
        """
        if tool.id not in self._recordings.by_tool:
            return True  # the rule's own confidence is all that there is to go by
        arguments = tool.with_defaults(action.arguments)
        if not self._shown(tool, False).covers(arguments):
            if not (reply.failed and self._shown(tool, True).covers(arguments)):
                return False
        return not writes or tool.id in self.repeated or not _repeats(action, writes)

    def _shown(self, tool: ToolEntry, with_failures: bool) -> "_Shown":
        if (shown := self._seen.get((tool.id, with_failures))) is None:
            steps = self._recordings.by_tool[tool.id]
            given = [tool.with_defaults(step.arguments) for step in steps if with_failures or not step.reply.failed]
            shown = self._seen[tool.id, with_failures] = _Shown.of(tool, given)
        return shown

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
    """The kinds of value that some calls had at one place in their arguments, and the same for the places inside."""

    def __init__(self, is_choice: bool = False) -> None:
        self._is_choice, self._kinds = is_choice, set[str]()
        self._always: set[str] | None = None  # the fields that an object here always had
        self._inside: dict[str, _Shown] = {}  # by field, and under `_ITEMS` for a list

    @classmethod
    def of(cls, tool: ToolEntry, given: Sequence[JsonObject]) -> "_Shown":
        shown = cls()
        for name, schema in tool.parameters.items():
            if isinstance(enum := as_object(schema).get("enum"), list) and len(enum) <= _MOST_CHOICES:
                shown._inside[name] = cls(is_choice=True)
        for arguments in given:
            shown._add(arguments, _DEEPEST)
        return shown

    def _add(self, value: Json, levels: int) -> None:
        self._kinds.add(self._kind(value))
        if isinstance(value, dict):
            self._always = set(value) if self._always is None else self._always & value.keys()
        for name, item in _inside(value) if levels else ():
            self._inside.setdefault(name, _Shown())._add(item, levels - 1)

    def covers(self, value: Json, levels: int = _DEEPEST) -> bool:
        """Whether the calls showed the kind of `value`, and of all that is inside it."""
        inside, is_arguments = self._inside, levels == _DEEPEST
        if not (self._kinds if is_arguments else self._kind(value) in self._kinds):
            return False
        if not levels or (len(inside) > _MOST_FIELDS and not is_arguments):
            return True
        if self._always and isinstance(value, dict) and not self._always <= value.keys():
            return False
        for name, item in _inside(value):
            if (shown := inside.get(name)) is None:
                return False
            # This runs at every step, and most values are plain text.
            is_text = type(item) is str and item[-1:] not in _TIME_ENDINGS and "text" in shown._kinds
            if not is_text and not shown.covers(item, levels - 1):
                return False
        return True

    def _kind(self, value: Json) -> str:
        """Servers tend to treat these kinds of value differently."""
        if self._is_choice or value is None or value is True or value is False:
            return jsontext.canonical(value)
        if isinstance(value, (list, dict)) or value == "":
            return "container" if value else "empty"
        if isinstance(value, str):
            return "time" if value[-1] in _TIME_ENDINGS and TIME.fullmatch(value) else "text"
        return "negative" if value < 0 else "number"


def _inside(value: Json) -> Iterable[tuple[str, Json]]:
    return value.items() if isinstance(value, dict) else zip(repeat(_ITEMS), value) if isinstance(value, list) else ()


def _repeats(action: Action, writes: Iterable[Action]) -> bool:
    """Whether a recent write was the same call, or had one of the same records in its batch."""
    for write in islice(writes, _RECENT_WRITES):
        if write.tool == action.tool and write.server == action.server:
            if write.arguments == action.arguments:
                return True
            for name, batch in action.arguments.items():
                if isinstance(batch, list) and isinstance(earlier := write.arguments.get(name), list):
                    if any(isinstance(record, dict) and record in earlier for record in batch):
                        return True
    return False
