"""A world knows that a tool is missing only if it was given a list of tools, or saw that tool refused."""

import json

import pytest
from support import episode, write_lines

import simlayer
from simlayer.learn.learner import learn_folder

TASK = {"id": "t", "prompt": "What is the weather in Oslo?", "checks": [{"answer_gives": "rain"}]}


@pytest.mark.parametrize(
    ("tools", "called", "status"),
    [
        (None, "get_weather", "inconclusive"),
        (None, "get_radar", "failed"),
        ([{"name": "get_time", "description": "The time."}], "get_weather", "failed"),
    ],
)
def test_a_run_that_stops_at_an_unseen_tool(tmp_path, tools, called, status):
    steps = [("get_time", {}, "noon"), ("get_radar", {}, "Unknown tool get_radar", {"is_error": True})]
    write_lines(log := tmp_path / "log.jsonl", [episode(1, *steps, tools=tools)])
    learn_folder([log], tmp_path / "world")
    (tmp_path / "world/tasks.jsonl").write_text(json.dumps(TASK))
    sim = simlayer.load(tmp_path / "world").start(task="t")
    assert sim.step(called, {"city": "Oslo"}).is_error
    assert sim.grade("I cannot tell.").status == status
