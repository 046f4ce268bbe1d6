"""What faults know of the environment that they disturb."""

from collections.abc import Callable, Iterable
from functools import cached_property

from simlayer.core.jsontext import Json
from simlayer.core.records import Action, Observation, Tool, tool_id
from simlayer.core.schemas import Schema

# Words an error as the environment would, from the error mode's name, the call, the plain message and its seconds.
Wording = Callable[[str, Action, str, float], Observation]


class Target:
    """A tool."""

    def __init__(self, definition: Tool, writes: bool) -> None:
        self.definition, self.writes = definition, writes
        self.name: str = definition["name"]
        self.server: str | None = definition.get("server")
        self.id = tool_id(definition)

    @cached_property
    def parameters(self) -> dict[str, Json]:
        fields = (self.definition.get("inputSchema") or {}).get("properties")
        return fields if isinstance(fields, dict) else {}

    @cached_property
    def inputs(self) -> Schema:
        return Schema(self.definition.get("inputSchema") or {}, f"the inputSchema of {self.id}")

    @cached_property
    def outputs(self) -> Schema | None:
        schema = self.definition.get("outputSchema")
        return Schema(schema, f"the outputSchema of {self.id}") if schema else None

    def accepts(self, structured: Json) -> bool:
        """Whether a successful reply may carry this structured content."""
        return self.outputs is None or self.outputs.problem(structured) is None


class Stage:
    """In a `simulated` environment a call can be taken back, and asked of an earlier state."""

    def __init__(
        self, targets: Iterable[Target], wording: Wording, *, simulated: bool, failures_write: bool = False
    ) -> None:
        self.targets = {target.id: target for target in targets}
        self.wording, self.simulated, self.failures_write = wording, simulated, failures_write

    def find(self, action: Action) -> Target | None:
        """By `server/name`, or by a bare name that only one server has."""
        if (target := self.targets.get(action.tool_id)) is not None or action.server:
            return target
        named = [target for target in self.targets.values() if target.name == action.tool]
        return named[0] if len(named) == 1 else None
