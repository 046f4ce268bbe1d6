"""Draws in numbered batches, each with a seed of its own, so that any process gives the same ones."""

import random
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import count
from pathlib import Path

from msgspec import Struct

from simlayer.core.errors import InputError
from simlayer.core.progress import silent
from simlayer.invent.variants.drawing import LEVELS, draw
from simlayer.invent.variants.playing import WorldPlayer
from simlayer.invent.variants.proof import UnfairTask
from simlayer.invent.variants.scenarios import Scenario, scenarios_of, split
from simlayer.invent.variants.source import read_source
from simlayer.invent.variants.vocabulary import ValuePool
from simlayer.runtime.world import World
from simlayer.workers.pools import Pool, in_order
from simlayer.world.task_spec import TaskSpec

_BATCH = 50
_BATCHES_A_WORKER = 4  # in one round
_TRIES_A_LEVEL = 8  # hard tasks fail more often, and would otherwise be rare

Draws = Iterator[TaskSpec | None]  # `None` for one that came to nothing


class DrawSettings(Struct, frozen=True):
    """The settings that, with a world's scenarios, decide every variant that is drawn."""

    seed: int
    test_share: float
    difficulty: str


class VariantSampler:
    """Splits scenarios into a train and a test part, and draws variants from either."""

    def __init__(self, player: WorldPlayer, scenarios: Sequence[Scenario], plan: DrawSettings) -> None:
        player.find_overview([move for scenario in scenarios for move in scenario.moves])
        self.plan, self._player = plan, player
        train, test = split(scenarios, plan.test_share, plan.seed)
        self.scenarios = {"train": train, "test": test}
        self._vocabularies = {part: ValuePool(player, own) for part, own in self.scenarios.items()}

    def draws(self, part: str) -> Draws:
        """Without end."""
        for number in count():
            yield from self.batch(part, number)

    def batch(self, part: str, number: int) -> Draws:
        rng = random.Random(f"{part} {self.plan.seed} {number}")
        level, failures = self.plan.difficulty, 0
        for _ in range(_BATCH):
            if self.plan.difficulty == "mixed" and failures % _TRIES_A_LEVEL == 0:
                level = rng.choice(list(LEVELS))
            try:
                task = draw(self._player, self.scenarios[part], self._vocabularies[part], level, rng)
            except UnfairTask:
                task = None
            failures = 0 if task else failures + 1
            yield task


class Workers:
    """Each loads the world at `path` and finds its scenarios again, since a scenario holds live simulations."""

    def __init__(self, pool: Pool, path: str, world: World) -> None:
        self._pool, self._world = pool, (path, world.allow_code, world.digest)

    def draws(self, plan: DrawSettings, part: str) -> Draws:
        """As `VariantSampler.draws`. Each round is waited for, so no work is under way when the caller has enough."""
        size, work = _BATCHES_A_WORKER * self._pool.size, partial(_batch, *self._world, plan, part)
        for first in count(0, size):
            for batch in list(in_order(self._pool, work, range(first, first + size))):
                yield from batch


@lru_cache(1)
def _sampler(path: str, allow_code: bool, digest: str, plan: DrawSettings) -> VariantSampler:
    player = WorldPlayer(World(read_source(Path(path), allow_code), allow_code=allow_code))
    if player.world.digest != digest:
        raise InputError(f"{path}: a worker finds another world there; each node needs the same one, unchanged")
    return VariantSampler(player, scenarios_of(player, plan.seed, silent), plan)


def _batch(
    path: str, allow_code: bool, digest: str, plan: DrawSettings, part: str, number: int
) -> list[TaskSpec | None]:
    return list(_sampler(path, allow_code, digest, plan).batch(part, number))
