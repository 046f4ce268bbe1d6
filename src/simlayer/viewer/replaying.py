"""A world beside real episodes: what it would have answered at each step, and which rule would have."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec import Struct

from simlayer.core.errors import SimlayerError, Unanswerable
from simlayer.core.jsontext import JsonObject, same_reply
from simlayer.core.records import Episode, Observation, Step
from simlayer.core.state import diff
from simlayer.fidelity.similarity import reply_diff
from simlayer.rules.rule import fire_first
from simlayer.runtime.following import observe_step
from simlayer.runtime.simulation import Simulation
from simlayer.runtime.world import World
from simlayer.world.call import rule_scope

PAGE = 50


class Prediction(Struct):
    reply: Observation | None
    problem: str = ""  # why there is no reply
    exact: bool = False
    diff: Sequence[str] = ()
    changes: Sequence[JsonObject] = ()  # to the state, as a JSON Patch


class Replay:
    """It keeps the simulation as it was at the start of each page, so a long episode is followed only once."""

    def __init__(self, world: World, episode: Episode) -> None:
        self._world, self._steps = world, episode.steps
        self._starts = {0: _start(world, episode)}

    def page(self, first: int) -> list[Prediction | None]:
        """`None` for a step whose call never reached the environment."""
        known = max(at for at in list(self._starts) if at <= first)
        sim, predictions = self._starts[known].fork(), []
        for at, step in enumerate(self._steps[known : first + PAGE], known):
            if at % PAGE == 0:
                self._starts[at] = sim.fork()
            if at >= first:
                predictions.append(predicted(self._world, sim, step) if step.took_place else None)
            _follow(sim, step)
        return predictions


class Support(Struct):
    """A recorded step that a rule applies to."""

    episode: int
    step: int
    exact: bool


def support_of(world: World, episodes: Sequence[Episode]) -> dict[int, list[Support]]:
    """By the rule's place in `world.yaml`."""
    places = {id(spec): place for place, spec in enumerate(world.spec.rules)}
    found: dict[int, list[Support]] = {}
    for number, at, sim, step in _walk(world, episodes):
        if step.is_truth and (tool := world.toolbox.find(step.tool, step.server)):
            given = rule_scope(world, sim.config, sim.sim_state, tool, step.action)
            if not tool.inputs.problem(step.arguments) and (fired := fire_first(world.rules.get(tool.id, ()), given)):
                exact = fired.reply is not None and same_reply(fired.reply.text, step.observation)
                found.setdefault(places[id(fired.rule.spec)], []).append(Support(number, at, exact))
    return found


def predicted(world: World, sim: Simulation, step: Step) -> Prediction:
    twin = sim.fork()
    try:
        reply = twin.step(step.tool, step.performed.arguments, server=step.server)
    except SimlayerError as error:
        return Prediction(None, str(error))
    ours, real = map(world.built_in.engine.as_read if world.built_in else str, (reply.text, step.observation))
    lines = reply_diff(ours, real, max_lines=60)
    return Prediction(reply, exact=same_reply(ours, real), diff=lines, changes=diff(sim.state, twin.state))


def _walk(world: World, episodes: Sequence[Episode]) -> Iterator[tuple[int, int, Simulation, Step]]:
    """Each step with the simulation just before it."""
    for number, episode in enumerate(episodes):
        sim = _start(world, episode)
        for at, step in enumerate(episode.steps):
            yield number, at, sim, step
            _follow(sim, step)


def _start(world: World, episode: Episode) -> Simulation:
    return world.start(state=episode.state, initial_observation=episode.initial_observation, faults=[])


def _follow(sim: Simulation, step: Step) -> None:
    """A faulted or simulated reply is no truth to follow, but its call still moves the world on."""
    if step.is_truth:
        observe_step(sim, step)
    elif step.took_place:
        with suppress(Unanswerable):
            sim.step(step.tool, step.performed.arguments, server=step.server)
