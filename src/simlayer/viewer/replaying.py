"""A world beside episodes: what it would have answered at each step, what gave that answer, and where it is wrong."""

import copy
from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec import Struct

from simlayer.core.compare import Match
from simlayer.core.errors import SimlayerError
from simlayer.core.jsontext import JsonObject
from simlayer.core.progress import Progress
from simlayer.core.records import Episode, Observation, Step
from simlayer.core.state import diff
from simlayer.fidelity.similarity import reply_diff
from simlayer.runtime.replay import Mode, ReplayedStep, Replayer, replay_all
from simlayer.runtime.world import World
from simlayer.viewer.code_lines import ToolsFile
from simlayer.world.explanation import Explanation, explain

PAGE = 50


class Prediction(Struct, kw_only=True):
    """The world's reply to one step. Only a real, unfaulted reply is compared with it."""

    reply: Observation | None = None
    problem: str = ""  # why there is no reply
    comparison: Match | None = None
    diff: Sequence[str] = ()
    changes: Sequence[JsonObject] = ()  # to the state, as a JSON Patch
    source: str = ""
    rule: int | None = None  # its place in `world.yaml`, from 0
    line: int | None = None  # of `tools.py`
    reasons: Sequence[tuple[str, int | None]] = ()  # each with the number of the earlier step that it speaks of
    passed_over: Sequence[tuple[int, str]] = ()  # rules, and why each did not apply

    @property
    def matches(self) -> bool:
        return self.comparison is not None and self.comparison.match


def replayers(world: World, episodes: Sequence[Episode], first: int, mode: Mode) -> Iterator[tuple[Replayer, Episode]]:
    """The episodes from `first` on, as `score` replays them: by routes, and one after another on a shared back end."""
    routed = list(map(world.toolbox.routes.routed_episode, episodes))
    for episode, start in islice(zip(routed, world.timeline.starts(routed), strict=True), first, None):
        yield Replayer(world, episode, mode, start=start), episode


class PagedReplay:
    """Predicts an episode a page at a time. It keeps the start of each page, so a long episode is followed once."""

    def __init__(self, world: World, code: ToolsFile | None, replayer: Replayer, episode: Episode, mode: Mode) -> None:
        self._world, self._code, self._steps, self._mode = world, code, episode.steps, mode
        self._starts, self._places = {0: replayer}, _rule_places(world)

    def page(self, first: int) -> list[Prediction | None]:
        """The predictions from step `first` on; `None` for a step whose call never reached the environment."""
        known = max(at for at in list(self._starts) if at <= first)
        replayer, predictions = copy.copy(self._starts[known]), list[Prediction | None]()
        for at, step in enumerate(self._steps[known : first + PAGE], known):
            if at % PAGE == 0:
                self._starts[at] = copy.copy(replayer)
            replayed = _replayed(replayer, step, predict=at >= first or self._mode == "free-run")
            if at >= first:
                predictions.append(self._prediction(replayed) if step.took_place else None)
        return predictions

    def _prediction(self, replayed: ReplayedStep | str) -> Prediction:
        if isinstance(replayed, str):
            return Prediction(problem=replayed)
        if (reply := replayed.prediction) is None or replayed.predictor is None:
            return Prediction(problem=replayed.unanswered)
        before, after, step = replayed.before, replayed.predictor, replayed.step
        action, _ = next(iter(after.sim_state.history))  # with the ids that a free run gave its records
        why = explain(self._world, before.config, before.sim_state, action, reply)
        line, is_match = None, replayed.comparison and replayed.comparison.match
        if why.code and self._code and self._world.code:
            line = self._code.answering_line(self._world.code.tools[action.tool_id], why.code)
        return Prediction(
            reply=reply,
            comparison=replayed.comparison if step.is_truth else None,
            diff=_difference(self._world, reply, step) if step.is_truth and not is_match else (),
            changes=diff(before.state, after.state),
            source=why.source,
            rule=self._places.get(id(why.rule)),
            line=line,
            reasons=list(self._reasons(why, replayed)),
            passed_over=[(self._places[id(spec)], text) for spec, text in why.passed_over if id(spec) in self._places],
        )

    def _reasons(self, why: Explanation, replayed: ReplayedStep) -> Iterator[tuple[str, int | None]]:
        """The simulation's history has one entry for each step that took place."""
        for reason in why.reasons:
            numbers = (at + 1 for at in reversed(range(replayed.index)) if self._steps[at].took_place)
            made = zip(numbers, replayed.before.sim_state.history, strict=False) if reason.write else ()
            yield reason.text, next((number for number, (action, _) in made if action is reason.write), None)


def misses_of(world: World, episodes: Sequence[Episode], first: int, progress: Progress) -> dict[int, list[int]]:
    """For a page of episodes, by their places: the numbers of the real steps that the world does not predict."""
    found: dict[int, list[int]] = {}
    done, total = 0, sum(len(episode.steps) for episode in episodes[first : first + PAGE])
    for place, (replayer, episode) in enumerate(replayers(world, episodes[: first + PAGE], first, "next-step"), first):
        found[place] = []
        for number, step in enumerate(episode.steps, 1):
            replayed = _replayed(replayer, step, predict=step.is_truth)
            if step.is_truth and (isinstance(replayed, str) or not (replayed.comparison and replayed.comparison.match)):
                found[place].append(number)
            progress("replaying", done := done + 1, total)
    return found


class Support(Struct):
    """A real step that a rule applies to, and the rule's own reply to it."""

    episode: int
    episode_id: str
    number: int  # from 1
    step: Step
    prediction: Prediction


def support_of(world: World, episodes: Sequence[Episode], progress: Progress) -> dict[int, list[Support]]:
    """The steps that each rule applies to, the misses first, by the rule's place in `world.yaml`."""
    places, found = _rule_places(world), dict[int, list[Support]]()
    done, total = 0, sum(len(episode.steps) for episode in episodes)
    routed = list(map(world.toolbox.routes.routed_episode, episodes))
    for place, (episode, steps) in enumerate(replay_all(world, routed, predict=False)):
        for each in steps:
            if (call := each.real_call()) and (fired := call.fired) and id(fired.rule.spec) in places:
                support = Support(place, episode.id, each.index + 1, each.step, _rule_reply(world, each, fired.reply))
                found.setdefault(places[id(fired.rule.spec)], []).append(support)
            progress("replaying", done := done + 1, total)
    return {place: sorted(steps, key=lambda each: each.prediction.matches) for place, steps in found.items()}


def _rule_reply(world: World, replayed: ReplayedStep, reply: Observation | None) -> Prediction:
    if reply is None:
        return Prediction(problem="The rule only changes the state.")
    step = replayed.step
    comparison = replayed.matcher.fork().compare(step.action, step.reply, reply)
    lines = () if comparison.match else _difference(world, reply, step)
    return Prediction(reply=reply, comparison=comparison, diff=lines)


def _replayed(replayer: Replayer, step: Step, *, predict: bool) -> ReplayedStep | str:
    """Or the simulator's error, as when `tools.py` raises. One such step must not hide the others."""
    try:
        return replayer.step(step) if predict else replayer.follow(step)
    except SimlayerError as error:
        replayer.follow(Step("", {}, "", is_error=True))  # a call of no tool changes nothing, and keeps the count
        return str(error)


def _difference(world: World, reply: Observation, step: Step) -> list[str]:
    as_read = world.match_rules.as_read
    return reply_diff(as_read(reply.text), as_read(step.observation), max_lines=60)


def _rule_places(world: World) -> dict[int, int]:
    return {id(spec): place for place, spec in enumerate(world.spec.rules)}
