"""OpenAI chat completions: an assistant's `tool_calls`, answered by `tool` messages."""

import json
import re
from collections.abc import Iterator
from itertools import islice

from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Episode, Observation, Tool
from simlayer.formats.log import Log
from simlayer.formats.openai_conversations import Conversation, conversations, thread_name, unwrapped
from simlayer.formats.pairing import Call, Pairing, Reply
from simlayer.formats.tool_lists import as_tool

_SAMPLED_RECORDS = 1000
_TEXT_PARTS = ("text", "input_text", "output_text")
_IMAGE_PARTS = ("image_url", "image")
_INLINE_IMAGE = re.compile(r"data:(image/[\w.+-]+);base64,(.*)", re.DOTALL)


def detect(log: Log) -> bool:
    sample = conversations(log, islice(log.records(), _SAMPLED_RECORDS))
    return any(_calls(message) for conversation in sample for message in _all_messages(conversation))


def read(log: Log) -> Iterator[Episode]:
    for number, conversation in enumerate(conversations(log, log.records()), 1):
        pairing = Pairing()
        for message in _all_messages(conversation):
            if message["role"] in ("tool", "function"):
                pairing.add_reply(_reply(message))
            else:
                pairing.add_turn(_calls(message))
        if not (steps := pairing.steps(log, conversation.line)):
            log.skip("conversations with no answered call", conversation.line)
            continue
        asked = next((m.get("content") for m in conversation.messages if m["role"] == "user"), None)
        yield Episode(
            id=_name(conversation.fields, log.path.stem, number),
            domain="mcp",
            task=_content(asked)[0] or None,
            tools=_tools(conversation.fields),
            steps=steps,
        )


def _all_messages(conversation: Conversation) -> list[JsonObject]:
    answered = conversation.response is not None and conversation.is_request
    return [*conversation.messages, conversation.response or {}] if answered else conversation.messages


def _name(fields: JsonObject, stem: str, number: int) -> str:
    if own := thread_name(fields) or _label(fields.get("id")):
        return own
    labels = [label for key in ("task_id", "trial") if (label := _label(fields.get(key)))]
    return "-".join([stem, *(labels or [str(number)])])


def _label(value: Json) -> str | None:
    return str(value) if isinstance(value, str | int) and value != "" else None


def _tools(fields: JsonObject) -> list[Tool] | None:
    declared = unwrapped(fields.get("tools") or fields.get("functions"))
    tools = map(as_tool, declared) if isinstance(declared, list) else ()
    return list({tool["name"]: tool for tool in tools if tool}.values()) or None


def _calls(message: JsonObject) -> list[Call]:
    if message["role"] == "user":  # a simulated user's own tools are not the agent's environment
        return []
    listed = unwrapped(message.get("tool_calls") or message.get("function_call") or [])
    return [_call(call) for call in (listed if isinstance(listed, list) else [listed])]


def _call(call: Json) -> Call:
    if not isinstance(call, dict):
        return Call(None, None, None)
    call_id = _label(call.get("id"))
    if isinstance(custom := call.get("custom"), dict):
        return Call(call_id, _label(custom.get("name")), {"input": custom.get("input")})
    function = call["function"] if isinstance(call.get("function"), dict) else call
    # Some loggers encode the arguments, which are already JSON text, a second time.
    arguments = unwrapped(unwrapped(function.get("arguments", function.get("args"))))
    if arguments is None or (isinstance(arguments, str) and arguments.strip() in ("", "null")):
        arguments = {}
    return Call(call_id, _label(function.get("name")), arguments if isinstance(arguments, dict) else None)


def _reply(message: JsonObject) -> Reply:
    text, blocks = _content(message.get("content"))
    failed = message.get("is_error") is True or message.get("error") is True or message.get("status") == "error"
    observation = Observation(text, is_error=failed, content=blocks)
    return Reply(_label(message.get("tool_call_id")), _label(message.get("name")), observation)


def _content(content: Json) -> tuple[str, list[JsonObject] | None]:
    """The text, and MCP blocks if there is more than text."""
    if content is None or isinstance(content, str):
        return content or "", None
    blocks = [_block(part) for part in content] if isinstance(content, list) else []
    if not blocks or not all(blocks):  # the tool's own JSON, which the logger did not turn into text
        return json.dumps(content, ensure_ascii=False), None
    texts = [block["text"] for block in blocks if block["type"] == "text"]
    return "\n".join(texts), blocks if len(texts) < len(blocks) else None


def _block(part: Json) -> JsonObject:
    """Empty for what is not a content part."""
    if not isinstance(part, dict):
        return {}
    if part.get("type") in _TEXT_PARTS and isinstance(part.get("text"), str):
        return {"type": "text", "text": part["text"]}
    if part.get("type") not in _IMAGE_PARTS:
        return {}
    if "data" in part and "mimeType" in part:
        return part
    url = image.get("url") if isinstance(image := part.get("image_url"), dict) else image
    if not isinstance(url, str):
        return {}
    if inline := _INLINE_IMAGE.fullmatch(url):
        return {"type": "image", "mimeType": inline[1], "data": inline[2]}
    return {"type": "resource_link", "uri": url, "name": "image"}
