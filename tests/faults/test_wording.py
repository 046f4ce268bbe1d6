"""A fault's error reads like the environment's own."""

import json

import pytest
from support import KEY_VALUE, episode, write_lines

import simlayer
from simlayer.core.records import Action, Step
from simlayer.faults.wording import ErrorTemplates
from simlayer.learn.learner import learn_folder

FLAGGED = {"is_error": True}
TOOLS = [{"name": "get", "inputSchema": {"type": "object", "properties": {"key": {"type": "string"}}}}]

# What `get(key="abc")` was seen to answer, a fault, and its reply to `get(key='x"y')`.
EXAMPLES = [
    ("Key abc not found", FLAGGED, "error", "Internal server error"),
    ("Error: no key abc", {}, "error", "Error: Internal server error"),
    ("[ERROR] no key abc", FLAGGED, "error", "[ERROR] Internal server error"),
    ("Invalid key: abc", FLAGGED, "error", "Internal server error"),
    ("Error executing tool get: no abc", FLAGGED, "error", "Error executing tool get: Internal server error"),
    ("MCP error -32602: no abc", {"error": {"code": -32602}}, "error", "MCP error -32603: Internal server error"),
    ('{"error":"no key abc"}', {}, "error", '{"error":"Internal server error"}'),
    (
        '{"ok": false, "error": {"code": "NOT_FOUND", "status": 404, "message": "no such key", "key": "abc"}}',
        {},
        "timeout",
        '{"ok": false, "error": {"code": "TIMEOUT", "status": 504, "message": "Request timed out after 30 seconds"}}',
    ),
    ("Upstream timed out (5000 ms)", FLAGGED, "lost_reply", "Upstream timed out (5000 ms)"),
    ("429 Too Many Requests; try again in 20s", FLAGGED, "rate_limit", "429 Too Many Requests; try again in 1s"),
    (
        '{"error": "rate_limited", "retry_after_ms": 9}',
        {},
        "rate_limit",
        '{"error": "rate_limited", "retry_after_ms": 1000}',
    ),
    ("Access denied for abc (costs ${1})", FLAGGED, "permission_denied", 'Access denied for x"y (costs ${1})'),
    ('{"error": "Forbidden: abc"}', {}, "permission_denied", '{"error": "Forbidden: x\\"y"}'),
]


@pytest.mark.parametrize(("seen", "fields", "kind", "expected"), EXAMPLES)
def test_recorded_errors_word_the_faults_of_learned_and_written_worlds(
    tmp_path, write_world, seen, fields, kind, expected
):
    rows = [episode(1, ("get", {"key": "abc"}, seen, fields), ("get", {"key": "def"}, "fine"), tools=TOOLS)]
    learn_folder([write_lines(tmp_path / "e.jsonl", rows)], tmp_path / "learned")
    assert "default" in simlayer.load(tmp_path / "learned").spec.errors
    for folder in (tmp_path / "learned", write_world(KEY_VALUE, recordings=rows)):
        reply = simlayer.load(folder).start(faults=[{"kind": kind}]).step("get", {"key": 'x"y'})
        assert (reply.text, reply.is_error) == (expected, bool(fields))
        assert reply.error == ({"code": -32603, "message": expected} if "error" in fields else None)


def test_an_argument_that_sounds_like_a_fault_is_not_taken_for_one():
    seen = Step("get", {"key": "timeout"}, "No key timeout", is_error=True)
    assert ErrorTemplates([seen]).word("timeout", Action("get", {"key": "a"}), "It timed out", 0).text == "It timed out"


def test_error_modes_word_faults_and_a_message_goes_inside_the_default(write_world):
    modes = """errors:
  default: {text: "E${status} in ${tool}: ${problem}", code: -32000}
  rate_limit: {text: "Slow down, ${args.key}, for ${seconds}s", is_error: false}
"""
    world = simlayer.load(write_world(KEY_VALUE + modes))

    def said(fault, *call):
        return world.start(faults=[fault]).step(*call)

    limited = said({"kind": "rate_limit", "retry_after": 9}, "get", {"key": "a"})
    assert (limited.text, limited.is_error) == ("Slow down, a, for 9s", False)
    assert said({"kind": "rate_limit"}, "list").text == "E429 in list: Rate limit exceeded. Retry after 1 second"
    assert said({"kind": "error", "message": "Oh ${no}"}, "list").error == {
        "code": -32000,
        "message": "E500 in list: Oh ${no}",
    }


def test_a_written_world_lends_the_shape_of_its_rules_errors(shop):
    sim = shop.start(faults=[{"kind": "rate_limit"}])
    unflagged = sim.step("remove_orders", {"item": "tea"})
    assert (json.loads(unflagged.text)["error"]["code"], unflagged.is_error) == (429, False)
    assert sim.step("list_orders").is_error  # else it would have to fit the output schema
