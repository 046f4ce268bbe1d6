"""pydantic 2, which checks a model in the official Python SDK, and a function's call in FastMCP."""

import re
from collections.abc import Iterator
from contextlib import suppress
from math import isfinite

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.validators.base import SHAPES, Issue, Path, Validator, not_null

_LATEST = "2.14"
_TRUTH = dict.fromkeys(("1", "on", "t", "true", "y", "yes"), True) | dict.fromkeys(
    ("0", "off", "f", "false", "n", "no"), False
)
_INTEGER = re.compile(r"([+-]?[0-9]+(?:_[0-9]+)*)(?:\.0+)?")
_TYPES = {  # the start of the error's code, and the type's name in the message
    "string": ("string", "string"),
    "integer": ("int", "integer"),
    "number": ("float", "number"),
    "boolean": ("bool", "boolean"),
    "array": ("list", "list"),
    "object": ("dict", "dictionary"),
}
_LABELS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}
_LIMITS = {
    "minimum": ("greater_than_equal", "Input should be greater than or equal to {n}"),
    "maximum": ("less_than_equal", "Input should be less than or equal to {n}"),
    "exclusiveMinimum": ("greater_than", "Input should be greater than {n}"),
    "exclusiveMaximum": ("less_than", "Input should be less than {n}"),
    "multipleOf": ("multiple_of", "Input should be a multiple of {n}"),
    "minLength": ("string_too_short", "String should have at least {n} character{s}"),
    "maxLength": ("string_too_long", "String should have at most {n} character{s}"),
    "pattern": ("string_pattern_mismatch", "String should match pattern '{n}'"),
    "minItems": ("too_short", "List should have at least {n} item{s} after validation, not {length}"),
    "maxItems": ("too_long", "List should have at most {n} item{s} after validation, not {length}"),
}
_DATES = {
    "date": ("date_from_datetime_parsing", "date or datetime"),
    "date-time": ("datetime_from_date_parsing", "datetime or date"),
}
_ORDER = (*SHAPES, "format", "multipleOf", "maximum", "exclusiveMaximum", *_LIMITS)


class Pydantic(Validator):
    """A model, as in the first version of the official SDK."""

    is_call = False
    shows_input = True

    @property
    def title(self) -> str:
        name = self.tool.rpartition("/")[2]
        return f"call[{name}]" if self.is_call else str(self.data.get("title", f"{name}Arguments"))

    def parse(self, arguments: Json) -> tuple[Json, list[Issue]]:
        """The official SDK first reads JSON that was sent as text, unless the parameter is a plain `str`."""
        if self.title.endswith("Arguments") and isinstance(arguments, dict):
            fields = self._checked.get("properties", {})
            sent = {
                name: jsontext.parsed(text)
                for name, text in arguments.items()
                if isinstance(text, str) and name in fields and not self.takes_text(self.resolved(fields[name]))
            }
            arguments = arguments | {name: v for name, v in sent.items() if v is None or isinstance(v, list | dict)}
        return super().parse(arguments)

    def read(self, value: Json, schema: Json, path: Path) -> tuple[Json, list[Issue]]:
        taken, issues = super().read(value, schema, path)
        return taken, self.reported(issues, self.resolved(schema), path) if issues else issues

    def takes_text(self, schema: JsonObject) -> bool:
        return schema.get("type") == "string" and not schema.keys() & {"enum", "const"}

    def reported(self, issues: list[Issue], schema: JsonObject, path: Path) -> list[Issue]:
        """Nothing more is said of a list that is too long, and a short one is measured only if its items fit."""
        if issues[0][:2] == ("maxItems", path):
            return issues[:1]
        return [issue for issue in issues if issue[:2] != ("minItems", path)] or issues

    def read_union(
        self, value: Json, schema: JsonObject, options: list[JsonObject], path: Path
    ) -> tuple[Json, list[Issue]]:
        others = not_null(options)
        if value is None and others != options:
            return None, []
        return (
            self.read(value, others[0], path) if len(others) == 1 else super().read_union(value, schema, others, path)
        )

    def converted(self, value: Json, schema: JsonObject) -> Json:
        if "enum" in schema or "const" in schema:
            return value
        match schema.get("type"), value:
            case "integer", str() if digits := _INTEGER.fullmatch(value.strip()):
                return int(digits[1])
            case "integer", bool() | float() if float(value).is_integer():
                return int(value)
            case "number", str() | bool():
                with suppress(ValueError):
                    return float(value) if isfinite(float(value)) else value
            case "boolean", str():
                return _TRUTH.get(value.lower(), value)
            case "boolean", 0 | 1:
                return bool(value)
        return value

    def broken(self, value: Json, schema: JsonObject) -> list[str]:
        found = super().broken(value, schema)
        if schema.get("format") in _DATES and isinstance(value, str) and not re.match(r"[\d+.-]", value):
            found.append("format")
        return sorted(found, key=_ORDER.index)[:1]

    def drops_unknown_keys(self, schema: JsonObject, path: Path) -> bool:
        return "additionalProperties" not in schema

    def message(self, issues: list[Issue]) -> tuple[str, bool]:
        errors = list(self._errors(issues))
        lines = [f"{len(errors)} validation error{'s' * (len(errors) > 1)} for {self.title}"]
        for issue in errors:
            code, text = self._error(issue)
            value = jsontext.copy(issue.value)
            shown = f", input_value={_shortened(repr(value))}, input_type={type(value).__name__}" * self.shows_input
            lines += [
                ".".join(f"`{part}`" if "." in str(part) else str(part) for part in issue.path),
                f"  {text} [type={code}{shown}]",
                f"    For further information visit https://errors.pydantic.dev/{self.version or _LATEST}/v/{code}",
            ]
        return "\n".join(lines), all(map(self._is_sure, issues))

    def _errors(self, issues: list[Issue]) -> Iterator[Issue]:
        """A union has an error for each option, under the option's name."""
        for issue in issues:
            if not issue.branches:
                yield issue
            for option, found in issue.branches:
                label, depth = _LABELS.get(option.get("type", "")) or option.get("title", ""), len(issue.path)
                yield from (e._replace(path=(*issue.path, label, *e.path[depth:])) for e in self._errors(found))

    def _is_sure(self, issue: Issue) -> bool:
        """Without titles, an `Enum` looks like a `Literal` and a model has no name. A format is a type of its own."""
        if issue.branches:
            return all(option.keys() == {"type"} and option["type"] in _LABELS for option, _ in issue.branches)
        if issue.keyword == "type" and issue.schema.keys() & {"format", "uniqueItems", "prefixItems"}:
            return False
        needs_title = issue.keyword == "enum" or (issue.keyword == "type" and "properties" in issue.schema)
        return not (self.is_call and needs_title)

    def _error(self, issue: Issue) -> tuple[str, str]:
        expected, value, is_argument = issue.expected, issue.value, self.is_call and len(issue.path) == 1
        match issue.keyword:
            case "required":
                return (
                    ("missing_argument", "Missing required argument") if is_argument else ("missing", "Field required")
                )
            case "additionalProperties" if is_argument:
                return "unexpected_keyword_argument", "Unexpected keyword argument"
            case "additionalProperties":
                return "extra_forbidden", "Extra inputs are not permitted"
            case "enum" | "const":
                *first, last = map(repr, expected if issue.keyword == "enum" else [expected])
                is_enum = any(self.resolved(d).get("enum") == expected for d in self.data.get("$defs", {}).values())
                options = f"{', '.join(first)} or {last}" if first else last
                return "enum" if is_enum else "literal_error", f"Input should be {options}"
            case "type":
                return _type_error(issue)
            case "format":
                code, name = _DATES[expected]
                reason = "input is too short" if len(value.encode()) < 10 else "invalid character in year"
                return code, f"Input should be a valid {name}, {reason}"
        code, text = _LIMITS[issue.keyword]
        limit = int(expected) if isinstance(expected, float) and expected.is_integer() else expected
        return code, text.format(n=limit, s="s" * (limit != 1), length=len(value) if isinstance(value, list) else 0)


class PydanticSdk2(Pydantic):
    """As in version 2 of the official SDK, whose messages do not repeat what was sent."""

    shows_input = False

    def takes_text(self, schema: JsonObject) -> bool:
        options = self.options(schema) or [schema]
        are_scalars = all(option.get("type") in (*_LABELS, "null") for option in options)
        return are_scalars and any(map(super().takes_text, options))

    def reported(self, issues: list[Issue], schema: JsonObject, path: Path) -> list[Issue]:
        """A list or a dictionary is read only as far as its first bad item, unless it is inside a model."""
        inner = [issue for issue in issues if issue.path != path]
        is_collection = schema.get("type") in ("array", "object") and "properties" not in schema
        if inner and is_collection and all(isinstance(part, int) for part in path[1:]):
            item = inner[0].path[len(path)]
            if isinstance(item, str) or item < schema.get("maxItems", item + 1):
                return [issue for issue in inner if issue.path[len(path)] == item]
        return super().reported(issues, schema, path)


class PydanticFastMcp(Pydantic):
    """A function's call, as in FastMCP. It takes no unknown argument, whether or not the schema says so."""

    is_call = True

    def read(self, value: Json, schema: Json, path: Path) -> tuple[Json, list[Issue]]:
        return super().read(value, schema if path else {"additionalProperties": False} | schema, path)


def _type_error(issue: Issue) -> tuple[str, str]:
    code, name = _TYPES.get(str(issue.expected), ("none", "None"))
    text = f"Input should be a valid {name}"
    match code, issue.value:
        case "dict", _ if "properties" in issue.schema:
            return "model_type", f"{text} or instance of {issue.schema.get('title', 'Model')}"
        case "int", float():
            return "int_from_float", f"{text}, got a number with a fractional part"
        case "int" | "float", str():
            return f"{code}_parsing", f"{text}, unable to parse string as {'an' if code == 'int' else 'a'} {name}"
        case "bool", str() | int():
            return "bool_parsing", f"{text}, unable to interpret input"
    return f"{code}_type", text


def _shortened(text: str) -> str:
    data = text.encode()
    return text if len(data) <= 50 else f"{data[:25].decode(errors='ignore')}...{data[-24:].decode(errors='ignore')}"
