import json

import pytest
from support import episode, run_cli

import simlayer
from simlayer.fidelity.audit import audit

SPEC = """
format: 1
domain: mcp
errors: {unknown_tool: {text: No such tool}}
tools:
- name: list_all
  inputSchema: {properties: {cursor: {type: string}}}
  outputSchema: {type: object}
- name: list_few
  inputSchema: {properties: {cursor: {type: string}, order: {enum: [up, down]}}, required: [order]}
- name: ping
- name: set_mode
  inputSchema: {properties: {mode: {type: string}}}
- name: "never\\e[2J"
- name: get_broken
rules:
- {tool: ping, text: pong}
"""
STEPS = [
    ("list_all", {}, '{"items": [], "next_cursor": null}'),
    ("list_all", {}, '{"items": [1], "next_cursor": "b"}'),
    ("list_all", {"cursor": "b"}, json.dumps({"items": list(range(60)), "next_cursor": None})),
    ("list_all", {"cursor": "?"}, "Database error: bad cursor"),
    ("list_few", {"order": "up"}, "[1, 2]"),
    ("list_few", {}, "order is required", {"is_error": True}),  # the schema's refusal, not the tool's
    ("list_few", {"order": "up"}, "Timed out", {"is_error": True, "source": "fault", "fault": {"kind": "timeout"}}),
    *[("ping", {}, "pong")] * 5,
    ("set_mode", {"mode": "a"}, "OK"),
    ("get_broken", {}, "Error: down"),
]


@pytest.fixture
def folder(write_world):
    return write_world(SPEC, recordings=[episode(1, *STEPS)])


def test_it_names_the_tools_that_lack_each_thing(folder):
    report = audit(simlayer.load(folder))
    never = "never\x1b[2J"
    assert report.lacking == {
        "recordings": [never],
        "rule": ["list_all", "list_few", "set_mode", never, "get_broken"],
        "error_mode": ["list_few", "ping", "set_mode", never],
        "output_schema": ["list_few", "ping", "set_mode", never, "get_broken"],
    }
    assert report.default_errors == ["bad_arguments"]


def test_tails_are_counted_only_where_they_can_be_expected(folder):
    report = audit(simlayer.load(folder))
    tools = {tool.name: tool for tool in report.tools}
    assert tools["list_all"].tails == {"empty": 1, "error": 1, "paged": 2, "large": 1}
    assert tools["list_few"].tails == {"empty": 0, "error": 0, "paged": 0, "large": 0}
    assert set(tools["ping"].tails.values()) == {None}
    assert tools["list_few"].untried_arguments == ["cursor", "order=down"]
    assert report.never_seen["error"] == ["list_few", "set_mode"]


def test_the_worst_gaps_come_first_and_a_covered_tool_gets_no_advice(folder):
    advice = audit(simlayer.load(folder)).record_next
    assert [entry.tools for entry in advice[:3]] == [["never\x1b[2J"], ["get_broken"], ["set_mode"]]
    assert not any("ping" in entry.tools for entry in advice)


@pytest.mark.slow
def test_the_command_prints_text_or_json(folder):
    done = run_cli("audit", folder)
    assert done.returncode == 0
    assert "No recordings: never\\x1b[2J" in done.stdout
    assert "A call that succeeds: every recorded call failed." in done.stdout
    assert json.loads(run_cli("audit", folder, "--json").stdout)["steps"] == 12
    assert run_cli("audit", folder / "nowhere").returncode == 2


@pytest.mark.parametrize("text", ["No tasks.", "No orders yet.", "Your cart is empty."])
def test_an_empty_result_is_recognized_in_words(write_world, text):
    world = simlayer.load(write_world(SPEC, recordings=[episode(1, ("list_all", {}, text))]))
    assert "list_all" not in audit(world).never_seen["empty"]


@pytest.mark.parametrize(("calls", "asked"), [(1, True), (2, False)])
def test_it_asks_for_a_repeated_write_until_one_is_recorded(write_world, calls, asked):
    folder = write_world(SPEC, recordings=[episode(1, *[("set_mode", {"mode": "a"}, "OK")] * calls)])
    advice = audit(simlayer.load(folder)).record_next
    assert any("twice" in each.record and each.tools == ["set_mode"] for each in advice) == asked
