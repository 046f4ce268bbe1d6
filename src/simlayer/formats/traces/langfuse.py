"""Langfuse's traces and observations, from its download button, its API or its batch exports."""

from collections.abc import Iterator

from simlayer.core.jsontext import Json, JsonObject, as_object, first_of
from simlayer.core.records import Episode
from simlayer.formats.log import Log
from simlayer.formats.parts import as_label, as_text, keyword, objects_in, scores_of, timestamp, unwrap_json
from simlayer.formats.registry import register_format
from simlayer.formats.traces.reading import read_spans
from simlayer.formats.traces.span import Span
from simlayer.formats.traces.tool_spans import unwrap_text

_LISTS = ("data", "traces")
_TYPES = ("span", "generation", "event", "agent", "tool", "chain", "retriever", "evaluator", "embedding", "guardrail")


def detect(log: Log) -> bool:
    return log.opens_with(lambda record: bool(_observations(as_object(record))), _LISTS, within=10)


@register_format("langfuse", detect=detect, guess_domain=True)
def read(log: Log) -> Iterator[Episode]:
    return read_spans(log, ((line, span) for line, record in log.records(_LISTS) for span in _spans(record)))


def _observations(fields: JsonObject) -> list[JsonObject]:
    """A download lists them twice, and those inside its `trace` have no input or output."""
    listed = fields.get("observations") or as_object(fields.get("trace")).get("observations") or [fields]
    return [
        each
        for each in objects_in(listed)
        if keyword(each.get("type")) in _TYPES and "id" in each and each.keys() & {"startTime", "start_time"}
    ]


def _spans(record: Json) -> Iterator[Span]:
    fields = as_object(record)
    if inner := objects_in(first_of(fields, *_LISTS) or record):
        yield from (span for each in inner for span in _spans(each))
    observations = _observations(fields)
    trace = as_object(fields.get("trace")) or ({} if observations == [fields] else fields)
    spans = [_span(each, as_text(trace.get("id"))) for each in observations]
    if spans and trace:
        scores = objects_in(trace.get("scores") or fields.get("scores"))
        yield Span(
            trace=spans[0].trace,
            id="the trace",
            start=min(span.start for span in spans),
            end=max(max(span.start, span.end) for span in spans),
            input=unwrap_text(trace.get("input")),
            output=unwrap_text(trace.get("output")),
            session=as_label(first_of(trace, "sessionId", "session_id")),
            score=scores_of({str(each.get("name")): first_of(each, "value", "stringValue") for each in scores}),
        )
    yield from spans


def _span(fields: JsonObject, trace: str) -> Span:
    metadata = as_object(unwrap_json(fields.get("metadata")))
    return Span(
        trace=trace or as_text(first_of(fields, "traceId", "trace_id")),
        id=str(fields["id"]),
        parent=as_label(first_of(fields, "parentObservationId", "parent_observation_id")),
        name=as_text(fields.get("name")),
        start=timestamp(first_of(fields, "startTime", "start_time")),
        end=timestamp(first_of(fields, "endTime", "end_time")),
        is_tool=keyword(fields["type"]) == "tool",
        input=unwrap_text(fields.get("input")),
        output=unwrap_text(fields.get("output")),
        error=as_text(first_of(fields, "statusMessage", "status_message"))
        if keyword(fields.get("level")) == "error"
        else None,
        attributes=as_object(unwrap_json(metadata.get("attributes"))),
        session=as_label(first_of(fields, "sessionId", "session_id")),
        tools=metadata.get("tools"),
    )
