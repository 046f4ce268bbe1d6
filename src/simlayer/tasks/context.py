"""What a check is given, and what it returns."""

from collections.abc import Callable

from msgspec import Struct

from simlayer.core.records import Action, Observation
from simlayer.rules.expression import Scope
from simlayer.world.sim_state import EpisodeConfig, SimState

# Whether the check passed (`None` if that cannot be known), why not, and from a graded check its score.
Finding = tuple[bool | None, str] | tuple[bool, str, float]
RESTS_ON = "rests on "  # begins the detail of a check that passed, but on something unsure


class CheckContext(Struct):
    """A finished episode."""

    scope: Scope
    unexplained: list[Action]
    read: Callable[[Action], Observation]  # a call on the final state, with no fault or constraint
    prompt: str = ""
    unfinished: bool = False  # if so, `changes` and `writes` fail only on what was not asked for
    played: tuple[EpisodeConfig, SimState] | None = None  # of a simulation, so that its steps can be played again


class Exchange(Struct, frozen=True):
    """A question that the agent put to the user."""

    question: str
    reply: str
    after: int  # how many calls came before it
