"""Anthropic's messages: `tool_use` blocks, answered by `tool_result` blocks."""

from collections.abc import Iterator

from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Episode, Observation
from simlayer.formats.chat import has_calls, read_chats
from simlayer.formats.log import Log
from simlayer.formats.pairing import Event, LoggedCall, LoggedReply
from simlayer.formats.parts import arguments_of, as_label, content_of, objects_in, unwrap_json
from simlayer.formats.registry import register_format

_CALLS, _REPLIES = ("tool_use", "mcp_tool_use"), ("tool_result", "mcp_tool_result")


def detect(log: Log) -> bool:
    return has_calls(log, events)


@register_format("anthropic", detect=detect, guess_domain=True)
def read(log: Log) -> Iterator[Episode]:
    return read_chats(log, log.records(), events)


def events(message: JsonObject) -> list[Event]:
    blocks = objects_in(unwrap_json(message.get("content")))
    calls = [
        LoggedCall(as_label(block.get("id")), as_label(block.get("name")), arguments_of(block.get("input")))
        for block in blocks
        if block.get("type") in _CALLS
    ]
    return [calls, *(_reply(block) for block in blocks if block.get("type") in _REPLIES)]


def _reply(block: JsonObject) -> LoggedReply:
    text, blocks = content_of(block.get("content") or None)
    observation = Observation(text, is_error=block.get("is_error") is True, content=blocks)
    return LoggedReply(as_label(block.get("tool_use_id")), None, observation)
