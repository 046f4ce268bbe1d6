"""One Python function as a tool: its definition, and its calls and results as JSON and back."""

import builtins
import inspect
import sys
import typing
from collections.abc import Callable
from contextlib import suppress
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any

import msgspec

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import NOT_JSON, Json, JsonObject
from simlayer.core.records import Observation, Tool
from simlayer.core.schemas import Schema
from simlayer.domains.functions.injected import is_context, is_injected

_Kind = inspect.Parameter


class Function:
    def __init__(self, function: Callable[..., Any], read_only: bool = False) -> None:
        self.call = function
        self.name: str = getattr(function, "__name__", "")
        if not callable(function) or not self.name.isidentifier():
            raise InputError(f"a tool must be a function with a name, not {function!r}")
        self.is_async = inspect.iscoroutinefunction(function)
        self._signature = inspect.signature(function)
        self._parameters = self._signature.parameters
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise InputError(f"{self.name} is a generator; a tool must return its whole result")
        if any(parameter.kind is _Kind.VAR_POSITIONAL for parameter in self._parameters.values()):
            raise InputError(f"{self.name} takes *args; a tool's arguments need names")
        self._read_only = read_only
        hints = _type_hints(function)
        self._types = {name: hint for name, hint in hints.items() if not isinstance(hint, str)}
        self._injected = {name for name, p in self._parameters.items() if is_injected(p, hints.get(name))}
        self._define()

    def _define(self) -> None:
        self.definition: Tool = {
            "name": self.name,
            "description": inspect.getdoc(self.call) or "",
            "inputSchema": self._input_schema(),
            **({"annotations": {"readOnlyHint": True}} if self._read_only else {}),
        }
        self.schema = Schema(self.definition["inputSchema"], f"the signature of {self.name}")

    def arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> JsonObject:
        """The model's part of a Python call. Raises `TypeError` where the function would."""
        named: dict[str, Any] = {}
        for name, value in self._signature.bind(*args, **kwargs).arguments.items():
            named |= value if self._parameters[name].kind is _Kind.VAR_KEYWORD else {name: value}
        # A parameter without an annotation shows what it is for only when it is given a context.
        if contexts := {name for name, value in named.items() if name not in self._injected and is_context(value)}:
            self._injected |= contexts
            self._define()
        return {name: _as_json(value) for name, value in named.items() if name not in self._injected}

    def check_invocable(self) -> None:
        """Raises `InputError` if the function cannot run on a model's arguments alone."""
        for name, parameter in self._parameters.items():
            if name in self._injected and (parameter.default is _Kind.empty or is_context(parameter.default)):
                raise InputError(
                    f"{self.name} needs {name!r} from its framework, so `step` cannot run it; "
                    "give the framework the stand-in from `functions`"
                )

    def invoke(self, arguments: JsonObject) -> Any:
        """An agent's call as a Python one."""
        values = {name: _as_type(value, self._types.get(name, Any)) for name, value in arguments.items()}
        first = [values.pop(p.name, p.default) for p in self._parameters.values() if p.kind is _Kind.POSITIONAL_ONLY]
        return self.call(*first, **values)

    def returned(self, value: Any) -> Observation:
        data = _as_json(value)
        if not isinstance(data, str):
            return Observation(jsontext.dumps(data).decode())
        # Text that reads as JSON is quoted, unless the annotation will say that it is text.
        ambiguous = self._types.get("return") is not str and jsontext.parsed(data) is not NOT_JSON
        return Observation(jsontext.dumps(data).decode() if ambiguous else data)

    def raised(self, error: Exception) -> Observation:
        message = error.args[0] if len(error.args) == 1 and isinstance(error, KeyError) else error
        return Observation(f"{type(error).__name__}: {message}", is_error=True)

    def outcome(self, reply: Observation) -> Any:
        """Return or raise what the function did when it gave `reply`."""
        if reply.is_error:
            raise self._exception(reply.text)
        kind = self._types.get("return", Any)
        data = NOT_JSON if kind is str else jsontext.parsed(reply.text)
        return _as_type(reply.text if data is NOT_JSON else data, kind)

    def _exception(self, text: str) -> Exception:
        name, _, message = text.partition(": ")
        home = sys.modules.get(getattr(self.call, "__module__", ""))
        kind = getattr(home, name, None) or getattr(builtins, name, None)
        if isinstance(kind, type) and issubclass(kind, Exception):
            with suppress(TypeError):  # it takes other arguments
                return kind(message)
        return RuntimeError(text)

    def _input_schema(self) -> JsonObject:
        own = [p for p in self._parameters.values() if p.name not in self._injected]
        named = [p for p in own if p.kind is not _Kind.VAR_KEYWORD]
        properties: JsonObject = {}
        definitions: JsonObject = {}
        for parameter in named:
            try:
                schema = msgspec.json.schema(self._types.get(parameter.name, Any), schema_hook=_model_schema)
            except (TypeError, NameError):
                schema = {}
            definitions |= schema.pop("$defs", {})
            if isinstance(parameter.default, str | int | float | None):
                schema["default"] = _as_json(parameter.default)
            properties[parameter.name] = schema
        return {
            "type": "object",
            "properties": properties,
            "required": [parameter.name for parameter in named if parameter.default is _Kind.empty],
            **({"additionalProperties": False} if len(named) == len(own) else {}),
            **({"$defs": definitions} if definitions else {}),
        }


def _type_hints(function: Callable[..., Any]) -> dict[str, Any]:
    """Each annotation is resolved alone. One with a name that only a type checker knows stays text."""
    hints: dict[str, Any] = {}
    home = vars(inspect.getmodule(function) or builtins)  # for a class, which has no globals of its own
    namespace = getattr(inspect.unwrap(function), "__globals__", home)
    for name, annotation in getattr(function, "__annotations__", {}).items():
        try:
            alone = SimpleNamespace(__annotations__={name: annotation})
            hints |= typing.get_type_hints(alone, namespace, include_extras=True)
        except (NameError, AttributeError, TypeError):
            hints[name] = str(annotation)
    return hints


def _model_schema(kind: Any) -> JsonObject:
    """Pydantic models are known by their methods, so that pydantic need not be installed."""
    if not hasattr(kind, "model_json_schema"):
        raise TypeError(kind)
    schema: JsonObject = kind.model_json_schema()
    return {"type": "object"} if "$defs" in schema else schema


def _as_json(value: Any) -> Json:
    def other(part: Any) -> Json:
        return part.model_dump(mode="json", by_alias=True) if hasattr(part, "model_dump") else str(part)

    try:
        return jsontext.copy(msgspec.to_builtins(value, str_keys=True, enc_hook=other))
    except (TypeError, ValueError, RecursionError):
        return str(value)


def _as_type(data: Json, kind: Any) -> Any:
    """`data` as the annotated type; as it is where it does not fit."""

    def other(wanted: Any, part: Json) -> Any:
        if hasattr(wanted, "model_validate"):
            return wanted.model_validate(part)
        if issubclass(wanted, PurePath):
            return wanted(part)
        raise TypeError(wanted)

    try:
        return msgspec.convert(data, kind, str_keys=True, dec_hook=other)
    except (msgspec.ValidationError, TypeError, NameError):
        return data
