"""A real write that the world has no tool for may have changed anything."""

import pytest

import simlayer

SPEC = """
format: 2
domain: http
defaults: {tickets: []}
tools: [{name: GET /tickets}]
rules: [{tool: GET /tickets, json: {status: 200, body: "${state.tickets}"}}]
"""


@pytest.mark.parametrize(
    ("route", "status", "stays_sure"),
    [("POST /tickets/import", 200, False), ("POST /tickets/import", 404, True), ("GET /tickets/export", 200, True)],
)
def test_reads_are_unsure_after_an_observed_write_to_an_unknown_route(write_world, route, status, stays_sure):
    sim = simlayer.load(write_world(SPEC)).start()
    sim.observe(route, {}, f'{{"status": {status}}}', is_error=status >= 400)
    assert (sim.step("GET /tickets").confidence >= 0.9) is stays_sure
