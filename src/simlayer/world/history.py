"""Letting go of the oldest steps, so that an episode which never ends does not fill the memory."""

from itertools import islice
from typing import TypeVar

from msgspec.structs import replace
from rpds import HashTrieMap, List

from simlayer.world.sim_state import EpisodeConfig, FaultState, Past, SimState
from simlayer.world.writes import Writes

T = TypeVar("T")

_NO_ORIGIN = "forgotten"


def truncate(
    config: EpisodeConfig, sim_state: SimState, kept: int, *, whole_history: bool
) -> tuple[EpisodeConfig, SimState]:
    """The state stays. Once a write is forgotten, no recording that depends on the state is known to hold."""
    writes, unexplained = (max(len(each) - kept, 0) for each in (sim_state.writes, sim_state.unexplained))
    history = sim_state.history if whole_history else _newest(sim_state.history, kept)
    recent = {action.key for action, _ in islice(history, kept)} if len(sim_state.remembered) > kept else None
    remembered = {
        key: replace(answer, writes=answer.writes - writes)
        for key, answer in sim_state.remembered.items()
        if answer.writes >= writes and (recent is None or key in recent)
    }
    if (fault_state := sim_state.faults) is not None:
        fault_state = FaultState(
            replace(fault_state.counters, fired=_newest(fault_state.counters.fired, kept)),
            tuple(
                Past(p.state, max(p.writes - writes, 0), max(p.unexplained - unexplained, 0)) for p in fault_state.pasts
            ),
            HashTrieMap(
                {at: truth for at, truth in fault_state.truths.items() if at >= sim_state.steps - len(history)}
            ),
        )
    return replace(config, origin=_NO_ORIGIN) if writes else config, replace(
        sim_state,
        history=history,
        writes=_newest_writes(sim_state.writes, kept),
        unexplained=_newest_writes(sim_state.unexplained, kept),
        unsure=_newest_writes(sim_state.unsure, kept),
        remembered=HashTrieMap(remembered),
        faults=fault_state,
    )


def _newest(items: "List[T]", count: int) -> "List[T]":
    return items if len(items) <= count else List(list(islice(items, count)))


def _newest_writes(writes: Writes, count: int) -> Writes:
    return writes if len(writes) <= count else Writes.of(list(islice(writes, count))[::-1])
