"""A simulation as JSON data: its changes against a world that is named by digest."""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct
from rpds import HashTrieMap, List

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject
from simlayer.core.overlay import flatten
from simlayer.core.records import Action, Observation
from simlayer.core.state import FrozenDict, apply_patch, diff
from simlayer.faults.injector import FaultCounter, FaultCounters
from simlayer.faults.plan import FaultPlan
from simlayer.world.foreign_secrets import Pairing
from simlayer.world.recordings import origin_before, origin_of
from simlayer.world.sim_state import EpisodeConfig, FaultState, Past, Remembered, SimState
from simlayer.world.writes import Writes

FORMAT = 1


class _Disturbance(Struct):
    accounts: list[FaultCounter]
    fired: list[tuple[int, int]]
    pasts: list[tuple[list[Any], int, int]]  # each state as a JSON Patch on the present one
    truths: list[tuple[int, Action, Observation]]


class _Snapshot(Struct, kw_only=True, omit_defaults=True):
    format: int
    world: str
    seed: int
    strict: bool
    instruction: str | None
    initial_observation: str | None
    initial_state: list[Any]  # a JSON Patch on the world's state
    state: list[Any]  # a JSON Patch on the initial state
    history: list[tuple[Action, Observation]]
    writes: list[Action]
    unexplained: list[Action]
    remembered: dict[str, Remembered]
    successes: dict[str, int]
    steps: int
    clock: float
    faults: list[Any] = []
    disturbance: _Disturbance | None = None
    pairings: dict[str, Pairing] = {}
    unsure: list[Action] = []
    origin: str | None = None  # where the initial state does not tell it


def pack(world_digest: str, world_state: FrozenDict, config: EpisodeConfig, sim_state: SimState) -> JsonObject:
    snapshot = _Snapshot(
        format=FORMAT,
        world=world_digest,
        seed=config.seed,
        strict=config.strict,
        instruction=config.instruction,
        initial_observation=config.initial_observation,
        initial_state=diff(world_state, config.initial_state),
        state=diff(config.initial_state, sim_state.state),
        history=list(sim_state.history)[::-1],
        writes=list(sim_state.writes)[::-1],
        unexplained=list(sim_state.unexplained)[::-1],
        remembered=dict(sorted(sim_state.remembered.items())),
        successes=dict(sorted(sim_state.successes.items())),
        steps=sim_state.steps,
        clock=sim_state.clock,
        faults=config.faults.data if config.faults else [],
        disturbance=_packed(sim_state.faults, sim_state.state) if sim_state.faults else None,
        pairings=dict(sorted(sim_state.pairings.items())),
        unsure=list(sim_state.unsure)[::-1],
        origin=config.origin if config.origin.startswith(origin_before("")) else None,
    )
    data: JsonObject = jsontext.copy(msgspec.to_builtins(snapshot))
    return data


def unpack(
    data: JsonObject,
    world_digest: str,
    world_state: FrozenDict,
    force: bool,
    plan_of: Callable[[list[Any]], FaultPlan | None],
) -> tuple[EpisodeConfig, SimState]:
    if not isinstance(data, dict) or "format" not in data:
        raise InputError("not a snapshot: pass what `Simulation.snapshot()` returned")
    if data["format"] != FORMAT:
        raise InputError(f"snapshot format {data['format']!r} is not supported; this simlayer reads format {FORMAT}")
    if data.get("world") != world_digest and not force:
        raise InputError(
            f"the snapshot is of another world ({data.get('world')}, not {world_digest}); "
            "pass force=True to apply its changes to this one"
        )
    try:
        saved = msgspec.convert(jsontext.copy(data), _Snapshot)
        initial_state = apply_patch(world_state, saved.initial_state)
        state = apply_patch(initial_state, saved.state)
        plan = plan_of(saved.faults)
        disturbance = _unpacked(saved.disturbance, state, len(saved.faults)) if saved.disturbance else None
    except (InputError, msgspec.ValidationError, ValueError, TypeError) as error:
        raise InputError(f"the snapshot is damaged, or does not fit this world: {error}") from None
    config = EpisodeConfig(
        seed=saved.seed,
        strict=saved.strict,
        instruction=saved.instruction,
        initial_observation=saved.initial_observation,
        initial_state=initial_state,
        origin=saved.origin or origin_of(initial_state, world_state),
        faults=plan,
    )
    sim_state = SimState(
        raw_state=state,
        history=List(saved.history[::-1]),
        writes=Writes.of(saved.writes),
        unexplained=Writes.of(saved.unexplained),
        remembered=HashTrieMap(saved.remembered),
        successes=saved.successes,
        steps=saved.steps,
        clock=saved.clock,
        faults=disturbance,
        pairings=HashTrieMap(saved.pairings),
        unsure=Writes.of(saved.unsure),
    )
    return config, sim_state


def _packed(disturbance: FaultState, state: FrozenDict) -> _Disturbance:
    return _Disturbance(
        list(disturbance.counters.accounts),
        list(disturbance.counters.fired),
        [(diff(state, flatten(past.state)), past.writes, past.unexplained) for past in disturbance.pasts],
        [(step, *disturbance.truths[step]) for step in sorted(disturbance.truths)],
    )


def _unpacked(saved: _Disturbance, state: FrozenDict, entries: int) -> FaultState:
    if len(saved.accounts) != entries or not all(0 <= index < entries for index, _ in saved.fired):
        raise ValueError("its fault counters are not those of its faults")
    return FaultState(
        FaultCounters(tuple(saved.accounts), List(saved.fired)),
        tuple(Past(apply_patch(state, patch), writes, unexplained) for patch, writes, unexplained in saved.pasts),
        HashTrieMap({step: (action, reply) for step, action, reply in saved.truths}),
    )
