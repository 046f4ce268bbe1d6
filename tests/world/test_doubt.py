"""A reply is less sure than its rule where no recording shows the case, or where it reads an unsure write."""

import json

import pytest
from support import episode, make_world

import simlayer


def learned(confidence, support=50):
    return {"learned": {"support": support, "accuracy": 1, "confidence": confidence}}


def store(table, confidence, support=50):
    change = {"set": f"state.{table}[args.id]", "value": "${args.text}"}
    return [
        {"tool": f"put_{table}", "change": [change], "text": "ok"} | learned(confidence, support),
        {"tool": f"get_{table}", "text": f"${{get(state.{table}, args.id, 'none')}}"} | learned(0.99),
    ]


@pytest.fixture
def start(tmp_path):
    def start(*steps, support=50):
        rules = [*store("notes", 0.8, support), *store("tags", 0.99)]
        tools = [{"name": rule["tool"]} for rule in rules]
        spec = json.dumps({"format": 1, "domain": "mcp", "tools": tools, "rules": rules})
        recordings = [episode(1, *steps)] if steps else None
        return simlayer.load(make_world(tmp_path / "w", spec, {"notes": {}, "tags": {}}, recordings)).start()

    return start


def test_an_unsure_write_casts_doubt_on_what_reads_it_and_on_nothing_else(start):
    sim = start()
    sim.step("put_notes", {"id": "a", "text": "x"})
    sim = sim.world.restore(sim.snapshot())
    assert sim.step("get_notes", {"id": "a"}).confidence == 0.7
    assert sim.step("get_notes", {"id": "b"}).confidence == 0.99
    assert sim.step("get_tags", {"id": "a"}).confidence == 0.99


def test_one_that_was_seldom_recorded_may_change_any_part_of_the_state(start):
    sim = start(support=4)
    sim.step("put_notes", {"id": "a", "text": "x"})
    assert sim.step("get_tags", {"id": "a"}).confidence == 0.7


def test_a_sure_or_observed_write_casts_none(start):
    sim = start()
    sim.step("put_tags", {"id": "a", "text": "x"})
    sim.observe("put_notes", {"id": "a", "text": "x"}, "ok")
    assert [sim.step(tool, {"id": "a"}).confidence for tool in ("get_tags", "get_notes")] == [0.99, 0.99]


@pytest.mark.parametrize("odd", [{"force": True}, {"text": ""}, {"text": None}, {"id": 3}])
def test_an_argument_of_a_kind_that_was_never_recorded_is_unsure(start, odd):
    sim = start(("put_tags", {"id": "k", "text": "v"}, "ok"))
    assert sim.predict("put_tags", {"id": "a", "text": "x"}).confidence == 0.99
    assert sim.predict("put_tags", {"id": "a", "text": "x"} | odd).confidence == 0.7


@pytest.mark.parametrize("odd", [{"n": "lots"}, {"to": []}, {"to": [None]}, {"day": "31/12/2026"}, {"new": 1}])
def test_so_is_a_field_inside_an_argument(start, odd):
    sim = start(("put_tags", {"id": "k", "text": {"n": 1, "to": [1], "day": "2026-01-02"}}, "ok"))
    usual = {"n": 7, "to": [2, 3], "day": "2026-12-31"}
    assert sim.predict("put_tags", {"id": "a", "text": usual}).confidence == 0.99
    assert sim.predict("put_tags", {"id": "a", "text": usual | odd}).confidence == 0.7
    assert sim.predict("put_tags", {"id": "a", "text": {"n": 7}}).confidence == 0.7


@pytest.mark.parametrize(("recorded", "confidence"), [(1, 0.7), (2, 0.99)])
def test_a_repeated_write_is_unsure_until_one_is_recorded(start, recorded, confidence):
    sim = start(*[("put_tags", {"id": "k", "text": "v"}, "ok")] * recorded)
    assert [sim.step("put_tags", {"id": "a", "text": "x"}).confidence for _ in range(2)] == [0.99, confidence]


def test_a_schemas_refusal_is_the_recorded_one_for_that_problem_and_else_unsure(tmp_path):
    schema = {"properties": {"size": {"enum": ["S", "L"]}}, "required": ["size"]}
    errors = {"bad_arguments": {"text": "Invalid: ${problem}"}}
    spec = {"format": 1, "domain": "mcp", "tools": [{"name": "order", "inputSchema": schema}], "errors": errors}
    steps = [("order", {"size": f"X{n}"}, "Invalid: pick S or L", {"is_error": True}) for n in range(6)]
    sim = simlayer.load(make_world(tmp_path / "w", json.dumps(spec), recordings=[episode(1, *steps)])).start()
    same, other = sim.step("order", {"size": "M"}), sim.step("order", {})
    assert same.text == "Invalid: pick S or L" and same.confidence > 0.9
    assert "size" in other.text and other.confidence == 0.5
    assert sim.step("no_such_tool").confidence == 0.5
