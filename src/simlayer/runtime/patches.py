"""`patch`: what a stored episode changed in its repository."""

from msgspec import Struct

from simlayer.core.errors import InputError, Unanswerable, suggest
from simlayer.core.phrasing import counted
from simlayer.runtime.replay import Replayer
from simlayer.runtime.world import load
from simlayer.storage.episode_file import read_episodes
from simlayer.storage.files import PathLike


class Patch(Struct):
    episode: str
    patch: str


def patch_of(
    world: PathLike, episodes: PathLike, wanted: str | None, *, allow_code: bool = False, execute: bool = False
) -> Patch:
    """Replay one episode in the world, and export what it changed.

    Args:
        wanted: The episode's id. It may be `None` if the file holds only one.

    Raises:
        InputError: There is no such episode, or what it did to the files is not known.
    """
    found = {episode.id: episode for episode in read_episodes(episodes)}
    if wanted is None and len(found) != 1:
        raise InputError(f"{episodes} holds {counted(len(found), 'episode')}; choose one with --episode ID")
    if (episode := found.get(next(iter(found)) if wanted is None else wanted)) is None:
        raise InputError(f"{episodes}: no episode {wanted!r}; {suggest(str(wanted), found)}")
    replayer = Replayer(load(world, allow_code=allow_code, execute=execute), episode)
    for step in episode.steps:
        replayer.follow(step)
    try:
        return Patch(episode.id, replayer.sim.patch())
    except Unanswerable as error:
        raise InputError(f"{episodes}: episode {episode.id!r}: {error}") from None
