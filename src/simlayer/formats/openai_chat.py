"""OpenAI chat completions: an assistant's `tool_calls`, answered by `tool` messages."""

from collections.abc import Iterator

from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Episode, Observation
from simlayer.formats.chat import has_calls, read_chats
from simlayer.formats.log import Log
from simlayer.formats.pairing import Event, LoggedCall, LoggedReply
from simlayer.formats.parts import arguments_of, as_label, content_of, unwrap_json
from simlayer.formats.registry import register_format


def detect(log: Log) -> bool:
    return has_calls(log, events)


@register_format("openai-chat", detect=detect, guess_domain=True)
def read(log: Log) -> Iterator[Episode]:
    return read_chats(log, log.records(), events)


def events(message: JsonObject) -> list[Event]:
    if message["role"] in ("tool", "function"):
        return [_reply(message)]
    if message["role"] == "user":  # a simulated user's own tools are not the agent's environment
        return []
    listed = unwrap_json(message.get("tool_calls") or message.get("function_call") or [])
    return [[_call(call) for call in (listed if isinstance(listed, list) else [listed])]]


def _call(call: Json) -> LoggedCall:
    if not isinstance(call, dict):
        return LoggedCall(None, None, None)
    call_id = as_label(call.get("id"))
    if isinstance(custom := call.get("custom"), dict):
        return LoggedCall(call_id, as_label(custom.get("name")), {"input": custom.get("input")})
    function = call["function"] if isinstance(call.get("function"), dict) else call
    return LoggedCall(
        call_id, as_label(function.get("name")), arguments_of(function.get("arguments", function.get("args")))
    )


def _reply(message: JsonObject) -> LoggedReply:
    text, blocks = content_of(message.get("content"))
    failed = message.get("is_error") is True or message.get("error") is True or message.get("status") == "error"
    observation = Observation(text, is_error=failed, content=blocks)
    return LoggedReply(as_label(message.get("tool_call_id")), as_label(message.get("name")), observation)
