"""`--execute` reaches the world, also in other processes."""

import json
import sys

import pytest
from projects import MEND, TESTS, make_project, state_of, task
from support import run_cli

import simlayer

pytestmark = pytest.mark.slow

AGENT = f"""
def run(task, env):
    env.step("bash", {{"command": {MEND!r}}})
    return "Fixed."
"""


@pytest.fixture
def world(tmp_path, write_world):
    spec = json.dumps({"format": 2, "domain": "swe", "tasks": [task({"passes": TESTS})]})
    return write_world(spec, state=state_of(make_project(tmp_path / "project")))


def test_a_served_world_runs_real_commands(world):
    with simlayer.connect([sys.executable, "-m", "simlayer", "serve", str(world), "--execute"]) as server:
        assert server.step("bash", {"command": ".venv/bin/fee"}).text == "0\n"


def test_the_tests_grade_an_agent_in_worker_processes(world, tmp_path):
    (tmp_path / "agent.py").write_text(AGENT)
    words = [
        "--agent",
        f"{tmp_path}/agent.py:run",
        "--faults",
        "none",
        "--seeds",
        "2",
        "-j",
        "2",
        "-o",
        tmp_path / "out",
    ]
    assert run_cli("test", world, "--execute", *words).returncode == 0
