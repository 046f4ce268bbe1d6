"""A world is not sure of a rule that a marked step of its recordings proves wrong."""

import json

from support import episode, make_world, write_lines

import simlayer
from simlayer.learn.learner import learn_folder

WORLD = """
format: 1
domain: mcp
defaults: {items: {}, log: []}
tools: [{name: put}, {name: note}, {name: get}]
rules:
- {tool: put, change: [{set: 'state.items[args.key]', value: '${args.value}'}], text: ok}
- {tool: note, change: [{append: state.log, value: '${args.key}'}], text: noted}
- {tool: get, text: '${get(state.items, args.key, "none")}'}
"""
MARK = {"counterexample": "confirm"}
WORDS = ["ash", "birch", "cedar", "elm", "fir", "hazel", "larch", "maple", "oak", "pine", "rowan", "yew"]


def confidences(folder):
    world = simlayer.load(folder)
    calls = {"put": {"key": "z", "value": "v"}, "note": {"key": "z"}, "get": {"key": "z"}}
    return [world.start().step(tool, arguments).confidence for tool, arguments in calls.items()]


def test_a_wrong_reply_casts_doubt_on_its_rule_until_that_is_mended(tmp_path):
    folder = make_world(tmp_path / "w", WORLD, recordings=[episode("e", ("note", {"key": "a"}, "saved", MARK))])
    assert confidences(folder) == [1, 0.5, 1]
    (folder / "world.yaml").write_text(WORLD.replace("noted", "saved"))
    assert confidences(folder) == [1, 1, 1]


def test_a_read_that_shows_a_write_to_have_done_nothing_casts_doubt_on_that_write_alone(tmp_path):
    read = ("get", {"key": "a"}, "none", MARK)
    steps = [read, ("put", {"key": "a", "value": "1"}, "ok"), ("note", {"key": "a"}, "noted"), read]
    folder = make_world(tmp_path / "w", WORLD, recordings=[episode("e", *steps)])
    assert confidences(folder) == [0.5, 1, 1]
    sim = simlayer.load(folder).start()
    sim.step("put", {"key": "a", "value": "1"})
    assert sim.step("get", {"key": "a"}).confidence < 0.9


def test_a_silent_write_is_unsure_after_learning_again(tmp_path):
    def run(name, key, value, shown, mark):
        read = ("get", {"key": key}, json.dumps({"key": key, "value": shown}), mark)
        return episode(name, ("put", {"key": key, "value": value}, "ok"), read)

    def confidence(rows):
        learn_folder([write_lines(tmp_path / "rows", rows)], tmp_path / "w", force=True)
        return max(rule.confidence for rule in simlayer.load(tmp_path / "w").rules["put"] if rule.changes)

    assert confidence([run(key, key, value, value, {}) for key in WORDS for value in [key.upper() + "!"]]) >= 0.9
    assert confidence([run("odd", "teak", "TEAK!", "locked", MARK)]) <= 0.5
