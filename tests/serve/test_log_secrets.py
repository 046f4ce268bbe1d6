import json

from serving import SIMLAYER, Stdio, call, text
from support import episode

from simlayer.core.placeholders import KEY_VARIABLE
from simlayer.core.redaction import Redactor

WORD = "plainlookingword"


def test_the_log_hides_a_secret_that_was_matched_to_another_users_placeholder(write_world, tmp_path, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "a" * 32)
    recordings = Redactor([WORD]).redact([episode(1, ("enter", {"word": WORD}, "Welcome"))])
    world = write_world("format: 1\ndomain: mcp\ntools: [{name: enter}]", recordings=recordings)
    monkeypatch.setenv(KEY_VARIABLE, "b" * 32)
    with Stdio(*SIMLAYER, "serve", world, "--log", tmp_path / "log.jsonl") as server:
        assert text(server.ask(call("enter", word=WORD))) == "Welcome"
    logged = (tmp_path / "log.jsonl").read_text()
    assert "Welcome" in logged and WORD not in logged


def test_the_log_hides_what_is_typed_into_a_password_field(write_world, tmp_path):
    screen = "RootWebArea 'Login'\n\t[1] textbox 'User'\n\t[2] textbox 'Password', password"
    world = write_world(json.dumps({"format": 1, "domain": "web", "initial_observation": screen}))
    with Stdio(*SIMLAYER, "serve", world, "--log", tmp_path / "log.jsonl") as server:
        server.ask(call("fill", bid="1", value="margaret"))
        server.ask(call("fill", bid="2", value=WORD))
    logged = (tmp_path / "log.jsonl").read_text()
    assert "margaret" in logged and WORD not in logged
