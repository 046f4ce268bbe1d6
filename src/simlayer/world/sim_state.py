"""All that a simulation is at one point in its episode.

The records are immutable, and a step makes a new `SimState` that shares what did not change. So a fork is a second
reference, a prediction is a step whose result is dropped, and a step that raises has changed nothing.
"""

from collections.abc import Mapping

from msgspec import Struct
from rpds import HashTrieMap, List

from simlayer.core.overlay import State, flatten
from simlayer.core.records import Action, Observation
from simlayer.core.state import FrozenDict
from simlayer.faults.injector import FaultCounters
from simlayer.faults.plan import FaultPlan
from simlayer.world.foreign_secrets import Pairings
from simlayer.world.writes import NO_WRITES, Writes


class EpisodeConfig(Struct, frozen=True, kw_only=True):
    """What is fixed when a simulation starts."""

    seed: int
    strict: bool
    instruction: str | None
    initial_observation: str | None
    initial_state: FrozenDict
    origin: str  # names the initial state, so that recordings made from another one are not replayed
    faults: FaultPlan | None = None


class Remembered(Struct, frozen=True):
    """The last answer to a call that no rule can work out again."""

    reply: Observation
    writes: int  # how many writes came before it
    repeats: int  # how many times in a row the call was made


class Past(Struct, frozen=True):
    """How things stood before a write."""

    state: State
    writes: int  # the lengths that the `SimState`'s lists had then
    unexplained: int


class FaultState(Struct, frozen=True):
    """What faults add to a `SimState`."""

    counters: FaultCounters
    pasts: tuple[Past, ...] = ()  # newest first, and kept only for a fault that looks back
    truths: "HashTrieMap[int, tuple[Action, Observation]]" = HashTrieMap()  # what happened at a faulted step


class SimState(Struct, frozen=True):
    """A simulation's state, history and counters. The lists are newest first."""

    raw_state: State  # as rules read and write it; all else reads `state`
    history: "List[tuple[Action, Observation]]" = List()
    writes: Writes = NO_WRITES
    unexplained: Writes = NO_WRITES  # the writes whose effect is not in `state`
    remembered: "HashTrieMap[str, Remembered]" = HashTrieMap()  # by `Action.key`, or an engine's key
    successes: Mapping[str, int] = {}  # calls that did not fail, by tool
    steps: int = 0
    clock: float = 0.0  # simulated seconds since the start
    faults: FaultState | None = None
    pairings: Pairings = HashTrieMap()  # of the agent's secrets with placeholders that another key made
    unsure: Writes = NO_WRITES  # the calls of writing tools that were answered with less than `doubt.SURE`

    @property
    def state(self) -> FrozenDict:
        """The state as JSON. The first reading after a write to a wide container copies that container."""
        state: FrozenDict = flatten(self.raw_state)
        return state


class Outcome(Struct):
    """A source's answer to a call."""

    reply: Observation
    raw_state: State
    explained: bool  # whether `state` holds all that the call changed
    remember: str | None = None  # the key under which to remember the reply
    contradicts: bool = False  # it is real, and shows the state to be wrong in a way that could not be repaired
    wrote: bool | None = None  # an engine knows; otherwise the tool and the reply tell
    now: float | None = None  # the time that a real reply shows the call to have had, in seconds since 1970

    @property
    def state(self) -> FrozenDict:
        """The state after the call, as JSON."""
        state: FrozenDict = flatten(self.raw_state)
        return state
