"""Spans as OTLP, Jaeger and the Python SDK write them in JSON."""

from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct

from simlayer.core.jsontext import Json, JsonObject, as_object, first_of
from simlayer.formats.parts import objects_in

OUTER = ("resourceSpans", "resource_spans", "batches", "data", "spans")

_INNER = (*OUTER, "scopeSpans", "scope_spans", "instrumentationLibrarySpans")
_SCALARS = ("stringValue", "boolValue", "doubleValue", "bytesValue")


class Span(Struct):
    trace: str
    id: str
    name: str
    start: float  # only the order counts
    failed: bool
    problem: str
    attributes: JsonObject


def spans_in(record: Json) -> Iterator[Span]:
    """The spans in a record, at any depth of its envelopes."""
    pending = [as_object(record)]
    while pending:
        fields = pending.pop()
        context = as_object(fields.get("context")) | fields
        if (own := first_of(context, "spanId", "spanID", "span_id")) is not None:
            yield _span(fields, str(first_of(context, "traceId", "traceID", "trace_id")), str(own))
        else:
            pending += reversed([inner for key in _INNER for inner in objects_in(fields.get(key))])


def _span(fields: JsonObject, trace: str, own: str) -> Span:
    attributes, status = _mapping(fields.get("attributes", fields.get("tags"))), as_object(fields.get("status"))
    code = str(first_of(status, "code", "status_code") or attributes.get("otel.status_code")).upper()
    return Span(
        trace,
        own,
        str(first_of(fields, "name", "operationName")),
        _time(first_of(fields, "startTimeUnixNano", "start_time_unix_nano", "startTime", "start_time")),
        code.endswith("ERROR") or code == "2" or attributes.get("error") is True or "error.type" in attributes,
        str(first_of(status, "message", "description") or attributes.get("otel.status_description") or ""),
        attributes,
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


def _time(given: Json) -> float:
    try:
        return datetime.fromisoformat(given).timestamp() if ":" in str(given) else float(given)
    except (TypeError, ValueError, OverflowError):
        return 0.0
