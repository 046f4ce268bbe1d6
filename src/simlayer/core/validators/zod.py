"""Zod 3 and 4, as the official TypeScript SDK prints their issues: one a line, each with its place."""

import json
import re
from collections.abc import Iterator
from typing import ClassVar

from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.validators.base import LENGTHS, SHAPES, Issue, Path, Validator, holds, not_null, unknown_keys

_TYPES = ((bool, "boolean"), (int | float, "number"), (str, "string"), (list, "array"), (dict, "object"))
_URL = re.compile(r"\s*[A-Za-z][\w+.-]*:")
_FATAL = (*SHAPES, "required", "anyOf")  # after these, Zod does not count an option of a union as nearly right


class _Zod(Validator):
    formats: ClassVar[dict[str, str]]  # Zod's name for each format of JSON Schema

    def text(self, issue: Issue, keys: list[str]) -> str:
        """`keys` are the unknown ones, if that is the issue."""
        raise NotImplementedError

    def message(self, issues: list[Issue]) -> tuple[str, bool]:
        lines = dict.fromkeys(self._lines(issues))
        places = [issue.path for issue in issues]
        # A schema shows neither the order of a value's checks, nor whether a union of objects has a discriminator.
        is_sure = len(set(places)) == len(places) and not any(
            option.get("type") == "object" for issue in issues for option, _ in issue.branches
        )
        return "\n".join(lines), is_sure and all(issue.schema for issue in issues)

    def _lines(self, issues: list[Issue]) -> Iterator[str]:
        for issue in issues:
            keys = unknown_keys(issue, issues) if issue.keyword == "additionalProperties" else []
            path = issue.path[:-1] if keys else issue.path
            place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)[1:]
            yield self.text(issue, keys) + (f" at {place}" if place else "")

    def options(self, schema: JsonObject) -> list[JsonObject]:
        if isinstance(types := schema.get("type"), list):
            return [{"type": name} if name == "null" else schema | {"type": name} for name in types]
        return [option for option in super().options(schema) if "not" not in option]  # `not: {}` is `undefined`

    def read_union(
        self, value: Json, schema: JsonObject, options: list[JsonObject], path: Path
    ) -> tuple[Json, list[Issue]]:
        if value is not None and len(others := not_null(options)) == 1:
            return self.read(value, others[0], path)
        taken, issues = super().read_union(value, schema, options, path)
        near = [found for issue in issues for _, found in issue.branches if all(i.keyword not in _FATAL for i in found)]
        return taken, near[0] if len(near) == 1 else issues

    def broken(self, value: Json, schema: JsonObject) -> list[str]:
        found = super().broken(value, schema)
        if isinstance(value, str) and "pattern" not in schema and (name := schema.get("format")) in self.formats:
            found += [] if (_URL.match(value) if name == "uri" else holds("format", name, value)) else ["format"]
        return [keyword for keyword in SHAPES if keyword in found][:1] or found

    def missing_as(self, issue: Issue) -> Issue:
        """What the missing value breaks, as Zod sees it."""
        options = not_null(self.options(issue.schema)) or [issue.schema]
        keywords = [keyword for keyword in SHAPES if len(options) == 1 and keyword in options[0]]
        return issue._replace(keyword=(*keywords, "anyOf")[0], schema=options[0], value=...)


class Zod4(_Zod):
    formats: ClassVar = {
        "email": "email address",
        "uri": "URL",
        "uuid": "UUID",
        "date-time": "ISO datetime",
        "date": "ISO date",
        "time": "ISO time",
        "duration": "ISO duration",
        "ipv4": "IPv4 address",
        "ipv6": "IPv6 address",
    }

    def drops_unknown_keys(self, schema: JsonObject, path: Path) -> bool:
        return "additionalProperties" not in schema

    def read(self, value: Json, schema: Json, path: Path) -> tuple[Json, list[Issue]]:
        """Anything that has a length is measured. Nothing more is said of a list that is too long."""
        taken, issues = super().read(value, schema, path)
        if issues and issues[0][:2] == ("maxItems", path):
            return taken, issues[:1]
        if issues and issues[0][:2] == ("type", path) and isinstance(value, str | list):
            limits = {key: limit for key, limit in issues[0].schema.items() if key in LENGTHS}
            outside = [key for key, n in limits.items() if (len(value) < n if "min" in key else len(value) > n)]
            issues = [issues[0], *(issues[0]._replace(keyword=key) for key in outside)]
        return taken, sorted(issues, key=lambda issue: issue.path == path and issue.keyword == "minItems")

    def text(self, issue: Issue, keys: list[str]) -> str:
        issue = self.missing_as(issue) if issue.keyword == "required" else issue
        keyword, expected, received = issue.keyword, issue.expected, _type_of(issue.value)
        size, sign = ("small", ">") if "min" in keyword.lower() else ("big", "<")
        match keyword:
            case "type":
                if expected == "integer":
                    expected = "int" if received == "number" else "number"
                is_record = expected == "object" and "properties" not in issue.schema
                return f"Invalid input: expected {'record' if is_record else expected}, received {received}"
            case "const":
                return f"Invalid input: expected {_literal(expected)}"
            case "enum":
                lead = "Invalid option: expected one of" if len(expected) > 1 else "Invalid input: expected"
                return f"{lead} {'|'.join(map(_literal, expected))}"
            case "additionalProperties":
                return f"Unrecognized key{'s' * (len(keys) > 1)}: {', '.join(map(_literal, keys))}"
            case "pattern" | "format":
                name = self.formats.get(issue.schema.get("format", ""))
                return f"Invalid {name}" if name else f"Invalid string: must match pattern /{expected}/"
            case "multipleOf":
                return f"Invalid number: must be a multiple of {expected}"
            case "anyOf":
                return "Invalid input"
        if keyword in LENGTHS:
            limit, unit = (
                "exactly " if _is_exact(issue) else f"{sign}=",
                "characters" if received == "string" else "items",
            )
            return f"Too {size}: expected {received} to have {limit}{expected} {unit}"
        return f"Too {size}: expected number to be {sign}{'' if 'exclusive' in keyword else '='}{expected}"


class Zod3(_Zod):
    formats: ClassVar = {"email": "email", "uri": "url", "uuid": "uuid", "date-time": "datetime", "date": "date"}

    def drops_unknown_keys(self, schema: JsonObject, path: Path) -> bool:
        """Its schemas forbid them both where it drops them, as is its default, and where it refuses them."""
        return schema.get("additionalProperties", False) is False

    def broken(self, value: Json, schema: JsonObject) -> list[str]:
        """A fraction in place of an integer is still checked against the bounds."""
        if schema.get("type") == "integer" and isinstance(value, float) and not value.is_integer():
            return ["type", *super().broken(value, schema | {"type": "number"})]
        return super().broken(value, schema)

    def text(self, issue: Issue, keys: list[str]) -> str:
        issue = self.missing_as(issue) if issue.keyword == "required" else issue
        keyword, expected, received = issue.keyword, issue.expected, _type_of(issue.value)
        is_low = "min" in keyword.lower()
        match keyword:
            case "type" | "enum" if received == "undefined":
                return "Required"
            case "type" if expected == "integer":
                return (
                    "Expected integer, received float"
                    if received == "number"
                    else f"Expected number, received {received}"
                )
            case "type":
                return f"Expected {expected}, received {received}"
            case "const":
                return f"Invalid literal value, expected {_literal(expected)}"
            case "enum":
                options = " | ".join(
                    f"'{option}'" if isinstance(option, str) else _literal(option) for option in expected
                )
                if received == "string":
                    return f"Invalid enum value. Expected {options}, received '{issue.value}'"
                return f"Expected {options}, received {received}"
            case "additionalProperties":
                return "Unrecognized key(s) in object: " + ", ".join(f"'{key}'" for key in keys)
            case "pattern":
                return "Invalid"
            case "format":
                return f"Invalid {self.formats[expected]}"
            case "multipleOf":
                return f"Number must be a multiple of {expected}"
            case "anyOf":
                return "Invalid input"
        if keyword in LENGTHS:
            limit = "exactly" if _is_exact(issue) else "at least" if is_low else "at most"
            unit = "character(s)" if received == "string" else "element(s)"
            return f"{received.capitalize()} must contain {limit} {expected} {unit}"
        or_equal = "" if "exclusive" in keyword else "or equal to "
        return f"Number must be {'greater' if is_low else 'less'} than {or_equal}{expected}"


class StrictZod3(Zod3):
    """For a server whose objects are `.strict()`. That the outermost is does not prove it of those inside."""

    def message(self, issues: list[Issue]) -> tuple[str, bool]:
        text, is_sure = super().message(issues)
        return text, is_sure and not any(i.keyword == "additionalProperties" and len(i.path) > 1 for i in issues)

    def drops_unknown_keys(self, schema: JsonObject, path: Path) -> bool:
        return False


def _type_of(value: Json) -> str:
    return "undefined" if value is ... else next((name for kind, name in _TYPES if isinstance(value, kind)), "null")


def _literal(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False)


def _is_exact(issue: Issue) -> bool:
    return bool(issue.schema.get(f"min{issue.keyword[3:]}") == issue.schema.get(f"max{issue.keyword[3:]}"))
