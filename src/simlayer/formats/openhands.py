"""OpenHands' events: actions, and observations that name their action's id. Those of its SDK each have a `kind`."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from simlayer.core.jsontext import Json, JsonObject, as_object, first_of
from simlayer.core.records import Episode
from simlayer.formats.log import Log, entries
from simlayer.formats.messages.chat import read_threads
from simlayer.formats.messages.content_parts import logged_call, logged_reply
from simlayer.formats.messages.envelopes import About
from simlayer.formats.pairing import NOT_RUN, Message
from simlayer.formats.parts import (
    as_label,
    as_text,
    is_failure,
    keyword,
    objects_in,
    observation_of,
    reward_of,
    text_of,
)
from simlayer.formats.registry import register_format

_NO_CALLS = ("message", "system", "change_agent_state", "recall", "condensation", "condensation_request", "null")
_NO_REPLIES = ("null", "agent_state_changed", "recall", "condense")


def detect(log: Log) -> bool:
    return log.opens_with(lambda record: any(map(_is_action, _events(record))))


def detect_folder(log: Log) -> bool:
    return any(log.path.glob("event-00000-*.json"))


@register_format("openhands", detect=detect)
def read(log: Log) -> Iterator[Episode]:
    return read_threads(log, _messages(log.records(), log.stem), "swe")


@register_format("openhands-events", detect=detect_folder, folder=True)
def read_folder(log: Log) -> Iterator[Episode]:
    """The SDK saves a conversation as the folder `ID/events`, with a numbered file for each event."""
    files = (Log(file, log.skipped) for file in entries(log.path) if file.name.startswith("event-"))
    records = (record for file in files for record in file.records())
    return read_threads(log, _messages(records, log.path.resolve().parent.name), "swe")


def _is_action(event: JsonObject) -> bool:
    is_early = "source" in event and isinstance(event.get("action"), str) and isinstance(event.get("args"), dict)
    return is_early or keyword(event.get("kind")) == "actionevent"


def _events(record: Json) -> list[JsonObject]:
    """The events in a record. An evaluation's output has a `history` of them, which early versions wrote as pairs."""
    if not isinstance(history := first_of(as_object(record), "history", "events", "items") or record, list):
        return [as_object(record)]
    return [event for entry in history for event in objects_in(entry if isinstance(entry, list) else [entry])]


def _messages(records: Iterable[tuple[int, Json]], name: str) -> Iterator[tuple[int, Message, About]]:
    actions: dict[str, Json] = {}
    for number, (line, record) in enumerate(records, 1):
        fields, events = as_object(record), _events(record)
        about = About(name)
        if events != [fields]:  # a whole run
            score = reward_of(fields) or reward_of(as_object(fields.get("report")))
            about = About(f"{name}-{number}", as_label(fields.get("instance_id")), score=score)
        for event in events:
            if message := _sdk_message(event, actions) if "kind" in event else _message(event):
                yield (
                    line,
                    message,
                    replace(about, tools=event.get("tools") or as_object(event.get("args")).get("tools")),
                )


def _sdk_message(event: JsonObject, actions: dict[str, Json]) -> Message | None:
    """A reply names its action, its call or both. `actions` is filled with the action's id for each call's."""
    own = as_text(event.get("tool_call_id"))
    if _is_action(event):
        actions[own] = event.get("id") or own
    call_id = event.get("action_id") or actions.get(own)
    seen = as_object(event.get("observation"))
    match keyword(event["kind"]):
        case "systempromptevent":
            return Message("instructions", text_of([event.get("system_prompt")]))
        case "messageevent" if event.get("source") != "environment":
            said = as_object(event.get("llm_message"))
            return Message(str(said.get("role")), text_of(said.get("content")))
        case "actionevent":
            written = as_object(event.get("tool_call"))
            parsed = {key: value for key, value in as_object(event.get("action")).items() if key != "kind"}
            given = as_object(written.get("function", written)).get("arguments", parsed)
            call = logged_call(call_id, event.get("tool_name"), given)
            return Message("assistant", text_of(event.get("thought")), [call])
        case "observationevent":
            text = text_of(seen["content"]) if "content" in seen else as_text(seen.get("output", seen))
            failed = seen.get("is_error") is True or is_failure(seen.get("exit_code"))
            reply = logged_reply(call_id, None, observation_of(text, failed))
        case "userrejectobservation":
            reply = logged_reply(call_id, None, observation_of(None), NOT_RUN)
        case "agenterrorevent":
            reply = logged_reply(call_id, None, observation_of(event.get("error"), True))
        case _:
            return None
    return Message("tool", replies=[reply])


def _message(event: JsonObject) -> Message | None:
    """The message that an event from before the SDK stands for, or `None` for the agent's own bookkeeping."""
    action, seen, arguments = event.get("action"), event.get("observation"), as_object(event.get("args"))
    if action in ("message", "system"):
        role = "instructions" if action == "system" else "user" if event.get("source") == "user" else "assistant"
        return Message(role, text_of(arguments.get("content")))
    if action and action not in _NO_CALLS:
        function = _function(event)
        call = logged_call(event.get("id"), function.get("name"), function.get("arguments"))
        return Message("assistant", text_of(arguments.get("thought")), [call])
    if not seen or seen in _NO_REPLIES:
        return None
    extras = as_object(event.get("extras"))
    status = as_object(extras.get("metadata")).get("exit_code", extras.get("exit_code"))
    content = extras.get("formatted_output_and_error") or event.get("content")  # else an edit's is a diff
    observation = observation_of(content, seen == "error" or is_failure(status))
    return Message("tool", replies=[logged_reply(event.get("cause"), None, observation)])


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
