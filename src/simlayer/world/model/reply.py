"""From a model's words to an observation that the tool could have returned."""

import re
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.jsontext import NOT_JSON, Json, JsonObject
from simlayer.core.records import Action, Observation
from simlayer.models import answer
from simlayer.models.answer import MalformedAnswer
from simlayer.models.chat import Completion
from simlayer.models.fitting import GAP
from simlayer.models.json_form import TEXT
from simlayer.rules.styles import Style, render, spellings
from simlayer.world.toolbox import ToolEntry

_JSON_STYLES: tuple[Style, ...] = ("spaced", "compact", "indent2", "indent4")
_AGENTS_TURN = re.compile(r"\s*(### Turn \d|\*\*(Action|Current State|Task Instruction):\*\*|<tool_call>)")
_OPENS_JSON = re.compile(r'\s*(```|\{\s*["\']|\[\s*[\[{"])')


def needs_structure(tool: ToolEntry, examples: Sequence[Observation]) -> bool:
    """Whether recordings show structured content that cannot be worked out from the text."""
    if tool.outputs is None:
        return False
    good = [example for example in examples if not example.failed and example.structured is not None]
    return any(tool.structure(example.text, good[:1]) != example.structured for example in good)


def reply_of(completion: Completion, tool: ToolEntry, action: Action, examples: Sequence[Observation]) -> Observation:
    """From an answer in tags. `examples` are recorded replies of the tool, nearest first. Raises `MalformedAnswer`."""
    text = answer.observation(completion.text, truncated=completion.truncated)
    flagged, stated = answer.is_error(completion.text), answer.read_structured(completion.text)
    return _checked(text, flagged, stated, tool, action, examples)


def json_reply_of(fields: JsonObject, tool: ToolEntry, action: Action, examples: Sequence[Observation]) -> Observation:
    """As `reply_of`, from an answer in JSON."""
    if (value := fields.get(TEXT)) is None:
        raise MalformedAnswer(f'it has no "{TEXT}"')
    if isinstance(value, dict):  # a model that closes one brace too few writes the answer's next keys inside it
        own = [key for key in (answer.ERROR, answer.PATCH) if not any(f'"{key}"' in each.text for each in examples)]
        value = {key: item for key, item in value.items() if key not in own}
    flagged, stated = fields.get(answer.ERROR) in (True, "true"), fields.get(answer.STRUCTURED)
    text = value if isinstance(value, str) else _as_recorded(value, examples)
    return _checked(text, flagged, NOT_JSON if stated is None else stated, tool, action, examples)


def _as_recorded(value: Json, examples: Sequence[Observation]) -> str:
    """Spelled as the examples' JSON is, with the line break that may end it."""
    votes: Counter[tuple[Style, bool, str]] = Counter(
        (style, escape, example.text[len(text) :])
        for example in examples
        if isinstance(data := jsontext.parsed(text := example.text.rstrip()), dict | list)
        for style, escape in spellings(data, text, _JSON_STYLES)
    )
    style, escape, ending = max(votes, key=votes.__getitem__, default=("spaced", False, ""))
    return render(value, style, escape) + ending


def native_observation(completion: Completion) -> str:
    """The observation that Qwen-AgentWorld wrote, in its own form. Raises `MalformedAnswer`."""
    if completion.truncated and not completion.reasoning:  # the template opened the think block, so all is thought
        raise MalformedAnswer("it ran past the token limit")
    said = completion.text
    if not said.strip() and f"</{answer.OBSERVATION}>" in completion.reasoning and not completion.truncated:
        said = completion.reasoning  # it never closed its reasoning
    if _AGENTS_TURN.match(observation := answer.observation(said, truncated=completion.truncated)):
        raise MalformedAnswer("that is a turn of the agent")
    return observation


def native_reply_of(
    said: Observation, failed: bool | None, tool: ToolEntry, action: Action, examples: Sequence[Observation]
) -> Observation:
    """As `reply_of`, for a model that gives no error flag. Where `failed` is `None`, the text decides."""
    reply = _checked(said.text, said.failed if failed is None else failed, said.structured, tool, action, examples)
    structured = said.structured if tool.outputs is None else reply.structured
    return replace(reply, structured=structured, is_error=reply.is_error and failed is not False)


def _checked(
    text: str, flagged: bool, stated: Json, tool: ToolEntry, action: Action, examples: Sequence[Observation]
) -> Observation:
    """`stated` is the structured content that the model gave, or `NOT_JSON`."""
    good = [example for example in examples if not example.failed]
    all_json = bool(good) and all(isinstance(jsontext.parsed(example.text), dict | list) for example in good)
    if (all_json or (tool.outputs and not good)) and jsontext.parsed(inner := answer.strip_fence(text)) is not NOT_JSON:
        text = inner
    if _AGENTS_TURN.match(text) or _repeats(text, action):
        raise MalformedAnswer("that is a turn of the agent; write only what the environment returns")
    if GAP.search(text):
        raise MalformedAnswer("it has a note of left-out characters, which the environment never writes")
    structured = _structure(stated, tool, text, good)
    unfit = tool.outputs is not None and structured is None
    reads_as_error = Observation(text).failed
    if flagged or reads_as_error:
        # Environments differ in whether they flag their errors, and the recordings know better than the model.
        flags = [example.is_error for example in examples if example.failed]
        is_error = any(flags) if flags and reads_as_error else flagged or unfit
        return Observation(text, None if is_error else structured, is_error, "model")
    if all_json and (not text.strip() or _OPENS_JSON.match(text)) and jsontext.parsed(text) is NOT_JSON:
        raise MalformedAnswer("this tool returns JSON, and that is not valid JSON")
    if unfit:
        raise MalformedAnswer(f"it does not fit the tool's output schema: {_misfit(stated, tool, text, good)}")
    return Observation(text, structured, False, "model")


def _repeats(text: str, action: Action) -> bool:
    call = jsontext.parsed(answer.strip_fence(text))
    return isinstance(call, dict) and call.keys() == {"name", "arguments"} and call["name"] == action.tool


def _structure(stated: Json, tool: ToolEntry, text: str, good: Sequence[Observation]) -> Json:
    if tool.outputs is None:
        return None
    if stated is NOT_JSON or tool.outputs.problem(stated) is not None:
        stated = None
    if needs_structure(tool, good):  # so what `structure` makes would hold the data of another call
        return tool.structure(text) if stated is None else stated
    derived = tool.structure(text, good)
    return stated if derived is None else derived


def _misfit(value: Json, tool: ToolEntry, text: str, good: Sequence[Observation]) -> str:
    """What is wrong, said of the value that the model most likely meant."""
    assert tool.outputs is not None
    if value is NOT_JSON:
        if needs_structure(tool, good):
            return f"its {answer.STRUCTURED} is missing, or is not JSON"
        if (value := jsontext.parsed(text)) is NOT_JSON:
            return "it is not JSON"
        for example in good[:1]:
            if isinstance(whole := example.structured, dict):
                shown = jsontext.parsed(example.text)
                value = next((whole | {name: value} for name, part in whole.items() if part == shown), value)
    return tool.outputs.problem(value) or "its shape is not that of the recorded replies"
