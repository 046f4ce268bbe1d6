"""Python values as JSON, and JSON as the types that annotations name."""

import builtins
import inspect
import re
import typing
from collections.abc import Callable
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any

import msgspec

from simlayer.core import jsontext
from simlayer.core.jsontext import NOT_JSON, Json

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"?|[\[\]{},]')


def namespace_of(function: Callable[..., Any]) -> dict[str, Any]:
    """The globals of a function, or those of the module of a class."""
    return getattr(inspect.unwrap(function), "__globals__", None) or vars(inspect.getmodule(function) or builtins)


def type_hints(function: Callable[..., Any]) -> dict[str, Any]:
    """Each annotation is resolved alone. One with a name that only a type checker knows stays text."""
    hints: dict[str, Any] = {}
    for name, annotation in getattr(function, "__annotations__", {}).items():
        try:
            alone = SimpleNamespace(__annotations__={name: annotation})
            hints |= typing.get_type_hints(alone, namespace_of(function), include_extras=True)
        except (NameError, AttributeError, TypeError):
            hints[name] = str(annotation)
    return hints


def as_json(value: Any) -> Json:
    def other(part: Any) -> Json:
        return part.model_dump(mode="json", by_alias=True) if hasattr(part, "model_dump") else str(part)

    try:
        return jsontext.copy(msgspec.to_builtins(value, str_keys=True, enc_hook=other))
    except (TypeError, ValueError, RecursionError):
        return str(value)


def convert(data: Json, kind: Any) -> Any:
    """Raises `ValueError` if the data does not fit. It stays as it is if JSON cannot stand for the type at all."""

    def other(wanted: Any, part: Json) -> Any:
        if hasattr(wanted, "model_validate"):
            return wanted.model_validate(part)
        if issubclass(wanted, PurePath):
            return wanted(part)
        raise NotImplementedError

    try:
        return msgspec.convert(data, kind, str_keys=True, dec_hook=other)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
    except (NotImplementedError, TypeError, NameError):
        return data


def as_type(data: Json, kind: Any) -> Any:
    """`data` as the annotated type; as it is where it does not fit."""
    try:
        return convert(data, kind)
    except ValueError:
        return data


def whole_part(text: str) -> Json:
    """What came through of a JSON list or object that was cut: a list keeps its whole items. Else `NOT_JSON`."""
    try:
        msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        if "truncated" not in str(error):
            return NOT_JSON
    kept, closers = "", ""
    end = 0
    for token in _TOKEN.finditer(text):
        mark = token[0]
        if mark in ("[", "{"):
            closers = ("]" if mark == "[" else "}") + closers
        elif mark in ("]", "}"):
            closers = closers[1:]
        if mark[0] != '"' and "]" not in closers[1:]:  # not inside an item of a list
            end, kept = token.start() if mark == "," else token.end(), closers
    return jsontext.parsed(text[:end] + kept)
