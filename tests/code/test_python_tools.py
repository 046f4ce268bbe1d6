import json

from python_worlds import python_world


def test_tools_share_a_state(tmp_path):
    sim = python_world(tmp_path).start()
    opened = sim.step("open_ticket", {"title": "Leak"})
    ticket = json.loads(opened.text)
    assert (opened.source, ticket["number"], ticket["opened_at"]) == ("code", 1, "2025-01-01T00:00:00+00:00")
    sim.step("close_ticket", {"id": ticket["id"]})
    assert json.loads(sim.step("list_tickets").text) == [ticket | {"status": "closed"}]
    missing = sim.step("get_ticket", {"id": "x"})
    assert (missing.text, missing.is_error) == ("No ticket x", True)
