"""Trying calls in a world, and seeing what they change."""

from collections.abc import Iterator
from functools import cached_property

from msgspec import UNSET, Struct

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Action, Observation
from simlayer.core.state import ABSENT, get_in, leaves
from simlayer.world.changes import FILE_DOMAINS, Change, between, outcome
from simlayer.world.dependence import is_key_name
from simlayer.world.simulation import Simulation
from simlayer.world.world import World

_LARGEST_STATE = 30_000  # bytes of a state that each task may carry a copy of
_LEAST_ACCURACY = 0.5


class Move(Struct, frozen=True):
    """A call that worked, and whose whole effect the world knows."""

    call: Action
    reply: Observation
    before: JsonObject  # the outcome so far
    changes: list[Change]
    after: Simulation
    is_aside: bool  # it changed the state but not the outcome, as `cd` does


class Stage:
    """A world, with what is worked out about it once."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.is_shell = world.domain in FILE_DOMAINS

    @cached_property
    def unreliable(self) -> frozenset[str]:
        """Writing tools whose rules got most recordings wrong. A task built on one would teach the mistake."""
        learned = ((rule, rule.learned) for rule in self.world.spec.rules if rule.change and not rule.written())
        poor = (rule for rule, seen in learned if seen and seen.support and seen.accuracy < _LEAST_ACCURACY)
        return frozenset(self.world.toolbox.require(rule.tool).id for rule in poor)

    @cached_property
    def overviews(self) -> list[Action]:
        """The reads that need no arguments."""
        entries, writers = self.world.toolbox.entries.values(), self.world.dependencies.writers
        readers = [tool for tool in entries if tool.id not in writers and tool.id in self.world.rules]
        return [Action(tool.name, {}, tool.server) for tool in readers if tool.inputs.problem({}) is None]

    @cached_property
    def _own_state_is_small(self) -> bool:
        return len(jsontext.dumps(self.world.state)) <= _LARGEST_STATE

    def copyable(self, state: JsonObject | None) -> JsonObject | None:
        """The state to vary, where `None` is the world's own; `None` if that is too large to copy into each task."""
        return state if state is not None else self.world.state if self._own_state_is_small else None

    def start(self, state: JsonObject | None, observation: str | None = None, seed: int = 0) -> Simulation:
        return self.world.start(seed=seed, state=state, initial_observation=observation, faults=[])

    def outcome(self, sim: Simulation) -> JsonObject:
        return outcome(self.world, self.world.with_defaults(sim._moment.state))

    def attempt(self, sim: Simulation, call: Action) -> Move | None:
        """`sim` does not change."""
        if call.tool_id in self.unreliable:
            return None
        after = sim.fork()
        try:
            reply = after.step(call.tool, call.arguments, server=call.server)
        except InputError:  # a rule ran past its limits
            return None
        if reply.failed or reply.source == "guess" or after._moment.unexplained:
            return None
        before, same = self.outcome(sim), after._moment.state is sim._moment.state
        changes = [] if same else list(between(before, self.outcome(after)))
        return Move(call, reply, before, changes, after, self.is_shell and not changes and after.state != sim.state)


def fields(value: Json) -> Iterator[tuple[str, Json]]:
    """Each scalar inside `value`, with the name of the nearest field around it."""
    for path, leaf in leaves(value):
        yield next((key for key in reversed(path) if isinstance(key, str)), ""), leaf


def minted(change: Change, before: Json, arguments: Json) -> set[str]:
    """The ids that the environment gave to a new record, as text."""
    given = [str(value) for name, value in fields(arguments) if isinstance(value, str) or is_key_name(name)]
    is_new = change.to is not UNSET and get_in(before, change.at) is ABSENT
    record = change.to if is_new else change.gains
    found = [change.at[-1]] if is_new and any(map(str.isdigit, change.at[-1])) else []
    found += [str(record["id"])] if isinstance(record, dict) and "id" in record else []
    return {name for name in found if not any(name == text or name in text.split("/") for text in given)}
