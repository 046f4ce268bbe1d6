"""A sample's rollout. It is kept saved in the sample's store, so retries, forks and `inspect score` each get theirs."""

from collections.abc import Callable
from typing import TypeVar
from weakref import WeakValueDictionary

import anyio
import msgspec
from inspect_ai.util import store

from simlayer.adapters.world_settings import WorldSettings, open_once
from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.runtime.rollout import Rollout

T = TypeVar("T")

_SETTINGS, _WORLD, _ROLLOUT = "simlayer:settings", "simlayer:world", "simlayer:rollout"

_turns: WeakValueDictionary[int, anyio.Lock] = WeakValueDictionary()  # by store


def begin(settings: WorldSettings, world: str, rollout: Rollout) -> None:
    store().set(_SETTINGS, jsontext.copy(msgspec.to_builtins(settings)))
    store().set(_WORLD, world)
    store().set(_ROLLOUT, rollout.save())


async def current() -> Rollout:
    """A copy of the sample's rollout."""
    if _ROLLOUT not in (kept := store()):
        raise InputError("no world's episode is under way; these tools work only in a sample of `inspect_task`")
    worlds, config = open_once(msgspec.convert(kept.get(_SETTINGS), WorldSettings))
    name, saved = kept.get(_WORLD), kept.get(_ROLLOUT)
    rollout: Rollout = await anyio.to_thread.run_sync(lambda: Rollout.restore(worlds.world(name), saved, config))
    return rollout


async def advance(act: Callable[[Rollout], T]) -> T:
    """Let `act` change the sample's rollout. Agents that run side by side take turns, or one's change would be lost."""
    async with _turns.setdefault(id(store()), anyio.Lock()):
        rollout = await current()
        try:
            result: T = await anyio.to_thread.run_sync(act, rollout)
            return result
        finally:
            store().set(_ROLLOUT, rollout.save())
