"""The call and the reply in a tool's span, without what the tracer wrapped around them."""

import re
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.jsontext import Json, JsonObject, as_object, first_of
from simlayer.core.python_text import parse_literal
from simlayer.core.records import Observation
from simlayer.formats.messages.content_parts import bedrock_content
from simlayer.formats.messages.envelopes import response_in
from simlayer.formats.parts import (
    as_label,
    as_text,
    is_mcp_result,
    keyword,
    mcp_observation,
    objects_in,
    observation_of,
    unwrap_json,
    unwrap_literal,
)
from simlayer.formats.traces.span import INPUTS, OUTPUTS, Span

_MARKS = {
    "gen_ai.operation.name": "execute_tool",
    "openinference.span.kind": "TOOL",
    "traceloop.span.kind": "tool",
    "langfuse.observation.type": "tool",
    "langsmith.span.kind": "tool",
    "ai.operationId": "ai.toolCall",
}
_NAMES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name")
_IDS = ("gen_ai.tool.call.id", "ai.toolCall.id", "tool.id", "tool_call.id")
# The conventions for generative AI come first, then the names of any-agent, the ADK, Vercel's AI SDK and pydantic-ai.
_ARGUMENTS = (
    *("gen_ai.tool.call.arguments", "gen_ai.tool.args", "gcp.vertex.agent.tool_call_args"),
    *("ai.toolCall.args", "ai.toolCall.input", "tool_arguments"),
)
_RESULTS = ("gen_ai.tool.call.result", "gen_ai.output", "gcp.vertex.agent.tool_response", "tool_response")
_JSON_RESULTS = ("ai.toolCall.result", "ai.toolCall.output", "traceloop.entity.output")  # a text is in quotes
_MERGED = "(merged tools)"  # the ADK's span for parallel calls, each of which has its own too
_LANGSMITH = "langsmith.span.kind"  # it logs what is not an object as the only field of one
_HIDDEN = "__REDACTED__"  # what OpenInference logs when it is told to hide values
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_TOOL_MESSAGE = re.compile(rf"(?:ToolMessage\()?content=({_QUOTED}),? .*\btool_call_id='([^']*)'(.*)", re.DOTALL)
_EXCEPTION = re.compile(rf"[\w.]+\(({_QUOTED})\)")


class ToolRun(Struct):
    """One run of a tool, as far as its span shows it."""

    name: str
    call_id: str | None
    named: JsonObject | None  # the arguments that have names; `None` if none were logged
    unnamed: list[Json]  # those that were logged by position, or as bare text
    parameters: list[str]  # the tool's, where the span has them
    reply: Observation | None


def tool_run(span: Span) -> ToolRun | None:
    """`None` if the span is not that of a tool."""
    attributes = span.attributes
    is_marked = (
        any(keyword(attributes[key]) == keyword(_MARKS[key]) for key in _MARKS.keys() & attributes)
        or "tool_arguments" in attributes
    )
    if not (span.is_tool or is_marked or span.name.startswith("execute_tool ")):
        return None
    name = as_label(first_of(attributes, *_NAMES)) or span.name.removeprefix("execute_tool ")
    if name == _MERGED:
        return None
    given = _first_kept(*map(attributes.get, _ARGUMENTS), span.input, *map(attributes.get, INPUTS))
    if _LANGSMITH in attributes and list(fields := as_object(unwrap_json(given))) == ["input"]:
        given = as_object(unwrap_literal(fields["input"])) or ({} if fields["input"] in ({}, "{}") else fields)
    schema = as_object(unwrap_json(attributes.get("tool.parameters")))
    reply, answered = _reply(span)
    call_id = span.call_id or as_label(first_of(attributes, *_IDS)) or answered
    return ToolRun(name, call_id, *_arguments(given), list(as_object(schema.get("properties", schema))), reply)


def _first_kept(*values: Json) -> Json:
    return next((value for value in values if value not in (None, _HIDDEN)), None)


def _arguments(given: Json) -> tuple[JsonObject | None, list[Json]]:
    match value := unwrap_literal(given):
        case None:
            return None, []
        case str() if value.startswith(('{"', "{'")):  # cut off at the tracer's limit
            return None, []
        case "":
            return {}, []
        case {"input_str": text} if value.keys() & {"inputs", "tags", "kwargs"}:  # OpenLLMetry's, for LangChain
            return _arguments(value.get("inputs") or text)
        case {"type": "tool_call", "args": dict(named)}:
            return named, []
        case {"kwargs": dict(named)} if value.keys() <= {"args", "kwargs", "sanitize_inputs_outputs"}:
            unnamed = value.get("args")
            match unnamed:
                case [dict(only)] if not named and "sanitize_inputs_outputs" in value:  # smolagents takes both ways
                    return only, []
            return named, unnamed if isinstance(unnamed, list) else []
        case dict():
            return value, []
    return {}, [given if isinstance(given, str) else value]


def _reply(span: Span) -> tuple[Observation | None, str | None]:
    """The reply, and the id of the call if the reply is a message that names it."""
    attributes = span.attributes
    failed = span.error is not None or attributes.get("gen_ai.tool.status") == "error"
    quoted, plain = first_of(attributes, *_JSON_RESULTS), first_of(attributes, *OUTPUTS)
    is_json = attributes.get("output.mime_type") == "application/json"
    given = span.output
    if _LANGSMITH in attributes and (fields := as_object(unwrap_json(given))).keys() - {"call_id"} == {"output"}:
        given = "" if fields["output"] is None else fields["output"]
    result = _first_kept(
        first_of(attributes, *_RESULTS), given, unwrap_text(quoted), unwrap_text(plain) if is_json else plain
    )
    if result is None or (failed and result == ""):
        return Observation(bare_message(span.error or ""), is_error=True) if failed else None, None
    match value := unwrap_literal(result):
        case {"output": inner, "kwargs": dict()} if len(value) == 2:  # OpenLLMetry's, for LangChain
            result, value = inner, unwrap_literal(inner)
        case {"name": _, "response": dict(inner)} if "id" in value and value["name"] == first_of(attributes, *_NAMES):
            result = value = inner  # OpenInference's, for the ADK
        case [dict(), *_] if "gen_ai.tool.status" in attributes:  # Strands'
            result = value = bedrock_content(value)
        case {"tool_name": _, "raw_input": _, "raw_output": inner}:  # LlamaIndex's
            result, failed = value.get("content", inner), failed or value.get("is_error") is True
    if message := _tool_message(value):
        return replace(message[0], is_error=failed or message[0].is_error), message[1]
    # In an attribute, tracers write an object as its `repr`. Rows of tuples are more likely the tool's own text.
    if result == plain and given is None and unwrap_json(result) is result and (as_object(value) or objects_in(value)):
        result = value
    if is_mcp_result(value):
        return mcp_observation(value, failed), None
    return observation_of(result, failed), None


def _tool_message(value: Json) -> tuple[Observation, str | None] | None:
    """A tool of LangChain returns a message, or a command that holds one. It is logged as JSON or as its `repr`."""
    if isinstance(value, str) and (found := _TOOL_MESSAGE.fullmatch(value)):
        return Observation(_unquoted(found[1]), is_error="status='error'" in found[3]), found[2]
    fields = as_object(value)
    if {"content", "tool_call_id"} <= fields.keys():
        fields = fields | {"role": "tool"}
    elif not (fields.keys() & {"lc", "update"} or (fields.get("type") == "tool" and "data" in fields)):
        return None
    replies = [reply for message in response_in(fields)[0] for reply in message.replies]
    return (replies[-1].observation, replies[-1].id) if replies else None


def unwrap_text(value: Json) -> Json:
    """A text without the quotes that JSON put around it. Anything else stays as it was written."""
    inner = unwrap_json(value) if isinstance(value, str) and value.startswith('"') else value
    return inner if isinstance(inner, str) else value


def bare_message(error: str) -> str:
    """An exception's message, where the tracer logged its `repr` and then its traceback."""
    head = error.partition("Traceback (most recent call last):")[0].rstrip() or error
    return _unquoted(found[1]) if (found := _EXCEPTION.fullmatch(head)) else head


def _unquoted(literal: str) -> str:
    with suppress(SyntaxError, ValueError):
        return as_text(parse_literal(literal))
    return literal
