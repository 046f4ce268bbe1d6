"""Format 1 worlds may hold rules that a language model wrote."""

import pytest
from support import episode, write_lines

import simlayer
from simlayer.learn.learner import learn_folder

RULE = """
rules:
- tool: double
  text: ${args.n * 2}
  learned: {by: %s, support: 0, accuracy: 0, confidence: 0.2}
"""


@pytest.mark.parametrize("by", ["model", "description"])
def test_they_open_and_outlast_learning_again(tmp_path, by):
    (folder := tmp_path / "world").mkdir()
    (folder / "world.yaml").write_text("format: 1\ndomain: mcp\ntools: [{name: double}, {name: ping}]" + RULE % by)
    assert simlayer.load(folder).start().step("double", {"n": 4}).text == "8"
    learn_folder([write_lines(tmp_path / "new.jsonl", [episode("e", ("ping", {}, "pong"))])], folder, force=True)
    assert simlayer.load(folder).start().step("double", {"n": 5}).text == "10"
