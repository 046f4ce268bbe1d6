"""From a model's words to an observation that the tool could have returned."""

import re
from collections.abc import Sequence

from simlayer.core import jsontext
from simlayer.core.jsontext import NOT_JSON, Json
from simlayer.core.records import Action, Observation
from simlayer.models import answer
from simlayer.models.answer import MalformedAnswer
from simlayer.models.chat import Completion
from simlayer.models.fitting import GAP
from simlayer.world.toolbox import ToolEntry

CONFIDENCE = 0.5  # above every guess; it is not a measurement of the model

_AGENTS_TURN = re.compile(r"\s*(### Turn \d|\*\*(Action|Current State|Task Instruction):\*\*|<tool_call>)")
_OPENS_JSON = re.compile(r'\s*(```|\{\s*["\']|\[\s*[\[{"])')


def needs_structure(tool: ToolEntry, examples: Sequence[Observation]) -> bool:
    """Whether recordings show structured content that cannot be worked out from the text."""
    if tool.outputs is None:
        return False
    good = [example for example in examples if not example.failed and example.structured is not None]
    return any(tool.structure(example.text, good[:1]) != example.structured for example in good)


def reply_of(completion: Completion, tool: ToolEntry, action: Action, examples: Sequence[Observation]) -> Observation:
    """`examples` are recorded replies of the tool, nearest first. Raises `MalformedAnswer`."""
    text = answer.observation(completion.text, truncated=completion.truncated)
    good = [example for example in examples if not example.failed]
    all_json = bool(good) and all(isinstance(jsontext.parsed(example.text), dict | list) for example in good)
    if (all_json or (tool.outputs and not good)) and jsontext.parsed(inner := answer.strip_fence(text)) is not NOT_JSON:
        text = inner
    if _AGENTS_TURN.match(text) or _repeats(text, action):
        raise MalformedAnswer("that is a turn of the agent; write only what the environment returns")
    if GAP.search(text):
        raise MalformedAnswer("it has a note of left-out characters, which the environment never writes")
    structured = _structure(completion, tool, text, good)
    unfit = tool.outputs is not None and structured is None
    flagged, reads_as_error = answer.is_error(completion.text), Observation(text).failed
    if flagged or reads_as_error:
        # Environments differ in whether they flag their errors, and the recordings know better than the model.
        flags = [example.is_error for example in examples if example.failed]
        is_error = any(flags) if flags and reads_as_error else flagged or unfit
        return Observation(text, None if is_error else structured, is_error, "model", CONFIDENCE)
    if all_json and (not text.strip() or _OPENS_JSON.match(text)) and jsontext.parsed(text) is NOT_JSON:
        raise MalformedAnswer("this tool returns JSON, and that is not valid JSON")
    if unfit:
        raise MalformedAnswer(f"it does not fit the tool's output schema: {_misfit(completion, tool, text, good)}")
    return Observation(text, structured, False, "model", CONFIDENCE)


def _repeats(text: str, action: Action) -> bool:
    call = jsontext.parsed(answer.strip_fence(text))
    return isinstance(call, dict) and call.keys() == {"name", "arguments"} and call["name"] == action.tool


def _structure(completion: Completion, tool: ToolEntry, text: str, good: Sequence[Observation]) -> Json:
    if tool.outputs is None:
        return None
    stated = answer.read_structured(completion.text)
    if stated is NOT_JSON or tool.outputs.problem(stated) is not None:
        stated = None
    if needs_structure(tool, good):  # so what `structure` makes would hold the data of another call
        return tool.structure(text) if stated is None else stated
    derived = tool.structure(text, good)
    return stated if derived is None else derived


def _misfit(completion: Completion, tool: ToolEntry, text: str, good: Sequence[Observation]) -> str:
    """What is wrong, said of the value that the model most likely meant."""
    assert tool.outputs is not None
    value = answer.read_structured(completion.text)
    if value is NOT_JSON:
        if needs_structure(tool, good):
            return f"the <{answer.STRUCTURED}> block is missing, or is not JSON"
        if (value := jsontext.parsed(text)) is NOT_JSON:
            return "it is not JSON"
        for example in good[:1]:
            if isinstance(whole := example.structured, dict):
                shown = jsontext.parsed(example.text)
                value = next((whole | {name: value} for name, part in whole.items() if part == shown), value)
    return tool.outputs.problem(value) or "its shape is not that of the recorded replies"
