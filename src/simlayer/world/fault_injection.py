"""Faults in a simulation. Each call that a fault asks for is answered from one state, and kept only if it counts."""

from collections.abc import Generator

from msgspec.structs import replace
from rpds import List

from simlayer.core import jsontext
from simlayer.core.errors import Unanswerable
from simlayer.core.records import Action, Observation
from simlayer.faults.fault import Answer
from simlayer.faults.injector import FaultCounters, FaultDecision, FaultInjector
from simlayer.faults.plan import FaultPlan
from simlayer.models.chat import ChatRequest, Completion
from simlayer.world import chain, transitions
from simlayer.world.definition import WorldDefinition
from simlayer.world.dependence import words
from simlayer.world.sim_state import EpisodeConfig, FaultState, Past, SimState

_PASTS = 16  # how many writes back a stale read can reach
_FREEING = frozenset(("clean", "clear", "delete", "drop", "prune", "purge", "remove", "rm", "truncate", "unlink"))


def answer(
    world: WorldDefinition,
    config: EpisodeConfig,
    plan: FaultPlan,
    sim_state: SimState,
    action: Action,
    instruction: str | None,
) -> chain.Answering:
    if (tool := world.toolbox.find(action.tool, action.server)) is None:
        return (yield from chain.answer(world, config, sim_state, action))
    action, before = tool.named(action), _fault_state(plan, sim_state)
    injector = FaultInjector(plan, before.counters, config.seed, sim_state.clock, plan.context.targets[tool.id], action)
    deciding = injector.decide()
    tried: dict[str, tuple[Observation, SimState]] = {}
    answered: Answer | None = None
    while True:
        try:
            ask = deciding.send(answered)
        except StopIteration as done:
            verdict: FaultDecision = done.value
            break
        if ask.behind:
            answered = yield from _earlier(world, config, sim_state, before, ask.action, ask.behind)
        else:
            reply, after = yield from chain.answer(
                world, config, sim_state, ask.action, instruction, injector.conditions
            )
            tried[ask.action.key] = reply, after
            answered = Answer(reply, _growth(world, plan, sim_state, after))
    effect, truths = verdict.effect, before.truths
    if effect.performed is None:
        after = transitions.refuse(sim_state, action, effect.reply)[1]
    else:
        truth, after = tried[effect.performed.key]
        if effect.reply.fault is not None:
            truths = truths.insert(sim_state.steps, (effect.performed, truth))
            after = replace(after, history=sim_state.history.push_front((action, effect.reply)))
    fault_state = FaultState(verdict.counters, _pasts(plan, before, sim_state, after), truths)
    return effect.reply, replace(after, clock=after.clock + effect.seconds, faults=fault_state)


def observe(
    world: WorldDefinition,
    config: EpisodeConfig,
    plan: FaultPlan,
    sim_state: SimState,
    action: Action,
    truth: Observation,
) -> SimState:
    """No fault fires, but the call has its place in the episode, so the entries count it."""
    after = transitions.observe(world, config, sim_state, action, truth)
    if (tool := world.toolbox.find(action.tool, action.server)) is None:
        return after
    before, target = _fault_state(plan, sim_state), plan.context.targets[tool.id]
    injector = FaultInjector(plan, before.counters, config.seed, sim_state.clock, target, tool.named(action))
    counters = injector.observed(Answer(truth, _growth(world, plan, sim_state, after)))
    return replace(after, faults=FaultState(counters, _pasts(plan, before, sim_state, after), before.truths))


def _fault_state(plan: FaultPlan, sim_state: SimState) -> FaultState:
    return sim_state.faults or FaultState(FaultCounters.opening(plan))


def _pasts(plan: FaultPlan, before: FaultState, sim_state: SimState, after: SimState) -> tuple[Past, ...]:
    if not plan.looks_back or after.writes is sim_state.writes:
        return before.pasts
    return (Past(sim_state.raw_state, len(sim_state.writes), len(sim_state.unexplained)), *before.pasts[: _PASTS - 1])


def _earlier(
    world: WorldDefinition,
    config: EpisodeConfig,
    sim_state: SimState,
    fault_state: FaultState,
    action: Action,
    behind: int,
) -> Generator[ChatRequest, Completion, Answer | None]:
    """The answer in an earlier state, at the present time, so that only the state can make it differ."""
    if behind > len(fault_state.pasts):
        return None
    past, remembered = fault_state.pasts[behind - 1], sim_state.remembered
    if (kept := remembered.get(key := world.dependencies.key(action))) is not None and kept.writes > past.writes:
        remembered = remembered.remove(key)
    then = replace(
        sim_state,
        raw_state=past.state,
        history=List(),
        writes=sim_state.writes.oldest(past.writes),
        unexplained=sim_state.unexplained.oldest(past.unexplained),
        remembered=remembered,
    )
    try:
        reply, _ = yield from chain.answer(world, config, then, action)
    except Unanswerable:
        return None
    return None if reply.source == "guess" else Answer(reply)


def _growth(world: WorldDefinition, plan: FaultPlan, sim_state: SimState, after: SimState) -> int:
    """How much a call adds to the state as JSON. A write that nothing explains is judged by its name and arguments."""
    if not plan.measures or after.writes is sim_state.writes:
        return 0
    if after.unexplained is sim_state.unexplained:
        old, new = (len(jsontext.dumps(world.with_defaults(each.state))) for each in (sim_state, after))
        return new - old
    write = next(iter(after.writes))
    if _FREEING.isdisjoint(words(write.tool)):
        return len(jsontext.dumps(write.arguments))
    sizes = (len(jsontext.dumps(earlier.arguments)) for earlier in after.writes)
    return -max(sizes)
