"""Python's `jsonschema`, which the official SDK's low-level server uses. It reports only its best match."""

from simlayer.core.jsontext import Json
from simlayer.core.validators.base import Issue, Path, Validator, holds, unknown_keys

_OF_AN_OBJECT = ("required", "additionalProperties")
_MESSAGES = {
    "enum": "{value!r} is not one of {expected!r}",
    "const": "{expected!r} was expected",
    "minimum": "{value!r} is less than the minimum of {expected!r}",
    "maximum": "{value!r} is greater than the maximum of {expected!r}",
    "exclusiveMinimum": "{value!r} is less than or equal to the minimum of {expected!r}",
    "exclusiveMaximum": "{value!r} is greater than or equal to the maximum of {expected!r}",
    "multipleOf": "{value!r} is not a multiple of {expected}",
    "pattern": "{value!r} does not match {expected!r}",
    "anyOf": "{value!r} is not valid under any of the given schemas",
}


class JsonSchema(Validator):
    def read(self, value: Json, schema: Json, path: Path) -> tuple[Json, list[Issue]]:
        """Missing and unknown keys come in the order in which the schema states them."""
        schema = self.resolved(schema)

        def position(issue: Issue) -> tuple[int, int]:
            if issue.keyword not in _OF_AN_OBJECT or issue.path[:-1] != path or issue.keyword not in schema:
                return -1, 0
            among_required = schema["required"].index(issue.path[-1]) if issue.keyword == "required" else 0
            return list(schema).index(issue.keyword), among_required

        return value, sorted(super().read(value, schema, path)[1], key=position)

    def message(self, issues: list[Issue]) -> tuple[str, bool]:
        best = max(issues, key=_relevance)
        while best.branches:
            issues = sorted((issue for _, found in best.branches for issue in found), key=_relevance)
            if len(issues) > 1 and _relevance(issues[0]) == _relevance(issues[1]):
                break
            best = issues[0]
        return _text(best, issues), True


def _relevance(issue: Issue) -> tuple[Json, ...]:
    """The library's own order. Of equals, it takes the first."""
    is_of_object = issue.keyword in _OF_AN_OBJECT
    path = issue.path[:-1] if is_of_object else issue.path
    has_its_type = is_of_object or ("type" in issue.schema and holds("type", issue.schema["type"], issue.value))
    return -len(path), [(isinstance(part, str), part) for part in path], issue.keyword != "anyOf", not has_its_type


def _text(issue: Issue, issues: list[Issue]) -> str:
    value, expected = issue.value, issue.expected
    match issue.keyword:
        case "required":
            return f"{issue.path[-1]!r} is a required property"
        case "additionalProperties":
            keys = sorted(unknown_keys(issue, issues))
            verb = "was" if len(keys) == 1 else "were"
            return f"Additional properties are not allowed ({repr(keys)[1:-1]} {verb} unexpected)"
        case "type":
            return f"{value!r} is not of type {repr(expected).strip('[]')}"
        case "minLength" | "minItems":
            return f"{value!r} {'should be non-empty' if expected == 1 else 'is too short'}"
        case "maxLength" | "maxItems":
            return f"{value!r} {'is expected to be empty' if expected == 0 else 'is too long'}"
    return _MESSAGES[issue.keyword].format(value=value, expected=expected)
