"""A world beside real episodes: what it would have answered at each step, and which rule would have."""

import copy
from collections.abc import Sequence

from msgspec import Struct

from simlayer.core.compare import Match
from simlayer.core.errors import SimlayerError
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Episode, Observation, Step
from simlayer.core.state import diff
from simlayer.fidelity.similarity import reply_diff
from simlayer.runtime.replay import Replayer, replay
from simlayer.runtime.world import World

PAGE = 50


class Prediction(Struct):
    """The world's reply to one step."""

    reply: Observation | None
    problem: str = ""  # why there is no reply
    comparison: Match | None = None
    diff: Sequence[str] = ()
    changes: Sequence[JsonObject] = ()  # to the state, as a JSON Patch


class PagedReplay:
    """Predicts an episode a page at a time. It keeps the start of each page, so a long episode is followed once."""

    def __init__(self, world: World, episode: Episode) -> None:
        self._as_read, self._steps = world.match_rules.as_read, episode.steps
        self._starts = {0: Replayer(world, episode)}

    def page(self, first: int) -> list[Prediction | None]:
        """The predictions from step `first` on; `None` for a step whose call never reached the environment."""
        known = max(at for at in list(self._starts) if at <= first)
        replayer, predictions = copy.copy(self._starts[known]), list[Prediction | None]()
        for at, step in enumerate(self._steps[known : first + PAGE], known):
            if at % PAGE == 0:
                self._starts[at] = copy.copy(replayer)
            if at >= first:
                predictions.append(self._predict(replayer, step) if step.took_place else None)
            if at < first or not step.took_place:
                replayer.follow(step)
        return predictions

    def _predict(self, replayer: Replayer, step: Step) -> Prediction:
        try:
            replayed = replayer.step(step)
        except SimlayerError as error:
            replayer.follow(step)
            return Prediction(None, str(error))
        if (reply := replayed.prediction) is None or replayed.predictor is None:
            return Prediction(None, replayed.unanswered)
        lines = reply_diff(self._as_read(reply.text), self._as_read(step.observation), max_lines=60)
        return Prediction(reply, "", replayed.comparison, lines, diff(replayed.before.state, replayed.predictor.state))


class Support(Struct):
    """A recorded step that a rule applies to."""

    episode: int
    step: int
    match: bool


def support_of(world: World, episodes: Sequence[Episode]) -> dict[int, list[Support]]:
    """The steps that each rule applies to, by the rule's place in `world.yaml`."""
    places = {id(spec): place for place, spec in enumerate(world.spec.rules)}
    found: dict[int, list[Support]] = {}
    for number, episode in enumerate(episodes):
        for each in replay(world, episode, predict=False):
            if (call := each.real_call()) and (fired := call.fired) and id(fired.rule.spec) in places:
                support = Support(number, each.index, each.matches(fired.reply))
                found.setdefault(places[id(fired.rule.spec)], []).append(support)
    return found
