"""A span, whichever tracer logged it, and the messages that it holds."""

from msgspec import Struct

from simlayer.core.jsontext import Json, JsonObject, as_object, first_of
from simlayer.formats.messages.envelopes import declared_tools, followed_by, request_in, response_in
from simlayer.formats.messages.shapes import messages_in
from simlayer.formats.pairing import Message
from simlayer.formats.parts import objects_in, text_of, unwrap_json, unwrap_literal

_SESSION = ("gen_ai.conversation.id", "session.id", "langfuse.session.id", "traceloop.association.properties.thread_id")
_TOOLS = ("gen_ai.tool.definitions", "ai.prompt.tools", "mlflow.chat.tools")
_TYPE_NAMES = ("message", "message_content", "tool_call", "tool")
# Attributes that hold a request or a response whole. The conventions for generative AI come first.
_REQUESTS = ("gen_ai.input.messages", "ai.prompt.messages", "ai.prompt", "gcp.vertex.agent.llm_request")
_RESPONSES = (
    "gen_ai.output.messages",
    "pydantic_ai.all_messages",
    "all_messages_events",
    "gcp.vertex.agent.llm_response",
)
# Attributes that hold whatever a function was given or returned.
INPUTS = ("input.value", "traceloop.entity.input", "langfuse.observation.input")
OUTPUTS = ("output.value", "traceloop.entity.output", "langfuse.observation.output")


class Span(Struct, kw_only=True):
    """What a tracer has fields of its own for is given as such. The rest is looked for among the attributes."""

    trace: str
    id: str
    parent: str | None = None
    name: str = ""
    start: float = 0  # only the order counts
    end: float = 0
    is_tool: bool = False
    call_id: str | None = None
    input: Json = None
    output: Json = None
    error: str | None = None  # not `None` if it failed
    attributes: JsonObject = {}
    session: str | None = None
    tools: Json = None
    score: JsonObject = {}  # the whole run's


def session_of(span: Span) -> Json:
    return span.session or first_of(span.attributes, *_SESSION)


def messages_of(span: Span) -> tuple[list[Message], list[Message], Json]:
    """The messages known when a span began, those known when it ended, and the tools that it offered to a model."""
    attributes = span.attributes
    inputs = [
        *map(attributes.get, _REQUESTS),
        span.input,
        *(numbered(attributes, name) for name in ("llm.input_messages", "gen_ai.prompt")),
        *map(attributes.get, INPUTS),
    ]
    outputs = [
        *map(attributes.get, _RESPONSES),
        span.output,
        *(numbered(attributes, name) for name in ("llm.output_messages", "gen_ai.completion")),
        *map(attributes.get, OUTPUTS),
    ]
    requests = (request_in(unwrap_literal(each)) for each in inputs if each)
    asked, request = next((found for found in requests if found[0]), ([], {}))
    answered = next(filter(None, (response_in(unwrap_literal(each))[0] for each in outputs if each)), None)
    if answered is None and span.name.endswith((".doGenerate", ".doStream")):  # Vercel's AI SDK
        said = first_of(attributes, "ai.response.text")
        answered = messages_in(
            [{"role": "assistant", "content": said, "toolCalls": attributes.get("ai.response.toolCalls")}]
        )
    if system := text_of(unwrap_json(attributes.get("gen_ai.system_instructions"))):
        asked = [Message("system", system), *asked]
    tools = (
        span.tools
        or first_of(attributes, *_TOOLS)
        or [each.get("json_schema") for each in numbered(attributes, "llm.tools")]
        or numbered(attributes, "llm.request.functions")
        or declared_tools(request)
        or as_object(unwrap_json(attributes.get("model_request_parameters"))).get("function_tools")
        # Langfuse lists them among the messages.
        or [m["content"] for m in objects_in(unwrap_json(span.input)) if "function" in as_object(m.get("content"))]
    )
    return asked, followed_by(asked, answered) if answered else [], tools


def numbered(attributes: JsonObject, name: str) -> list[Json]:
    """The list that is spread over attributes such as `NAME.0.role` and `NAME.1.tool_calls.0.id`."""
    tree: JsonObject = {}
    for key, value in attributes.items():
        if key.startswith(f"{name}."):
            # OpenInference puts the name of an item's type before each of its fields.
            *path, last = (word for word in key.removeprefix(name).split(".") if word not in _TYPE_NAMES)
            node = tree
            for word in path:
                node = as_object(node.setdefault(word, {}))
            node[last] = value
    return objects_in(_with_lists(tree.get("")))


def _with_lists(node: Json) -> Json:
    if not isinstance(node, dict):
        return node
    if numbers := [key for key in node if key.isdecimal()]:
        return [_with_lists(node[key]) for key in sorted(numbers, key=lambda key: (len(key), key))]
    return {key: _with_lists(value) for key, value in node.items()}
