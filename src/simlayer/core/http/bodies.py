"""A body as JSON data, and back: JSON as it is, a form as its fields, text as text, and other bytes in base64."""

import base64
import email.policy
from collections.abc import Iterable, Iterator
from email.parser import BytesParser
from urllib.parse import parse_qsl, urlencode

from simlayer.core import jsontext
from simlayer.core.http.messages import ADDRESS, readdress, typed, untyped
from simlayer.core.jsontext import NOT_JSON, Json, JsonObject

JSON = "application/json"
_FORM = "application/x-www-form-urlencoded"
_MULTIPART = "multipart/form-data"


def decode_body(body: bytes, content_type: str, origin: str) -> tuple[Json, str]:
    """The body's data, with `ADDRESS` in place of `origin`, and its content type, which is empty for plain JSON."""
    media_type = _media_type(content_type)
    if media_type == _MULTIPART and (parts := list(_parts(body, content_type))):
        return grouped(parts), _MULTIPART
    try:
        text = readdress(body.decode(), origin, ADDRESS)
    except UnicodeDecodeError:
        return _binary(body), content_type or "application/octet-stream"
    if _is_json(media_type) and (data := jsontext.parsed(text.removeprefix("\ufeff"))) is not NOT_JSON:
        if media_type == JSON or not isinstance(data, str):
            return data, "" if media_type == JSON else media_type
    # `curl -d` calls any body a form.
    if media_type == _FORM and "=" in text and not text.lstrip().startswith(("{", "[", "<")):
        return grouped((name, typed(value)) for name, value in parse_qsl(text, keep_blank_values=True)), _FORM
    return text, content_type or "text/plain"


def encode_body(data: Json, content_type: str, origin: str) -> tuple[bytes, str]:
    """The reverse of `decode_body`: the bytes, and the whole value of `Content-Type`."""
    media_type = _media_type(content_type)
    if content_type and _is_binary(data):
        return base64.b64decode(data["base64"]), content_type
    if isinstance(data, dict) and media_type == _MULTIPART:
        return _multipart(data)
    if isinstance(data, dict) and media_type == _FORM:
        text = urlencode([(name, untyped(value)) for name, value in ungrouped(data)], errors="replace")
    else:
        text = data if content_type and isinstance(data, str) else jsontext.dumps(data).decode()
    return readdress(text, ADDRESS, origin).encode(errors="replace"), content_type or JSON


def grouped(pairs: Iterable[tuple[str, Json]]) -> JsonObject:
    """Fields by name. A name that is repeated has a list."""
    values: dict[str, list[Json]] = {}
    for name, value in pairs:
        values.setdefault(name, []).append(value)
    return {name: found[0] if len(found) == 1 else found for name, found in values.items()}


def ungrouped(fields: JsonObject) -> Iterator[tuple[str, Json]]:
    for name, value in fields.items():
        yield from ((name, item) for item in (value if isinstance(value, list) else [value]))


def _media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def _is_json(media_type: str) -> bool:
    return media_type.endswith(("/json", "+json", "json-1.0", "json-1.1"))


def _binary(body: bytes) -> JsonObject:
    return {"base64": base64.b64encode(body).decode()}


def _is_binary(data: Json) -> bool:
    return isinstance(data, dict) and data.keys() == {"base64"}


def _parts(body: bytes, content_type: str) -> Iterator[tuple[str, Json]]:
    """A field is its value. A file is its `filename`, `content_type` and `content`."""
    head = f"Content-Type: {content_type}\r\n\r\n".encode()
    for part in BytesParser(policy=email.policy.HTTP).parsebytes(head + body).iter_parts():
        raw = part.get_payload(decode=True)
        content = decode_body(raw if isinstance(raw, bytes) else b"", "text/plain", ADDRESS)[0]
        name = str(part.get_param("name", "", "content-disposition"))
        if (filename := part.get_filename()) is not None:
            yield name, {"filename": filename, "content_type": part.get_content_type(), "content": content}
        else:
            yield name, typed(content) if isinstance(content, str) else content


def _multipart(fields: JsonObject) -> tuple[bytes, str]:
    import httpx2

    def content(value: Json) -> bytes:
        return encode_body(value if isinstance(value, dict) else untyped(value), "text/plain", ADDRESS)[0]

    files = [
        (name, (value["filename"], content(value.get("content")), value.get("content_type")))
        if isinstance(value, dict) and "filename" in value
        else (name, (None, content(value), None))
        for name, value in ungrouped(fields)
    ]
    request = httpx2.Request("POST", ADDRESS, files=files)
    return request.read(), request.headers.get("content-type", _MULTIPART)
