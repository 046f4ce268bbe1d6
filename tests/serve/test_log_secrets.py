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
