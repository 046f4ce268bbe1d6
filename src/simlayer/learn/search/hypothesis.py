"""A hypothesis about an environment, and how well it accounts for the recordings.

A hypothesis has effects, which change the state, and clauses, which give replies. To test one, each episode is replayed
with the effects of what really happened, and each reply is then predicted from the state so reached. A wrong reply
therefore costs one step, not the rest of its episode.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from msgspec import UNSET
from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import ABSENT, FrozenDict, freeze
from simlayer.learn.search import costs
from simlayer.learn.search.budget import SearchBudget
from simlayer.learn.search.calls import RecordedCall, ReplyCluster
from simlayer.learn.search.costs import HALF
from simlayer.learn.search.synthesis.likeness import closeness
from simlayer.learn.search.synthesis.source import ANY_NAME, compile_source, paths_in, state_keys
from simlayer.rules.change import Change
from simlayer.rules.expression import MISMATCH, Scope
from simlayer.rules.footprint import ANY_KEY
from simlayer.rules.limits import LimitExceeded
from simlayer.rules.spec import ChangeSpec

_NOW = 1e9  # any time will do, since no real reply can be expected to show it
_FAILURES = (*MISMATCH, LimitExceeded)
_SMALL_STATE = 50_000  # bytes; a larger one takes longer to recognize than to predict from


@dataclass(eq=False)
class StateEffect:
    """Changes that belong together. Each `value` is an expression's source."""

    changes: tuple[ChangeSpec, ...]
    cost: float = costs.GUESSED_CHANGE
    evident: bool = False  # the reply itself shows it, so it needs no later read to confirm it

    @cached_property
    def sources(self) -> list[str]:
        parts = (getattr(change, name) for change in self.changes for name in change.__struct_fields__)
        return [part for part in parts if isinstance(part, str)]

    @cached_property
    def target(self) -> tuple[str | None, ...]:
        """Two effects with the same target are rivals."""
        first = self.changes[0]
        return first.set or first.merge or first.append or first.extend, first.delete, first.where

    @cached_property
    def keys(self) -> set[str]:
        return {key for change in self.changes for key in state_keys(change.place)}

    @cached_property
    def _compiled(self) -> list[Change]:
        changes = []
        for spec in self.changes:
            changes.append(Change(replace(spec, value=UNSET if spec.value is UNSET else None), ANY_NAME))
            if spec.value is not UNSET:
                changes[-1].value = compile_source(spec.value)
        return changes

    def uses(self, name: str, skip_each: bool = False) -> bool:
        """Whether it mentions the variable `name`."""
        # `x in items` reads as an expression that mentions `x`.
        loops = {change.each for change in self.changes} if skip_each else set()
        return any(name in paths_in(source) for source in self.sources if source not in loops)

    def apply(self, scope: Scope) -> None:
        state = scope["state"]
        try:
            for change in self._compiled:
                change.apply(scope)
        except _FAILURES:
            scope["state"] = state


@dataclass(eq=False)
class ReplyRule:
    """How a tool replies when `when` holds. `before` is the state as the call found it, and `state` as it left it."""

    outcome: ReplyCluster
    reply: str
    cost: float
    invented: bool
    when: str | None = None
    lets: dict[str, str] = field(default_factory=dict)

    @cached_property
    def covers(self) -> set[ReplyCluster]:
        """The outcomes that it speaks for; one clause may serve several."""
        return {call.outcome for call in self.outcome.calls}

    @property
    def sources(self) -> list[str]:
        return [self.reply, *self.lets.values(), *filter(None, [self.when])]

    @cached_property
    def keys(self) -> set[str]:
        return {key for source in self.sources for key in state_keys(source)}


Effects = dict[ReplyCluster, list[StateEffect]]


def scope_of(call: RecordedCall, before: FrozenDict, after: FrozenDict) -> Scope:
    noise = f"{call.episode} {call.number}"
    return {"args": call.args, "before": before, "state": after, "nth": call.nth, "now": _NOW, "noise": noise}


def predict(clauses: Sequence[ReplyRule], scope: Scope) -> tuple[ReplyRule | None, Json]:
    for clause in clauses:
        try:
            if clause.when is None or compile_source(clause.when)(scope):
                known = scope | {name: compile_source(source)(scope) for name, source in clause.lets.items()}
                return clause, compile_source(clause.reply)(known)
        except _FAILURES:
            continue
    return None, ABSENT


def example_score(call: RecordedCall, clause: ReplyRule | None, value: Json) -> float:
    if clause is None:
        return 0.0
    near = closeness(value, clause.outcome.wanted(call))
    return near if near == 1 or call.outcome in clause.covers else 0.0


class Hypothesis:
    def __init__(self, episodes: list[list[RecordedCall]], starts: list[FrozenDict], prefix: str, misses: int) -> None:
        self.episodes, self.starts, self.prefix = episodes, starts, prefix
        self.calls = [call for calls in episodes for call in calls]
        self.hidden: JsonObject = {}  # parts of the state that no recording gave, as each episode starts
        self.taken: Collection[str] = ()  # names in the state that other searches have declared
        self.counts_calls = True  # whether `nth` starts from 0 where the recordings did
        self.effects: Effects = {}
        self.clauses: dict[str, list[ReplyRule]] = {}
        self.states: list[tuple[FrozenDict, FrozenDict]] = []  # before and after each call
        self.marks: list[float] = []
        self.predictions: list[Json] = []
        self.set_aside: set[str] = set()  # tools whose misses are costly to study, and say nothing about the state
        self.budget = SearchBudget(len({call.tool for call in self.calls}), len(self.calls), misses)  # shared by copies
        self._small = True  # every state so far
        self.refresh()

    def copy(self) -> "Hypothesis":
        twin = Hypothesis.__new__(Hypothesis)
        twin.__dict__ = self.__dict__ | {"hidden": dict(self.hidden), "clauses": dict(self.clauses)}
        twin.effects = {outcome: list(effects) for outcome, effects in self.effects.items()}
        return twin

    def refresh(self) -> None:
        """Replay everything, after a change to the effects, the clauses or the hidden state."""
        hidden = freeze(self.hidden)
        self.states = []
        self._tried: dict[tuple[object, ...], float] = {}
        for calls, start in zip(self.episodes, self.starts, strict=True):
            self.states += self._replay(calls, FrozenDict(hidden | start) if hidden else start, self.effects)
        results = [predict(self.clauses.get(call.tool, ()), self.scope(call)) for call in self.calls]
        self.predictions = [value for _, value in results]
        self.marks = [example_score(call, *result) for call, result in zip(self.calls, results, strict=True)]

    def scope(self, call: RecordedCall) -> Scope:
        return scope_of(call, *self.states[call.number])

    def later(self, call: RecordedCall) -> list[RecordedCall]:
        calls = self.episodes[call.episode]
        return calls[call.number - calls[0].number + 1 :]

    @property
    def objective(self) -> float:
        """Replies got right, less the length of the hypothesis."""
        effects = sum(effect.cost for effects in self.effects.values() for effect in effects)
        return sum(self.marks) - effects - HALF * sum(c.cost for clauses in self.clauses.values() for c in clauses)

    def objective_of(self, clauses: Sequence[ReplyRule], calls: Sequence[RecordedCall]) -> float:
        """For the final choice, in which a near miss is worth little: it is a wrong reply."""
        marks = [example_score(call, *predict(clauses, self.scope(call))) for call in calls]
        return sum(mark if mark == 1 else HALF * mark for mark in marks) - HALF * sum(c.cost for c in clauses)

    def gain(
        self,
        outcome: ReplyCluster,
        effects: list[StateEffect],
        firsts: Sequence[RecordedCall],
        misses_only: bool = False,
    ) -> float:
        """How many more replies would be right with `effects` for `outcome`, in the episodes that `firsts` begin.

        With `misses_only`, harm to replies that are right now goes unseen, which is quicker.
        """
        trial, total = self.effects | {outcome: effects}, 0.0
        for first in firsts:
            calls = [first, *self.later(first)]
            judged = {
                c for c in calls if c.tool not in self.set_aside and not (misses_only and self.marks[c.number] == 1)
            }
            calls = calls[: max((call.number for call in judged), default=-1) - first.number + 1] if judged else []
            self.budget.spent += 12 * len(calls)
            for call, (before, after) in zip(
                calls, self._replay(calls, self.states[first.number][0], trial), strict=True
            ):
                clauses, (old_before, old_after) = self.clauses.get(call.tool, ()), self.states[call.number]
                if call in judged and (_differs(clauses, before, old_before) or _differs(clauses, after, old_after)):
                    self.budget.spent += 30 + sum(len(clause.reply) for clause in clauses) / 3
                    total += self._mark_in(call, clauses, before, after) - self.marks[call.number]
        return total

    def _mark_in(
        self, call: RecordedCall, clauses: Sequence[ReplyRule], before: FrozenDict, after: FrozenDict
    ) -> float:
        """Most candidate effects lead to states that another has led to already."""
        if not self._small:
            return example_score(call, *predict(clauses, scope_of(call, before, after)))
        states = jsontext.dumps([before] if after is before else [before, after])
        self._small = len(states) < _SMALL_STATE
        if (key := (call.number, hash(states), *clauses)) not in self._tried:
            self._tried[key] = example_score(call, *predict(clauses, scope_of(call, before, after)))
        return self._tried[key]

    @staticmethod
    def _replay(
        calls: Sequence[RecordedCall], state: FrozenDict, effects: Effects
    ) -> Iterator[tuple[FrozenDict, FrozenDict]]:
        for call in calls:
            before = state
            if applied := effects.get(call.outcome):
                scope = scope_of(call, state, state) | call.made
                for effect in applied:
                    effect.apply(scope)
                state = scope["state"]
            yield before, state
            if call.onward is not None:
                state = call.onward.apply(state)


def _differs(clauses: Sequence[ReplyRule], new: FrozenDict, old: FrozenDict) -> bool:
    """Whether the clauses could tell two states apart."""
    if new is not old:
        for clause in clauses:
            for key in clause.keys:
                if key == ANY_KEY or ((value := new.get(key)) is not old.get(key) and value != old.get(key)):
                    return True
    return False
