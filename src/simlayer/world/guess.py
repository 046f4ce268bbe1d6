"""The last source: a reply of the right shape, from the most similar recorded call or else from the schema."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence

from rapidfuzz import fuzz, process

from simlayer.core import jsontext
from simlayer.core.jsontext import NOT_JSON, Json, JsonObject
from simlayer.core.records import Action, Observation, Step
from simlayer.core.state import get_in, leaves
from simlayer.rules import styles
from simlayer.world.toolbox import ToolEntry

DEFAULT_CONFIDENCE = 0.1
MAX_CONFIDENCE = 0.45  # a guess stays below one half however lucky guesses have been

_COMPARED_LENGTH = 1000


class Examples:
    """Recorded steps, found by how much their calls look like a given one."""

    def __init__(self, by_tool: Mapping[str, Sequence[Step]]) -> None:
        self._by_tool = by_tool
        self._indexes: dict[str, tuple[list[str], list[Step]]] = {}

    def similar(self, action: Action, count: int) -> list[Step]:
        """Up to `count` different calls of the same tool, nearest first, each with its usual reply."""
        keys, steps = self._index(action.tool_id)
        wanted = jsontext.canonical(action.arguments)[:_COMPARED_LENGTH]
        return [steps[index] for _, _, index in process.extract(wanted, keys, scorer=fuzz.ratio, limit=count)]

    def _index(self, tool_id: str) -> tuple[list[str], list[Step]]:
        if tool_id not in self._indexes:
            calls: dict[str, list[Step]] = {}
            for step in self._by_tool.get(tool_id, ()):
                calls.setdefault(jsontext.canonical(step.arguments), []).append(step)
            self._indexes[tool_id] = [key[:_COMPARED_LENGTH] for key in calls], [_usual(s) for s in calls.values()]
        return self._indexes[tool_id]


def _usual(steps: list[Step]) -> Step:
    counts = Counter(step.observation for step in steps)
    return max(steps, key=lambda step: (counts[step.observation], not step.reply.failed))


def guess(tool: ToolEntry, action: Action, similar: Sequence[Step], confidence: float | None) -> Observation:
    """`similar` is nearest first. A guess does not invent a refusal unless this very call was refused."""
    confidence = min(DEFAULT_CONFIDENCE if confidence is None else confidence, MAX_CONFIDENCE)
    usable = [step for step in similar if not step.reply.failed or step.arguments == action.arguments]
    if not usable:
        structured = tool.outputs.example() if tool.outputs else None
        text = "OK" if structured is None else styles.render(structured)
        return Observation(text, structured, source="guess", confidence=0.0)
    step = usable[0]
    swaps = _swaps(step.arguments, action.arguments)
    in_json = jsontext.parsed(step.observation) is not NOT_JSON
    text, structured = _swap_text(step.observation, swaps, in_json), _swap(step.structured, swaps)
    if in_json and jsontext.parsed(text) is NOT_JSON:
        text, structured = step.observation, step.structured
    if tool.outputs and not step.reply.is_error and tool.outputs.problem(structured):
        text = step.observation
        structured = step.structured if not tool.outputs.problem(step.structured) else tool.structure(text)
        structured = tool.outputs.example() if structured is None else structured
    content = step.content and [block if "mimeType" in block else _swap(block, swaps) for block in step.content]
    return Observation(text, structured, step.reply.is_error, "guess", confidence, content, _swap(step.error, swaps))


def _swaps(old: JsonObject, new: JsonObject) -> dict[str, str]:
    """Each argument of the recorded call that is distinctive enough to spot in a reply, and what it is now."""
    swaps = {}
    for path, was in leaves(old):
        now = get_in(new, path)
        distinctive = (type(was) is str and len(was) > 1) or (type(was) is int and abs(was) > 99)
        if distinctive and type(now) is type(was) and now != was:
            swaps[str(was)] = str(now)
    return swaps


def _swap_text(text: str, swaps: Mapping[str, str], in_json: bool = False) -> str:
    if in_json:
        swaps = {_in_quotes(old): _in_quotes(new) for old, new in swaps.items()}
    if not (present := sorted((old for old in swaps if old in text), key=len, reverse=True)):
        return text
    not_a_key = r'(?!"\s*:)' if in_json else ""
    pattern = rf"(?<!\w)(?:{'|'.join(map(re.escape, present))})(?!\w){not_a_key}"
    return re.sub(pattern, lambda found: swaps[found[0]], text)


def _in_quotes(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _swap(value: Json, swaps: Mapping[str, str]) -> Json:
    if isinstance(value, dict):
        return {key: _swap(item, swaps) for key, item in value.items()}
    if isinstance(value, list):
        return [_swap(item, swaps) for item in value]
    if type(value) is int and swaps.get(str(value), "").lstrip("-").isdecimal():
        return int(swaps[str(value)])
    return _swap_text(value, swaps) if isinstance(value, str) else value
