"""Real and simulated terminals for tests."""

import shutil

from support import missing

import simlayer
from simlayer.learn.learner import learn_folder

STATE = {"cwd": "/project", "files": {"/project/a.txt": "one\ntwo\n", "/project/src/b.txt": "three\n"}, "env": {}}


def real_terminal(**options):
    if not shutil.which("bwrap"):
        missing("bubblewrap is not installed")
    return simlayer.launch("terminal", **({"state": STATE} if "directory" not in options else {}) | options)


def bash(environment, command):
    return environment.step("bash", {"command": command})


def keys(environment, text, duration=5):
    return environment.step("keystrokes", {"keystrokes": text, "duration": duration})


def logged(*steps, name="e", **fields):
    """An episode from (command, output[, failed]) tuples."""
    rows = [
        {"tool": "bash", "arguments": {"command": command}, "observation": output, "is_error": bool(failed)}
        for command, output, *failed in steps
    ]
    return {"format": 1, "id": name, "domain": "terminal", "steps": rows, **fields}


def learned(episodes, folder):
    learn_folder([episodes], folder)
    return simlayer.load(folder)
