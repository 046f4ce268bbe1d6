"""The small parts that logs of every format are made of, read leniently."""

import json
import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from math import nan
from unicodedata import normalize

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject, as_object
from simlayer.core.python_text import parse_literal
from simlayer.core.records import Observation

_TEXT_PARTS = ("text", "input_text", "output_text")
_IMAGE_PARTS = ("image_url", "image", "input_image", "image-data", "media")
_INLINE_IMAGE = re.compile(r"data:(image/[\w.+-]+);base64,(.*)", re.DOTALL)
_MCP_RESULT = {
    "content",
    "isError",
    "is_error",
    "structuredContent",
    "structured_content",
    "_meta",
    "meta",
    "resultType",
}
# A tracer's score may as well measure toxicity, where 0 is good. Only these names are taken to measure success.
_SUCCESS = re.compile(
    r"(?:(?:task|answer|is)[_ -])?(?:reward|score|success|correct(?:ness)?|accuracy|pass(?:ed)?)", re.I
)


def as_label(value: Json) -> str | None:
    """An id or a name as text, or `None` if it is missing or empty."""
    return str(value) if isinstance(value, str | int) and value != "" else None


def absolute_path(value: Json) -> str | None:
    return value if isinstance(value, str) and value.startswith("/") else None


def keyword(value: Json) -> str:
    """A role or a kind in lower case, without the spaces and marks in which its spellings differ."""
    return _letters(value[:64]) if isinstance(value, str) else ""


@lru_cache(maxsize=256)
def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", normalize("NFKC", text).lower())


def is_failure(exit_code: Json) -> bool:
    """Whether a command's exit code says that it failed. -1 is logged for one that is still running."""
    return as_text(exit_code).removesuffix(".0") not in ("", "0", "-1")


def timestamp(given: Json) -> float:
    """A date, in UTC unless it says otherwise, or a number in any unit. 0 if there is none, and NaN if it is bad."""
    try:
        if ":" not in str(given):
            return float(given or 0)
        time = datetime.fromisoformat(given.removesuffix(" UTC"))
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    except (TypeError, ValueError, OverflowError, AttributeError):
        return nan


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


def unwrap_literal(value: Json) -> Json:
    """As `unwrap_json`, but an object or a list may also be spelled as Python's `repr` spells it."""
    value = unwrap_json(unwrap_json(value))
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            return json.loads(json.dumps(parse_literal(value.strip())))
    return value


def as_text(value: Json) -> str:
    """A text as it is, nothing as the empty text, and any other value as JSON."""
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


def arguments_of(given: Json) -> JsonObject | None:
    """A call's arguments, or `None` if they are no object. They may be JSON text, which some loggers encode twice."""
    arguments = unwrap_json(unwrap_json(given))
    if arguments is None or (isinstance(arguments, str) and arguments.strip() in ("", "null")):
        return {}
    return arguments if isinstance(arguments, dict) else None


def content_of(content: Json) -> tuple[str, list[JsonObject] | None]:
    """The text of a tool's result, and its MCP content blocks if it has more than text."""
    blocks = [_block(part) for part in content] if isinstance(content, list) else []
    if not blocks or not all(blocks):  # a text, or the tool's own JSON
        return as_text(content), None
    texts = [block["text"] for block in blocks if block["type"] == "text"]
    return "\n".join(texts), blocks if len(texts) < len(blocks) else None


def observation_of(content: Json, failed: bool = False) -> Observation:
    text, blocks = content_of(content)
    return Observation(text, is_error=failed, content=blocks)


def is_mcp_result(value: Json) -> bool:
    parts = objects_in(as_object(value).get("content"))
    return bool(parts) and all("type" in part for part in parts) and value.keys() <= _MCP_RESULT


def mcp_observation(result: JsonObject, failed: bool = False) -> Observation:
    """The result of MCP's `tools/call`, whose fields some libraries write in snake case."""
    parts = objects_in(result.get("content"))
    texts = [as_text(part.get("text")) for part in parts if part.get("type") == "text"]
    structured = jsontext.first_of(result, "structuredContent", "structured_content")
    failed = failed or result.get("isError") is True or result.get("is_error") is True
    return Observation("\n".join(texts), structured, failed, content=parts if len(texts) < len(parts) else None)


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
    if "data" in part and "mediaType" in part:
        return {"type": "image", "mimeType": part["mediaType"], "data": part["data"]}
    if "data" in (source := as_object(part.get("source"))):
        return {"type": "image", "mimeType": source.get("media_type"), "data": source["data"]}
    url = image.get("url") if isinstance(image := part.get("image_url", part.get("image", source)), dict) else image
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


def scores_of(named: JsonObject) -> JsonObject:
    """`{"scores": ...}` for a run's named scores, with `reward` if one of them measures success."""
    scores = {name: value for name, value in named.items() if value is not None}
    rewards = (reward_of({"reward": value}) for name, value in scores.items() if _SUCCESS.fullmatch(name))
    return next(filter(None, rewards), {}) | {"scores": scores} if scores else {}
