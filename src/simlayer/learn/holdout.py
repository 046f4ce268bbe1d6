"""Setting episodes aside, to test on them a world that is learned from the rest."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from simlayer.core.errors import InputError
from simlayer.core.records import Episode
from simlayer.runtime.world import World


class Holdout(NamedTuple):
    """The share of the episodes to set aside, and what to do with them and the world that has not seen them."""

    share: float
    evaluate: Callable[[World, Sequence[Episode]], object]


def split_episodes(
    episodes: Sequence[Episode], earlier: Sequence[Episode], share: float
) -> tuple[list[Episode], list[Episode]]:
    """The episodes to learn from, and those to test on.

    The last ones are set aside: on a back end that is never reset, later episodes show what earlier ones did.

    Args:
        earlier: The recordings of the world that is added to. Its rules have seen them, so none is set aside.

    Raises:
        InputError: One of the two parts would be empty.
    """
    if not 0 < share < 1:
        raise InputError(f"--holdout takes a share between 0 and 1, such as 0.2 or 20%, not {share:g}")
    seen = {episode.id for episode in earlier}
    real = [episode for episode in episodes if any(step.is_truth for step in episode.steps)]
    if not (new := [episode for episode in real if episode.id not in seen]):
        raise InputError("--holdout needs episodes that the world has not learned from; give new ones, or use --fresh")
    if len(real) < 2:
        raise InputError("--holdout sets whole episodes aside, so it needs at least two with real steps")
    held_out = new[-min(max(round(share * len(new)), 1), len(real) - 1) :]
    ids = {episode.id for episode in held_out}
    return [episode for episode in episodes if episode.id not in ids], held_out
