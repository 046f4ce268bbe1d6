"""`AGENTS.md`."""

import re

import pytest
from authoring_cases import episodes
from python_worlds import python_world
from support import run_cli, write_lines

from simlayer.learn.with_code import guide


@pytest.mark.slow
def test_learn_points_to_it_when_the_rules_explain_too_little(tmp_path):
    done = run_cli("learn", write_lines(tmp_path / "train.jsonl", episodes(3)), "-o", tmp_path / "world")
    assert str(tmp_path / "world/AGENTS.md") in done.stdout
    assert (tmp_path / "world/AGENTS.md").read_text() == guide()


def test_its_example_works(tmp_path):
    code = re.search(r"```python\n(.*?)```", guide(), re.DOTALL)[1]
    sim = python_world(tmp_path, code, ["close-ticket", "get-ticket"]).start()
    assert sim.step("close-ticket", {"id": 7}).is_error
    sim.observe("get-ticket", {"id": 7}, '{"id": 7, "status": "open"}')
    assert '"closed"' in sim.step("close-ticket", {"id": 7}).text
