"""The example under `examples/python_tools`, used as the docs say."""

import shutil

import pytest
from support import ROOT

import simlayer
from simlayer.fidelity.check import check_world
from simlayer.learn.learner import learn_folder
from simlayer.storage.episode_file import read_episodes

DEMO = ROOT / "src/simlayer/demo"


@pytest.mark.slow
def test_it_is_right_on_later_episodes_and_keeps_no_duplicate(tmp_path):
    few = tmp_path / "few.jsonl"
    few.write_text("".join((DEMO / "train.jsonl").read_text().splitlines(keepends=True)[:3]))
    learn_folder([few], world := tmp_path / "world")
    shutil.copy(ROOT / "examples/python_tools/tools.py", world)
    report = check_world(world, episodes=read_episodes(DEMO / "test.jsonl"))
    assert (report.passed, report.free_run) == (True, report.steps)
    sim, arguments = simlayer.load(world).start(), {"relations": [{"from": "a", "to": "b", "relationType": "calls"}]}
    assert [sim.step("create_relations", arguments).text == "[]" for _ in range(2)] == [False, True]
