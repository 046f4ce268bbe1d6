"""Where a simulated run and its real twin first went different ways."""

from itertools import zip_longest

from simlayer.core.records import Step
from simlayer.core.state import leaves
from simlayer.runtime.world import World
from simlayer.tasks.changes import short
from simlayer.tasks.checks import says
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
    reason = real.reason or simulated.reason
    writes = [(n, s) for n, s in enumerate(real.steps, 1) if s.action.tool_id in world.dependencies.writers]
    named = [(n, s) for n, s in writes if any(says(reason, str(v)) for _, v in leaves(s.arguments) if str(v).strip())]
    detail = "every reply matched, but the real environment was left in another state"
    if not (suspects := named or writes):
        return Divergence(None, "world", detail)
    number, step = suspects[-1]
    return Divergence(number, "world", f"{detail}; the last write that bears on it is {_call(step)}")


def _call(step: Step | None) -> str:
    return "no call" if step is None else f"{step.action.tool_id} {short(step.arguments)}"
