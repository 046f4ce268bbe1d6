"""A simulation as JSON data: its changes against a world that is named by digest."""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct
from rpds import HashTrieMap, List

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Action, Observation
from simlayer.core.state import FrozenDict, apply_patch, diff
from simlayer.faults.plan import Plan
from simlayer.faults.turn import Account, Ledger
from simlayer.world.foreign_secrets import Pairing
from simlayer.world.moment import Disturbance, Moment, Past, Remembered, Setting
from simlayer.world.replay import origin_of

FORMAT = 1


class _Disturbance(Struct):
    accounts: list[Account]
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


def pack(world_digest: str, world_state: FrozenDict, setting: Setting, moment: Moment) -> JsonObject:
    snapshot = _Snapshot(
        format=FORMAT,
        world=world_digest,
        seed=setting.seed,
        strict=setting.strict,
        instruction=setting.instruction,
        initial_observation=setting.initial_observation,
        initial_state=diff(world_state, setting.initial_state),
        state=diff(setting.initial_state, moment.state),
        history=list(moment.history)[::-1],
        writes=list(moment.writes)[::-1],
        unexplained=list(moment.unexplained)[::-1],
        remembered=dict(sorted(moment.remembered.items())),
        successes=dict(sorted(moment.successes.items())),
        steps=moment.steps,
        clock=moment.clock,
        faults=setting.faults.data if setting.faults else [],
        disturbance=_packed(moment.disturbance, moment.state) if moment.disturbance else None,
        pairings=dict(sorted(moment.pairings.items())),
    )
    data: JsonObject = jsontext.copy(msgspec.to_builtins(snapshot))
    return data


def unpack(
    data: JsonObject,
    world_digest: str,
    world_state: FrozenDict,
    force: bool,
    plan_of: Callable[[list[Any]], Plan | None],
) -> tuple[Setting, Moment]:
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
    setting = Setting(
        seed=saved.seed,
        strict=saved.strict,
        instruction=saved.instruction,
        initial_observation=saved.initial_observation,
        initial_state=initial_state,
        origin=origin_of(initial_state, world_state),
        faults=plan,
    )
    moment = Moment(
        state=state,
        history=List(saved.history[::-1]),
        writes=List(saved.writes[::-1]),
        unexplained=List(saved.unexplained[::-1]),
        remembered=HashTrieMap(saved.remembered),
        successes=HashTrieMap(saved.successes),
        steps=saved.steps,
        clock=saved.clock,
        disturbance=disturbance,
        pairings=HashTrieMap(saved.pairings),
    )
    return setting, moment


def _packed(disturbance: Disturbance, state: FrozenDict) -> _Disturbance:
    return _Disturbance(
        list(disturbance.ledger.accounts),
        list(disturbance.ledger.fired),
        [(diff(state, past.state), past.writes, past.unexplained) for past in disturbance.pasts],
        [(step, *disturbance.truths[step]) for step in sorted(disturbance.truths)],
    )


def _unpacked(saved: _Disturbance, state: FrozenDict, entries: int) -> Disturbance:
    if len(saved.accounts) != entries or not all(0 <= index < entries for index, _ in saved.fired):
        raise ValueError("its fault counters are not those of its faults")
    return Disturbance(
        Ledger(tuple(saved.accounts), List(saved.fired)),
        tuple(Past(apply_patch(state, patch), writes, unexplained) for patch, writes, unexplained in saved.pasts),
        HashTrieMap({step: (action, reply) for step, action, reply in saved.truths}),
    )
