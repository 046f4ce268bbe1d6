"""The three ways in of `docs/how-to/use-a-framework.md`, in each real framework."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from frameworks import framework_variables
from support import make_world, run_cli

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def worlds(ticket_recordings, tmp_path_factory):
    """Both are learned from the same traffic: one from the requests, and one from the functions that make them."""
    folder = tmp_path_factory.mktemp("worlds")
    for level in ("requests", "functions"):
        assert run_cli("learn", ticket_recordings / f"{level}.jsonl", "-o", folder / level).returncode == 0
        task = {"id": "open", "prompt": "Open a ticket", "checks": ["len(state.tickets) == 1", "no_duplicate_write"]}
        file = folder / level / "world.yaml"
        file.write_text(re.sub(r"(?ms)^tasks:.*?(?=^\w|\Z)", "", file.read_text()) + f"tasks: [{json.dumps(task)}]\n")
    make_world(folder / "empty", "{format: 1, domain: mcp, tools: [{name: get_ticket}]}")
    return folder


@pytest.fixture(scope="module", params=["pydantic-ai", "langgraph", "openai-agents"])
def results(request, worlds):
    command = [sys.executable, Path(__file__).parent / "programs/framework_agents.py", request.param, worlds]
    done = subprocess.run(command, env=framework_variables(request.param), capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_only_a_blind_retry_after_a_lost_reply_fails(results):
    assert results["failed"] == [["requests", False, "lost_reply"]] * 2 + [["functions", False, "lost_reply"]] * 2


def test_a_frameworks_tool_objects_are_recorded_and_simulated(results):
    assert [real == simulated and "Printer" in real for real, simulated in results["tool objects"]] == [True, True]
    assert results["exception"].endswith("NotFound")


def test_a_failure_of_the_simulator_does_not_pass_for_the_tools(results):
    assert results["unanswered"] == results["unanswered request"] == "raised Unanswerable"


def test_a_simulation_is_a_frameworks_tools(results):
    made, missing = map(json.loads, results["own tools"])
    assert made == {"status": 201, "body": {"id": 1, "title": "Printer"}} and missing["status"] == 404
