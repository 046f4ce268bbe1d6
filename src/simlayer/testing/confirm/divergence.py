"""Where a simulated run and its real twin first went different ways."""

from itertools import zip_longest

from simlayer.core.records import Step
from simlayer.runtime.world import World
from simlayer.tasks.changes import short
from simlayer.testing.report import AgentRun, Divergence


def first_divergence(world: World, simulated: AgentRun, real: AgentRun) -> Divergence:
    """Replies are compared as everywhere else: generated values need only their form, and ids are translated."""
    matcher = world.matcher(world.task(simulated.task).state)
    for number, (ours, theirs) in enumerate(zip_longest(simulated.steps, real.steps), 1):
        if ours is None or theirs is None or matcher.translate(theirs.action).key != ours.action.key:
            return Divergence(number, "agent", f"after the same replies, real {_call(theirs)}, simulated {_call(ours)}")
        if (found := matcher.compare(theirs.action, theirs.reply, ours.reply).difference) is not None:
            return Divergence(number, "world", f"the reply to {theirs.action.tool_id} differs at {found}")
    if matcher.translate_data(real.answer) != simulated.answer:
        detail = f"after the same replies, real answer {short(real.answer)}, simulated {short(simulated.answer)}"
        return Divergence(None, "agent", detail)
    writes = (n for n, step in enumerate(real.steps, 1) if step.action.tool_id in world.dependencies.writers)
    detail = f"every reply matched, but the outcome did not: {real.reason or simulated.reason}"
    return Divergence(next(writes, None), "world", detail)


def _call(step: Step | None) -> str:
    return "no call" if step is None else f"{step.action.tool_id} {short(step.arguments)}"
