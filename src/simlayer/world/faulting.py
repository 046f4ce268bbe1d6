"""Faults in a simulation. Each call that a fault asks for is answered from one moment, and kept only if it counts."""

from collections.abc import Generator
from itertools import islice
from typing import TYPE_CHECKING

from msgspec.structs import replace
from rpds import List

from simlayer.core import jsontext
from simlayer.core.errors import Unanswerable
from simlayer.core.records import Action, Observation
from simlayer.faults.fault import Answer
from simlayer.faults.plan import Plan
from simlayer.faults.turn import Ledger, Turn, Verdict
from simlayer.models.chat import ChatRequest, Completion
from simlayer.world import sources
from simlayer.world.dependence import words
from simlayer.world.moment import Disturbance, Moment, Past, Setting

if TYPE_CHECKING:
    from simlayer.world.world import World

_PASTS = 16  # how many writes back a stale read can reach
_FREEING = frozenset(("clean", "clear", "delete", "drop", "prune", "purge", "remove", "rm", "truncate", "unlink"))


def answer(
    world: "World", setting: Setting, plan: Plan, moment: Moment, action: Action, instruction: str | None
) -> sources.Answering:
    if (tool := world.toolbox.find(action.tool, action.server)) is None:
        return (yield from sources.answer(world, setting, moment, action))
    action, before = sources.named(tool, action), _disturbance(plan, moment)
    turn = Turn(plan, before.ledger, setting.seed, moment.clock, plan.stage.targets[tool.id], action)
    deciding = turn.decide()
    tried: dict[str, tuple[Observation, Moment]] = {}
    answered: Answer | None = None
    while True:
        try:
            ask = deciding.send(answered)
        except StopIteration as done:
            verdict: Verdict = done.value
            break
        if ask.behind:
            answered = yield from _earlier(world, setting, moment, before, ask.action, ask.behind)
        else:
            reply, after = yield from sources.answer(world, setting, moment, ask.action, instruction, turn.conditions)
            tried[ask.action.key] = reply, after
            answered = Answer(reply, _growth(world, plan, moment, after))
    effect, truths = verdict.effect, before.truths
    if effect.performed is None:
        after = sources.refused(moment, action, effect.reply)[1]
    else:
        truth, after = tried[effect.performed.key]
        if effect.reply.fault is not None:
            truths = truths.insert(moment.steps, (effect.performed, truth))
            after = replace(after, history=moment.history.push_front((action, effect.reply)))
    disturbance = Disturbance(verdict.ledger, _pasts(plan, before, moment, after), truths)
    return effect.reply, replace(after, clock=after.clock + effect.seconds, disturbance=disturbance)


def observe(world: "World", setting: Setting, plan: Plan, moment: Moment, action: Action, truth: Observation) -> Moment:
    """No fault fires, but the call has its place in the episode, so the entries count it."""
    after = sources.observe(world, setting, moment, action, truth)
    if (tool := world.toolbox.find(action.tool, action.server)) is None:
        return after
    before, target = _disturbance(plan, moment), plan.stage.targets[tool.id]
    turn = Turn(plan, before.ledger, setting.seed, moment.clock, target, sources.named(tool, action))
    ledger = turn.observed(Answer(truth, _growth(world, plan, moment, after)))
    return replace(after, disturbance=Disturbance(ledger, _pasts(plan, before, moment, after), before.truths))


def _disturbance(plan: Plan, moment: Moment) -> Disturbance:
    return moment.disturbance or Disturbance(Ledger.opening(plan))


def _pasts(plan: Plan, before: Disturbance, moment: Moment, after: Moment) -> tuple[Past, ...]:
    if not plan.looks_back or after.writes is moment.writes:
        return before.pasts
    return (Past(moment.state, len(moment.writes), len(moment.unexplained)), *before.pasts[: _PASTS - 1])


def _earlier(
    world: "World", setting: Setting, moment: Moment, disturbance: Disturbance, action: Action, behind: int
) -> Generator[ChatRequest, Completion, Answer | None]:
    """The answer in an earlier state, at the present time, so that only the state can make it differ."""
    if behind > len(disturbance.pasts):
        return None
    past, remembered = disturbance.pasts[behind - 1], moment.remembered
    if (kept := remembered.get(action.key)) is not None and kept.writes > past.writes:
        remembered = remembered.remove(action.key)
    then = replace(
        moment,
        state=past.state,
        history=List(),
        writes=_oldest(moment.writes, past.writes),
        unexplained=_oldest(moment.unexplained, past.unexplained),
        remembered=remembered,
    )
    try:
        reply, _ = yield from sources.answer(world, setting, then, action)
    except Unanswerable:
        return None
    return None if reply.source == "guess" else Answer(reply)


def _oldest(actions: "List[Action]", count: int) -> "List[Action]":
    return List(list(islice(actions, len(actions) - count, None)))


def _growth(world: "World", plan: Plan, moment: Moment, after: Moment) -> int:
    """How much a call adds to the state as JSON. A write that nothing explains is judged by its name and arguments."""
    if not plan.measures or after.writes is moment.writes:
        return 0
    if after.unexplained is moment.unexplained:
        old, new = (len(jsontext.dumps(world.with_defaults(each.state))) for each in (moment, after))
        return new - old
    write = next(iter(after.writes))
    if _FREEING.isdisjoint(words(write.tool)):
        return len(jsontext.dumps(write.arguments))
    sizes = (len(jsontext.dumps(earlier.arguments)) for earlier in after.writes)
    return -max(sizes)
