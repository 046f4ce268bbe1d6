"""Recordings of some routes refine a world from a spec, and the other routes go on sharing their records."""

import json
from pathlib import Path

import pytest

import simlayer
from simlayer.core.http import http_reply, parse_reply
from simlayer.domains.starter import StarterOptions
from simlayer.learn.learner import learn_folder
from simlayer.learn.new_world import new_world


def recordings():
    """Of a server that numbers tickets from T-501, and whose tickets have a `queue` that the spec lacks."""
    for run in range(8):
        steps = []
        for number in range(3):
            subject, name = f"Subject {'abcdefgh'[run]}{'xyz'[number]}", f"T-{501 + number}"
            body = {"data": {"id": name, "subject": subject, "status": "open", "queue": "inbox"}}
            steps.append(("POST /v2/tickets", {"body": {"subject": subject}}, http_reply(201, body)))
            steps.append(("GET /v2/tickets/{id}", {"id": name}, http_reply(200, body)))
        steps = [{"tool": t, "arguments": a, "observation": r.text} for t, a, r in steps]
        yield {"format": 1, "id": str(run), "domain": "http", "steps": steps}


@pytest.mark.slow
@pytest.mark.parametrize("again", [{}, {"force": True}])
def test_learned_and_drafted_rules_share_one_table(tmp_path, again):
    folder, episodes = tmp_path / "world", tmp_path / "episodes.jsonl"
    new_world("http", folder, StarterOptions(openapi=Path(__file__).with_name("shop.yaml")))
    episodes.write_text("".join(json.dumps(episode) + "\n" for episode in recordings()))
    for options in filter(None, ({"force": True}, again)):
        learn_folder([episodes], folder, **options)
    world = simlayer.load(folder)
    sim = world.start()

    def call(request, **arguments):
        return parse_reply(sim.step(request.replace(" ", " /v2"), arguments))

    assert "GET /v2/tickets/{ticketId}" in world.recordings.by_tool
    made = call("POST /tickets", body={"subject": "New"}).body["data"]
    ticket = f"/tickets/{made['id']}"
    assert made == {"id": "T-501", "subject": "New", "status": "open", "queue": "inbox"}
    assert call("GET /tickets").body["data"] == [{"id": made["id"], "subject": "New"}]
    assert call(f"PATCH {ticket}", body={"due": "May"}).body["data"] == made | {"due": "May"}
    assert call(f"GET {ticket}").body["data"] == made | {"due": "May"}
    assert sim.step(f"GET /v2{ticket}").confidence < 0.9
    assert call(f"POST {ticket}/notes", body={"text": "x"}).status == 201
    assert (call(f"DELETE {ticket}").status, call(f"GET {ticket}").status) == (204, 404)
    assert (call("POST /tickets", body={}).status, call("GET /health").body) == (422, "up")
