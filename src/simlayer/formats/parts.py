"""The small parts that logs of every format are made of, read leniently."""

import json
import re

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject, as_object

_TEXT_PARTS = ("text", "input_text", "output_text")
_IMAGE_PARTS = ("image_url", "image", "input_image")
_INLINE_IMAGE = re.compile(r"data:(image/[\w.+-]+);base64,(.*)", re.DOTALL)


def as_label(value: Json) -> str | None:
    """An id or a name as text, or `None` if it is missing or empty."""
    return str(value) if isinstance(value, str | int) and value != "" else None


def objects_in(value: Json) -> list[JsonObject]:
    """The objects in a list. Anything else has none."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def unwrap_json(value: Json) -> Json:
    """`value`, or what it spells if it is JSON held in a string, as databases and proxies export it."""
    if not isinstance(value, str) or value.lstrip()[:1] not in ("{", "[", '"'):
        return value
    try:
        return jsontext.loads(value)
    except ValueError:
        return value


def arguments_of(given: Json) -> JsonObject | None:
    """A call's arguments, or `None` if they are no object. They may be JSON text, which some loggers encode twice."""
    arguments = unwrap_json(unwrap_json(given))
    if arguments is None or (isinstance(arguments, str) and arguments.strip() in ("", "null")):
        return {}
    return arguments if isinstance(arguments, dict) else None


def content_of(content: Json) -> tuple[str, list[JsonObject] | None]:
    """The text of a tool's result, and its MCP content blocks if it has more than text."""
    if content is None or isinstance(content, str):
        return content or "", None
    blocks = [_block(part) for part in content] if isinstance(content, list) else []
    if not blocks or not all(blocks):  # the tool's own JSON, which the logger did not turn into text
        return json.dumps(content, ensure_ascii=False), None
    texts = [block["text"] for block in blocks if block["type"] == "text"]
    return "\n".join(texts), blocks if len(texts) < len(blocks) else None


def text_of(content: Json) -> str:
    """The text of a message's content, without images and other parts."""
    if isinstance(content, str):
        return content
    texts = (
        part.get("text", part.get("content")) for part in objects_in(content) if part.get("type", "text") in _TEXT_PARTS
    )
    return "\n".join(text for text in texts if isinstance(text, str))


def _block(part: Json) -> JsonObject:
    """A content part as an MCP block, or an empty object if it is no content part."""
    if not isinstance(part, dict):
        return {}
    if part.get("type") in _TEXT_PARTS and isinstance(part.get("text"), str):
        return {"type": "text", "text": part["text"]}
    if part.get("type") not in _IMAGE_PARTS:
        return {}
    if "data" in part and "mimeType" in part:
        return part
    if "data" in (source := as_object(part.get("source"))):
        return {"type": "image", "mimeType": source.get("media_type"), "data": source["data"]}
    url = image.get("url") if isinstance(image := part.get("image_url", source), dict) else image
    if not isinstance(url, str):
        return {}
    if inline := _INLINE_IMAGE.fullmatch(url):
        return {"type": "image", "mimeType": inline[1], "data": inline[2]}
    return {"type": "resource_link", "uri": url, "name": "image"}


def reward_of(run: JsonObject) -> JsonObject:
    """`{"reward": ...}` with the score that a log gives one of its runs; empty if it gives none."""
    scores = (
        run.get("reward"),
        as_object(run.get("reward_info")).get("reward"),
        run.get("max_reward"),
        run.get("resolved"),
    )
    return next(
        ({"reward": float(score)} for score in scores if isinstance(score, int | float) and abs(score) < 1e300), {}
    )
