"""Trying a variant's reference solution, in its world and on the real memory server."""

import mcp_programs

import simlayer
from simlayer.world.calls import value_of
from simlayer.world.changes import between, mismatch
from simlayer.world.checks import says


def passes_in_simulation(world, task, calls, seed=0):
    sim = world.start(task=task.id, seed=seed)
    for call in calls:
        sim.step(call.tool, call.arguments)
    return sim.grade(task.spec.answer or "").passed


def tried_on_memory_server(task, file):
    """Whether doing nothing passes, and whether the solution does. Every reply that is judged is the server's."""
    changes, *answers = task.spec.checks
    assert changes.read and task.state is None
    with simlayer.connect(mcp_programs.memory(file)) as server:

        def passes(answer):
            found = list(between(start, value_of(server.step(changes.read, {}))))
            told = all(says(answer, part) for check in answers for part in check.answer_contains)
            return told and not mismatch(changes.changes, found)

        for call in task.spec.setup:
            server.step(call.tool, call.arguments)
        start = value_of(server.step(changes.read, {}))
        idle = passes("")
        replies = [server.step(call.tool, call.arguments) for call in task.spec.solution]
        return idle, not any(reply.failed for reply in replies) and passes(replies[-1].text)
