"""Calls and replies that stand in a message's text, as in ShareGPT's data sets and between Hermes' tags."""

import re

from simlayer.core.jsontext import Json, as_object, first_of
from simlayer.core.records import Observation
from simlayer.formats.messages.content_parts import logged_call, logged_reply
from simlayer.formats.pairing import LoggedCall, LoggedReply, Message
from simlayer.formats.parts import as_text, unwrap_literal

_UNQUOTED = re.compile(r'\{"name": "(?P<name>[^"]+)", "content": (?P<content>.*)\}', re.DOTALL)


def _between(tag: str, text: str) -> list[str]:
    """What follows each opening tag, up to the closing one. Generation often stops just before that."""
    return [piece.rsplit(f"</{tag}>", 1)[0] for piece in text.split(f"<{tag}>")[1:]]


def calls_in_text(role: str, text: str) -> Message | None:
    """The message with the calls that its text spells, if it spells any."""
    if role not in ("assistant", "functioncall"):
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


def replies_in_text(role: str, text: str) -> list[LoggedReply]:
    """Many chat templates give replies in the user's name. Hermes' own program puts a line before them."""
    if not (role in ("tool", "user") and text.lstrip().startswith(("<tool_response>", "Agent iteration "))):
        return []
    return [_reply(piece.removeprefix("\n").removesuffix("\n")) for piece in _between("tool_response", text)]


def _reply(text: str) -> LoggedReply:
    """Hermes wraps a reply with its tool's name, and may not quote it. Other templates have the reply as it is."""
    fields = as_object(unwrap_literal(text))
    if not fields and (unquoted := _UNQUOTED.fullmatch(text)):
        fields = unquoted.groupdict()
    if fields.keys() - {"tool_call_id"} not in ({"name", "content"}, {"name", "result"}):
        fields = {"content": text}
    content = as_text(first_of(fields, "content", "result"))
    return logged_reply(fields.get("tool_call_id"), fields.get("name"), Observation(content))


def tools_in_text(system_prompt: str) -> list[Json]:
    """The definitions between `<tools>` tags, as a list or one on each line. The prompt may also name the bare tags."""
    listed = max(_between("tools", system_prompt), key=len, default="").strip()
    whole = unwrap_literal(listed)
    return whole if isinstance(whole, list) else [unwrap_literal(line) for line in re.split(r"\r?\n", listed)]
