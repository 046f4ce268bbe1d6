"""The writes that the world answered without being sure, and without guessing. A pass may rest on one."""

from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

from msgspec.structs import replace

from simlayer.core.records import Action
from simlayer.tasks.context import CheckContext
from simlayer.world.definition import WorldDefinition
from simlayer.world.doubt import SURE
from simlayer.world.sim_state import SimState

_EVEN_ODDS: Final = 0.5


class UnsureWrite(NamedTuple):
    """`is_open` if its tool was recorded, and the world still gives this call no more than even odds.

    A tool that was never recorded is drafted or written, and its confidence says nothing about the call.
    """

    step: int  # from 1
    action: Action
    confidence: float
    is_open: bool

    def __str__(self) -> str:
        return f"{self.action.tool_id} in step {self.step}, of which the world is unsure ({self.confidence:.2g})"


def as_guesses(writes: Sequence[UnsureWrite], ending: CheckContext) -> CheckContext:
    """The same ending, had the world only guessed these writes."""
    calls = list(ending.scope["calls"])
    for write in writes:
        calls[write.step - 1] = calls[write.step - 1] | {"guessed": True, "explained": False}
    unexplained = [*ending.unexplained, *(write.action for write in writes)]
    return replace(ending, scope=ending.scope | {"calls": calls}, unexplained=unexplained)


def unsure_writes(world: WorldDefinition, sim_state: SimState, ending: CheckContext) -> Iterator[UnsureWrite]:
    """Refusals count too: the real environment may have carried the call out."""
    unsure, built_in = {action.key for action in sim_state.unsure}, world.built_in.tools if world.built_in else ()
    history, truths = list(sim_state.history)[::-1], dict(sim_state.faults.truths.items() if sim_state.faults else ())
    for at, (call, shown) in enumerate(zip(ending.scope["calls"], history, strict=True)):
        action, reply = truths.get(sim_state.steps - len(history) + at, shown)
        if call["writes"] and not call["guessed"] and action.key in unsure and reply.confidence < SURE:
            is_recorded = action.tool_id in world.recordings.by_tool and action.tool_id not in built_in
            is_open = is_recorded and reply.source in ("rule", "code") and reply.confidence <= _EVEN_ODDS
            yield UnsureWrite(at + 1, action, reply.confidence, is_open)
