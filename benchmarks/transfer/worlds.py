"""Giving a world the tasks of an experiment."""

import yaml

from simlayer.core import jsontext
from simlayer.storage.files import replacing


def set_tasks(world, tasks, **settings):
    """In place of those that it has."""
    spec = yaml.safe_load((world / "world.yaml").read_bytes())
    spec = {key: value for key, value in spec.items() if key != "tasks"} | settings
    (world / "world.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))
    with replacing(world / "tasks.jsonl") as file:
        file.writelines(jsontext.dumps(task) + b"\n" for task in tasks)


def drawn_apart(draw, train, held_out):
    """Tasks to train on and to hold out, with no prompt in both. Held-out prompts all differ."""
    tested, trained = {}, []
    while len(tested) < held_out:
        task = draw()
        tested[task["prompt"]] = task
    while len(trained) < train:
        if (task := draw())["prompt"] not in tested:
            trained.append(task)
    return [[{"id": f"task-{n}", **task} for n, task in enumerate(tasks, 1)] for tasks in (trained, tested.values())]
