"""Worlds and the models around them, as data from which another process opens the same."""

from functools import lru_cache

from msgspec import Struct

from simlayer.adapters.world_set import WorldSet
from simlayer.runtime.rollout import RolloutConfig


class WorldSettings(Struct, frozen=True, kw_only=True):
    """`world_model` and `world_base_url` name a world model; the rest are as in `trl_inputs`. It holds no key."""

    worlds: tuple[str, ...]
    world_model: str | None = None
    world_base_url: str | None = None
    judge: str | None = None
    judge_base_url: str | None = None
    max_guesses: float = 1.0
    patience: float = 300.0
    allow_code: bool = False
    execute: bool = False

    def open(self) -> tuple[WorldSet, RolloutConfig]:
        """Raises `InputError`."""
        worlds = WorldSet(
            self.worlds,
            model=self.world_model,
            base_url=self.world_base_url,
            allow_code=self.allow_code,
            execute=self.execute,
        )
        return worlds, RolloutConfig.for_trainer(self.max_guesses, self.judge, self.judge_base_url, self.patience)


open_once = lru_cache(maxsize=8)(WorldSettings.open)
