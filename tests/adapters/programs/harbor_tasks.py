"""Loads a folder of tasks with Harbor's own loader, and prints what it makes of each."""

import json
import sys
import tomllib
from pathlib import Path

from harbor.models.task.task import Task
from harbor.models.task.verifier_mode import resolve_verifier_environment_definition

seen = {}
for folder in Path(sys.argv[1]).iterdir():
    task = Task(folder)
    verifier = resolve_verifier_environment_definition(task.config, task.paths)
    seen[folder.name] = {
        "valid": Task.is_valid_dir(folder),
        "name": task.name,
        "instruction": task.instruction,
        "written": tomllib.loads(task.paths.config_path.read_text()),
        "understood": task.config.model_dump(mode="json", exclude_unset=True),
        "has_solution": task.paths.discovered_solve_path is not None,
        "verifier": verifier and [verifier.directory.name, verifier.bundled_tests, verifier.config.healthcheck],
    }
print(json.dumps(seen))
