"""Which episodes a world has seen already. Predicting those is no evidence that it predicts anything else."""

from collections.abc import Iterable

from simlayer.core import jsontext
from simlayer.core.jsontext import NOT_JSON
from simlayer.core.records import Episode


class SeenEpisodes:
    """Compares calls and replies alone, since a copy may have another id or another state."""

    def __init__(self, recordings: Iterable[Episode]) -> None:
        self._recordings = [_step_digests(episode) for episode in recordings]
        self._holding: dict[str, set[int]] = {}  # for each step, the recordings that have it
        for number, steps in enumerate(self._recordings):
            for step in steps:
                self._holding.setdefault(step, set()).add(number)

    def __contains__(self, episode: Episode) -> bool:
        """Whether one recording holds all of its steps, or it is a recording with fewer steps added than it had."""
        steps = _step_digests(episode)
        holders = [self._holding.get(step, set()) for step in steps]
        if not holders:
            return False
        if set.intersection(*holders):
            return True
        alike = (self._recordings[number] for number in holders[0])
        return any(2 * len(recorded) > len(steps) and steps[: len(recorded)] == recorded for recorded in alike)


def _step_digests(episode: Episode) -> list[str]:
    digests = []
    for step in episode.steps:
        if step.is_truth:
            value = jsontext.parsed(step.observation)
            reply = step.observation if value is NOT_JSON else jsontext.canonical(value)
            digests.append(jsontext.digest([step.tool, jsontext.canonical(step.arguments), reply]))
    return digests
