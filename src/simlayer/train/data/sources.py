"""Where episodes come from: files of them, and worlds, which also supply the state that prompts show."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import Path
from random import Random

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.errors import InputError
from simlayer.core.records import Episode
from simlayer.core.redaction import Redactor
from simlayer.exploration.explorer import Explorer
from simlayer.learn.pipeline import before_search, learn
from simlayer.learn.update.edits import Kept
from simlayer.runtime.world import World
from simlayer.storage.document import SpecError
from simlayer.storage.episode_file import read_episodes
from simlayer.storage.files import PathLike
from simlayer.train.config import Data
from simlayer.world.folder import SPEC, Contents, expanded, read_folder

_EXPLORED = 40
_FAULTS = [{"kind": kind, "rate": 0.06} for kind in ("error", "timeout", "rate_limit", "lost_reply", "truncate")]


class EpisodeSource(Struct):
    """Episodes of one environment."""

    episodes: list[Episode]
    contents: Contents | None = None

    def world_from(self, training: Sequence[Episode]) -> Contents:
        """Its own world, or else one that is learned without the held-out episodes."""
        return self.contents or learn(training, None, Kept()).contents


def name_sources(paths: Sequence[PathLike]) -> dict[str, Path]:
    """Each file of episodes and each world's folder. Names differ, since a name and an id identify an episode."""
    found, uses = {}, Counter[str]()
    for path in (given.parent if given.name == SPEC else given for given in expanded(paths)):
        uses[name := path.resolve().name if path.is_dir() else path.stem] += 1
        found[name if uses[name] == 1 else f"{name}/{uses[name]}"] = path
    return found


def read_sources(path: Path, options: Data, seed: int, redactor: Redactor, allow_code: bool) -> Iterator[EpisodeSource]:
    """One source for each domain in a file, or one for a world's recordings and explored episodes."""
    if not path.is_dir():
        # Here a field's name still shows what is secret, and the world that is learned agrees with its episodes.
        episodes = [redactor.redact_episode(episode) for episode in read_episodes(path)]
        if not episodes:
            raise InputError(f"{path}: it holds no episode")
        for domain in dict.fromkeys(episode.domain for episode in episodes):
            own = [episode for episode in episodes if episode.domain == domain]
            if before_search(own, None, Kept()).spec.backend == "shared":  # only all of them tell where each began
                learned = learn(own, None, Kept())
                yield _recorded(learned.world, learned.contents)
            else:
                yield EpisodeSource(own)
        return
    contents, document = read_folder(path)
    try:
        world = World(contents, allow_code=allow_code)
    except SpecError as spec_error:
        raise document.error(spec_error) from None
    source = _recorded(world, contents)
    count = (0 if source.episodes else _EXPLORED) if options.explore is None else options.explore
    source.episodes += _explore(world, count, options, seed)
    yield source


def _recorded(world: World, contents: Contents) -> EpisodeSource:
    recorded = [replace(each, tools=list(world.tools), state=world.state_before(each)) for each in contents.recordings]
    if contents.spec.backend == "shared":  # the episodes go to different pools, so each must stand on its own
        contents = replace(contents, spec=replace(contents.spec, backend=None), state=world.state)
    return EpisodeSource(recorded, contents)


def _explore(world: World, count: int, options: Data, seed: int) -> Iterator[Episode]:
    """Episodes from exploring the world. Their steps keep their `source`, which marks them as synthetic."""
    random = Random(f"{seed} {world.digest}")
    for number, task in zip(range(count), cycle([None, *world.tasks]), strict=False):
        faults = _FAULTS if random.random() < options.explore_faults else []
        sim = world.start(seed=random.getrandbits(32), faults=faults, task=task)
        explorer = Explorer(sim, seed=random.getrandbits(32), allow=(), skip=(), values=None)
        yield replace(explorer.run(options.explore_steps), id=f"explored-{number}")
