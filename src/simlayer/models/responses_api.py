"""Chat completions in the terms of OpenAI's Responses API, for the models that take tools only there."""

from typing import Final

from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import get_in

OUTPUT_ITEMS: Final = "output_items"  # on a message: the items that it was made from, with their encrypted reasoning

_CHAT_ONLY = ("messages", "tools", "seed", "chat_template_kwargs", "reasoning_effort", "response_format")
_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")


def as_request(chat: JsonObject) -> JsonObject:
    """The server stores nothing, as with a chat completion, so the reasoning travels with the history."""
    request: JsonObject = {"store": False, "include": ["reasoning.encrypted_content"]}
    request["input"] = [item for message in chat["messages"] for item in _items(message)]
    if tools := chat.get("tools"):
        # This API defaults to strict schemas, which make every optional argument required.
        request["tools"] = [{"type": "function", "strict": False} | tool["function"] for tool in tools]
    if effort := chat.get("reasoning_effort"):
        request["reasoning"] = {"effort": effort}
    if wanted := chat.get("response_format"):
        schema = {"strict": False} | wanted["json_schema"] if "json_schema" in wanted else {}
        request["text"] = {"format": {"type": wanted.get("type")} | schema}
    for name, value in chat.items():
        if name not in _CHAT_ONLY:
            request["max_output_tokens" if name in _TOKEN_LIMITS else name] = value
    return request


def _items(message: JsonObject) -> list[Json]:
    if message["role"] == "tool":
        return [{"type": "function_call_output", "call_id": message["tool_call_id"], "output": message["content"]}]
    return message.get(OUTPUT_ITEMS) or [{"role": message["role"], "content": message["content"]}]


def as_completion(response: Json) -> Json:
    """`None` if `response` is not one of this API."""
    if not isinstance(output := get_in(response, ["output"]), list):
        return None
    items = [item for item in output if isinstance(item, dict)]
    parts = [part for item in items if item.get("type") == "message" for part in item.get("content") or ()]
    calls = [
        {"id": item.get("call_id"), "type": "function", "function": {k: item.get(k) for k in ("name", "arguments")}}
        for item in items
        if item.get("type") == "function_call"
    ]
    refusal = "".join(str(get_in(part, ["refusal"], "")) for part in parts)
    message = {"role": "assistant", "content": parts, "refusal": refusal, "tool_calls": calls, OUTPUT_ITEMS: items}
    usage = {
        "prompt_tokens": get_in(response, ["usage", "input_tokens"], 0),
        "completion_tokens": get_in(response, ["usage", "output_tokens"], 0),
        "total_tokens": get_in(response, ["usage", "total_tokens"], 0),
        "prompt_tokens_details": get_in(response, ["usage", "input_tokens_details"], None),
    }
    return {"choices": [{"message": message, "finish_reason": _finish_reason(response)}], "usage": usage}


def _finish_reason(response: JsonObject) -> str:
    if response.get("status", "completed") == "completed":
        return "stop"
    reason = str(get_in(response, ["incomplete_details", "reason"], response["status"]))
    return {"max_output_tokens": "length", "content_filter": reason}.get(reason, f"error: {reason}")
