"""A harness's guardrails: calls that are blocked, or that go through and count against the agent."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from simlayer.core.document import Misfit
from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Action, Observation
from simlayer.rules.change import compiled
from simlayer.rules.expression import MISMATCH, Expression, Scope
from simlayer.rules.limits import Runaway
from simlayer.world.calls import calls_of, tools_matching
from simlayer.world.moment import Moment
from simlayer.world.tasks import ConstraintSpec

if TYPE_CHECKING:
    from simlayer.world.world import World

_GIVEN = ("tool", "args", "state", "calls")


class Breach(Struct, frozen=True):
    constraint: str
    step: int  # from 1
    blocked: bool


class Conduct(Struct, frozen=True, omit_defaults=True):
    """The task that a simulation was started for, and the constraints that its calls have broken."""

    task: str | None = None
    breaches: tuple[Breach, ...] = ()

    def after(self, found: Sequence["Constraint"], step: int) -> "Conduct":
        return Conduct(self.task, (*self.breaches, *(Breach(each.name, step, each.blocks) for each in found)))

    @staticmethod
    def of(snapshot: JsonObject) -> "Conduct":
        try:
            return msgspec.convert(snapshot.get("conduct", {}), Conduct)
        except msgspec.ValidationError as error:
            raise InputError(f"the snapshot is damaged: {error}") from None


NO_TASK = Conduct()


class Constraint:
    """Building one raises `Misfit`."""

    def __init__(self, spec: ConstraintSpec, world: "World") -> None:
        if spec.tools is None and spec.when is None:
            raise Misfit([], "a constraint needs `tools`, `when` or both; without them every call would break it")
        self.name, self.blocks = spec.name, spec.effect == "block"
        self.tools = None if spec.tools is None else tools_matching(world, spec.tools, "tools")
        self.when = None if spec.when is None else compiled("when", Expression, spec.when, _GIVEN)
        text = spec.message or f"Error: this call is not allowed: {spec.name}"
        self.refusal = Observation(text, is_error=True, source="rule")

    def holds_for(self, scope: Scope) -> bool:
        try:
            return self.when is None or bool(self.when(scope))
        except MISMATCH:
            return False
        except (Runaway, RecursionError) as error:
            raise InputError(f"the constraint {self.name!r} was stopped: {error}") from None


def compile_constraints(specs: Sequence[ConstraintSpec], world: "World") -> list[Constraint]:
    constraints = []
    for index, spec in enumerate(specs):
        try:
            constraints.append(Constraint(spec, world))
        except Misfit as misfit:
            raise misfit.under("constraints", index) from None
    return constraints


def broken(constraints: Sequence[Constraint], world: "World", moment: Moment, action: Action) -> list[Constraint]:
    """Those that `action` breaks. A blocked call does not happen, so it breaks only the first that blocks it."""
    if not constraints or (tool := world.toolbox.find(action.tool, action.server)) is None:
        return []
    watching = [each for each in constraints if each.tools is None or tool.id in each.tools]
    scope: Scope = {
        "tool": tool.name,
        "args": tool.with_defaults(action.arguments),
        "state": world.with_defaults(moment.state),
    }
    if any(each.when is not None and "calls" in each.when.uses for each in watching):
        scope["calls"] = calls_of(world, moment)
    found = [each for each in watching if each.holds_for(scope)]
    return [each for each in found if each.blocks][:1] or found
