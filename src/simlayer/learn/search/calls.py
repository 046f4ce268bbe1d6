"""Recorded calls, prepared for the search, and sorted by the kind of outcome that they had."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.jsontext import NOT_JSON, Json, JsonObject
from simlayer.core.records import Episode, Step
from simlayer.core.state import FrozenDict, freeze, leaves
from simlayer.learn.search.base import Carry, states_before
from simlayer.learn.search.synthesis.likeness import tokens
from simlayer.learn.search.synthesis.texts import parse_data
from simlayer.learn.search.wording import SLOT, KnownValues
from simlayer.rules.styles import Style
from simlayer.runtime.world import World
from simlayer.world.recordings import wrote

_MOST_OUTCOMES = 16
_OPEN = "open"  # the shape of a reply that is too long or too varied to have a wording


@dataclass(eq=False)
class RecordedCall:
    episode: int
    tool: str
    writes: bool
    args: JsonObject
    step: Step
    nth: int
    value: Json  # the reply: data if it spells an object or a list, else its text
    style: tuple[Style, bool] | None  # how the data is spelled
    shape: tuple[Json, ...]
    slots: list[str]
    base: FrozenDict  # the state before it, under the rules that the search builds on
    onward: Carry | None = None  # what those rules do from here to the next call
    number: int = 0  # its place among all the calls of a search
    outcome: "ReplyCluster" = field(init=False)
    made: JsonObject = field(default_factory=dict)  # what the reply tells a change: `result`, or a text's slots

    @cached_property
    def argument_words(self) -> frozenset[str]:
        return tokens(self.args)

    @cached_property
    def reply_words(self) -> frozenset[str]:
        return tokens(self.value)


@dataclass(eq=False)
class ReplyCluster:
    """The calls of one tool that ended in the same way. Each outcome becomes a rule."""

    tool: str
    calls: list[RecordedCall]
    slot_names: dict[int, str] = field(default_factory=dict)

    @property
    def failed(self) -> bool:
        return bool(self.calls[0].shape[0])

    @property
    def is_error(self) -> bool:
        return self.calls[0].step.reply.is_error

    @cached_property
    def style(self) -> tuple[Style, bool] | None:
        """The spelling of its data; `None` if its replies are text."""
        styles = [call.style for call in self.calls if call.style is not None]
        if len(styles) < len(self.calls):
            return None
        # `[]` reads the same in every style, so the longest reply decides.
        longest = max(self.calls, key=lambda call: len(call.step.observation)).style
        return (longest or styles[0])[0], any(escape for _, escape in styles)

    @cached_property
    def wording(self) -> list[str] | None:
        """The fixed text around the slots, if all its replies have the same."""
        shapes = {call.shape for call in self.calls}
        if len(shapes) > 1 or self.style is not None or self.calls[0].shape[-1] == _OPEN:
            return None
        parts: list[str] = self.calls[0].shape[-1].split(SLOT)
        return parts if len(parts) == len(self.calls[0].slots) + 1 else None


def read_calls(
    world: World, episodes: Sequence[Episode], tools: Collection[str], guarded: Collection[str]
) -> list[list[RecordedCall]]:
    """The calls of `tools`, by episode. An episode ends at a write whose real outcome is not known.

    Args:
        guarded: The tools of which only the refusals are wanted. Their other replies are all taken as empty.
    """
    states = {jsontext.digest(episode.state): episode.state for episode in episodes if episode.state}
    vocabulary = KnownValues([world.stored_state, *states.values(), *(s.arguments for e in episodes for s in e.steps)])
    result = []
    for number, (episode, bases) in enumerate(zip(episodes, states_before(world, episodes), strict=True)):
        calls, successes = [], Counter[str]()
        for step, base in zip(episode.steps, bases, strict=True):
            if not step.is_truth and wrote(step, world.dependencies):
                break
            tool = world.toolbox.find(step.tool, step.server)
            if tool is None or tool.id not in tools or not step.is_truth:
                continue
            if step.reply.failed and tool.inputs.problem(step.arguments):
                continue
            if tool.id in guarded and not step.reply.failed:
                step = replace(step, observation="", structured=None)
            data = parse_data(step.observation) if step.observation.lstrip()[:1] in ("[", "{") else None
            value, style = (step.observation, None) if data is None else (freeze(data[0]), data[1:])
            writes = tool.id in world.dependencies.writers and tool.id not in guarded
            shape, slots = _shape(value, vocabulary, writes)
            shape = (step.reply.failed, step.reply.is_error, *shape)
            args, nth = freeze(tool.with_defaults(step.arguments)), successes[tool.id]
            calls.append(RecordedCall(number, tool.id, writes, args, step, nth, value, style, shape, slots, base))
            successes[tool.id] += not step.reply.failed
        result.append(calls)
    # On a back end that is never reset, what one episode did shows in the next.
    return [[call for calls in result for call in calls]] if world.spec.backend == "shared" else result


def _shape(value: Json, vocabulary: KnownValues, writes: bool) -> tuple[tuple[Json, ...], list[str]]:
    if isinstance(value, list):
        return ("list",), []
    if isinstance(value, str):
        if len(value) > 1500 or value.count("\n") > 12:
            return ("text", _OPEN), []
        wording, slots = vocabulary.split(value)
        return ("text", wording), slots
    # A small object is often a status and a message, and then those say what happened.
    small = len(value) <= 4
    messages = [v for k, v in value.items() if isinstance(v, str) and (k == "error" or (small and v.count(" ") > 1))]
    wordings = tuple(vocabulary.split(text.partition("\n")[0][:1500])[0] for text in messages)
    flags = tuple(v for v in value.values() if isinstance(v, bool)) if small and writes else ()
    return ("object", frozenset(value), (tuple(w for w in wordings if _is_phrase(w)), flags)), []


def _is_phrase(wording: str) -> bool:
    return len(re.findall(r"[^\W\d]{2,}", wording)) > 0


def sort_outcomes(calls: Sequence[RecordedCall]) -> dict[str, list[ReplyCluster]]:
    """Each tool's outcomes, commonest first. Sets `outcome` and `made` on every call."""
    shapes: dict[str, dict[tuple[Json, ...], list[RecordedCall]]] = defaultdict(lambda: defaultdict(list))
    for call in calls:
        shapes[call.tool][call.shape].append(call)
    result = {}
    for tool, by_shape in shapes.items():
        groups = _merged(sorted(by_shape.values(), key=len, reverse=True))
        result[tool] = [ReplyCluster(tool, sorted(group, key=lambda call: call.number)) for group in groups]
        for outcome in result[tool]:
            _name_parts(outcome)
    return result


def _merged(groups: list[list[RecordedCall]]) -> list[list[RecordedCall]]:
    """Groups of one shape each, with those joined that differ only in their data."""
    merged: list[list[RecordedCall]] = []
    rest: dict[tuple[Json, ...], list[RecordedCall]] = defaultdict(list)
    rare = Counter(group[0].shape[:3] for group in groups if len({call.episode for call in group}) == 1)
    for group in groups:
        shape = group[0].shape
        if (twin := next((other for other in merged if _alike(other[0].shape, shape)), None)) is not None:
            twin += group
        elif len(merged) >= _MOST_OUTCOMES or _is_open(group, rare[shape[:3]]):
            rest[shape[:3]] += group
        else:
            merged.append(list(group))
    return sorted([*merged, *rest.values()], key=len, reverse=True)


def _is_open(group: list[RecordedCall], rare_shapes: int) -> bool:
    failed, _, kind, *detail = group[0].shape
    if kind == "text" and (detail[0] == _OPEN or "\n" in detail[0].strip() or not _is_phrase(detail[0])):
        return True
    if kind == "text" and not failed and re.search(r"\0\W+\0\W+\0|^\W*(\[\w+\] |\0\W+\[\w+\])", detail[0]):
        return True  # one line of a listing
    return not failed and rare_shapes > 3 and len({call.episode for call in group}) == 1


def _alike(a: tuple[Json, ...], b: tuple[Json, ...]) -> bool:
    if a[:3] != b[:3]:
        return False
    if a[2] == "object":
        same_words = [list(map(_without_lists, shape[4][0])) for shape in (a, b)]
        return same_words[0] == same_words[1] and a[4][1] == b[4][1] and 3 * len(a[3] & b[3]) >= 2 * len(a[3] | b[3])
    return bool(a[2] == "text" and _is_phrase(a[3]) and _without_lists(a[3]) == _without_lists(b[3]))


def _without_lists(wording: str) -> str:
    return re.sub(r"\0(['\"]?[,;] ?['\"]?\0)+", SLOT, wording)


def _name_parts(outcome: ReplyCluster) -> None:
    for call in outcome.calls:
        call.outcome = outcome
        call.made = {} if outcome.style is None else {"result": call.value}
    if outcome.wording is None:
        return
    given = [{str(leaf) for _, leaf in leaves(call.args)} for call in outcome.calls]
    for at in range(len(outcome.wording) - 1):
        shown = [call.slots[at] for call in outcome.calls]
        if all(text in arguments for text, arguments in zip(shown, given, strict=True)):
            continue
        different = len({(call.episode, text) for call, text in zip(outcome.calls, shown, strict=True)})
        labelled = re.search(r"(\bid\W*|#)$", outcome.wording[at], re.IGNORECASE)
        is_id = (different == len(shown) or labelled) and "new_id" not in outcome.slot_names.values()
        label = re.search(r"([A-Za-z]+): ?\W?$", outcome.wording[at])
        name = "new_id" if is_id else f"new_{label[1].lower()}" if label else ""
        name = name if name and name not in outcome.slot_names.values() else f"part{at + 1}"
        outcome.slot_names[at] = name
        numbers = [jsontext.parsed(text) for text in shown]
        numeric = all(
            n is not NOT_JSON and type(n) in (int, float) and str(n) == t for n, t in zip(numbers, shown, strict=True)
        )
        for call, value in zip(outcome.calls, numbers if numeric else shown, strict=True):
            call.made[name] = value
