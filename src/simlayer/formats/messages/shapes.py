"""Reading one message, whichever provider or framework wrote it.

Logs mix the shapes: LangChain keeps Anthropic's blocks, and a tracer keeps whatever it was given. So there is one
reader, which goes by a message's own fields.
"""

from msgspec.structs import replace

from simlayer.core.jsontext import Json, JsonObject, as_object, first_of
from simlayer.core.records import Observation
from simlayer.formats.messages.content_parts import logged_call, logged_reply, tool_part
from simlayer.formats.messages.tagged_text import calls_in_text, replies_in_text
from simlayer.formats.pairing import NOT_RUN, LoggedCall, LoggedReply, Message
from simlayer.formats.parts import as_text, is_failure, keyword, objects_in, observation_of, text_of, unwrap_json

_ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "gpt"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "functionresponse", "ipython"), "tool"),
    **dict.fromkeys(("system", "developer"), "system"),
}
_PYDANTIC_ROLES = {"system-prompt": "system", "user-prompt": "user", "text": "assistant"}
# The Responses API's items that the agent's own program answers. Some logs use the last, which the API does not define.
_CALL_ITEMS = ("function_call", "custom_tool_call", "local_shell_call", "shell_call", "apply_patch_call", "tool_call")
_REPLY_ITEMS = (*(f"{kind}_output" for kind in _CALL_ITEMS), "tool_result", "function_result", "function_call_result")


def messages_in(value: Json) -> list[Message]:
    """The messages in a list, which may be JSON inside a string."""
    return [message for item in objects_in(unwrap_json(value)) for message in read_message(item) or ()]


def read_message(value: Json) -> list[Message] | None:
    """What a logged message stands for: mostly one message, or else several or none. `None` if it is no message."""
    match value:
        case {"messages": _}:
            return None
        case {"role": str(role)}:
            return _with_role(role, value)
        case {"kind": kind, "parts": list()} if keyword(kind) in ("request", "response"):
            return _pydantic_ai(value)
        case {"lc": _, "id": [*_, str(name)], "kwargs": dict(fields)} if "Message" in name:  # LangChain's `dumpd`
            return _with_role(str(fields.get("role") or name), fields)
        case {"type": str(kind), "data": {"content": _} as fields} if _role(kind) in _ROLES:  # its `messages_to_dict`
            return _with_role(kind, fields)
        case {"type": str(kind), "content": _} if _role(kind) in _ROLES:
            return _with_role(kind, value)
        case {"from": str(role), "value": content}:  # ShareGPT
            return _with_role(role, value | {"content": content})
        case {"author": str(author), "content": {"parts": list()} as content}:  # an event of the ADK
            said = [] if value.get("partial") else _with_role("user" if author == "user" else "assistant", content)
            return [replace(message, shape="adk") for message in said]
        case {"user_content": dict()} | {"userContent": dict()}:
            return _adk_invocation(value)
        case {"info": {"role": str(role)}, "parts": list()}:  # opencode's export
            return _with_role(role, value)
        case {"sessionID": _, "part": dict(part)}:  # its `run --format json`
            return _with_role("assistant", {"parts": [part]})
        case {"message": {"role": str()} as message, "message_id": _}:  # a session of Strands
            return read_message(message)
        case {"parts": list()}:  # Gemini's `role` is optional
            return _with_role("user", value)
        case {"type": str(kind)}:
            return _responses_item(kind, value)
    return None


def _role(name: str) -> str:
    plain = keyword(name).removesuffix("chunk").removesuffix("message")
    return _ROLES.get(plain, plain)


def _with_role(name: str, fields: JsonObject) -> list[Message]:
    role, content = _role(name), fields.get("parts") or first_of(fields, "content", "contents", "message")
    call_id = fields.get("id") if fields.get("event.name") == "gen_ai.tool.message" else fields.get("tool_call_id")
    if call_id is not None and role != "assistant" and not fields.get("parts"):
        return [Message("tool", replies=[_tool_message(call_id, fields)])]
    if "function" in as_object(content):  # Langfuse lists the tools' definitions among the messages
        return []
    messages = _from_parts(role, content)
    if not any(message.calls or message.replies for message in messages):
        # Content that is JSON in a string holds parts only if some of them are calls or replies.
        inner = _from_parts(role, unwrap_json(content)) if isinstance(content, str) and role != "tool" else []
        messages = inner if any(message.calls or message.replies for message in inner) else messages
    text, last = messages[0].text, messages[-1]
    if role != "user" and (calls := _listed_calls(fields)):  # a simulated user's own tools are not the agent's
        # LangChain has each call twice: in this list, and in the provider's own form among the content.
        is_langchain = "role" not in fields and "from" not in fields
        return [Message("assistant", text, calls, last.replies, "langchain" if is_langchain else "openai-chat")]
    if any(message.calls or message.replies for message in messages):
        return messages
    if replies := replies_in_text(role, text):
        return [Message("tool", replies=replies)]
    if role not in _ROLES and "additional_kwargs" in fields:  # Langfuse has a tool's name in place of the role
        return [Message("tool", replies=[_tool_message(None, fields | {"name": name})])]
    if role == "tool":
        return [Message("tool", replies=[_tool_message(None, fields)])]
    if invocations := objects_in(fields.get("toolInvocations")):  # version 4 of Vercel's AI SDK
        return [*_from_parts(role, invocations), *messages]
    return [calls_in_text(role, text) or last]


def _from_parts(role: str, content: Json) -> list[Message]:
    """A UI's message may hold a whole run, so words that follow a reply begin another message."""
    messages = [Message(role)]
    for part in content if isinstance(content, list) else [content]:
        last = messages[-1]
        if isinstance(part, dict) and (found := tool_part(part)):
            last.calls += filter(None, [found.call])
            last.replies += filter(None, [found.reply])
            last.shape = found.shape
        elif text := _words(part):
            if last.calls and last.replies:
                messages.append(last := Message(role))
            last.text += f"\n{text}" if last.text else text
    return messages


def _words(part: Json) -> str:
    if isinstance(part, dict):
        return "" if part.get("thought") or part.get("synthetic") else text_of([part])
    return part if isinstance(part, str) else ""


def _listed_calls(fields: JsonObject) -> list[LoggedCall]:
    """The calls beside a message's content, as OpenAI's chat API, LangChain and Inspect list them."""
    given = [unwrap_json(fields.get(key)) for key in ("tool_calls", "toolCalls", "invalid_tool_calls")]
    if not any(given):
        raw = as_object(fields.get("additional_kwargs"))
        given = [unwrap_json(fields.get("function_call") or raw.get("tool_calls") or raw.get("function_call"))]
    return [_listed_call(call) for each in given if each for call in (each if isinstance(each, list) else [each])]


def _listed_call(given: Json) -> LoggedCall:
    call = as_object(given)
    if custom := as_object(call.get("custom")):
        return logged_call(call.get("id"), custom.get("name"), {"input": custom.get("input")})
    function = as_object(call.get("function")) or call
    name = first_of(function, "name", "function", "toolName")
    return logged_call(first_of(call, "id", "toolCallId"), name, first_of(function, "arguments", "args", "input"))


def _tool_message(call_id: Json, fields: JsonObject) -> LoggedReply:
    error = as_object(fields.get("error"))  # Inspect's
    failed = any(fields.get(key) is True for key in ("is_error", "error")) or fields.get("status") == "error"
    observation = observation_of(error.get("message", fields.get("content")), failed or bool(error))
    return logged_reply(call_id, fields.get("name"), observation, NOT_RUN if error.get("type") == "approval" else None)


def _pydantic_ai(fields: JsonObject) -> list[Message]:
    parts = objects_in(fields["parts"])
    messages = [Message("instructions", text)] if (text := text_of(fields.get("instructions"))) else []
    for part in parts:
        if role := _PYDANTIC_ROLES.get(str(part.get("part_kind"))):
            messages += _from_parts(role, part.get("content"))
    tools = _from_parts(
        "assistant" if keyword(fields["kind"]) == "response" else "tool", list(filter(tool_part, parts))
    )
    return [*messages, *(message for message in tools if message.calls or message.replies)]


def _adk_invocation(given: JsonObject) -> list[Message]:
    """One turn of an eval set. It has events, or else a list of calls and one of replies."""
    fields = {key.replace("_", "").lower(): value for key, value in given.items()}
    between = {key.replace("_", "").lower(): value for key, value in as_object(fields.get("intermediatedata")).items()}
    parts = [{"functionCall": call} for call in objects_in(between.get("tooluses"))]
    parts += [{"functionResponse": reply} for reply in objects_in(between.get("toolresponses"))]
    events = [{"role": "model", "parts": parts}, *objects_in(between.get("invocationevents"))]
    return [
        replace(each, shape="adk")
        for each in messages_in([fields["usercontent"], *events, fields.get("finalresponse")])
    ]


def _responses_item(kind: str, item: JsonObject) -> list[Message] | None:
    """An item of OpenAI's Responses API, other than a message."""
    call_id = first_of(item, "call_id", "callId")
    if kind in _REPLY_ITEMS:
        return [Message("tool", replies=[logged_reply(call_id, None, _item_output(kind, item))])]
    if kind == "mcp_call":
        call = logged_call(item.get("id"), item.get("name"), item.get("arguments"), item.get("server_label"))
        error = as_object(item.get("error")).get("message") or item.get("error")
        reply = logged_reply(call.id, None, observation_of(error or item.get("output"), bool(error)))
        return [Message("assistant", "", [call], [reply], "openai-responses")]
    if not kind.endswith("_call"):
        return [] if kind == "reasoning" or kind.endswith("_output") else None
    name = item.get("name") or as_object(item.get("function")).get("name") or kind.removesuffix("_call")
    given = {"input": item["input"]} if "input" in item else first_of(item, "arguments", "args", "action", "operation")
    call = logged_call(call_id or item.get("id"), name, given, item.get("namespace"), hosted=kind not in _CALL_ITEMS)
    return [Message("assistant", calls=[call], shape="openai-responses")]


def _item_output(kind: str, item: JsonObject) -> Observation:
    output, failed = item.get("output", item.get("result")), item.get("status") == "failed"
    if kind == "shell_call_output" and (commands := objects_in(output)):
        outcomes = [as_object(command.get("outcome")) for command in commands]
        failed = failed or any(
            is_failure(outcome.get("exit_code")) or outcome.get("type") == "timeout" for outcome in outcomes
        )
        printed = (as_text(command.get(stream)) for command in commands for stream in ("stdout", "stderr"))
        return Observation("".join(printed), is_error=failed)
    return observation_of([output] if "type" in as_object(output) and text_of([output]) else output, failed)
