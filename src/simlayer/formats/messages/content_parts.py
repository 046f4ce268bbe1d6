"""The parts of a message that are calls or replies, as each provider and framework writes them."""

import json
from typing import NamedTuple

from simlayer.core.jsontext import Json, JsonObject, as_object, first_of
from simlayer.core.records import Observation
from simlayer.formats.pairing import FINAL_ANSWER, NOT_RUN, PROVIDERS_OWN, UNANSWERED, LoggedCall, LoggedReply
from simlayer.formats.parts import arguments_of, as_label, as_text, is_failure, objects_in, observation_of

_RETRY_ADVICE = "\n\nFix the errors and try again."  # pydantic-ai adds it to a tool's own message


class ToolPart(NamedTuple):
    """A call, a reply, or both."""

    shape: str
    call: LoggedCall | None = None
    reply: LoggedReply | None = None


def tool_part(part: JsonObject) -> ToolPart | None:
    """The call or reply in a part of a message's content. `None` for text, images, reasoning and the like."""
    readers = _anthropic, _gemini, _bedrock, _pydantic_ai, _vercel_ai, _opencode, _gen_ai
    return next(filter(None, (read(part) for read in readers)), None)


def logged_call(call_id: Json, name: Json, arguments: Json, server: Json = None, hosted: bool = False) -> LoggedCall:
    left_out = PROVIDERS_OWN if hosted else None
    return LoggedCall(as_label(call_id), as_label(name), arguments_of(arguments), as_label(server), left_out)


def logged_reply(call_id: Json, name: Json, observation: Observation, left_out: str | None = None) -> LoggedReply:
    return LoggedReply(as_label(call_id), as_label(name), observation, left_out)


def _anthropic(part: JsonObject) -> ToolPart | None:
    kind = part.get("type")
    if kind in ("tool_use", "mcp_tool_use", "server_tool_use"):
        fields = part.get("id"), part.get("name"), part.get("input"), part.get("server_name")
        return ToolPart("anthropic", logged_call(*fields, hosted=kind == "server_tool_use"))
    if kind in ("tool_result", "mcp_tool_result"):
        observation = observation_of(part.get("content") or None, part.get("is_error") is True)
        return ToolPart("anthropic", reply=logged_reply(part.get("tool_use_id"), None, observation))
    return None


def _gemini(part: JsonObject) -> ToolPart | None:
    if call := as_object(first_of(part, "functionCall", "function_call")):
        return ToolPart("gemini", logged_call(call.get("id"), call.get("name"), call.get("args")))
    if reply := as_object(first_of(part, "functionResponse", "function_response")):
        response = reply.get("response")
        failed = [key for key, value in as_object(response).items() if value] == ["error"]
        observation = Observation(as_text(response), is_error=failed)
        return ToolPart("gemini", reply=logged_reply(reply.get("id"), reply.get("name"), observation))
    return None


def _bedrock(part: JsonObject) -> ToolPart | None:
    if call := as_object(part.get("toolUse")):
        return ToolPart("bedrock", logged_call(call.get("toolUseId"), call.get("name"), call.get("input")))
    if reply := as_object(part.get("toolResult")):
        observation = observation_of(bedrock_content(reply.get("content")), reply.get("status") == "error")
        return ToolPart("bedrock", reply=logged_reply(reply.get("toolUseId"), None, observation))
    return None


def bedrock_content(content: Json) -> Json:
    """A result's blocks, which Bedrock tells apart by their one key, as content parts with a `type`."""

    def typed(block: JsonObject) -> JsonObject:
        if image := as_object(block.get("image")):
            data = as_object(image.get("source")).get("bytes")
            return {"type": "image", "mimeType": f"image/{image.get('format')}", "data": data}
        text = json.dumps(block["json"], ensure_ascii=False) if "json" in block else as_text(block.get("text", block))
        return {"type": "text", "text": text}

    return list(map(typed, objects_in(content))) or content or None


def _pydantic_ai(part: JsonObject) -> ToolPart | None:
    kind, call_id, name = part.get("part_kind"), part.get("tool_call_id"), part.get("tool_name")
    if kind in ("tool-call", "builtin-tool-call"):
        given = part.get("args")
        given = first_of(as_object(given), "args_json", "args_dict") or given  # as early versions wrapped them
        return ToolPart("pydantic-ai", logged_call(call_id, name, given, hosted=kind != "tool-call"))
    if kind in ("tool-return", "builtin-tool-return", "retry-prompt") and name:
        outcome = "retried" if kind == "retry-prompt" else part.get("outcome")
        return ToolPart("pydantic-ai", reply=_pydantic_reply(call_id, name, part.get("content"), outcome))
    return None


def _pydantic_reply(call_id: Json, name: Json, content: Json, outcome: Json) -> LoggedReply:
    """pydantic-ai has the model give a structured answer by calling an output tool, and answers that call itself."""
    text, left_out = as_text(content), None
    if text == "Final result processed.":
        left_out = FINAL_ANSWER
    elif str(name).startswith("final_result") or text.startswith("Output tool not used - "):
        left_out = "final answers that were not accepted"
    elif outcome in ("denied", "skipped") or text.startswith("Tool not executed - "):
        left_out = NOT_RUN
    elif outcome == "interrupted":
        left_out = UNANSWERED
    failed = outcome in ("failed", "retried") or text.endswith(_RETRY_ADVICE)
    return logged_reply(call_id, name, Observation(text.removesuffix(_RETRY_ADVICE), is_error=failed), left_out)


def _vercel_ai(part: JsonObject) -> ToolPart | None:
    """A model message has a part for the call and one for the result. A UI message has one for both, with a `state`."""
    part = as_object(part.get("toolInvocation")) or part
    if (call_id := part.get("toolCallId")) is None:
        return None
    kind, state = str(part.get("type", "tool-call")), part.get("state")
    name = part.get("toolName") or kind.removeprefix("tool-")
    call = logged_call(
        call_id, name, first_of(part, "input", "args", "rawInput"), hosted=bool(part.get("providerExecuted"))
    )
    is_reply = kind in ("tool-result", "tool-error") or state in (
        "result",
        "output-available",
        "output-error",
        "output-denied",
    )
    if not is_reply or part.get("preliminary"):
        return ToolPart("vercel-ai", call if state or kind == "tool-call" else None)
    output = first_of(part, "output", "result", "errorText", "error")
    failed = kind == "tool-error" or state == "output-error" or part.get("isError") is True
    denied = state == "output-denied"
    match output:
        case {"type": "text" | "error-text" | "content" as form, "value": value} if not state:
            observation = observation_of(value, form == "error-text")
        case {"type": "json" | "error-json" as form, "value": value} if not state:
            observation = Observation(json.dumps(value, ensure_ascii=False), is_error=form == "error-json")
        case {"message": str(message)} if kind == "tool-error":
            observation = Observation(message, is_error=True)
        case _:
            denied = denied or as_object(output).get("type") == "execution-denied"
            observation = Observation(as_text(output), is_error=failed)
    return ToolPart(
        "vercel-ai", call if state else None, logged_reply(call_id, name, observation, NOT_RUN if denied else None)
    )


def _opencode(part: JsonObject) -> ToolPart | None:
    if part.get("type") != "tool" or not (state := as_object(part.get("state"))):
        return None
    call = logged_call(part.get("callID"), part.get("tool"), state.get("input"))
    if state.get("status") not in ("completed", "error"):
        return ToolPart("opencode", call)
    failed = state["status"] == "error" or is_failure(as_object(state.get("metadata")).get("exit"))
    observation = Observation(as_text(first_of(state, "output", "error")), is_error=failed)
    return ToolPart("opencode", call, logged_reply(call.id, None, observation))


def _gen_ai(part: JsonObject) -> ToolPart | None:
    """The parts of OpenTelemetry's conventions for generative AI, and LangChain's, which has the same `type`."""
    if part.get("type") == "tool_call":
        call = logged_call(
            part.get("id"), part.get("name"), first_of(part, "arguments", "args"), hosted=bool(part.get("builtin"))
        )
        return ToolPart("langchain", call)
    if part.get("type") == "tool_call_response" and part.keys() & {"result", "response"}:
        content = first_of(part, "result", "response")
        return ToolPart("langchain", reply=_pydantic_reply(part.get("id"), part.get("name"), content, None))
    return None
