"""No secret reaches a model or its cache."""

import json
import re

import pytest
from models.scripted import answers, observes
from support import episode

import simlayer
from simlayer.core.placeholders import PLACEHOLDER
from simlayer.models import open_model
from simlayer.tasks.grading import grade
from simlayer.tasks.judge import judge_by

SPEC = "format: 1\ndomain: mcp\ntools: [{name: get_settings}]\n"


def test_a_world_model_sees_placeholders_and_the_agent_gets_the_originals(write_world, server, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "MadeUp0nly2")
    state = {"settings": "DB_PASS=MadeUp0nly1\n", "note": "use MadeUp0nly2"}
    server.will(lambda request: observes(re.search(f"DB_PASS={PLACEHOLDER.pattern}", json.dumps(request))[0]))
    world = simlayer.load(write_world(SPEC, state=state), model="m", base_url=server.url)
    assert world.start().step("get_settings").text == "DB_PASS=MadeUp0nly1"
    assert "MadeUp0nly" not in json.dumps(server.requests)
    cached = b"".join(file.read_bytes() for file in (tmp_path / "cache").iterdir())
    assert b"DB_PASS=" in cached and b"MadeUp0nly" not in cached


def test_a_judge_sees_no_secret(server):
    server.will("<verdict>pass</verdict>")
    call = {"tool": "login", "args": {"password": "MadeUp0nly3"}, "text": "Hello", "applied": True, "guessed": False}
    assert judge_by(open_model("m", server.url), "It signs in.", "Sign in.", [call], [], "I used MadeUp0nly3.")[0]
    assert "Sign in." in server.last_turn() and "MadeUp0nly" not in server.last_turn()


def test_no_model_sees_what_was_typed_into_a_password_field(write_world, server):
    screen = "RootWebArea 'Login', url='http://app.test/'\n\t[2] textbox 'Password', password\n\t[3] button 'Sign in'"
    server.will(observes(screen), observes(screen), "<verdict>pass</verdict>")
    world = simlayer.load(
        write_world("format: 1\ndomain: web\ntasks: [{id: t, prompt: Sign in, rubric: It does.}]\n"),
        model="m",
        base_url=server.url,
        answer_with=["model"],
    )
    sim = world.start(task="t", initial_observation=screen)
    sim.step("fill", {"bid": "2", "value": "Wint3r!Kite"})
    sim.step("click", {"bid": "3"})
    assert grade(sim, judge=open_model("m", server.url))
    assert len(server.requests) == 3 and "Wint3r" not in json.dumps(server.requests)


@pytest.mark.parametrize("recorded", ['Settings: {"password": "MadeUp0nly4"}', 'A=1\nDB_PASS="MadeUp0nly4"\nB=2'])
def test_a_secret_in_a_reply_that_the_prompt_escapes_is_hidden_too(write_world, server, recorded):
    server.will(lambda request: re.search("Answer: (.*)", request["messages"][-1]["content"])[1])
    folder = write_world(SPEC, recordings=[episode(1, ("get_settings", {"of": "a"}, recorded))])
    assert simlayer.load(folder, model="m", base_url=server.url).start().step("get_settings").text == recorded
    assert "MadeUp0nly" not in json.dumps(server.requests)


def test_a_secret_with_a_quote_in_it_leaves_the_answer_valid(write_world, server, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", secret := 'Made"Up\\0nly5')
    server.will(lambda request: answers(PLACEHOLDER.search(json.dumps(request))[0]))
    world = simlayer.load(write_world(SPEC, state={"note": f"use {secret}"}), model="m", base_url=server.url)
    assert world.start().step("get_settings").text == secret
