"""The response to `tools/call` as an `Observation`, and back."""

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Observation
from simlayer.wire import jsonrpc


def to_observation(response: JsonObject) -> Observation:
    """`response` is a whole JSON-RPC response, with `result` or `error`."""
    if response.get("error") is not None:
        error = response["error"]
        error = error if isinstance(error, dict) else {"code": jsonrpc.INTERNAL_ERROR, "message": str(error)}
        return Observation(str(error.get("message", "")), is_error=True, error=error)
    result = jsonrpc.fields(response, "result")
    content, structured = result.get("content"), result.get("structuredContent")
    blocks = [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []
    text = _text(blocks, structured)
    plain = blocks == [{"type": "text", "text": text}]
    return Observation(text, structured, result.get("isError") is True, content=None if plain else blocks)


def to_response(request_id: Json, reply: Observation) -> JsonObject:
    """The JSON-RPC response that says `reply`. For 2026-07-28, add `resultType` to its result."""
    if reply.error is not None:
        return {"jsonrpc": "2.0", "id": request_id, "error": reply.error}
    return jsonrpc.result(request_id, to_result(reply))


def to_result(reply: Observation) -> JsonObject:
    """What the agent may read of `reply`: never its source or confidence."""
    result: JsonObject = {"content": [{"type": "text", "text": reply.text}] if reply.content is None else reply.content}
    if reply.structured is not None:
        result["structuredContent"] = reply.structured
    if reply.is_error:
        result["isError"] = True
    return result


def _text(blocks: list[JsonObject], structured: Json) -> str:
    """The text blocks, a line each. Where there are none, a stand-in, so that the step still says something."""
    if texts := [str(block.get("text", "")) for block in blocks if block.get("type") == "text"]:
        return "\n".join(texts)
    if not blocks and structured is not None:
        return jsontext.dumps(structured).decode()
    return "\n".join(map(_stand_in, blocks))


def _stand_in(block: JsonObject) -> str:
    resource = jsonrpc.fields(block, "resource")
    if isinstance(text := resource.get("text"), str):
        return text
    return f"[{block.get('type')}: {block.get('uri') or resource.get('uri') or block.get('mimeType')}]"
