"""LangSmith's runs: listed, nested in `child_runs`, or each sent in two parts, at its start and at its end."""

from collections.abc import Iterator
from contextlib import closing

from simlayer.core.jsontext import Json, JsonObject, as_object, first_of
from simlayer.core.records import Episode
from simlayer.formats.log import Log
from simlayer.formats.parts import as_label, as_text, objects_in, scores_of, timestamp
from simlayer.formats.registry import register_format
from simlayer.formats.spool import Spool
from simlayer.formats.traces.reading import read_spans
from simlayer.formats.traces.span import Span

_LISTS = ("runs", "post", "patch")


def detect(log: Log) -> bool:
    return log.opens_with(lambda record: any("run_type" in run for run in _runs(record)), _LISTS, within=10)


@register_format("langsmith", detect=detect, guess_domain=True)
def read(log: Log) -> Iterator[Episode]:
    return read_spans(log, _spans(log))


def _runs(record: Json) -> Iterator[JsonObject]:
    pending = objects_in(record) or [as_object(record)]
    while pending:
        fields = pending.pop(0)
        own, inherited = first_of(fields, "id", "run_id"), {"trace_id": fields.get("trace_id")}
        if own is not None and fields.keys() & {"run_type", "dotted_order", "end_time"}:
            inherited = {"trace_id": fields.get("trace_id") or own, "parent_run_id": own}
            yield {key: value for key, value in fields.items() if key != "child_runs"} | {"id": own}
        inner = (each for key in (*_LISTS, "child_runs") for each in objects_in(fields.get(key)))
        pending[:0] = [inherited | {key: value for key, value in each.items() if value is not None} for each in inner]


def _spans(log: Log) -> Iterator[tuple[int, Span]]:
    with closing(Spool()) as parts:
        for line, run in ((line, run) for line, record in log.records(_LISTS) for run in _runs(record)):
            parts.add(str(run["id"]), [line, run])
        for own in parts:
            lines, sent = zip(*parts.items(own), strict=True)
            yield lines[0], _span({key: value for part in sent for key, value in part.items() if value is not None})


def _span(run: JsonObject) -> Span:
    extra = as_object(run.get("extra"))
    feedback = {name: as_object(each).get("avg") for name, each in as_object(run.get("feedback_stats")).items()}
    return Span(
        trace=str(first_of(run, "trace_id", "parent_run_id", "id")),
        id=str(run["id"]),
        parent=as_label(run.get("parent_run_id")),
        name=as_text(run.get("name")),
        start=timestamp(run.get("start_time")),
        end=timestamp(run.get("end_time")),
        call_id=as_label(extra.get("tool_call_id")),
        input=run.get("inputs"),
        output=run.get("outputs") or None,
        attributes={"langsmith.span.kind": run.get("run_type")},
        error=as_text(run.get("error")) or None,
        # A run's own `session_id` is that of its project.
        session=as_label(first_of(as_object(extra.get("metadata")), "thread_id", "session_id", "conversation_id")),
        tools=as_object(extra.get("invocation_params")).get("tools"),
        score={} if run.get("parent_run_id") else scores_of(feedback),
    )
