"""A whole step as a pure function: secrets are paired, faults fire, and the chain of sources answers."""

import asyncio

from msgspec.structs import replace

from simlayer.core.errors import ModelError
from simlayer.core.records import Action, Observation
from simlayer.world import chain, fault_injection, transitions
from simlayer.world.chain import Answering
from simlayer.world.definition import WorldDefinition
from simlayer.world.sim_state import EpisodeConfig, SimState


def answer(
    world: WorldDefinition, config: EpisodeConfig, sim_state: SimState, action: Action, instruction: str | None = None
) -> Answering:
    """The step, as a generator of requests to the world's model. `run` and `arun` drive it."""
    action, sim_state, most_confidence = pair_secrets(world, sim_state, action)
    if (plan := config.faults) is not None:
        answering = fault_injection.answer(world, config, plan, sim_state, action, instruction)
    else:
        answering = chain.answer(world, config, sim_state, action, instruction)
    return answering if most_confidence >= 1 else _cap_confidence(answering, most_confidence)


def _cap_confidence(answering: Answering, most: float) -> Answering:
    reply, after = yield from answering
    if reply.confidence > most and reply.fault is None:
        reply, (performed, _) = replace(reply, confidence=most), next(iter(after.history))
        after = replace(after, history=after.history.drop_first().push_front((performed, reply)))
    return reply, after


def step(
    world: WorldDefinition, config: EpisodeConfig, sim_state: SimState, action: Action
) -> tuple[Observation, SimState]:
    """A call of simlayer's own, such as a task's setup or a check's read. It meets no fault."""
    action = Action(action.tool, world.placeholders.hide(action.arguments), action.server)
    return run(world, answer(world, replace(config, faults=None), sim_state, action))


def observe(
    world: WorldDefinition, config: EpisodeConfig, sim_state: SimState, action: Action, truth: Observation
) -> SimState:
    """The simulation's state after a call whose real reply is known."""
    action, sim_state, _ = pair_secrets(world, sim_state, action)
    if world.spec.backend == "shared" and (seen := world.match_rules.latest_time(action.tool_id, truth.text)):
        # What is written later must not seem older than the records that are taken in here.
        sim_state = replace(sim_state, clock=max(sim_state.clock, seen - world.epoch))
    if (plan := config.faults) is not None:
        return fault_injection.observe(world, config, plan, sim_state, action, truth)
    return transitions.observe(world, config, sim_state, action, truth)


def pair_secrets(world: WorldDefinition, sim_state: SimState, action: Action) -> tuple[Action, SimState, float]:
    """The action as the recordings would have it, the state with any new pairs, and the most confidence it allows."""
    if not world.foreign_secrets or (tool := world.toolbox.find(action.tool, action.server)) is None:
        return action, sim_state, 1.0
    previous_tool = next((earlier.tool for earlier, _ in sim_state.history), None)
    action, pairings, confidence = world.foreign_secrets.translate(
        tool.name, action, sim_state.pairings, previous_tool, has_rules=bool(world.rules_of(tool.id))
    )
    return action, replace(sim_state, pairings=pairings), confidence


def run(world: WorldDefinition, answering: Answering) -> tuple[Observation, SimState]:
    """Drive a step to its end, asking the world's model whatever it needs."""
    try:
        request = next(answering)
        while True:
            try:
                completion = world.require_model().complete(request)
            except ModelError as error:
                request = answering.throw(error)
            else:
                request = answering.send(completion)
    except StopIteration as done:
        result: tuple[Observation, SimState] = done.value
        return result


async def arun(world: WorldDefinition, answering: Answering) -> tuple[Observation, SimState]:
    """As `run`, without blocking on the model or on a real command."""
    if world.execute:
        return await asyncio.to_thread(run, world, answering)
    try:
        request = next(answering)
        while True:
            try:
                completion = await world.require_model().acomplete(request)
            except ModelError as error:
                request = answering.throw(error)
            else:
                request = answering.send(completion)
    except StopIteration as done:
        result: tuple[Observation, SimState] = done.value
        return result
