"""Claude Code's session files and its `stream-json` output: Anthropic's messages, each in an envelope."""

from collections.abc import Iterator
from contextlib import closing

from simlayer.core.jsontext import Json, as_object
from simlayer.core.records import Episode
from simlayer.formats.log import Log
from simlayer.formats.messages.chat import read_threads
from simlayer.formats.messages.envelopes import About
from simlayer.formats.messages.shapes import read_message
from simlayer.formats.pairing import Message
from simlayer.formats.parts import absolute_path, as_label, text_of
from simlayer.formats.registry import register_format
from simlayer.formats.spool import Spool

_NOT_FROM_THE_USER = ("<command-", "<local-command-")  # what a slash command puts into the conversation


def detect(log: Log) -> bool:
    return log.opens_with(_is_envelope)


@register_format("claude-code", detect=detect)
def read(log: Log) -> Iterator[Episode]:
    return read_threads(log, _messages(log), "swe")


def _is_envelope(record: Json) -> bool:
    fields = as_object(record)
    return (
        fields.get("type") in ("user", "assistant") and as_object(fields.get("message")).get("role") == fields["type"]
    )


def _messages(log: Log) -> Iterator[tuple[int, Message, About]]:
    """Each subagent has a conversation of its own. A resumed session writes earlier lines again."""
    cwd = None
    with closing(Spool()) as seen:
        for line, record in log.records():
            cwd = as_object(record).get("cwd", cwd)
            if not _is_envelope(record):
                continue
            if (uuid := as_label(record.get("uuid"))) and not seen.claim(uuid):
                log.skip("messages that were logged twice", line)
                continue
            message = record["message"]
            text = text_of(message.get("content"))
            if text and (record.get("isMeta") or record.get("isCompactSummary") or text.startswith(_NOT_FROM_THE_USER)):
                message = message | {"role": "harness"}
            session = as_label(record.get("sessionId") or record.get("session_id")) or log.stem
            agent = as_label(record.get("agentId") or record.get("parent_tool_use_id"))
            agent = agent or ("sidechain" if record.get("isSidechain") else None)
            about = About(f"{session}/{agent}" if agent else session, cwd=absolute_path(cwd))
            yield from ((line, each, about) for each in read_message(message) or ())
