"""Where episodes come from: files of them, and worlds, which also supply the state that prompts show."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import Path
from random import Random

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.document import Misfit
from simlayer.core.episode_file import read_episodes
from simlayer.core.errors import InputError
from simlayer.core.records import Episode
from simlayer.learn.explore.explorer import Explorer
from simlayer.learn.learner import learn
from simlayer.learn.relearning import Kept
from simlayer.train.config import Data
from simlayer.world.folder import SPEC, Contents, read_folder
from simlayer.world.world import World

_EXPLORED = 40
_FAULTS = [{"kind": kind, "rate": 0.06} for kind in ("error", "timeout", "rate_limit", "lost_reply", "truncate")]


class Source(Struct):
    """Episodes of one environment."""

    name: str
    episodes: list[Episode]
    contents: Contents | None = None

    def world_from(self, training: Sequence[Episode]) -> Contents:
        """Its own world, or else one that is learned without the held-out episodes."""
        return self.contents or learn(training, None, Kept()).contents


def read_sources(path: Path, options: Data, seed: int) -> Iterator[Source]:
    if not path.is_dir() and path.name != SPEC:
        if not (episodes := read_episodes(path)):
            raise InputError(f"{path}: it holds no episode")
        for domain in dict.fromkeys(episode.domain for episode in episodes):
            yield Source(path.stem, [episode for episode in episodes if episode.domain == domain])
        return
    contents, document = read_folder(path)
    try:
        world = World(contents)
    except Misfit as misfit:
        raise document.error(misfit) from None
    recorded = [replace(episode, tools=list(world.tools)) for episode in contents.recordings]
    count = (0 if recorded else _EXPLORED) if options.explore is None else options.explore
    yield Source(path.resolve().name, [*recorded, *_explored(world, count, options, seed)], contents)


def _explored(world: World, count: int, options: Data, seed: int) -> Iterator[Episode]:
    """Their steps keep their `source`, which marks them as synthetic."""
    random = Random(f"{seed} {world.digest}")
    for number, task in zip(range(count), cycle([None, *world.tasks]), strict=False):
        faults = _FAULTS if random.random() < options.explore_faults else []
        sim = world.start(seed=random.getrandbits(32), faults=faults, task=task)
        explorer = Explorer(sim, seed=random.getrandbits(32), allow=(), skip=(), values=None)
        yield replace(explorer.run(options.explore_steps), id=f"explored-{number}")
