import json
import re

import pytest
from hypothesis import given
from json_values import seeded, values

import simlayer
from simlayer.core.state import FrozenDict, FrozenList
from simlayer.rules.styles import render

ROWS = [{"id": 1, "on": False}, {"id": 2, "on": False}]


@pytest.fixture
def start(write_world):
    def simulation(*rules, state=None, **options):
        spec = {"format": 1, "domain": "mcp", "tools": [{"name": "do"}], "rules": [{"tool": "do", **r} for r in rules]}
        return simlayer.load(write_world(json.dumps(spec), state=state)).start(**options)

    return simulation


@pytest.mark.parametrize(
    ("change", "after"),
    [
        ({"set": "state.rows[0].on", "value": True}, [{"id": 1, "on": True}, ROWS[1]]),
        ({"merge": "state.rows[1]", "value": {"x": "${args.id}"}}, [ROWS[0], {"id": 2, "on": False, "x": 2}]),
        ({"merge": "state.rows", "where": "item.id == args.id", "value": {"on": 1}}, [ROWS[0], {"id": 2, "on": 1}]),
        ({"append": "state.rows", "value": [3]}, [*ROWS, [3]]),
        ({"extend": "state.rows", "value": [3]}, [*ROWS, 3]),
        ({"delete": "state.rows[0]"}, ROWS[1:]),
        ({"delete": "state.rows", "where": "item.id == args.id"}, ROWS[:1]),
        (
            {"each": "x in [3, 3, 4]", "when": "x not in state.rows", "append": "state.rows", "value": "${x}"},
            [*ROWS, 3, 4],
        ),
    ],
)
def test_each_kind_of_change(start, change, after):
    sim = start({"change": [change], "json": ["${before.rows}", "${state.rows}"]}, state={"rows": ROWS})
    assert json.loads(sim.step("do", {"id": 2}).text) == [ROWS, after]
    assert sim.state == {"rows": after}


def test_a_rule_that_fails_midway_changes_nothing_and_the_next_one_answers(start):
    changes = [{"set": "state.a", "value": 1}, {"set": "state.b", "value": "${args.gone}"}]
    sim = start({"change": changes, "text": "first"}, {"text": "second"}, {"text": "third"})
    assert (sim.step("do").text, sim.state) == ("second", {})


def test_a_variable_waits_for_the_condition_that_makes_it_safe(start):
    sim = start({"let": {"half": "${1 / args.n}"}, "when": "args.n != 0", "text": "${half}"}, strict=True)
    assert sim.step("do", {"n": 2}).text == "0.5"
    with pytest.raises(simlayer.Unanswerable, match="`when` is false"):
        sim.step("do", {"n": 0})


def test_an_agents_text_is_never_read_as_a_template(start):
    sim = start({"text": "Got ${args.text}"}, state={"secret": 1})
    assert sim.step("do", {"text": "${state.secret}"}).text == "Got ${state.secret}"


def test_a_runaway_rule_raises_and_changes_nothing(start):
    sim = start({"change": [{"set": "state.a", "value": 1}], "text": "${'x' * 10 ** 10}"})
    with pytest.raises(simlayer.InputError, match="rule 1 of do was stopped"):
        sim.step("do")
    assert (sim.state, sim.episode.steps) == ({}, [])


def doubling(twice):
    return {"a0": "x"} | {f"a{n + 1}": twice(f"${{a{n}}}") for n in range(40)}


@pytest.mark.parametrize(
    "rule",
    [
        {"let": doubling(lambda a: a + a), "text": "ok"},
        {"let": doubling(lambda a: [a, a]), "json": "${a40}"},
        {"let": doubling(lambda a: [a, a]), "text": "ok", "structured": "${a40}"},
        {"let": doubling(lambda a: [a, a]), "change": [{"set": "state.a", "value": "${a40}"}]},
        {"let": {f"a{n}": "${len('x' * 10000000)}" for n in range(6)}, "text": "ok"},
        {"change": [{"each": "n in range(40)", "set": "state[n]", "value": "${state}"}]},
    ],
)
def test_the_limit_holds_for_a_rule_as_a_whole(start, rule):
    with pytest.raises(simlayer.InputError, match="rule 1 of do was stopped"):
        start(rule).step("do")


def test_a_state_larger_than_the_limit_can_be_read_and_replaced_step_after_step(start):
    change = [{"set": "state.rows", "value": "${[row for row in state.rows if row.id != args.id]}"}]
    text = "x" * 1_000_000
    rows = FrozenList(FrozenDict(id=n, text=text) for n in range(60))
    sim = start({"change": change, "text": "${len(state.rows)}"}).world.start(state=FrozenDict(rows=rows))
    assert [sim.step("do", {"id": n}).text for n in range(3)] == ["59", "58", "57"]


@pytest.mark.parametrize(
    ("held", "shown", "after"), [(5, "6", 6), (5, "six", "six"), ("5", "6", "6"), ([], "[1]", [1])]
)
def test_observing_a_reply_that_is_one_hole_keeps_the_type_that_the_state_held(start, held, shown, after):
    sim = start({"text": "${state.items[args.key]}"}, state={"items": {"a": held}})
    sim.observe("do", {"key": "a"}, shown)
    assert sim.state == {"items": {"a": after}}
    assert sim.step("do", {"key": "a"}).text == shown


def test_observing_a_generated_id_files_the_record_under_the_real_one(start):
    change = [{"set": "state.rows[id]", "value": "${args.text}"}]
    sim = start({"let": {"id": "${token(noise, 'AAA')}"}, "change": change, "text": "Made ${id}."})
    sim.observe("do", {"text": "t"}, "Made real-9.")
    assert sim.state == {"rows": {"real-9": "t"}}


@pytest.mark.slow
@seeded
@given(values)
def test_styles_spell_json_as_the_standard_library_does(value):
    assert json.loads(render(value)) == value
    assert render(value, "spaced", True) == json.dumps(value)
    if re.search(r"\de[-+]", json.dumps(value)):
        return  # servers differ on how to spell an exponent, and any spelling is an exact match
    for escape in (True, False):
        assert render(value, "spaced", escape) == json.dumps(value, ensure_ascii=escape)
        assert render(value, "indent2", escape) == json.dumps(value, indent=2, ensure_ascii=escape)
