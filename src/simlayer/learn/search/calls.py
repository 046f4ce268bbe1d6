"""Recorded calls, prepared for the search, and sorted by the kind of outcome that they had."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Episode, Step
from simlayer.core.state import ABSENT, FrozenDict, freeze, leaves
from simlayer.learn.decode import Shape, decode
from simlayer.learn.search.base import Carry, states_before
from simlayer.learn.search.synthesis.likeness import tokens
from simlayer.rules import styles
from simlayer.rules.layouts.spec import LayoutSpec
from simlayer.runtime.world import World
from simlayer.world.dependence import words
from simlayer.world.recordings import wrote

_MOST_OUTCOMES = 16  # of one tool; rarer ones are taken together, as text
_ENVELOPE = 4  # an object with no more fields than this is a report of what happened, and not a record


@dataclass(eq=False)
class RecordedCall:
    episode: int
    tool: str
    writes: bool
    args: JsonObject
    step: Step
    nth: int
    shape: Shape
    value: Json  # the reply: data if it is JSON or has a layout, and else its text
    slots: JsonObject  # what stands in the holes of a message
    base: FrozenDict  # the state before it, under the rules that the search builds on
    onward: Carry | None = None  # what those rules do from here to the next call
    number: int = 0  # its place among all the calls of a search
    outcome: "ReplyCluster" = field(init=False)
    made: JsonObject = field(default_factory=dict)  # what the reply tells a change: `result`, or a message's slots

    @cached_property
    def argument_words(self) -> frozenset[str]:
        return tokens(self.args)

    @cached_property
    def reply_words(self) -> frozenset[str]:
        return tokens(self.value)


@dataclass(eq=False)
class ReplyCluster:
    """The calls of one tool that ended in the same way. Each outcome becomes a rule.

    Attributes:
        as_text: The replies are taken as plain text, whatever structure they seem to have.
        slot_names: The variable for each hole of its message that does not merely repeat an argument.
    """

    tool: str
    calls: list[RecordedCall]
    as_text: bool = False
    slot_names: dict[str, str] = field(default_factory=dict)

    @property
    def failed(self) -> bool:
        return self.calls[0].shape.failed

    @cached_property
    def shape(self) -> Shape:
        """How a rule writes out what `wanted` gives."""
        # `[]` reads the same in every style, so the longest reply decides.
        shape = max(self.calls, key=lambda call: len(call.step.observation)).shape
        if not self.as_text and all(_same_spelling(call.shape, shape) for call in self.calls):
            return replace(shape, messages={}, wording=None, layout=_layout_of(shape))
        return Shape(shape.tool, shape.failed, shape.is_error, shape.code)

    @property
    def is_text(self) -> bool:
        return self.shape.style is None and self.shape.layout is None

    @cached_property
    def wording(self) -> list[str] | None:
        """Fixed texts and the names of holes in turn, if all its replies are the same message."""
        return None if self.as_text or len({call.shape for call in self.calls}) > 1 else self.calls[0].shape.wording

    def wanted(self, call: RecordedCall) -> Json:
        """What a rule for this outcome must work out to give the call's reply; `ABSENT` if it cannot."""
        if self.is_text:
            return call.step.observation
        return call.value if _same_spelling(call.shape, self.shape) else ABSENT


def _same_spelling(a: Shape, b: Shape) -> bool:
    return _layout_of(a) == _layout_of(b) and (a.style is None) == (b.style is None)


def _layout_of(shape: Shape) -> LayoutSpec | None:
    """A message is worked out as text."""
    return None if shape.wording else shape.layout


def read_calls(
    world: World, episodes: Sequence[Episode], tools: Collection[str], guarded: Collection[str]
) -> list[list[RecordedCall]]:
    """The calls of `tools`, by episode.

    Args:
        guarded: The tools of which only the refusals are wanted. Their other replies are all taken as empty.
    """
    states = {jsontext.digest(episode.state): episode.state for episode in episodes if episode.state}
    steps = [step for episode in episodes for step in episode.steps if step.is_truth]
    decoded = dict(zip(map(id, steps), decode(steps, [world.stored_state, *states.values()]), strict=True))
    empty = {tool: Shape(tool, failed=False, is_error=False, code=None) for tool in guarded}
    result = []
    for number, (episode, bases) in enumerate(zip(episodes, states_before(world, episodes), strict=True)):
        calls, successes = [], Counter[str]()
        for step, base in _usable(world, episode, bases):
            if (tool := world.toolbox.require(step.action.tool_id)).id not in tools:
                continue
            shape, data = decoded[id(step)]
            if tool.id in guarded and not shape.failed:
                shape, data, step = empty[tool.id], "", Step(step.tool, step.arguments, "", server=step.server)
            value = data if shape.wording is None else step.observation
            if shape.messages:
                value = freeze(styles.parse(step.observation))
            writes = tool.id in world.dependencies.writers and tool.id not in guarded
            args, slots = freeze(tool.with_defaults(step.arguments)), data if shape.wording else {}
            calls.append(
                RecordedCall(number, tool.id, writes, args, step, successes[tool.id], shape, value, slots, base)
            )
            successes[tool.id] += not shape.failed
        result.append(calls)
    # On a back end that is never reset, what one episode did shows in the next.
    return [[call for calls in result for call in calls]] if world.spec.backend == "shared" else result


def _usable(world: World, episode: Episode, bases: Sequence[FrozenDict]) -> Iterator[tuple[Step, FrozenDict]]:
    """The real replies of known tools, up to a write whose real outcome is not known."""
    for step, base in zip(episode.steps, bases, strict=True):
        if not step.is_truth and wrote(step, world.dependencies):
            return
        tool = world.toolbox.find(step.tool, step.server)
        if tool and step.is_truth and not (step.reply.failed and tool.inputs.problem(step.arguments)):
            yield step, base


def sort_outcomes(calls: Sequence[RecordedCall]) -> dict[str, list[ReplyCluster]]:
    """Each tool's outcomes, commonest first. Sets `outcome` and `made` on every call."""
    by_shape: dict[Shape, list[RecordedCall]] = defaultdict(list)
    for call in calls:
        by_shape[call.shape].append(call)
    groups: dict[str, list[list[RecordedCall]]] = defaultdict(list)
    for alike in by_shape.values():
        groups[alike[0].tool] += _by_report(alike)
    result = {}
    for tool, own in groups.items():
        own.sort(key=len, reverse=True)
        rest = [call for group in own[_MOST_OUTCOMES:] for call in group]
        own[_MOST_OUTCOMES:] = ([call for call in rest if call.shape.failed is failed] for failed in (False, True))
        result[tool] = [ReplyCluster(tool, sorted(group, key=lambda call: call.number)) for group in own if group]
        for outcome in result[tool]:
            _name_parts(outcome)
    return result


def _by_report(calls: list[RecordedCall]) -> list[list[RecordedCall]]:
    """Replies of one shape, apart where they report different things.

    A write's small object does so with true and false. Any object does so with its first field, as in
    `status: preview` or `topic: refunds`, if each value of that comes with fields of its own.
    """
    if not all(isinstance(call.value, dict) and call.value for call in calls):
        return [calls]
    headings = {(str(next(iter(call.value.values()))), _field_names(call.value)) for call in calls}
    kinds = len(dict(headings))
    is_heading = len({names for _, names in headings}) == len(headings) and 2 * kinds <= min(len(calls), _MOST_OUTCOMES)
    groups = defaultdict(list)
    for call in calls:
        values = list(call.value.values())
        flags = tuple(value for value in values if isinstance(value, bool) and call.writes and len(values) <= _ENVELOPE)
        groups[flags, is_heading and isinstance(values[0], str) and values[0]].append(call)
    return list(groups.values())


def _field_names(value: JsonObject) -> frozenset[str]:
    return frozenset(value).union(*(inner for inner in value.values() if isinstance(inner, dict)))


def _name_parts(outcome: ReplyCluster) -> None:
    for call in outcome.calls:
        call.outcome = outcome
        call.made = {} if outcome.is_text else {"result": call.value}
    given = [{str(leaf) for _, leaf in leaves(call.args)} for call in outcome.calls]
    for hole in (outcome.wording or [])[1::2]:
        if any(str(call.slots[hole]) not in own for call, own in zip(outcome.calls, given, strict=True)):
            name = outcome.slot_names[hole] = "_".join(["new", *words(hole)])
            for call in outcome.calls:
                call.made[name] = call.slots[hole]
