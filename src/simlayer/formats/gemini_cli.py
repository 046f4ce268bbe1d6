"""Gemini CLI's saved sessions: one object, or lines on which a message is written again each time that it grows."""

from collections.abc import Iterator
from contextlib import closing

from simlayer.core.jsontext import Json, JsonObject, as_object
from simlayer.core.records import Episode, Observation
from simlayer.formats.log import Log
from simlayer.formats.messages.chat import read_threads
from simlayer.formats.messages.content_parts import logged_call
from simlayer.formats.messages.envelopes import About
from simlayer.formats.messages.shapes import read_message
from simlayer.formats.pairing import NOT_RUN, LoggedReply, Message
from simlayer.formats.parts import as_label, as_text, keyword, objects_in
from simlayer.formats.registry import register_format
from simlayer.formats.spool import Spool

_ROLES = {"user": "user", "gemini": "assistant"}


def detect(log: Log) -> bool:
    return log.opens_with(
        lambda record: any(keyword(entry.get("type")) == "gemini" for entry in _entries(record)), within=50
    )


@register_format("gemini-cli", detect=detect)
def read(log: Log) -> Iterator[Episode]:
    return read_threads(log, _messages(log), "swe")


def _entries(record: Json) -> list[JsonObject]:
    fields = as_object(record)
    return objects_in(as_object(fields.get("$set", fields)).get("messages")) or [fields]


def _messages(log: Log) -> Iterator[tuple[int, Message, About]]:
    session = log.stem
    with closing(Spool()) as latest:
        for line, record in log.records():
            session = as_label(as_object(record).get("sessionId")) or session
            for number, entry in enumerate(_entries(record)):
                if keyword(entry.get("type")) in _ROLES:
                    latest.put(f"{session} {entry.get('id') or (line, number)}", [line, session, entry])
        for line, session, entry in (item for key in latest for item in latest.items(key)):
            role, calls = _ROLES[keyword(entry["type"])], objects_in(entry.get("toolCalls"))
            words = read_message({"role": role, "content": entry.get("content")}) or ()
            for message in (*(Message(role, each.text) for each in words), *map(_answered, calls)):
                yield line, message, About(session)


def _answered(fields: JsonObject) -> Message:
    call, result = logged_call(fields.get("id"), fields.get("name"), fields.get("args")), fields.get("result")
    responses = [as_object(part["functionResponse"]) for part in objects_in(result) if "functionResponse" in part]
    if not responses and not isinstance(result, str):
        return Message("assistant", calls=[call])
    response = as_object(responses[0].get("response")) if responses else {"output": result}
    text = as_text(response.get("error") or response.get("output", response))
    observation = Observation(text, is_error=fields.get("status") == "error" or bool(response.get("error")))
    reply = LoggedReply(call.id, None, observation, NOT_RUN if fields.get("status") == "cancelled" else None)
    return Message("assistant", "", [call], [reply])
