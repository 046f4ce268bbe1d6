"""Disjoint pools. Episodes of one task stay together, so that no stage sees what another is measured on."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from simlayer.core import jsontext
from simlayer.core.errors import InputError
from simlayer.core.records import Episode
from simlayer.train.config import Pools


def task_key(episode: Episode) -> str:
    """Without a stated task, two episodes are of one task if they begin alike and make the same calls."""
    if episode.task:
        return jsontext.digest(" ".join(episode.task.lower().split()))
    return jsontext.digest([episode.state, episode.initial_observation, [step.action.key for step in episode.steps]])


class Splitter:
    """Gives each task a pool for good, in whichever source it comes up again."""

    def __init__(self, pools: Pools, seed: int) -> None:
        self._shares = {name: share for name, share in msgspec.structs.asdict(pools).items() if share}
        if not self._shares:
            raise InputError("data.pools: at least one pool needs a share above 0")
        self._seed = seed
        self._pool_of: dict[str, str] = {}
        self._sizes: dict[str, Counter[str]] = {}

    def split(self, episodes: Sequence[Episode]) -> dict[str, list[Episode]]:
        """Each new task goes to the pool that is furthest below its share of that domain, so a few fill them all."""
        keys = [task_key(episode) for episode in episodes]
        sizes = self._sizes.setdefault(episodes[0].domain, Counter()) if episodes else Counter()
        for key in sorted(set(keys) - self._pool_of.keys(), key=lambda key: jsontext.digest([self._seed, key])):
            pool = self._pool_of[key] = min(self._shares, key=lambda name: sizes[name] / self._shares[name])
            sizes[pool] += 1
        pools: dict[str, list[Episode]] = {name: [] for name in Pools.__struct_fields__}
        for key, episode in zip(keys, episodes, strict=True):
            pools[self._pool_of[key]].append(episode)
        return pools
