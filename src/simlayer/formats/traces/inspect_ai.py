"""Inspect's logs, as JSON or as `.eval` archives. A sample has its final messages, and events for all that happened."""

import sys
import zlib
from collections import defaultdict
from collections.abc import Iterator
from itertools import takewhile

from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, JsonObject, as_object
from simlayer.core.records import Episode
from simlayer.formats.log import Log
from simlayer.formats.messages.shapes import messages_in
from simlayer.formats.parts import as_label, as_text, objects_in, reward_of
from simlayer.formats.registry import register_format
from simlayer.formats.traces.reading import read_spans
from simlayer.formats.traces.span import Span
from simlayer.storage.files import LONGEST_RECORD, file_errors

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:  # Inspect compresses with Zstandard
    from backports.zstd import ZstdError, zipfile

_SAMPLES = ("samples",)
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_ATTACHMENT = "attachment://"


def detect(log: Log) -> bool:
    if _is_archive(log):
        return log.path.suffix == ".eval" or any(_archived(log))
    return log.opens_with(lambda record: any(_samples(record)), _SAMPLES, within=1)


@register_format("inspect", detect=detect, guess_domain=True)
def read(log: Log) -> Iterator[Episode]:
    records = ((1, each) for each in _archived(log)) if _is_archive(log) else log.records(_SAMPLES)
    for line, sample in ((line, sample) for line, record in records for sample in _samples(record)):
        attachments = as_object(sample.get("attachments"))
        spans = _spans(_with_attachments(sample, attachments), f"{log.stem}-{sample['id']}-{sample['epoch']}")
        yield from read_spans(log, ((line, span) for span in spans))


def _is_archive(log: Log) -> bool:
    with file_errors(log.path, "read"), log.path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04"


def _archived(log: Log) -> Iterator[Json]:
    """The samples in an archive. One that was run again is there twice under one name, and the later counts."""
    try:
        with zipfile.ZipFile(log.path) as archive:
            for name in dict.fromkeys(archive.namelist()):
                if name.startswith("samples/") and name.endswith(".json"):
                    if archive.getinfo(name).file_size > LONGEST_RECORD:
                        raise ValueError(f"{name} has more than {LONGEST_RECORD:,} bytes")
                    yield jsontext.loads(archive.read(name))
    except (zipfile.BadZipFile, zlib.error, ZstdError, ValueError, EOFError, OSError, RuntimeError) as error:
        raise InputError(f"{log.path}: cannot read it as a log of Inspect: {error}") from None


def _samples(record: Json) -> Iterator[JsonObject]:
    listed = objects_in(as_object(record).get("samples")) or [as_object(record)]
    return (each for each in listed if each.keys() >= {"id", "epoch", "messages", "target"})


def _with_attachments(value: Json, attachments: JsonObject) -> Json:
    """A long text or an image is stored once, and named wherever it stands."""
    if isinstance(value, str) and value.startswith(_ATTACHMENT):
        return attachments.get(value.removeprefix(_ATTACHMENT), value)
    if isinstance(value, dict):
        return {key: _with_attachments(item, attachments) for key, item in value.items()}
    return [_with_attachments(item, attachments) for item in value] if isinstance(value, list) else value


def _spans(sample: JsonObject, trace: str) -> Iterator[Span]:
    """The events add the calls that the messages lack: those of subagents, and those that were compacted away."""
    values = {name: as_object(score).get("value") for name, score in as_object(sample.get("scores")).items()}
    first = next(iter(values.values()), None)
    score = reward_of({"reward": _GRADES.get(str(first), first)}) | ({"scores": values} if values else {})
    events, messages = objects_in(sample.get("events")), objects_in(sample["messages"])
    opening = list(takewhile(lambda message: message.get("role") != "assistant", messages))
    yield Span(trace=trace, id="the sample", end=len(events) + 1, input=opening, output=messages, score=score)
    yield from _event_spans(events, trace, {call.id for message in messages_in(messages) for call in message.calls})


def _event_spans(events: list[JsonObject], trace: str, in_messages: set[str | None]) -> Iterator[Span]:
    """A call has an event, and just before it a span that holds what the tool did. Here the two become one span."""
    opened: dict[str, list[Span]] = defaultdict(list)
    for number, event in enumerate(events, 1):
        span = Span(trace=trace, id=f"event {number}", parent=as_label(event.get("span_id")), start=number)
        if event.get("event") == "span_begin":
            span.id, span.parent = str(event.get("id")), as_label(event.get("parent_id"))
            opened[as_text(event.get("name")) if event.get("type") == "tool" else ""].append(span)
        elif event.get("event") == "model":
            yield replace(span, tools=event.get("tools"))
        elif event.get("event") == "tool" and not event.get("pending"):
            name, call_id, error = (
                as_text(event.get("function")),
                as_label(event.get("id")),
                as_object(event.get("error")),
            )
            span = opened[name].pop(0) if opened[name] else span
            # An agent's `submit` is replaced in the messages by its answer, and a handoff's calls are added to them.
            if name != "submit" or call_id in in_messages:
                yield replace(
                    span,
                    parent=None if call_id in in_messages else span.parent,
                    name=name,
                    is_tool=True,
                    call_id=call_id,
                    input=event.get("arguments"),
                    output=None if error else event.get("result"),
                    error=as_text(error.get("message")) if error else None,
                )
    yield from (span for spans in opened.values() for span in spans)
