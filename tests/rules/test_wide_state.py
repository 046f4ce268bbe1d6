"""Rules on containers that are wide enough to be written through overlays."""

import copy
import json

import pytest

import simlayer
from simlayer.core.overlay import WIDE

WORLD = """
format: 1
domain: mcp
defaults: {untouched: {}, count: 0}
tools: [{name: add}, {name: drop}, {name: show}]
rules:
- tool: add
  change:
  - {set: "state.notes[args.id]", value: "${args}"}
  - {merge: state.notes, value: {"0": merged}}
  - {append: state.log, value: "${args.id}"}
  - {set: state.count, value: "${state.count + 1}"}
  json: ["${len(before.notes)}", "${len(state.notes)}", "${state.log[-1]}"]
- {tool: drop, change: [{delete: "state.notes[args.id]"}, {delete: "state.log[0]"}], text: dropped}
- {tool: show, json: "${EXPRESSION}"}
"""
STATE = {"notes": {str(n): n for n in range(WIDE)}, "log": list(range(WIDE))}


@pytest.fixture
def start(write_world):
    def simulation(expression="state"):
        return simlayer.load(write_world(WORLD.replace("EXPRESSION", expression), state=STATE)).start(strict=True)

    return simulation


def test_the_state_is_plain_json_that_later_steps_and_forks_do_not_change(start):
    sim = start()
    assert json.loads(sim.step("add", {"id": 900}).text) == [WIDE, WIDE + 1, 900]
    twin, seen = sim.fork(), sim.state
    sim.step("drop", {"id": 1})
    sim.step("add", {"id": 1})
    expected = {"count": 1, "notes": STATE["notes"] | {"0": "merged", "900": {"id": 900}}, "log": [*range(WIDE), 900]}
    assert json.dumps(seen) == json.dumps(twin.state) == json.dumps(copy.deepcopy(seen)) == json.dumps(expected)
    assert list(sim.state["notes"])[-2:] == ["900", "1"]
    assert sim.state["log"] == [*range(1, WIDE), 900, 1]
    assert json.dumps(sim.world.restore(sim.snapshot()).state) == json.dumps(sim.state)


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        (
            "[900 in state.notes, '900' in state.notes, 901 in state.notes, 1.5 in state.notes]",
            [True, True, False, False],
        ),
        ("[900 in state.log, 'untouched' in state, not state.log]", [True, True, False]),
        ("[state.notes[900].id, state.notes.get(901, 'none'), get(state, 'log')[-1]]", [900, "none", 900]),
        ("[state.log[-2:], keys(state.notes)[-1], (state.log + [1])[-2:]]", [[WIDE - 1, 900], "900", [900, 1]]),
        ("[len([x for x in state.log]), state.log == before.log, keys(state)[0]]", [WIDE + 1, True, "untouched"]),
        ("len(str(state.log if state.notes else null)) > 1000", True),
    ],
)
def test_expressions_read_what_was_written(start, expression, value):
    sim = start(expression)
    sim.step("add", {"id": 900})
    assert json.loads(sim.step("show").text) == value


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("state.notes[901]", "it found no '901'"),
        ("state.log[9000]", "list index out of range"),
        ("state.log.first", "list indices must be integers"),
        ("state.notes[[1]]", "unhashable type"),
    ],
)
def test_a_rule_is_passed_over_for_the_usual_reasons(start, expression, reason):
    sim = start(expression)
    sim.step("add", {"id": 900})
    with pytest.raises(simlayer.Unanswerable, match=reason):
        sim.step("show")


def test_a_real_reply_corrects_a_wide_state(start):
    sim = start("state.notes[args.id]")
    sim.step("add", {"id": 900})
    sim.observe("show", {"id": 900}, '"corrected"')
    assert sim.state["notes"]["900"] == "corrected"
    assert "untouched" not in sim.state
