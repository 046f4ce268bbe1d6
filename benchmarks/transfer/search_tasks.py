"""Invented search worlds to train in, with short tasks."""

import shutil
from pathlib import Path

import simlayer
from simlayer.invent.search.batch import invent_worlds
from simlayer.train.agent.imitation import solution_of
from simlayer.train.run_dir import DONE
from transfer.real_corpora import SETTINGS
from transfer.worlds import set_tasks

_TASKS = 48  # of which half ask for one fact
_LONGEST_PAGE = 600  # characters; training time goes by the token


def invented(folder, themes, seed):
    """A world for each theme, with the tasks that the reference solver answers by one search and one short page."""
    if not (folder / DONE).exists():
        shutil.rmtree(folder, ignore_errors=True)
        made = invent_worlds(
            folder / "worlds", themes, count=len(themes), seed=seed, difficulty="easy", tasks=_TASKS, jobs=1
        )
        for path in map(Path, made.worlds):
            facts = [task.spec for task in simlayer.load(path).tasks.values() if task.id.startswith("fact")]
            set_tasks(path, facts, settings=SETTINGS)
            world = simlayer.load(path)
            set_tasks(path, [spec for spec in facts if _is_short(world.start(task=spec.id))])
        (folder / DONE).touch()
    return folder / "worlds"


def _is_short(sim):
    calls, answer = solution_of(sim)
    replies = [sim.step(call.tool, call.arguments).text for call in calls]
    return len(calls) == 2 and len(replies[-1]) <= _LONGEST_PAGE and sim.grade(answer).passed
