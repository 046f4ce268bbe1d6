"""Codex's session files: items of the Responses API, each as the `payload` of a line."""

from collections.abc import Iterator

from simlayer.core.jsontext import as_object
from simlayer.core.records import Episode
from simlayer.formats import openai_chat
from simlayer.formats.chat import Records, read_chats
from simlayer.formats.log import Log
from simlayer.formats.openai_responses import messages_of
from simlayer.formats.parts import as_label
from simlayer.formats.registry import register_format

_NOT_FROM_THE_USER = ("<environment_context>", "<user_instructions>", "# AGENTS.md instructions")


def detect(log: Log) -> bool:
    return log.opens_with(lambda record: as_object(record).get("type") == "response_item" and "payload" in record)


@register_format("codex", detect=detect)
def read(log: Log) -> Iterator[Episode]:
    return read_chats(log, _messages(log), openai_chat.events, "swe")


def _messages(log: Log) -> Records:
    """The `event_msg` lines tell the same again for the screen, and are passed over."""
    session = {"conversation_id": log.stem, "cwd": None}
    for line, record in log.records():
        kind, payload = as_object(record).get("type"), as_object(as_object(record).get("payload"))
        if kind == "session_meta":
            session = {"conversation_id": as_label(payload.get("id")) or log.stem, "cwd": payload.get("cwd")}
        elif kind == "response_item":
            for message in messages_of(payload, log, line):
                typed = message["role"] == "user" and not message["content"].startswith(_NOT_FROM_THE_USER)
                if typed or message["role"] in ("assistant", "tool"):
                    yield line, message | session
