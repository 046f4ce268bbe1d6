"""A sample's rollout. It is kept saved in the sample's store, so retries, forks and `inspect score` each get theirs."""

from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import anyio
import msgspec
from inspect_ai.log import transcript
from inspect_ai.util import store

from simlayer.adapters.world_settings import WorldSettings, open_once
from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.runtime.rollout import Rollout

T = TypeVar("T")

_SETTINGS, _WORLD, _ROLLOUT = "simlayer:settings", "simlayer:world", "simlayer:rollout"
_REFUSALS = "simlayer:refusals"  # the ids of the events that the saved rollout has taken in

_turns: WeakValueDictionary[int, anyio.Lock] = WeakValueDictionary()  # by store


def begin(settings: WorldSettings, world: str, rollout: Rollout) -> None:
    store().set(_SETTINGS, jsontext.copy(msgspec.to_builtins(settings)))
    store().set(_WORLD, world)
    store().set(_ROLLOUT, rollout.save())


async def current() -> Rollout:
    """A copy of the sample's rollout."""
    return await _restore(_refusals())


def _refusals() -> list[Any]:
    """The events of the calls whose arguments Inspect refused. No tool hears of those."""
    failed = (event for event in transcript().events if event.event == "tool" and event.error)
    return [event for event in failed if event.error.type == "parsing"]


async def _restore(refusals: list[Any]) -> Rollout:
    if _ROLLOUT not in (kept := store()):
        raise InputError("no world's episode is under way; these tools work only in a sample of `inspect_task`")
    worlds, config = open_once(msgspec.convert(kept.get(_SETTINGS), WorldSettings))
    name, saved = kept.get(_WORLD), kept.get(_ROLLOUT)
    rollout: Rollout = await anyio.to_thread.run_sync(lambda: Rollout.restore(worlds.world(name), saved, config))
    noted = set(kept.get(_REFUSALS, []))
    for event in refusals:
        tool = rollout.functions.get(event.function)
        if tool and not (event.uuid in noted or rollout.stopped or rollout.user.is_asked_by(tool["name"])):
            rollout.sim.note_refusal(tool["name"], event.arguments, event.error.message, tool.get("server"))
    return rollout


async def advance(act: Callable[[Rollout], T]) -> T:
    """Let `act` change the sample's rollout. Agents that run side by side take turns, or one's change would be lost."""
    async with _turns.setdefault(id(store()), anyio.Lock()):
        rollout = await _restore(refusals := _refusals())
        try:
            result: T = await anyio.to_thread.run_sync(act, rollout)
            return result
        finally:
            store().set(_REFUSALS, [event.uuid for event in refusals])
            store().set(_ROLLOUT, rollout.save())
