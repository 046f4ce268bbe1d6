"""Actions, observations, steps and episodes."""

from functools import cached_property
from typing import Any, Final, Literal, Self

import msgspec
from msgspec import Struct, field

from simlayer.core.error_replies import reads_as_error
from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, JsonObject, canonical
from simlayer.core.plugins import Registry

FORMAT: Final = 1
RECORDED_AT: Final = "recorded_at"  # in an episode's `extra`: when its first step was written
OUTDATED: Final = "outdated"  # in a step's `extra`: newer recordings contradict its reply


# Each item is a `Domain`. The registry is this low, since the readers of episodes check their domains' names.
DOMAINS: Final = Registry[Any](
    "domain",
    "simlayer.domains",
    {
        name: f"simlayer.domains.{name}.domain"
        for name in ("mcp", "http", "search", "terminal", "swe", "web", "android", "os")
    },
)

Source = Literal["real", "fault", "rule", "code", "sandbox", "recording", "model", "guess"]

# A tool is its MCP definition (`name`, `description`, `inputSchema`, ...), with `server` where there are several.
Tool = JsonObject


def checked_domain(name: str) -> str:
    """Returns `name`. Raises `InputError` unless a domain of that name is installed."""
    if name not in DOMAINS:
        raise InputError(DOMAINS.describe_unknown(name))
    return name


def qualified(name: str, server: str | None) -> str:
    """The name by which a world knows a tool: `server/name` if it has a server."""
    return f"{server}/{name}" if server else name


def tool_id(tool: Tool) -> str:
    return qualified(tool["name"], tool.get("server"))


class Action(Struct, frozen=True, dict=True):
    """One call by the agent."""

    tool: str
    arguments: JsonObject
    server: str | None = None

    @property
    def tool_id(self) -> str:
        return qualified(self.tool, self.server)

    @cached_property
    def key(self) -> str:
        """Equal for two actions exactly when they are the same call."""
        return f"{self.tool_id} {canonical(self.arguments)}"


class Observation(Struct, frozen=True, omit_defaults=True):
    """The reply to a call. An agent reads the first five fields listed here; the others are for you.

    Attributes:
        text: The reply's text blocks, joined by newlines.
        structured: MCP structured content.
        is_error: Whether the environment flagged the reply as an error.
        content: The MCP content blocks, when they are more than one plain text.
        error: A JSON-RPC error.
        source: The source that answered; `real` from a real environment.
        confidence: From 0 to 1. `simlayer score` shows how well it predicts a match.
        fault: The `kind` of the fault that fired, and whether the call was still `applied`.
        state_patch: A JSON Patch of what the call changed, from a recorder that can see the state.
    """

    text: str
    structured: Json = None
    is_error: bool = False
    source: Source = "real"
    confidence: float = 1.0
    content: list[JsonObject] | None = None
    error: JsonObject | None = None
    fault: JsonObject | None = None
    state_patch: Json = None

    def __str__(self) -> str:
        return self.text

    @property
    def failed(self) -> bool:
        """Whether the call was refused. Many environments say so only in the text."""
        return self.is_error or self.error is not None or reads_as_error(self.text)


class Step(Struct, frozen=True, omit_defaults=True):
    """An action and its observation, flat, as the episode format stores them."""

    tool: str
    arguments: JsonObject
    observation: str
    structured: Json = None
    is_error: bool = False
    server: str | None = None
    content: list[JsonObject] | None = None
    error: JsonObject | None = None
    source: Source = "real"
    confidence: float | None = None
    fault: JsonObject | None = None
    extra: JsonObject = field(default_factory=dict)  # fields that this version does not know
    state_patch: Json = None

    @classmethod
    def of(cls, action: Action, reply: Observation) -> Self:
        confidence = None if reply.source == "real" else reply.confidence
        return cls(
            action.tool,
            action.arguments,
            reply.text,
            reply.structured,
            reply.is_error,
            action.server,
            reply.content,
            reply.error,
            reply.source,
            confidence,
            reply.fault,
            state_patch=reply.state_patch,
        )

    @property
    def action(self) -> Action:
        return Action(self.tool, self.arguments, self.server)

    @property
    def performed(self) -> Action:
        """The call as it reached the environment; a fault may have let only part of it through."""
        return Action(self.tool, (self.fault or {}).get("arguments", self.arguments), self.server)

    @property
    def reply(self) -> Observation:
        confidence = 1.0 if self.confidence is None else self.confidence
        failed = self.is_error or self.error is not None
        rest = self.content, self.error, self.fault, self.state_patch
        return Observation(self.observation, self.structured, failed, self.source, confidence, *rest)

    @property
    def is_truth(self) -> bool:
        """Whether the real environment said this, undisturbed."""
        return self.source == "real" and self.fault is None

    @property
    def took_place(self) -> bool:
        """Whether the call reached the environment, even if a fault then changed its reply."""
        return self.fault is None or bool(self.fault.get("applied"))

    @classmethod
    def from_json(cls, data: Json) -> Self:
        """Raises `msgspec.ValidationError`."""
        return msgspec.convert(_gather_unknown(data, cls.__struct_fields__), cls)

    def to_json(self) -> JsonObject:
        return _spread_unknown(self)


class Episode(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """One run of an agent. A `state` of `None` means the world's own."""

    id: str
    domain: str
    task: str | None = None
    instruction: str | None = None
    tools: list[Tool] | None = None
    state: JsonObject | None = None
    initial_observation: str | None = None
    steps: list[Step]
    extra: JsonObject = field(default_factory=dict)

    @classmethod
    def from_json(cls, data: JsonObject) -> Self:
        """Raises `msgspec.ValidationError`."""
        row = _gather_unknown({k: v for k, v in data.items() if k != "format"}, cls.__struct_fields__)
        if isinstance(row.get("steps"), list):
            row["steps"] = [_gather_unknown(step, Step.__struct_fields__) for step in row["steps"]]
        try:
            episode = msgspec.convert(row, cls)
        except UnicodeEncodeError as error:
            raise msgspec.ValidationError(f"Invalid name {error.object!r}") from None
        for index, tool in enumerate(episode.tools or ()):
            if not isinstance(tool.get("name"), str):
                raise msgspec.ValidationError(f"Object missing required field `name` - at `$.tools[{index}]`")
        return episode

    def to_json(self) -> JsonObject:
        head = _spread_unknown(msgspec.structs.replace(self, steps=[]))
        del head["steps"]
        return {"format": FORMAT, **head, "steps": [step.to_json() for step in self.steps]}


def _gather_unknown(data: Json, fields: tuple[str, ...]) -> Any:
    if not isinstance(data, dict):
        return data
    known = {k: v for k, v in data.items() if k in fields and k != "extra"}
    if len(known) < len(data):
        known["extra"] = {k: v for k, v in data.items() if k not in known}
    return known


def _spread_unknown(record: Step | Episode) -> JsonObject:
    row: JsonObject = msgspec.to_builtins(record)
    extra: JsonObject = row.pop("extra", {})
    return row | extra
