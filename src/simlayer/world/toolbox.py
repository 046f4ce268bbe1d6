"""A world's tools: finding the one that a call names, and checking the call and the reply against its schemas."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.errors import suggest
from simlayer.core.http import Routes, http_reply, is_route
from simlayer.core.http.replies import status_of
from simlayer.core.jsontext import NOT_JSON, Json, JsonObject
from simlayer.core.records import Action, Observation, Tool, qualified
from simlayer.core.schemas import Schema, Signature
from simlayer.core.validators import VALIDATORS, Issue, Validator
from simlayer.faults.wording import mode_names, status_for
from simlayer.rules.change import compiled
from simlayer.rules.expression import MISMATCH
from simlayer.rules.functions import as_text
from simlayer.rules.template import compile_template
from simlayer.storage.document import SpecError
from simlayer.world.spec import UNVERIFIED, ErrorMode

DEFAULT_ERRORS = {
    "unknown_tool": ErrorMode(text="Error: unknown tool ${tool}"),
    "bad_arguments": ErrorMode(text="Error: invalid arguments for tool ${tool}: ${problem}"),
}
_VARIABLES = ("tool", "args", "problem", "seconds", "kind", "status")
PROBLEM_VARIABLES = ("tool", "args", "field", "value", "expected")


class ToolEntry(Signature):
    """One tool of a world. `refusing` is the `bad_arguments` mode of its server."""

    def __init__(self, definition: Tool, refusing: ErrorMode = DEFAULT_ERRORS["bad_arguments"]) -> None:
        super().__init__(definition)
        self.refusing = refusing

    @cached_property
    def validator(self) -> Validator:
        library = VALIDATORS[self.refusing.validator] if self.refusing.validator else Validator
        return library(self.definition.get("inputSchema") or {}, self.id, self.refusing.version)

    @cached_property
    def inputs(self) -> Schema:
        return self.validator if self.refusing.validator else super().inputs

    @cached_property
    def default_arguments(self) -> JsonObject:
        fields = self.inputs.data.get("properties")
        declared = fields.items() if isinstance(fields, dict) else ()
        return {name: field["default"] for name, field in declared if isinstance(field, dict) and "default" in field}

    @property
    def is_inferred(self) -> bool:
        """Whether it is as `learn` writes a tool that was called, and that no list declares."""
        keywords = self.definition.get("inputSchema") or {}
        return self.definition.get("description") == "" and keywords.keys() <= {"type", "properties", "required"}

    def named(self, action: Action) -> Action:
        """The action under this tool's own name and server, however the caller spelled them."""
        if action.tool == self.name and action.server == self.server:
            return action
        return Action(self.name, action.arguments, self.server)

    def with_defaults(self, arguments: JsonObject) -> JsonObject:
        """The arguments as the tool gets them."""
        if self.refusing.validator:
            arguments = self.validator.parse(arguments)[0]
        if not self.default_arguments:
            return arguments
        return arguments | {name: value for name, value in self.default_arguments.items() if name not in arguments}

    def structure(self, text: str, examples: Iterable[Observation] = ()) -> Json:
        """Structured content that goes with `text` and fits the output schema; `None` if there is none.

        Servers often wrap their text in an object. `examples` are replies that show how this one does.
        """
        if self.outputs is None:
            return None
        return next((c for c in self._structures(text, examples) if self.outputs.problem(c) is None), None)

    def _structures(self, text: str, examples: Iterable[Observation]) -> Iterator[Json]:
        value = jsontext.parsed(text)
        for example in examples:
            if isinstance(example.structured, dict):
                shown = jsontext.parsed(example.text)
                for name, part in example.structured.items():
                    if part == example.text:
                        yield example.structured | {name: text}
                    elif part == shown and value is not NOT_JSON:
                        yield example.structured | {name: value}
        if value is not NOT_JSON:
            yield value
        fields = self.outputs.data.get("properties", {}) if self.outputs else {}
        if len(fields) == 1:
            yield from ({name: part} for name in fields for part in (value, text) if part is not NOT_JSON)


class Toolbox:
    """Building one raises `SpecError`."""

    def __init__(self, tools: Sequence[Tool], errors: Mapping[str, ErrorMode]) -> None:
        self.entries: dict[str, ToolEntry] = {}
        modes = DEFAULT_ERRORS | dict(errors)
        for index, definition in enumerate(tools):
            if problem := tool_problem(definition):
                raise SpecError(["tools", index], problem)
            entry = ToolEntry(
                definition, modes.get(qualified("bad_arguments", definition.get("server")), modes["bad_arguments"])
            )
            if self.entries.setdefault(entry.id, entry) is not entry:
                raise SpecError(["tools", index], f"the tool {entry.id!r} is declared twice")
        counts = Counter(entry.name for entry in self.entries.values())
        self._by_name = {e.name: e for e in self.entries.values() if counts[e.name] == 1} | self.entries
        self.routes = Routes(tools)
        self._errors, self._problems = {}, {}
        for kind, mode in modes.items():
            try:
                self._errors[kind] = mode, compiled("text", compile_template, mode.text, _VARIABLES)
                for text in mode.problems.values():
                    self._problems[text] = compiled("problems", compile_template, text, PROBLEM_VARIABLES)
            except SpecError as spec_error:
                raise spec_error.under("errors", kind) from None

    def find(self, name: str, server: str | None = None) -> ToolEntry | None:
        """By `server/name`, or by a bare name that only one server has."""
        return self._by_name.get(qualified(name, server))

    def require(self, name: str, *place: str | int) -> ToolEntry:
        """The tool that `world.yaml` names at `place`."""
        if entry := self.find(name):
            return entry
        raise SpecError(place, f"no tool is called {name!r}; {suggest(name, self.entries)}")

    def error(self, kind: str, action: Action, problem: str = "") -> Observation:
        """The environment's answer to a call that it cannot take."""
        if is_route(action.tool):
            problem = problem or f"The simulation has no route {action.tool}"
        if worded := self.worded(kind, action, problem):
            return worded
        if is_route(action.tool):
            return replace(http_reply(status_for(kind), {"message": problem}), source="rule")
        return Observation(f"Error: {problem or kind}", None, True, "rule")

    def worded(self, kind: str, action: Action, problem: str, seconds: float = 0) -> Observation | None:
        """The error in the first mode that fits: `route/kind`, `server/kind`, `kind`, `server/default` or `default`."""
        whole = int(seconds) if seconds == int(seconds) else seconds
        given = (action.tool, action.arguments, problem, whole, kind, status_for(kind))
        names = [f"{action.tool}/{kind}"] * is_route(action.tool) + [*mode_names(kind, action.server)]
        for mode, template in (self._errors[name] for name in names if name in self._errors):
            try:
                text = as_text(template(dict(zip(_VARIABLES, given, strict=True))))
            except MISMATCH:
                continue
            if self.routes and is_route(action.tool) != bool(status_of(text)):
                continue  # a world may have both routes and other tools, and a mode words only one sort
            return _reply(mode, text)
        return None

    def in_own_words(self, tool: ToolEntry, action: Action, issue: Issue) -> Observation | None:
        """The refusal by the server's template for this kind of problem, if it has one."""
        if text := next((text for keyword, text in tool.refusing.problems.items() if keyword == issue.keyword), None):
            with suppress(*MISMATCH):
                return _reply(tool.refusing, as_text(self._problems[text](problem_scope(action, issue))))
        return None


def problem_scope(action: Action, issue: Issue) -> JsonObject:
    """The variables of a template in `problems`."""
    given = (action.tool, action.arguments, ".".join(map(str, issue.path)), issue.value, issue.expected)
    return dict(zip(PROBLEM_VARIABLES, given, strict=True))


def _reply(mode: ErrorMode, text: str) -> Observation:
    error = None if mode.code is None else {"code": mode.code, "message": text}
    is_error, confidence = mode.is_error or error is not None, UNVERIFIED if mode.unverified else 1.0
    return Observation(text, is_error=is_error, source="rule", confidence=confidence, error=error)


def tool_problem(definition: Json) -> str | None:
    if not isinstance(definition, dict) or not isinstance(definition.get("name"), str) or not definition["name"]:
        return "a tool needs a `name`"
    for key, kind in (("inputSchema", dict), ("outputSchema", dict), ("annotations", dict), ("server", str)):
        if definition.get(key) is not None and not isinstance(definition[key], kind):
            return f"`{key}` of {definition['name']} must be {'an object' if kind is dict else 'text'}"
    return None
