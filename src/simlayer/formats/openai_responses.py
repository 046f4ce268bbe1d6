"""OpenAI's Responses API: `function_call` items and their outputs, read as the chat messages they stand for."""

from collections.abc import Iterator
from contextlib import closing

from simlayer.core.jsontext import Json, JsonObject, as_object
from simlayer.core.records import Episode
from simlayer.formats import openai_chat
from simlayer.formats.chat import Records, read_chats
from simlayer.formats.conversations import thread_name
from simlayer.formats.log import Log
from simlayer.formats.parts import as_label, objects_in, reward_of, text_of, unwrap_json
from simlayer.formats.registry import register_format
from simlayer.formats.spool import Spool

_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "shell_call", "apply_patch_call")
_OUTPUTS = tuple(f"{kind}_output" for kind in _CALLS)
# Types that the API does not define, and that some logs use all the same.
_OTHER_CALLS, _OTHER_OUTPUTS = ("tool_call",), ("tool_result", "function_result")
_REQUESTS = ("responses_create_params", "request", "request_body", "body", "kwargs")
_NAMES = ("conversation_id", "session_id", "thread_id", "task_id", "trial")
_RESPONSES = ("response", "response_body")


def detect(log: Log) -> bool:
    return log.opens_with(lambda record: any(item.get("type") in (*_CALLS, *_OUTPUTS) for item in _items(record)))


@register_format("openai-responses", detect=detect, guess_domain=True)
def read(log: Log) -> Iterator[Episode]:
    return read_chats(log, _as_chats(log), openai_chat.events)


def messages_of(item: JsonObject, log: Log, line: int) -> list[JsonObject]:
    """The chat messages that one item stands for. An item such as reasoning has none."""
    kind, call_id = str(item.get("type")), item.get("call_id")
    if kind in _CALLS + _OTHER_CALLS:
        name = item.get("name") or as_object(item.get("function")).get("name") or kind.removesuffix("_call")
        given = item.get("arguments", item.get("action", item.get("operation")))
        call = {"id": call_id, "name": name, "arguments": {"input": item["input"]} if "input" in item else given}
        return [{"role": "assistant", "tool_calls": [call]}]
    if kind in _OUTPUTS + _OTHER_OUTPUTS:
        output = item.get("output", item.get("result"))
        content = [output] if "type" in as_object(output) and text_of([output]) else output
        return [{"role": "tool", "tool_call_id": call_id, "content": content, "error": item.get("status") == "failed"}]
    if kind == "mcp_call":
        call = {"id": item.get("id"), "name": item.get("name"), "arguments": item.get("arguments")}
        reply = {"tool_call_id": item.get("id"), "content": item.get("error") or item.get("output")}
        return [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "error": bool(item.get("error")), **reply},
        ]
    if kind.endswith("_call"):
        log.skip("calls of the provider's own tools", line)
    if isinstance(role := item.get("role"), str):
        return [{"role": role, "content": text_of(item.get("content", item.get("message")))}]
    return []


def _as_chats(log: Log) -> Records:
    """The log as records of chat messages.

    Single items, and responses that name a `previous_response_id`, become messages with a `conversation_id`. Any other
    record becomes a whole conversation.
    """
    with closing(Spool()) as roots:
        chained = log.opens_with(
            lambda record: any(side.get("previous_response_id") for side in _request_and_response(record))
        )
        for line, record in log.records():
            if _is_item(record):
                thread = {"conversation_id": thread_name(record)}
                yield from ((line, message | thread) for message in messages_of(record, log, line))
                continue
            request, response = _request_and_response(record)
            asked, answered = (
                [m for item in items for m in messages_of(item, log, line)] for items in _input_and_output(record)
            )
            tools = request.get("tools") or response.get("tools")
            if chained and (own := as_label(response.get("id"))):
                before = as_label(request.get("previous_response_id") or response.get("previous_response_id"))
                roots.add(own, root := next(roots.items(before), before) if before else own)
                yield from ((line, m | {"conversation_id": root, "tools": tools}) for m in [*asked, *answered])
                continue
            fields = (
                {key: as_object(record).get(key) for key in _NAMES} | {"tools": tools} | reward_of(as_object(record))
            )
            if isinstance(record, list) or any(message["role"] == "tool" for message in answered):
                yield line, fields | {"messages": [*asked, *answered]}
            else:
                calls = [call for message in answered for call in message.get("tool_calls", ())]
                yield line, fields | {"messages": asked, "response": {"role": "assistant", "tool_calls": calls}}


def _is_item(record: Json) -> bool:
    kind = str(as_object(record).get("type"))
    return "role" in as_object(record) or kind == "reasoning" or kind.endswith(("_call", "_output", "_result"))


def _request_and_response(record: Json) -> tuple[JsonObject, JsonObject]:
    """The request and the response in a record. The record itself stands in for either one that it lacks."""
    fields = as_object(record)
    request, response = (
        next(filter(None, (as_object(unwrap_json(fields.get(key))) for key in keys)), fields)
        for keys in (_REQUESTS, _RESPONSES)
    )
    return request, as_object(response.get("body")) or response


def _input_and_output(record: Json) -> tuple[list[JsonObject], list[JsonObject]]:
    """The items that were sent, and those that came back."""
    if isinstance(record, list):
        return objects_in(record), []
    request, response = _request_and_response(record)
    given = request.get("input")
    asked = [{"role": "user", "content": given}] if isinstance(given, str) else objects_in(given)
    return asked, objects_in(response.get("output"))


def _items(record: Json) -> list[JsonObject]:
    return [record] if _is_item(record) else [item for items in _input_and_output(record) for item in items]
