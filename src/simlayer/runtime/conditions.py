"""The conditions that an agent is tested or trained under: clean, one kind of fault, a profile, or a file."""

import os
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any

from msgspec import Struct

from simlayer.core import jsontext
from simlayer.core.errors import InputError, suggest
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Step
from simlayer.domains import domain
from simlayer.faults.kinds import with_kinds
from simlayer.faults.plan import FaultConfig, decode_json_list
from simlayer.runtime.world import World

CLEAN = "clean"
DEFAULT_KINDS = ("error", "timeout", "rate_limit", "lost_reply", "partial_batch", "paginate")

# These describe how an environment is, and not one mishap, so they hold for every call.
_EVERY_CALL = ("paginate", "latency", "read_only", "disk_full", "no_network")
_WRITES = {"lost_reply": True, "partial_batch": True, "stale": False, "empty": False}
_EARLY_CALLS = (0, 0, 1, 2)  # where a fault is aimed in a task that has no solution to show its calls
_PLACES = 64


class FaultScenario(Struct, frozen=True):
    """A named list of faults: a column of a test's table, or a choice in a curriculum."""

    name: str
    faults: list[JsonObject]
    aimed: bool = False  # whether its one entry is to hit one call, which `schedule` chooses

    def schedule(self, world: World, clean: Sequence[Step] | None, trial: int, trials: int) -> list[JsonObject]:
        """The faults of a trial, from 0. The trials spread an aimed fault over the calls of the `clean` run."""
        if not self.aimed:
            return self.faults
        if clean is None:
            return [self.faults[0] | {"at": [trial + 1]}]
        entry, writers = self.faults[0], world.dependencies.writers
        known = (step for step in clean if step.action.tool_id in world.toolbox.entries)
        counted = [step for step in known if entry.get("writes") in (None, step.action.tool_id in writers)]
        free = [(n, step) for n, step in enumerate(counted, 1) if step.fault is None]  # of the task's own faults
        places = [n for n, step in free if entry["kind"] != "partial_batch" or _is_batch(step)] or [1]
        chosen = trial % len(places) if len(places) <= trials else (2 * trial + 1) * len(places) // (2 * trials)
        return [entry | {"at": [places[chosen]]}]


def column_of(world: World, faults: Any) -> FaultScenario:
    """`condition_of` for `simlayer test`, whose agents can wait: no number of hasty retries gets past `rate_limit`."""
    condition = condition_of(world, faults)
    if condition.aimed and condition.name == "rate_limit":
        # A call takes one simulated second, so a wait of one would be over by the next call.
        return FaultScenario(condition.name, [condition.faults[0] | {"retry_after": 2, "restart_on_retry": True}], True)
    return condition


def conditions_of(world: World, named: Sequence[str] | None) -> list[FaultScenario]:
    """Return a test's columns, clean first. By default: the kinds that can act here, and the world's own faults."""
    if named is None:
        batches = any(_takes_list(world, name) for name in world.dependencies.writers)
        unfit = {"lost_reply": not world.dependencies.writers, "partial_batch": not batches}
        named = [*(kind for kind in DEFAULT_KINDS if not unfit.get(kind)), *world.spec.fault_profiles]
        own = [FaultScenario("world", world.spec.faults)] if world.spec.faults else []
    else:
        named, own = split_names(named), []
    conditions = {CLEAN: FaultScenario(CLEAN, [])}
    for condition in [*(column_of(world, text) for text in named), *own]:
        if condition.faults and conditions.setdefault(condition.name, condition) != condition:
            raise InputError(f"two different lists of faults are called {condition.name!r}; rename one")
    return list(conditions.values())


def split_names(named: Sequence[str]) -> list[str]:
    """Split options at commas, except in a file's name or a JSON list."""
    whole = [text for text in named if os.path.lexists(text) or text.lstrip().startswith("[")]
    return [part.strip() for text in named for part in ([text] if text in whole else text.split(","))]


def condition_of(world: World, faults: Any) -> FaultScenario:
    """Parse a kind's name, or what `World.start` takes as faults. Raises `InputError`."""
    if faults == CLEAN:
        return FaultScenario(CLEAN, [])
    faults = decode_json_list(faults)
    names = split_names([faults]) if isinstance(faults, str) and faults not in world.fault_profiles else faults
    if isinstance(names, list) and len(names) > 1 and all(isinstance(name, str) for name in names):
        raise InputError(
            f"give one kind of fault or one profile here, not {', '.join(names)}; to mix kinds, give a list such as "
            '[{"kind": "error", "rate": 0.2}, {"kind": "lost_reply", "rate": 0.2}]'
        )
    if isinstance(faults, str) and faults not in world.fault_profiles:
        kinds = with_kinds(domain(world.domain).faults)
        if kinds.get(faults):  # a broken plug-in raises here
            entry = {"kind": faults} | ({"writes": _WRITES[faults]} if faults in _WRITES else {})
            try:
                world.start(faults=[entry])
            except InputError as error:
                raise InputError(f"{faults} needs options, so write it in a file of faults ({error})") from None
            return FaultScenario(faults, [entry], aimed=faults not in _EVERY_CALL)
        if not os.path.lexists(faults) and not Path(faults).suffix:
            known = [*kinds, *world.fault_profiles]
            raise InputError(f"no kind of fault, profile or file is called {faults!r}; {suggest(faults, known)}")
    world.start(faults=faults)
    entries = FaultConfig(faults, world.fault_profiles).data
    return FaultScenario(label_of(faults, world.fault_profiles), entries)


def schedule_for_seed(world: World, task: str, seed: int, faults: Any) -> list[JsonObject] | None:
    """`faults` is what `World.start` takes, or a kind's name. The seed chooses the one call that a kind hits."""
    if faults is None:
        return None
    condition, random = condition_of(world, faults), Random(f"aim {seed}")
    if solution := world.task(task).spec.solution:
        calls = [Step(call.tool, call.arguments, "") for call in solution]
        return condition.schedule(world, calls, random.randrange(_PLACES), _PLACES)
    return condition.schedule(world, None, random.choice(_EARLY_CALLS), 1)


def label_of(faults: Any, profiles: Any = ()) -> str:
    """Return a short name for faults: their profile, their file, or their kinds."""
    if isinstance(faults, str | os.PathLike):
        return str(faults) if faults in profiles else Path(faults).stem
    entries = faults.get("faults", []) if isinstance(faults, dict) else faults
    return "+".join(dict.fromkeys(str(entry.get("kind")) for entry in entries if isinstance(entry, dict))) or CLEAN


def describe(entry: JsonObject) -> str:
    """One entry of an explicit schedule, in words."""
    tools = entry.get("tools")
    what = {True: "write", False: "read", None: "call"}[entry.get("writes")]
    what = f"{' or '.join(tools) if isinstance(tools, list) else tools} call" if tools else what
    places = entry.get("at")
    return f"{entry['kind']} on {what} {', '.join(map(str, places))}" if isinstance(places, list) else entry["kind"]


def _is_batch(step: Step) -> bool:
    return any(isinstance(value, list) and len(value) > 1 for value in step.arguments.values())


def _takes_list(world: World, tool_id: str) -> bool:
    """By its schema; a tool that declares no parameters may."""
    fields = world.toolbox.entries[tool_id].inputs.data.get("properties")
    return (
        not isinstance(fields, dict) or '"array"' in jsontext.canonical(fields) or "$ref" in jsontext.canonical(fields)
    )
