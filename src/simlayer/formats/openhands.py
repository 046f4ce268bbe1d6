"""OpenHands' events: an `action`, and an `observation` whose `cause` is that action's id."""

from collections.abc import Iterator

from simlayer.core.jsontext import Json, JsonObject, as_object
from simlayer.core.records import Episode
from simlayer.formats import openai_chat
from simlayer.formats.chat import Records, read_chats
from simlayer.formats.log import Log
from simlayer.formats.parts import as_label, objects_in
from simlayer.formats.registry import register_format

_NO_CALLS = ("message", "system", "change_agent_state", "recall", "condensation", "condensation_request", "null")
_NO_REPLIES = ("null", "agent_state_changed", "recall", "condense")
_STILL_RUNNING = -1


def detect(log: Log) -> bool:
    return log.opens_with(lambda record: any(map(_is_event, _events(record))))


@register_format("openhands", detect=detect)
def read(log: Log) -> Iterator[Episode]:
    return read_chats(log, _messages(log), openai_chat.events, "swe")


def _is_event(event: JsonObject) -> bool:
    return "source" in event and isinstance(event.get("action"), str) and isinstance(event.get("args"), dict)


def _events(record: Json) -> list[JsonObject]:
    """The events in a record. An evaluation's output has a `history` of them, which early versions wrote as pairs."""
    if not isinstance(history := as_object(record).get("history", record), list):
        return [as_object(record)]
    return [event for entry in history for event in objects_in(entry if isinstance(entry, list) else [entry])]


def _messages(log: Log) -> Records:
    for line, record in log.records():
        messages = [message for event in _events(record) if (message := _message(event))]
        if isinstance(record, list) or "history" in as_object(record):
            yield line, {"id": as_label(as_object(record).get("instance_id")), "messages": messages}
        else:
            yield from ((line, message | {"conversation_id": log.stem}) for message in messages)


def _message(event: JsonObject) -> JsonObject | None:
    """The chat message that an event stands for, or `None` for the agent's own bookkeeping."""
    action, seen, arguments = event.get("action"), event.get("observation"), as_object(event.get("args"))
    if action == "message" and event.get("source") == "user":
        return {"role": "user", "content": arguments.get("content")}
    if action and action not in _NO_CALLS:
        return {"role": "assistant", "tool_calls": [{"id": event.get("id"), "function": _function(event)}]}
    if not seen or seen in _NO_REPLIES:
        return None
    extras = as_object(event.get("extras"))
    status = as_object(extras.get("metadata")).get("exit_code", extras.get("exit_code"))
    return {
        "role": "tool",
        "tool_call_id": event.get("cause"),
        "content": extras.get("formatted_output_and_error") or event.get("content"),  # else an edit's is a diff
        "error": seen == "error" or status not in (None, 0, _STILL_RUNNING),
    }


def _function(event: JsonObject) -> JsonObject:
    """The call as the model wrote it, where the log has that."""
    metadata, arguments = as_object(event.get("tool_call_metadata")), as_object(event.get("args"))
    for choice in objects_in(as_object(metadata.get("model_response")).get("choices")):
        for call in objects_in(as_object(choice.get("message")).get("tool_calls")):
            if call.get("id") == metadata.get("tool_call_id"):
                return as_object(call.get("function"))
    if event["action"] == "run":
        return {"name": "execute_bash", "arguments": {"command": arguments.get("command")}}
    return {"name": event["action"], "arguments": {key: value for key, value in arguments.items() if key != "thought"}}
