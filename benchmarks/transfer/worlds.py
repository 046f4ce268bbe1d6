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
