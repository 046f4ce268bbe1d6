"""`patch`: what a stored episode changed in its repository."""

from msgspec import Struct

from simlayer.core.errors import InputError, Unanswerable, suggest
from simlayer.runtime.following import observe_step
from simlayer.runtime.world import load
from simlayer.storage.episode_file import read_episodes
from simlayer.storage.files import PathLike


class Patch(Struct):
    episode: str
    patch: str


def patch_of(world: PathLike, episodes: PathLike, wanted: str | None) -> Patch:
    """The episode is followed in the world: its real replies are observed, and its simulated calls made again."""
    found = {episode.id: episode for episode in read_episodes(episodes)}
    if wanted is None and len(found) != 1:
        raise InputError(f"{episodes} holds {len(found)} episodes; choose one with --episode ID")
    if (episode := found.get(next(iter(found)) if wanted is None else wanted)) is None:
        raise InputError(f"{episodes}: no episode {wanted!r}; {suggest(str(wanted), found)}")
    sim = load(world).start(state=episode.state, initial_observation=episode.initial_observation, faults=[])
    for step in episode.steps:
        if step.source in ("real", "recording", "model") and step.fault is None:
            observe_step(sim, step)
        elif step.took_place:
            sim.step(step.tool, step.performed.arguments, server=step.server)
    try:
        return Patch(episode.id, sim.patch())
    except Unanswerable as error:
        raise InputError(f"{episodes}: episode {episode.id!r}: {error}") from None
