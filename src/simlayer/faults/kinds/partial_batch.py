from typing import Annotated, ClassVar

from msgspec import Meta
from msgspec.structs import replace

from simlayer.core.errors import suggest
from simlayer.faults.context import Target
from simlayer.faults.fault import Acting, FaultCall, FaultEffect
from simlayer.faults.kinds import register_fault
from simlayer.faults.kinds.error import Failure
from simlayer.storage.document import SpecError


@register_fault("partial_batch")
class PartialBatch(Failure, frozen=True, kw_only=True):
    """Only the first items of a list argument are applied. An error says how many, unless it is `silent`."""

    argument: str | None = None
    keep: Annotated[int, Meta(ge=1)] | None = None
    silent: bool = False

    alters: ClassVar[bool] = True

    def check(self, targets: list[Target]) -> None:
        known = {name for target in targets if self.selects(target) for name in target.parameters}
        if self.argument is not None and known and self.argument not in known:
            raise SpecError(["argument"], f"no matching tool takes {self.argument!r}; {suggest(self.argument, known)}")

    def act(self, call: FaultCall) -> Acting:
        if call.continues or not (call.target.writes or self.tools) or (name := self._batch(call)) is None:
            return None
        arguments, items = call.action.arguments, call.action.arguments[name]
        kept = self.keep or 1 + int(call.random("keep") * (len(items) - 1))
        part = replace(call.action, arguments=arguments | {name: items[:kept]})
        if kept >= len(items) or call.target.inputs.problem(arguments) or call.target.inputs.problem(part.arguments):
            return None
        reply = (yield from call.ask(part)).reply
        if reply.failed or self.silent:
            return FaultEffect(reply, part)
        problem = f"The batch was interrupted: only the first {kept} of {len(items)} items went through"
        return FaultEffect(self.error(call, "partial_batch", problem), part)

    def _batch(self, call: FaultCall) -> str | None:
        """The argument that holds the items: records before plain values, then the longest."""
        lists = {
            name: (isinstance(value[0], dict), len(value))
            for name, value in call.action.arguments.items()
            if isinstance(value, list) and len(value) > 1 and self.argument in (None, name)
        }
        return max(sorted(lists), key=lists.__getitem__, default=None)
