"""One Python function as a tool: its definition, and its calls and results as JSON and back."""

import inspect
from collections.abc import Callable, Sequence
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin, is_typeddict

import msgspec

from simlayer.adapters.functions.exceptions import Exceptions
from simlayer.adapters.functions.injected import is_context, is_injected
from simlayer.adapters.functions.values import as_json, as_type, convert, type_hints, whole_part
from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import NOT_JSON, Json, JsonObject
from simlayer.core.records import Observation, Tool
from simlayer.core.schemas import Schema

_Kind = inspect.Parameter


class Function:
    """`shown` has the `name` and `description`, and perhaps the `inputSchema`, that a framework's tool gives it."""

    def __init__(
        self,
        function: Callable[..., Any],
        read_only: bool = False,
        raises: Sequence[type[Exception]] = (),
        shown: Tool | None = None,
    ) -> None:
        self.call, self._shown = function, shown or {}
        self.name: str = self._shown.get("name") or getattr(function, "__name__", "")
        if not callable(function) or not (shown or self.name.isidentifier()):
            raise InputError(f"a tool must be a function with a name, or a framework's tool, not {function!r}")
        self._exceptions = Exceptions(function, raises)
        self.is_async = inspect.iscoroutinefunction(function)
        self._signature = inspect.signature(function)
        self._parameters = self._signature.parameters
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise InputError(f"{self.name} is a generator; a tool must return its whole result")
        if any(parameter.kind is _Kind.VAR_POSITIONAL for parameter in self._parameters.values()):
            raise InputError(f"{self.name} takes *args; a tool's arguments need names")
        self._read_only = read_only
        hints = type_hints(function)
        self._types = {name: hint for name, hint in hints.items() if not isinstance(hint, str)}
        self._injected = {name for name, p in self._parameters.items() if is_injected(p, hints.get(name))}
        self._define()

    def _define(self) -> None:
        self.definition: Tool = {
            "name": self.name,
            "description": inspect.getdoc(self.call) or "",
            "inputSchema": self._input_schema(),
            **({"annotations": {"readOnlyHint": True}} if self._read_only else {}),
            **self._shown,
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
        return {name: as_json(value) for name, value in named.items() if name not in self._injected}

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
        values = {name: as_type(value, self._types.get(name, Any)) for name, value in arguments.items()}
        first = [values.pop(p.name, p.default) for p in self._parameters.values() if p.kind is _Kind.POSITIONAL_ONLY]
        return self.call(*first, **values)

    def returned(self, value: Any) -> Observation:
        data = as_json(value)
        if not isinstance(data, str):
            return Observation(jsontext.dumps(data).decode())
        # Text that reads as JSON is quoted, unless the annotation will say that it is text.
        ambiguous = self._types.get("return") is not str and _read(data) is not NOT_JSON
        return Observation(jsontext.dumps(data).decode() if ambiguous else data)

    def raised(self, error: Exception) -> Observation:
        return Observation(self._exceptions.describe(error), is_error=True)

    def outcome(self, reply: Observation) -> Any:
        """Return or raise what the function did when it gave `reply`."""
        if reply.is_error:
            raise self._exceptions.rebuild(reply.text)
        kind = self._types.get("return", Any)
        data = NOT_JSON if kind is str else _read(reply.text)
        if isinstance(data, dict) and jsontext.parsed(reply.text) is NOT_JSON:  # any of its fields may be lost
            raise self._exceptions.rebuild("502 Bad Gateway: the reply cannot be read: it is cut short")
        data = reply.text if data is NOT_JSON else data
        try:
            return convert(data, kind)
        except ValueError as error:
            # A function may break its own annotation. `test` hides sources, so there only a broken shape shows a fault.
            suspect = reply.source == "real" and (isinstance(data, dict | list) or data == "")
            if (reply.source == "fault" or suspect) and not reply.failed and not _may_hold(kind, data):
                raise self._exceptions.rebuild(f"502 Bad Gateway: the reply cannot be read: {error}") from None
            return data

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
                schema["default"] = as_json(parameter.default)
            properties[parameter.name] = schema
        return {
            "type": "object",
            "properties": properties,
            "required": [parameter.name for parameter in named if parameter.default is _Kind.empty],
            **({"additionalProperties": False} if len(named) == len(own) else {}),
            **({"$defs": definitions} if definitions else {}),
        }


def _read(text: str) -> Json:
    data = jsontext.parsed(text)
    return whole_part(text) if data is NOT_JSON and text.startswith(("[", "{")) else data


def _may_hold(kind: Any, data: Json) -> bool:
    """Whether the data has the containers that the annotation names. Python checks no more of a plain value."""
    origin, parts = get_origin(kind) or kind, get_args(kind)
    if origin in (Union, UnionType, Annotated):
        return any(_may_hold(part, data) for part in parts[: 1 if origin is Annotated else None])
    if is_typeddict(kind) or kind is Any:
        return kind is Any or isinstance(data, dict)
    if not isinstance(origin, type) or not isinstance(data, origin):
        return False
    items = data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()
    return not parts or all(_may_hold(parts[-1], item) for item in items if isinstance(item, dict))


def _model_schema(kind: Any) -> JsonObject:
    """Pydantic models are known by their methods, so that pydantic need not be installed."""
    if not hasattr(kind, "model_json_schema"):
        raise TypeError(kind)
    schema: JsonObject = kind.model_json_schema()
    return {"type": "object"} if "$defs" in schema else schema
