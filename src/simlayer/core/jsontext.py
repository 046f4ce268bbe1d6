"""JSON to and from text. msgspec does the work; the standard library takes the lone surrogates that it refuses."""

import hashlib
import json
from typing import Any, Final, TypeVar

import msgspec

from simlayer.core.errors import InputError
from simlayer.core.placeholders import PREFIX, align_placeholders

T = TypeVar("T")
Json = Any
JsonObject = dict[str, Any]

NOT_JSON: Final = object()

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode
_encode_sorted = msgspec.json.Encoder(order="sorted").encode


def loads(text: str | bytes) -> Json:
    """Parse JSON. Raises `ValueError`, which is a `json.JSONDecodeError` where there is a position to report."""
    try:
        try:
            return _decode(text)
        except (msgspec.DecodeError, UnicodeError):
            return json.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def parsed(text: str) -> Json:
    """The value that `text` spells, or `NOT_JSON`."""
    try:
        return _decode(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        if not isinstance(error, UnicodeError) and "\\ud" not in text and "\\uD" not in text:
            return NOT_JSON
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return NOT_JSON


def dumps(value: Json, *, sort: bool = False) -> bytes:
    """Compact UTF-8 JSON."""
    try:
        return _encode_sorted(value) if sort else _encode(value)
    except UnicodeEncodeError:
        return json.dumps(value, separators=(",", ":"), sort_keys=sort, default=msgspec.to_builtins).encode()


def as_object(value: Json) -> JsonObject:
    """`value` if it is an object, and else an empty one: for data that may have any shape."""
    return value if isinstance(value, dict) else {}


def as_record(data: Json, kind: type[T], refusal: str) -> T:
    """`data` as a typed record. Raises `InputError`, with `refusal` and then what does not fit."""
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"{refusal}: {error}") from None


def first_of(fields: JsonObject, *keys: str) -> Json:
    """The value of the first of `keys` that is there and not null, or `None`."""
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def encodable(text: str) -> str:
    """With `?` for each lone surrogate, which JSON allows and UTF-8 does not."""
    return text.encode(errors="replace").decode()


def canonical(value: Json) -> str:
    """One spelling for a value, whatever the order of its keys."""
    return dumps(value, sort=True).decode()


def digest(value: Json) -> str:
    return hashlib.sha256(dumps(value, sort=True)).hexdigest()[:32]


def copy(value: Json) -> Json:
    """A deep, mutable copy. Raises `TypeError` for what JSON cannot hold."""
    return loads(dumps(value))


def deeper_than(value: Json, levels: int) -> bool:
    """Whether lists and objects are nested more than so many levels deep. It needs no recursion, unlike their users."""
    items = [value]
    for _ in range(levels + 1):
        if not (level := [item for item in items if isinstance(item, (dict, list))]):
            return False
        items = [item for each in level for item in (each.values() if isinstance(each, dict) else each)]
    return True


def same_reply(a: str, b: str) -> bool:
    """Exact match: equal texts, or two spellings of the same JSON."""
    if PREFIX in a:
        a = align_placeholders(a, b)
    if a == b:
        return True
    left, right = parsed(a), parsed(b)
    return left is not NOT_JSON and right is not NOT_JSON and canonical(left) == canonical(right)
