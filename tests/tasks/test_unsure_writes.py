"""A pass says which unsure write it rests on, and is no pass if the world has no better than even odds on it."""

import json

import pytest
from support import episode, run_cli

import simlayer

TICKETS = """
format: 2
domain: mcp
tools: [{name: close}]
rules:
- tool: close
  sure_if: args.id != 'locked'
  change: [{set: "state.closed[args.id]", value: true}]
  text: Closed ${args.id}
tasks:
- {id: close, prompt: Close one, checks: ["len(state.closed) == 1", {answer_gives: done}]}
"""
RECORDED = [episode(1, ("close", {"id": "old"}, "Closed old"))]


def graded(folder, ticket, faults=()):
    sim = simlayer.load(folder).start(task="close", faults=list(faults))
    sim.step("close", {"id": ticket})
    return sim.grade("done")


@pytest.mark.parametrize("faults", [[], [{"kind": "lost_reply", "at": [1]}]])
def test_a_check_that_rests_on_a_case_which_the_recordings_leave_open_is_inconclusive(write_world, faults):
    folder = write_world(TICKETS, state={"closed": {}}, recordings=RECORDED)
    assert repr(graded(folder, "plain", faults)) == "<Grade passed>"
    assert [(check.passed, check.detail) for check in graded(folder, "locked", faults).checks] == [
        (None, "rests on close in step 1, of which the world is unsure (0.5)"),
        (True, ""),
    ]


def test_any_other_unsure_write_is_named_with_the_pass(write_world):
    assert "passed: rests on close in step 1" in repr(graded(write_world(TICKETS, state={"closed": {}}), "locked"))


@pytest.mark.slow
def test_every_report_shows_the_doubt(write_world, tmp_path):
    (agent := tmp_path / "agent.py").write_text(
        "def run(_, env):\n env.step('close', {'id': 'locked'})\n return 'done'"
    )
    options = "--agent", f"{agent}:run", "--seeds", 1, "--faults", "none", "-o", (out := tmp_path / "out")
    done = run_cli("test", write_world(TICKETS, state={"closed": {}}), *options)
    run = json.loads((out / "report.json").read_text())["runs"][0]
    assert (done.returncode, run["status"]) == (0, "passed") and run["reason"].startswith("rests on close")
    assert all(run["reason"] in text for text in (done.stdout, *(file.read_text() for file in out.glob("*.*ml"))))
