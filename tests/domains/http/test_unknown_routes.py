"""Recordings cannot show that an API lacks a route."""

import pytest
from support import make_world

import simlayer

WORLD = """
format: 2
domain: http
defaults: {tickets: []}
tools:
- {name: GET /tickets, description: "%s"}
rules:
- {tool: GET /tickets, json: {status: 200, body: "${state.tickets}"}}
tasks:
- {id: look, prompt: Change nothing., checks: [{expect: len(state.tickets) == 0}, {hidden_writes: []}]}
"""


@pytest.mark.parametrize(
    ("description", "call", "source", "status"),
    [
        ("", "DELETE /queues/main", "guess", "inconclusive"),
        ("", "GET /queues", "guess", "passed"),
        ("List the tickets.", "DELETE /queues/main", "rule", "passed"),
    ],
)
def test_only_a_spec_shows_that_a_route_is_missing(tmp_path, description, call, source, status):
    sim = simlayer.load(make_world(tmp_path / "w", WORLD % description)).start(task="look")
    before, reply = sim.step("GET /tickets"), sim.step(call)
    assert (reply.is_error, reply.source, reply.confidence < 0.5) == (True, source, source == "guess")
    assert (sim.step("GET /tickets").confidence < before.confidence) == (status == "inconclusive")
    assert [check.passed for check in sim.grade("").checks] == [None if status == "inconclusive" else True] * 2


def test_strict_mode_has_no_answer(tmp_path):
    with pytest.raises(simlayer.Unanswerable, match="no such route"):
        simlayer.load(make_world(tmp_path / "w", WORLD % "")).start(strict=True).step("GET /queues")
