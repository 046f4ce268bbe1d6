"""OpenTelemetry traces: an `execute_tool` span holds both a call and its reply."""

from collections.abc import Iterator
from contextlib import closing
from itertools import count, islice, takewhile

from simlayer.core.jsontext import Json, JsonObject, as_object
from simlayer.core.records import Episode, Observation
from simlayer.formats.chat import with_continuations
from simlayer.formats.log import SAMPLED, Log
from simlayer.formats.otel_spans import OUTER, Span, spans_in
from simlayer.formats.pairing import Event, LoggedCall, LoggedReply, steps_in_parts
from simlayer.formats.parts import arguments_of, as_label, content_of, objects_in, text_of, unwrap_json
from simlayer.formats.registry import register_format
from simlayer.formats.spool import Spool
from simlayer.formats.tool_lists import tools_of

# The GenAI conventions come first, then any-agent's names, those of Google's ADK, and OpenInference's.
_ARGUMENTS = ("gen_ai.tool.call.arguments", "gen_ai.tool.args", "gcp.vertex.agent.tool_call_args", "input.value")
_RESULTS = ("gen_ai.tool.call.result", "gen_ai.output", "gcp.vertex.agent.tool_response", "output.value")
_MERGED = "(merged tools)"  # the ADK's span for parallel calls, each of which has its own too


def detect(log: Log) -> bool:
    return any(next(spans_in(record), None) for _, record in islice(log.records(OUTER), SAMPLED // 100))


@register_format("otel", detect=detect, guess_domain=True)
def read(log: Log) -> Iterator[Episode]:
    """An episode for each conversation, or else each trace, with its calls in the order of their starts."""
    with closing(Spool()) as calls, closing(Spool()) as prompts, closing(Spool()) as seen:
        for line, span in ((line, span) for line, record in log.records(OUTER) for span in spans_in(record)):
            attributes = span.attributes
            if not (name := _tool_of(span)):
                if task := _task(attributes):
                    prompts.add(span.trace, [task, attributes.get("gen_ai.tool.definitions")], span.start)
            elif not seen.claim(f"{span.trace} {span.id}"):
                log.skip("spans that were logged twice", line)
            elif not any(key in attributes for key in _ARGUMENTS) or not (
                span.failed or any(k in attributes for k in _RESULTS)
            ):
                log.skip("tool spans without their arguments or result, which the tracer must be told to keep", line)
            else:
                arguments, result = (
                    next((attributes[k] for k in keys if k in attributes), span.problem)
                    for keys in (_ARGUMENTS, _RESULTS)
                )
                call = [line, span.trace, name, arguments, result, span.failed]
                calls.add(as_label(attributes.get("gen_ai.conversation.id")) or span.trace, call, span.start)
        for key in calls:
            line, trace, *_ = next(calls.items(key))
            task, tools = next(prompts.items(trace), (None, None))
            events = (event for call in calls.items(key) for event in _events(*call[2:]))
            head = Episode(id=key, domain="mcp", task=task, tools=tools_of(tools), steps=[])
            yield from with_continuations(head, steps_in_parts(events, log, line))


def _tool_of(span: Span) -> str | None:
    """The name of the tool that a span called, or `None` if it is no tool call."""
    attributes = span.attributes
    marked = (
        attributes.get("gen_ai.operation.name") == "execute_tool" or attributes.get("openinference.span.kind") == "TOOL"
    )
    if not (marked or span.name.startswith("execute_tool ")):
        return None
    name = as_label(attributes.get("gen_ai.tool.name") or attributes.get("tool.name")) or span.name.removeprefix(
        "execute_tool "
    )
    return None if name == _MERGED else name


def _events(name: str, arguments: Json, result: Json, failed: bool) -> list[Event]:
    """A span's call and reply. A result in MCP's form is split into its text, structured content and error flag."""
    fields = as_object(unwrap_json(result))
    if not (
        objects_in(fields.get("content")) and fields.keys() <= {"content", "isError", "structuredContent", "_meta"}
    ):
        fields = {"content": result}
    text, blocks = content_of(fields["content"])
    reply = Observation(text, fields.get("structuredContent"), failed or fields.get("isError") is True, content=blocks)
    return [[LoggedCall(None, name, arguments_of(arguments))], LoggedReply(None, None, reply)]


def _task(attributes: JsonObject) -> str | None:
    """The first user message among a span's attributes."""
    numbers = takewhile(lambda n: f"gen_ai.prompt.{n}.role" in attributes, count())
    flat = [{key: attributes.get(f"gen_ai.prompt.{n}.{key}") for key in ("role", "content")} for n in numbers]
    messages = objects_in(unwrap_json(attributes.get("gen_ai.input.messages"))) or flat
    texts = (text_of(m.get("parts", m.get("content"))) for m in messages if m.get("role") == "user")
    return next(filter(None, texts), None)
