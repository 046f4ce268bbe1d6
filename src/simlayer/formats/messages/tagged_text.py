"""Calls and replies that stand in a message's text, as in ShareGPT's data sets and between Hermes' tags."""

import re

from simlayer.core.jsontext import Json, as_object, first_of
from simlayer.core.records import Observation
from simlayer.formats.messages.content_parts import logged_call, logged_reply
from simlayer.formats.pairing import LoggedCall, LoggedReply, Message
from simlayer.formats.parts import as_text, unwrap_literal


def _between(tag: str, text: str) -> list[str]:
    """What follows each opening tag, up to the closing one. Generation often stops just before that."""
    return [piece.rsplit(f"</{tag}>", 1)[0] for piece in text.split(f"<{tag}>")[1:]]


def calls_in_text(role: str, text: str) -> Message | None:
    """The message with the calls that its text spells, if it spells any."""
    if role not in ("assistant", "function_call"):
        return None
    spoken = text.rpartition("</think>")[2] if text.lstrip().startswith("<think>") else text
    if tagged := _between("tool_call", spoken):
        return Message(
            "assistant", spoken.partition("<tool_call>")[0].strip(), list(map(_call, tagged)), shape="hermes"
        )
    if role == "assistant":
        return None
    given = unwrap_literal(spoken)
    return Message("assistant", calls=list(map(_call, given if isinstance(given, list) else [given])), shape="sharegpt")


def _call(given: Json) -> LoggedCall:
    fields = as_object(unwrap_literal(given))
    return logged_call(fields.get("id"), fields.get("name"), first_of(fields, "arguments", "parameters"))


def replies_in_text(text: str) -> list[LoggedReply]:
    if not text.lstrip().startswith("<tool_response>"):
        return []
    return [_reply(piece.removeprefix("\n").removesuffix("\n")) for piece in _between("tool_response", text)]


def _reply(text: str) -> LoggedReply:
    """Hermes wraps a reply with its tool's name. Other templates put it between the tags as it is."""
    fields = as_object(unwrap_literal(text))
    if not {"name", "content"} <= fields.keys() <= {"name", "content", "tool_call_id"}:
        fields = {"content": text}
    return logged_reply(fields.get("tool_call_id"), fields.get("name"), Observation(as_text(fields["content"])))


def tools_in_text(system_prompt: str) -> list[Json]:
    """The definitions between `<tools>` tags, as a list or one on each line. The prompt may also name the bare tags."""
    listed = max(_between("tools", system_prompt), key=len, default="").strip()
    whole = unwrap_literal(listed)
    return whole if isinstance(whole, list) else [unwrap_literal(line) for line in re.split(r"\r?\n", listed)]
