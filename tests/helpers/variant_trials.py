"""Trying a variant's reference solution, in its world and on the real memory server."""

import mcp_programs

import simlayer
from simlayer.tasks.answers.reports import fault_in_report
from simlayer.tasks.calls import value_of
from simlayer.tasks.changes import between, mismatch


def passes_in_simulation(world, task, calls, seed=0):
    sim = world.start(task=task.id, seed=seed)
    for call in calls:
        sim.step(call.tool, call.arguments)
    return sim.grade(task.spec.answer or "").passed


def tried_on_memory_server(task, file):
    """Whether doing nothing passes, and whether the solution does. Every reply that is judged is the server's."""
    changes, answers = task.spec.checks[0], [check for check in task.spec.checks if check.answer_gives]
    assert changes.read and task.state is None
    with simlayer.connect(mcp_programs.memory(file)) as server:

        def passes(answer):
            found = list(between(start, value_of(server.step(changes.read, {}))))
            told = not any(fault_in_report(answer, c.answer_gives, task.prompt, c.rivals or ()) for c in answers)
            return told and not mismatch(changes.changes, found)

        for call in task.spec.setup:
            server.step(call.tool, call.arguments)
        start = value_of(server.step(changes.read, {}))
        idle = passes("")
        replies = [server.step(call.tool, call.arguments) for call in task.spec.solution]
        shown = all(part in replies[-1].text for check in answers for part in check.answer_gives)
        return idle, shown and not any(reply.failed for reply in replies) and passes(task.spec.answer or "")
