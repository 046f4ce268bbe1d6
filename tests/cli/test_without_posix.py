"""Windows lacks these modules. Blocking them is not Windows, but shows every import that would fail there."""

import subprocess
import sys

import pytest
from support import KEY_VALUE, episode, make_world, write_lines

pytestmark = pytest.mark.slow

PRELUDE = """
import asyncio, builtins, sys

def without_posix(name, scope=None, *more, load=builtins.__import__, **named):
    # The standard library and others choose by the platform, so only simlayer's own imports are blocked.
    own = (scope or {}).get("__name__", "").startswith("simlayer")
    if own and name in ("fcntl", "grp", "pty", "pwd", "resource", "termios", "tty"):
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)
    return load(name, scope, *more, **named)

class System:
    platform = "win32"
    def __getattr__(self, name):
        return getattr(sys, name)

def on_windows(name, scope=None, *more, **named):
    if name == "sys" and (scope or {}).get("__name__", "").startswith("simlayer") and not any(more[1:2]):
        return System()
    return without_posix(name, scope, *more, **named)

builtins.__import__ = on_windows
"""

# What stands on an extra is left out: those take long to import, and some are not installed beside the others.
EVERY_MODULE = """
import importlib, pkgutil, simlayer
EXTRAS = "accelerate datasets gymnasium minisweagent openenv peft torch transformers trl verifiers".split()
EXTRAS += ["agents", "inspect_ai", "langchain_core", "pydantic_ai"]
sys.modules.update(dict.fromkeys(EXTRAS))
for module in pkgutil.walk_packages(simlayer.__path__, "simlayer."):
    try:
        if not module.name.endswith("__main__"):
            print(importlib.import_module(module.name).__name__)
    except ModuleNotFoundError as error:
        if error.name.split(".")[0] not in EXTRAS:
            raise
"""


def run(code, *arguments):
    command = [sys.executable, "-c", PRELUDE + code, *map(str, arguments)]
    return subprocess.run(command, input="", capture_output=True, text=True, timeout=300, check=False)


def simlayer(*arguments):
    return run("import simlayer.cli; simlayer.cli.main()", *arguments)


def test_every_module_and_command_can_be_imported():
    done = run(EVERY_MODULE)
    assert done.returncode == 0, done.stderr
    assert {"simlayer.cli.commands.bench", "simlayer.domains.swe.real"} <= set(done.stdout.split())


def test_bench_works(tmp_path):
    episodes = write_lines(tmp_path / "episodes.jsonl", [episode(1, ("set", {"key": "a", "value": "1"}, "OK"))])
    world, rows, results = make_world(tmp_path / "world", KEY_VALUE), tmp_path / "rows", tmp_path / "results"
    assert simlayer("bench", "export", episodes, "-o", rows).stderr == ""
    assert simlayer("bench", "infer", "--data-dir", rows, "--world", world, "-o", results).stderr == ""
    assert "100.00" in simlayer("bench", "score", "--predictions", results / "predictions.jsonl").stdout


@pytest.mark.parametrize(("command", "domain"), [("record", "terminal"), ("explore", "swe")])
def test_a_terminal_recorder_refuses_in_one_line(command, domain, tmp_path):
    done = simlayer(command, "--domain", domain, "-o", tmp_path / "episodes.jsonl")
    (line,) = done.stderr.splitlines()
    assert (done.returncode, "WSL" in line) == (2, True)
