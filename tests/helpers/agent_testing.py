"""A world with tasks, and agents for it."""

import json
import textwrap
from pathlib import Path

from support import KEY_VALUE, make_world, run_cli

from simlayer.testing.options import Setup
from simlayer.testing.runner import Limits
from simlayer.testing.suite import Suite

TASK = {"id": "store", "prompt": "Set b to 2", "checks": ["state.items.b == '2'", "no_duplicate_write"]}

# As format 1 was first written: `RETRYING` on `TASK`, clean and under `timeout`, stopped after 3 of its 10 runs.
RELEASED_REPORT = Path(__file__).parents[1] / "testing/report_format_1.json"

RETRYING = """
    env.step("list")
    while env.step("set", {"key": "b", "value": "2"}).is_error:
        pass
    return "done"
"""


def world_in(folder, *tasks):
    if not (folder / "world").exists():
        make_world(folder / "world", f"{KEY_VALUE}tasks: {json.dumps(tasks or [TASK])}\n", {"items": {"a": "1"}})
    return str(folder / "world")


def function_in(folder, body=RETRYING, head="def agent(prompt, env):"):
    code = f"import os, random, sys, time\n{head}\n{textwrap.indent(textwrap.dedent(body), '    ')}"
    (folder / "agent.py").write_text(code)
    return f"{folder / 'agent.py'}:agent"


def run_suite(folder, agent=None, *, tasks=(), only=(), limits=None, setup=None, jobs=2, **options):
    made = Setup(world=world_in(folder, *tasks), agent=agent, limits=Limits(**limits or {}), **setup or {})
    return Suite(made, folder / "out", tasks=only, **{"faults": [], "seeds": [0], "trials": 0, **options}).run(
        jobs=jobs
    )


def run_command(folder, agent, *arguments):
    return run_cli("test", world_in(folder), "--agent", agent, *arguments, cwd=folder)
