"""A harness's guardrails: calls that are blocked, or that go through and count against the agent."""

import ast
import logging
from collections.abc import Sequence, ValuesView
from copy import copy

from msgspec import Struct

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, JsonObject, as_record
from simlayer.core.overlay import flatten
from simlayer.core.records import Action, Observation
from simlayer.rules.change import compiled
from simlayer.rules.expression import MISMATCH, Expression, Scope, split_path
from simlayer.rules.limits import LimitExceeded
from simlayer.storage.document import SpecError
from simlayer.tasks.calls import calls_of, tools_matching
from simlayer.tasks.changes import unknown_effect
from simlayer.tasks.expectations import parts_of
from simlayer.tasks.field_names import refuse_misspelled
from simlayer.tasks.guessed import first_guess, rests_on_a_guess
from simlayer.world.call import rule_state
from simlayer.world.definition import WorldDefinition
from simlayer.world.sim_state import SimState
from simlayer.world.task_spec import ConstraintSpec
from simlayer.world.toolbox import ToolEntry

log = logging.getLogger(__name__)

_GIVEN = ("tool", "args", "state", "calls")


class Violation(Struct, frozen=True, omit_defaults=True):
    constraint: str
    step: int  # from 1
    blocked: bool
    doubt: str = ""  # why it is not known whether the call broke it


class _SavedViolations(Struct, omit_defaults=True):
    """The key `conduct` of a snapshot."""

    task: str | None = None
    breaches: tuple[Violation, ...] = ()


def saved_violations(task_id: str | None, violations: Sequence[Violation]) -> JsonObject:
    """What a snapshot holds of a simulation's task and of the constraints that it has broken."""
    saved = jsontext.copy(_SavedViolations(task_id, tuple(violations)))
    return {"conduct": saved} if saved else {}


def read_violations(snapshot: JsonObject) -> tuple[str | None, tuple[Violation, ...]]:
    """The inverse of `saved_violations`."""
    saved = as_record(snapshot.get("conduct", {}), _SavedViolations, "the snapshot is damaged")
    return saved.task, saved.breaches


class Constraint:
    """A compiled guardrail. Raises `SpecError` for a place in its spec."""

    def __init__(self, spec: ConstraintSpec, world: WorldDefinition, task: Json = None) -> None:
        if spec.tools is None and spec.when is None:
            raise SpecError([], "a constraint needs `tools`, `when` or both; without them every call would break it")
        self.name, self.blocks = spec.name, spec.effect == "block"
        self.tools = None if spec.tools is None else tools_matching(world, spec.tools, "tools")
        self.when = None if spec.when is None else compiled("when", Expression, spec.when, _GIVEN)
        if self.when is not None:
            refuse_misspelled("when", self.when, world, task, plain=True)
        self._parts = [] if self.when is None else parts_of(self.when, ast.Or)
        self.doubt = ""  # set on a copy, for a call that may have broken it
        self._warned = False
        text = spec.message or f"Error: this call is not allowed: {spec.name}"
        self.refusal = Observation(text, is_error=True, source="rule")

    def broken_by(self, scope: Scope, tool: ToolEntry, sim_state: SimState) -> "Constraint | None":
        """This constraint if the call breaks it, a copy with a `doubt` if it may, and else `None`."""
        if self.when is None:
            return self
        try:
            found = [_holds(part, scope, tool) for part in self._parts]
            guessed = not self.blocks and rests_on_a_guess(self.when, scope)
        except (LimitExceeded, RecursionError) as error:
            raise InputError(f"the constraint {self.name!r} was stopped: {error}") from None
        if guessed:
            return self._in_doubt(first_guess(enumerate(scope["calls"], 1)))
        if True in found:
            return self
        if spec_error := next((each for each in found if isinstance(each, str)), None):
            if not self._warned:
                self._warned = True
                log.warning("the constraint %r counts against a call of %s: %s", self.name, tool.id, spec_error)
            return self if self.blocks else self._in_doubt(spec_error)
        if not self.blocks and "state" in self.when.uses and sim_state.unexplained:
            return self._in_doubt(unknown_effect(list(sim_state.unexplained)))
        return None

    def _in_doubt(self, doubt: str) -> "Constraint":
        doubted = copy(self)
        doubted.doubt = doubt
        return doubted


def _holds(when: Expression, scope: Scope, tool: ToolEntry) -> bool | str:
    """Its truth, or else why it does not fit the data. An optional argument that was left out is null."""
    omitted = [name for name in tool.parameters if name not in scope["args"]]
    try:
        return bool(when(scope | {"args": scope["args"] | dict.fromkeys(omitted)}))
    except MISMATCH as error:
        lookups = [node for node in ast.walk(when.tree) if isinstance(node, ast.Subscript)]
        if isinstance(error, KeyError):
            named = [node for node in lookups if getattr(node.slice, "value", None) == error.args[0]]
            if not named or any(_may_be_absent(node, scope) for node in named):
                return False
            return f"its `when` finds no {error}; write get(RECORD, {error}) for a field that may be absent"
        paths = [path for node in lookups if (path := split_path(node)) and path[0] == "args"]
        if any(getattr(keys[0], "value", None) in omitted for _, keys in paths):
            return False  # as in `args.amount > 100`, with no amount
        if type(error) is LookupError:
            return False  # `find` has no such record
        return f"its `when` does not fit the data: {error}"


def _may_be_absent(lookup: ast.Subscript, scope: Scope) -> bool:
    """Whether it asks for an argument that this call lacks, or for a field that other records of its kind have."""
    if (path := split_path(lookup)) is None:
        return False
    places = [flatten(scope.get(path[0]))]
    for key in path[1]:
        if isinstance(key, ast.Constant):
            places = [place[key.value] for place in places if isinstance(place, dict) and key.value in place]
        else:
            containers = [place.values() if isinstance(place, dict) else place for place in places]
            places = [item for items in containers if isinstance(items, list | ValuesView) for item in items]
    is_in_a_record = not all(isinstance(key, ast.Constant) for key in path[1])
    return not places if path[0] == "args" else path[0] == "state" and is_in_a_record and bool(places)


def compile_constraints(specs: Sequence[ConstraintSpec], world: WorldDefinition, task: Json = None) -> list[Constraint]:
    """`task` is as for `compile_check`."""
    constraints = []
    for index, spec in enumerate(specs):
        try:
            constraints.append(Constraint(spec, world, task))
        except SpecError as spec_error:
            raise spec_error.under("constraints", index) from None
    return constraints


def broken(
    constraints: Sequence[Constraint], world: WorldDefinition, sim_state: SimState, action: Action
) -> list[Constraint]:
    """Those that `action` breaks. A blocked call does not happen, so it breaks only the first that blocks it."""
    if not constraints or (tool := world.toolbox.find(action.tool, action.server)) is None:
        return []
    watching = [each for each in constraints if each.tools is None or tool.id in each.tools]
    scope: Scope = {
        "tool": tool.name,
        "args": tool.with_defaults(action.arguments),
        "state": rule_state(world, sim_state),
    }
    if any(each.when is not None and "calls" in each.when.uses for each in watching):
        scope["calls"] = calls_of(world, sim_state)
    found = [found for each in watching if (found := each.broken_by(scope, tool, sim_state))]
    return [each for each in found if each.blocks][:1] or found
