"""Spans as OTLP, Jaeger, Phoenix, MLflow and OpenTelemetry's Python SDK write them in JSON."""

from collections.abc import Iterator

from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject, as_object, first_of
from simlayer.core.records import Episode
from simlayer.formats.log import Log
from simlayer.formats.parts import as_label, as_text, keyword, objects_in, scores_of, timestamp, unwrap_json
from simlayer.formats.registry import register_format
from simlayer.formats.traces.reading import read_spans
from simlayer.formats.traces.span import Span

_OUTER = ("resourceSpans", "resource_spans", "batches", "data", "spans", "traces")
_INNER = (*_OUTER, "scopeSpans", "scope_spans", "instrumentationLibrarySpans")
_SCALARS = ("stringValue", "boolValue", "doubleValue", "bytesValue")
_STARTS = ("startTimeUnixNano", "start_time_unix_nano", "startTime", "start_time")
_ENDS = ("endTimeUnixNano", "end_time_unix_nano", "endTime", "end_time")
_SAMPLED = 10


def detect_mlflow(log: Log) -> bool:
    return log.opens_with(
        lambda record: any("mlflow.spanType" in s.attributes for s in _spans(record)), _OUTER, _SAMPLED
    )


def detect(log: Log) -> bool:
    return log.opens_with(lambda record: any(_spans(record)), _OUTER, _SAMPLED)


@register_format("mlflow", detect=detect_mlflow, guess_domain=True)
@register_format("otel", detect=detect, guess_domain=True)
def read(log: Log) -> Iterator[Episode]:
    return read_spans(log, ((line, span) for line, record in log.records(_OUTER) for span in _spans(record)))


def _spans(record: Json) -> Iterator[Span]:
    """The spans in a record, at any depth of its envelopes."""
    pending: list[tuple[JsonObject, JsonObject]] = [
        (each, {}) for each in reversed(objects_in(record) or [as_object(record)])
    ]
    while pending:
        fields, info = pending.pop()
        context = as_object(fields.get("context")) | fields
        own = first_of(context, "spanId", "spanID", "span_id")
        if own is not None and fields.keys() & {"attributes", "operationName", *_STARTS}:
            span = _span(fields, str(first_of(context, "traceId", "traceID", "trace_id")), str(own))
            yield _from_mlflow(span, info) if "mlflow.spanType" in span.attributes else span
        else:
            inner = (objects_in(fields[key]) or [as_object(fields[key])] for key in _INNER if key in fields)
            pending += reversed([(each, as_object(fields.get("info", info))) for listed in inner for each in listed])


def _span(fields: JsonObject, trace: str, own: str) -> Span:
    attributes, status = _mapping(fields.get("attributes", fields.get("tags"))), as_object(fields.get("status"))
    events = [(str(event.get("name")), _mapping(event.get("attributes"))) for event in objects_in(fields.get("events"))]
    code = first_of(status, "code", "status_code") or fields.get("status_code") or attributes.get("otel.status_code")
    failed = str(code).upper().endswith("ERROR") or code in (2, "2") or attributes.get("error") is True
    problem = (
        dict(events).get("exception", {}).get("exception.message")
        or first_of(status, "message", "description")
        or first_of(attributes | fields, "otel.status_description", "status_message")
    )
    references = [reference.get("spanID") for reference in objects_in(fields.get("references"))]  # Jaeger's
    parent = first_of(fields, "parentSpanId", "parent_span_id", "parent_id") or as_object(fields.get("parent")).get(
        "span_id"
    )
    start = timestamp(first_of(fields, *_STARTS))
    span = Span(
        trace=trace,
        id=own,
        parent=as_label(parent or next(iter(references), None)),
        name=str(first_of(fields, "name", "operationName")),
        start=start,
        end=timestamp(first_of(fields, *_ENDS))
        or (start + timestamp(fields["duration"]) if "duration" in fields else 0),
        is_tool=keyword(fields.get("span_kind")) == "tool",
        error=as_text(problem) if failed or "error.type" in attributes else None,
        attributes=dict(events).get("gen_ai.client.inference.operation.details", {}) | attributes,
    )
    return _with_message_events(span, events)


def _with_message_events(span: Span, events: list[tuple[str, JsonObject]]) -> Span:
    """Earlier conventions, which Strands follows, log each message as an event, and the response as a choice."""
    said = [
        {"role": name.split(".")[1], "content": fields.get("content")}
        for name, fields in events
        if name.startswith("gen_ai.") and name.endswith(".message")
    ]
    choice = dict(events).get("gen_ai.choice", {}).get("message")
    if not said:
        return span
    if span.attributes.get("gen_ai.operation.name") == "execute_tool":
        return replace(span, input=said[0]["content"], output=choice)
    said.append({"role": "assistant", "content": choice})
    parsed = [each | {"content": objects_in(unwrap_json(each["content"])) or each["content"]} for each in said]
    return replace(span, input=parsed[:-1], output=parsed[-1:])


def _from_mlflow(span: Span, info: JsonObject) -> Span:
    """MLflow writes each attribute as JSON text, and has the session and the scores in the trace's `info`."""
    parsed = {key: jsontext.parsed(value) for key, value in span.attributes.items() if isinstance(value, str)}
    attributes = span.attributes | {key: value for key, value in parsed.items() if value is not jsontext.NOT_JSON}
    feedback = {
        str(first_of(each, "assessment_name", "name")): as_object(each.get("feedback")).get("value")
        for each in objects_in(info.get("assessments"))
    }
    function = attributes.get("mlflow.spanFunctionName")
    return replace(
        span,
        name=function if span.name.rpartition("_")[0] == function else span.name,  # version 2 numbers equal names
        trace=as_label(attributes.get("mlflow.traceRequestId")) or span.trace,
        is_tool=keyword(attributes["mlflow.spanType"]) == "tool",
        call_id=as_label(attributes.get("tool_call_id")),
        input=attributes.get("mlflow.spanInputs"),
        output="" if span.attributes.get("mlflow.spanOutputs") == "null" else attributes.get("mlflow.spanOutputs"),
        attributes=attributes,
        session=as_label(as_object(first_of(info, "trace_metadata", "request_metadata")).get("mlflow.trace.session")),
        score=scores_of(feedback),
    )


def _mapping(attributes: Json) -> JsonObject:
    if isinstance(attributes, dict):
        return attributes
    return {str(pair.get("key")): _plain(pair.get("value")) for pair in objects_in(attributes)}


def _plain(value: Json) -> Json:
    """An attribute's value without OTLP's wrapping, an object that names its type."""
    match value:
        case {"intValue": number}:
            return int(number) if str(number).removeprefix("-").isdecimal() and len(str(number)) < 30 else number
        case {"arrayValue": inner}:
            return [_plain(item) for item in objects_in(as_object(inner).get("values"))]
        case {"kvlistValue": inner}:
            return _mapping(as_object(inner).get("values"))
        case dict():
            return first_of(value, *_SCALARS)
    return value
