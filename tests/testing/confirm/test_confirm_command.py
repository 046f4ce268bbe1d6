"""`test --confirm` on the real `server-memory`, with a world that does not know that it ignores a repeated name."""

import json

import mcp_programs
import pytest
from agent_testing import function_in
from support import make_world, run_cli

import simlayer

pytestmark = pytest.mark.slow

WORLD = """
format: 1
domain: mcp
defaults: {entities: {}}
tools: [{name: create_entities}, {name: read_graph}]
rules:
- tool: create_entities
  change: [{each: new in args.entities, set: 'state.entities[new.name]', value: '${new}'}]
  json: ${args.entities}
- tool: read_graph
  json: {entities: '${values(state.entities)}', relations: []}
tasks:
- {id: new, prompt: Make ada a team, checks: [state.entities.ada.entityType == 'team']}
- id: taken
  prompt: Make ada a team
  setup: [{tool: create_entities, arguments: {entities: [{name: ada, entityType: person, observations: []}]}}]
  checks: [state.entities.ada.entityType == 'team']
"""
AGENT = """
    env.step("read_graph")
    env.step("create_entities", {"entities": [{"name": "ada", "entityType": "team", "observations": []}]})
    return "done"
"""


def confirm(folder, *options):
    world, agent = make_world(folder / "world", WORLD), function_in(folder, AGENT)
    usual = ["--agent", agent, "--faults", "none", "--seeds", 1, "--min", 0, "--confirm"]
    return run_cli("test", world, *usual, *options, "--", *mcp_programs.memory(folder / "graph"), cwd=folder)


def test_a_false_pass_fails_the_gate_and_becomes_a_recording(tmp_path):
    done = confirm(
        tmp_path, "--allow", "*", "--reset", 'echo "$SIMLAYER_TASK $(cat "$SIMLAYER_STATE")" >> log; : > graph'
    )
    assert done.returncode == 1, done.stderr
    assert (tmp_path / "log").read_text() == 'new {"entities":{}}\ntaken {"entities":{}}\n'
    found = json.loads((tmp_path / "simlayer-report/report.json").read_text())["confirmation"]
    assert {name: count for name, count in found["counts"].items() if count} == {"both_passed": 1, "false_pass": 1}
    began = "began at step 2, in the world: the reply to create_entities differs"
    assert began in done.stdout
    assert began in (tmp_path / "simlayer-report/report.html").read_text()
    assert "failed on the real environment" in (tmp_path / "simlayer-report/junit.xml").read_text()
    (kept,) = simlayer.read_episodes(tmp_path / "world/recordings.jsonl")
    assert kept.id == found["runs"][1]["recording"]
    assert [step.observation == "[]" for step in kept.steps if step.tool == "create_entities"] == [False, True]
    assert simlayer.load(tmp_path / "world").start().step("create_entities", {"entities": []}).confidence == 0.5


def test_a_server_that_was_not_reset_gives_no_verdict(tmp_path):
    (tmp_path / "graph").write_text('{"type":"entity","name":"bo","entityType":"person","observations":[]}')
    done = confirm(tmp_path, "--allow", "*", "--task", "new")
    assert done.returncode == 3, done.stderr
    assert "1 not made, since the real environment was not in the task's state: read_graph" in done.stdout
    assert "give a --reset" in done.stdout
    assert "1 run made" in done.stdout
    assert "ada" not in (tmp_path / "graph").read_text()


def test_without_permission_to_write_nothing_is_run(tmp_path):
    done = confirm(tmp_path, "--reset", "touch reset")
    assert (done.returncode, "needs --allow" in done.stderr) == (2, True)
    assert not any((tmp_path / name).exists() for name in ("reset", "graph", "simlayer-report"))
