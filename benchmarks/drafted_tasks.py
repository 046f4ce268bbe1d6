"""Which drafted tasks are solved by asking, and by no cheat: python benchmarks/drafted_tasks.py WORLD...

Every episode that could give a task is drafted, and not only the first ten. The agents are scripts that make the
recorded calls. One leaves out a call with an id that it has neither heard nor read, so it shows that the needed
facts can be had, and not that a model would find them.
"""

import re
import sys

from msgspec.structs import replace

from simlayer.core.state import leaves
from simlayer.learn.tasks import draft_tasks
from simlayer.runtime.rollout import Rollout, RolloutConfig
from simlayer.runtime.world import World
from simlayer.world.folder import read_folder

ID = re.compile(r"(?=.*[A-Za-z])(?=.*\d)[\w#-]+")


def play(world, task, steps, *, asks=True):
    rollout = Rollout.start(world, task.id, 1, [], RolloutConfig())
    known, last = rollout.prompt, None
    while asks and task.spec.user and last != task.spec.user.otherwise:
        known += (last := rollout.step("ask_user", {"question": "Is there anything else?"}).text)
    for step in steps:
        ids = [value for _, value in leaves(step.arguments) if isinstance(value, str) and ID.fullmatch(value)]
        if all(value.lstrip("#").lower() in known.lower() for value in ids):
            known += rollout.step(step.tool, step.arguments, server=step.server).text
    return rollout.finish("Done.").passed


def measure(path):
    contents, _ = read_folder(path)
    contents.spec = replace(contents.spec, tasks=[])
    contents.spec.tasks = draft_tasks(World(contents), most=len(contents.recordings))
    world, rows = World(contents), []
    episodes = {re.sub(r"[^\w.-]+", "-", each.id).strip("-")[:60]: each for each in contents.recordings}
    for task in (task for task in world.tasks.values() if "Make just these" not in task.prompt):
        steps = episodes[task.id].steps
        reads = [step for step in steps if step.action.tool_id not in world.dependencies.writers]
        others = [each.steps for name, each in episodes.items() if name in world.tasks and name != task.id]
        wrong = next((each for each in others if each[-1].tool != steps[-1].tool), [])
        tried = (steps, True), (steps, False), ([], True), (reads, True), (wrong, True)
        rows.append([play(world, task, calls, asks=asks) for calls, asks in tried])
    names = "asks", "does not ask", "does nothing", "only reads", "solves another task"
    passed = ", ".join(f"{name} {sum(row[at] for row in rows)}" for at, name in enumerate(names))
    print(
        f"{path}: {len(world.tasks)} kept, {len(rows)} without the solution in the prompt. Passed by one that {passed}"
    )


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        measure(argument)
