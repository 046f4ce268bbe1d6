"""Codex's session files, which hold items of the Responses API, and the events that `codex exec --json` prints."""

import shlex
from collections.abc import Iterator

from simlayer.core.jsontext import Json, JsonObject, as_object, first_of
from simlayer.core.records import Episode, Observation
from simlayer.formats.log import Log
from simlayer.formats.messages.chat import read_threads
from simlayer.formats.messages.content_parts import logged_call
from simlayer.formats.messages.envelopes import About
from simlayer.formats.messages.shapes import read_message
from simlayer.formats.pairing import NOT_RUN, LoggedReply, Message
from simlayer.formats.parts import absolute_path, as_label, as_text, is_failure, keyword, mcp_observation, objects_in
from simlayer.formats.registry import register_format

_NOT_FROM_THE_USER = (
    *("<environment_context>", "<user_instructions>", "# AGENTS.md instructions"),
    *("<turn_aborted>", "<subagent_notification>", "<skill>", "<hook_prompt"),
)
_SCRIPTS = "`exec` scripts, of which only the calls that Codex logged as events are imported"


def detect(log: Log) -> bool:
    def fits(event: JsonObject) -> bool:
        kind = event.get("type")
        return (kind == "response_item" and "payload" in event) or (kind == "item.completed" and "item" in event)

    return log.opens_with(lambda record: any(map(fits, _events(record))))


@register_format("codex", detect=detect)
def read(log: Log) -> Iterator[Episode]:
    return read_threads(log, _messages(log), "swe")


def _events(record: Json) -> list[JsonObject]:
    return objects_in(as_object(record).get("events")) or [as_object(record)]


def _messages(log: Log) -> Iterator[tuple[int, Message, About]]:
    """A session's `event_msg` lines mostly tell its calls again, for the screen.

    But a model in code mode calls only `exec`, with JavaScript that calls the tools. Then the events are the calls.
    """
    session, scripts, told = About(log.stem), set[str | None](), set[str | None]()
    for line, event in ((line, event) for line, record in log.records() for event in _events(record)):
        kind, payload, messages = keyword(event.get("type")), as_object(event.get("payload")), list[Message]()
        if kind in ("sessionmeta", "threadstarted"):
            thread = as_label(payload.get("id") or event.get("thread_id")) or log.stem
            session = About(thread, cwd=absolute_path(payload.get("cwd")))
            messages = [Message("instructions", as_text(as_object(payload.get("base_instructions")).get("text")))]
        elif kind == "itemcompleted":
            messages = _item(as_object(event.get("item")))
        elif kind == "eventmsg" and scripts:
            item = as_object(payload.get("item")) if payload.get("type") == "item_completed" else payload
            messages = [each for each in _item(item) if each.calls and each.calls[0].id not in told]
        elif kind == "responseitem":
            call_id, called = as_label(payload.get("call_id")), (payload.get("type"), payload.get("name"))
            if called == ("custom_tool_call", "exec") or (scripts and called == ("function_call", "wait")):
                scripts.add(call_id)
                log.skip(_SCRIPTS, line)
            if call_id not in scripts:
                messages = [each for each in read_message(payload) or () if _is_conversation(each)]
        told.update(call.id for message in messages for call in message.calls if call.id)
        yield from (
            (line, message, session) for message in messages if message.text or message.calls or message.replies
        )


def _is_conversation(message: Message) -> bool:
    return not message.is_system and not (message.role == "user" and message.text.startswith(_NOT_FROM_THE_USER))


def _item(item: JsonObject) -> list[Message]:
    """A finished call, or the agent's words. The same kinds are spelled in snake case, in camel case and as events."""
    kind = keyword(first_of(item, "type", "item_type"))
    failed = item.get("status") == "failed" or item.get("success") is False or is_failure(item.get("exit_code"))
    printed = as_text(item.get("stdout")) + as_text(item.get("stderr"))
    call_id, reply = first_of(item, "call_id", "id"), None
    if kind in ("agentmessage", "assistantmessage"):
        return [Message("assistant", as_text(item.get("text")))]
    if kind in ("commandexecution", "execcommandend"):
        command = shlex.join(map(str, words)) if isinstance(words := item.get("command"), list) else words
        call = logged_call(call_id, "command_execution", {"command": command})
        reply = Observation(as_text(item.get("aggregated_output")) or printed, is_error=failed)
    elif kind in ("filechange", "patchapplyend"):
        call = logged_call(call_id, "file_change", {"changes": item.get("changes")})
        reply = Observation(printed, is_error=failed) if "stdout" in item else None
    elif kind in ("mcptoolcall", "mcptoolcallend", "dynamictoolcall"):
        asked, result = as_object(item.get("invocation")) or item, as_object(item.get("result"))
        call = logged_call(call_id, asked.get("tool"), asked.get("arguments"), first_of(asked, "server", "namespace"))
        if error := result.get("Err") or as_object(item.get("error")).get("message") or item.get("error"):
            reply = Observation(as_text(error), is_error=True)
        elif result:
            reply = mcp_observation(as_object(result.get("Ok", result)), failed)
        elif texts := [as_text(part.get("text")) for part in objects_in(item.get("content_items"))]:
            reply = Observation("\n".join(texts), is_error=failed)
    else:
        return []
    left_out = NOT_RUN if item.get("status") == "declined" else None
    return [Message("assistant", "", [call], [LoggedReply(call.id, None, reply, left_out)] if reply else [])]
