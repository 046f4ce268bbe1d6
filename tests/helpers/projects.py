"""A small project as a developer has it: a git repository, and a virtual environment with an editable install."""

import shutil
import subprocess
import sys
import venv
from importlib.util import find_spec
from pathlib import Path

from support import missing

import simlayer
from simlayer.domains.starter import StarterOptions
from simlayer.domains.swe.starter import starter

TESTS = ".venv/bin/python -m unittest"
SOURCE = "src/fees.py"
BREAK, MEND = f"sed -i 's/>= 10/> 10/' {SOURCE}", f"sed -i 's/> 10/> 9/' {SOURCE}"

_FILES = {
    ".gitignore": ".venv/\n__pycache__/\n",
    ".env": "TOKEN=not-for-the-agent\n",
    SOURCE: """\
def fee(count):
    if count >= 10:
        return 0
    return 5


def total(a):
    return a + 2
""",
    "test_fees.py": """\
import unittest

import fees


class FeeTest(unittest.TestCase):
    def test_ten_are_free(self):
        self.assertEqual([fees.fee(9), fees.fee(10)], [5, 0])

    def test_total(self):
        self.assertEqual(fees.total(1), 3)
""",
}
_PYTEST = ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments")


def make_project(folder, *, with_pytest=False):
    if not (shutil.which("bwrap") and shutil.which("git")):
        missing("bubblewrap or git is not installed")
    for name, text in _FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    venv.create(environment := folder / ".venv", symlinks=True)
    packages = environment / f"lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
    (packages / "fees.pth").write_text(f"{folder / 'src'}\n")
    (script := environment / "bin/fee").write_text(f"#!{environment}/bin/python\nimport fees\nprint(fees.fee(10))\n")
    script.chmod(0o755)
    for name in _PYTEST if with_pytest else ():
        shutil.copytree(Path(find_spec(name).origin).parent, packages / name)
    if with_pytest:
        shutil.copy(find_spec("py").origin, packages)
    commands = """git init -q -b main; git config user.name Dev; git config user.email dev@example.com
        git remote add origin https://dev:hunter2@git.example/fees; echo .env >> .git/info/exclude
        git add -A; git commit -qm First"""
    subprocess.run(["bash", "-ec", commands], cwd=folder, check=True)
    return folder


def state_of(project):
    return starter(StarterOptions(directory=project)).state


def task(*checks, setup=(BREAK,)):
    calls = [{"tool": "bash", "arguments": {"command": command}} for command in setup]
    return {"id": "fix", "prompt": "Fix it.", "setup": calls, "checks": list(checks)}


def recorded(project, *commands, **fields):
    """An episode of real commands in the project."""
    with simlayer.launch("swe", directory=project) as real:
        calls = [simlayer.Action("bash", {"command": command}) for command in commands]
        steps = [simlayer.Step.of(call, real.step(call.tool, call.arguments)) for call in calls]
        return simlayer.Episode(id="e", domain="swe", steps=steps, **real.episode_fields, **fields)
