"""What users stored with a release opens whole in every later one.

The files under `format1/` stand for such files, so never edit or regenerate them: a failure is a bug in the source.
A changed digest usually means that a record of `world.yaml` or of an episode gained a field that is written even at its
default, or that a default changed. For a new feature, add a new folder.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import simlayer

STORED = Path(__file__).with_name("format1")
ANSWERS = json.loads((STORED / "answers.json").read_text(encoding="utf-8"))
SNAPSHOT = json.loads((STORED / "snapshot.json").read_text(encoding="utf-8"))


@pytest.fixture
def world():
    return simlayer.load(STORED / "world")


def assert_answers(sim, turns):
    for turn in turns:
        reply = sim.step(turn["tool"], turn["arguments"])
        said = {name: getattr(reply, name) for name in ("text", "structured", "is_error", "source", "confidence")}
        assert {"tool": turn["tool"], "arguments": turn["arguments"], **said} == turn


def test_every_field_of_stored_episodes_is_read_and_written_again(tmp_path):
    first, second, more, third = map(json.loads, (STORED / "episodes.jsonl").read_text(encoding="utf-8").splitlines())
    expected = [first | {"steps": first["steps"] + more["steps"]}, second | {"tools": first["tools"]}, third]
    episodes = list(simlayer.read_episodes(STORED / "episodes.jsonl"))
    assert [episode.to_json() for episode in episodes] == expected
    simlayer.write_episodes(tmp_path / "again.jsonl", episodes)
    assert list(simlayer.read_episodes(tmp_path / "again.jsonl")) == episodes


def test_a_stored_world_keeps_its_digest(world):
    assert world.digest == SNAPSHOT["world"]


def test_a_stored_world_gives_the_same_answers(world):
    sim = world.start(seed=3)
    assert_answers(sim, ANSWERS["before_snapshot"] + ANSWERS["after_snapshot"])
    assert sim.state == ANSWERS["final_state"]


def test_a_stored_snapshot_keeps_its_history_and_continues_with_the_same_answers(world):
    sim = world.restore(SNAPSHOT)
    assert [step.observation for step in sim.episode.steps] == [turn["text"] for turn in ANSWERS["before_snapshot"]]
    assert_answers(sim, ANSWERS["after_snapshot"])
    assert sim.state == ANSWERS["final_state"]


@pytest.mark.parametrize("hash_seed", ["1", "2"])
def test_the_answers_do_not_depend_on_the_process(hash_seed):
    script = """
import json, sys, simlayer
sim = simlayer.load(sys.argv[1]).start(seed=3)
print(json.dumps([sim.step(turn["tool"], turn["arguments"]).text for turn in json.load(sys.stdin)]))
"""
    turns = ANSWERS["before_snapshot"] + ANSWERS["after_snapshot"]
    command, environment = [sys.executable, "-c", script, STORED / "world"], os.environ | {"PYTHONHASHSEED": hash_seed}
    printed = subprocess.check_output(command, input=json.dumps(turns), text=True, env=environment)
    assert json.loads(printed) == [turn["text"] for turn in turns]


@pytest.mark.parametrize(
    ("titles", "faults", "status"),
    [
        (["Printer"], [], "passed"),
        (["Printer"], "outage", "failed"),
        (["Printer", "Printer"], [], "failed"),
        (["Printer", "HELP"], [], "failed"),
    ],
)
def test_a_stored_task_grades_as_it_did(world, titles, faults, status):
    sim = world.start(task="file-printer", faults=faults)
    for title in titles:
        sim.step("open", {"title": title})
    assert sim.grade("It is filed.").status == status
