"""The environments of `train agent`: a curriculum chooses the faults, and held-out episodes are counted apart."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from simlayer.adapters.grpo import GradedEpisode, TrlEnvFactory
from simlayer.adapters.voids import VoidCounter
from simlayer.adapters.world_set import EpisodeStart, WorldSet
from simlayer.core.jsontext import JsonObject
from simlayer.core.progress import Progress
from simlayer.core.statistics import interval
from simlayer.runtime.conditions import CLEAN
from simlayer.runtime.rollout import RolloutConfig
from simlayer.train.agent.curriculum import Curriculum
from simlayer.train.config import Agent

PASS_RATES = "pass-rates.json"

_OWN = "the worlds' own"


class PassRate(Struct):
    """The held-out episodes of one condition. Void ones count in no other figure."""

    episodes: int
    void: int
    hit: int  # episodes in which a fault fired
    passed: float | None
    interval: tuple[float, float] | None  # 95%


class CurriculumEnvFactory(TrlEnvFactory):
    """A `TrlEnvFactory` that varies the faults, and keeps the pass rates of held-out episodes."""

    def __init__(self, worlds: WorldSet, rollout_config: RolloutConfig, options: Agent) -> None:
        faults = [name for name in dict.fromkeys(options.faults) if name != CLEAN]
        conditions: list[Any] = [CLEAN, *faults] if options.faults else [None]
        super().__init__(worlds, conditions, rollout_config, VoidCounter(options.max_voided), options.system)
        self.curriculum = Curriculum(faults, options.clean, adapts=options.curriculum) if faults else None
        self._held_out: dict[tuple[int, str], GradedEpisode] = {}

    def held_out_rows(self, starts: Iterable[EpisodeStart], progress: Progress) -> list[JsonObject]:
        """The same episodes under each condition."""
        rows = self.rows(starts, progress)
        numbered = [(at, name) for name in self.conditions for at in range(len(rows))]
        return [rows[at] | {"faults": name, "held_out": at} for at, name in numbered]

    def faults_of(self, row: JsonObject) -> Any:
        if "held_out" in row:
            return row["faults"]
        return self.curriculum.choose(row["seed"]) if self.curriculum else self.conditions[0]

    def log_episodes(self, episodes: list[GradedEpisode], log_metric: Any) -> None:
        super().log_episodes(episodes, log_metric)
        for each in episodes:
            if "held_out" in each.row:  # by row, since processes repeat some to fill their last batch
                self._held_out[each.row["held_out"], each.faults or _OWN] = each
            elif self.curriculum and not each.outcome.void:
                self.curriculum.learn(each.faults, fired=each.fired, passed=each.outcome.passed)
        if self.curriculum and "held_out" not in episodes[0].row:
            for name, value in self.curriculum.metrics.items():
                log_metric(name, value)

    def take_rates(self) -> dict[str, PassRate]:
        """Of the held-out episodes since it was last called."""
        played, self._held_out = self._held_out, {}
        names = [name or _OWN for name in self.conditions]
        return {name: _rate([each for (_, met), each in played.items() if met == name]) for name in names}


def _rate(played: list[GradedEpisode]) -> PassRate:
    kept = [each for each in played if not each.outcome.void]
    passes, count = sum(each.outcome.passed for each in kept), len(kept)
    figures = (passes / count, interval(passes, count)) if count else (None, None)
    return PassRate(count, len(played) - count, sum(each.fired for each in kept), *figures)
