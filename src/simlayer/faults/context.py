"""What faults know of the environment that they disturb."""

from collections.abc import Callable, Iterable

from simlayer.core.jsontext import Json
from simlayer.core.records import Action, Observation, Tool
from simlayer.core.schemas import Signature

# Words an error as the environment would, from the error mode's name, the call, the plain message and its seconds.
Wording = Callable[[str, Action, str, float], Observation]


class Target(Signature):
    """A tool, and whether it changes the state."""

    def __init__(self, definition: Tool, writes: bool) -> None:
        super().__init__(definition)
        self.writes = writes

    def accepts(self, structured: Json) -> bool:
        """Whether a successful reply may carry this structured content."""
        return self.outputs is None or self.outputs.problem(structured) is None


class FaultContext:
    """An environment's tools and its wording of errors. If it is `simulated`, a call can be taken back."""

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
