"""`learn` writes no secret in clear, and the state still agrees with the episodes."""

import hashlib
import json

import pytest
from support import episode, write_lines

import simlayer
from simlayer.core.redaction import default_redactor
from simlayer.learn.learner import learn_folder

USERS = {
    name: {"name": name, "password": f"{name[::-1]}-Pw-{at}713x"}
    for at, name in enumerate(["ada", "bob", "cyd", "dee"])
}
STATE = {"users": USERS}


def visits():
    rows = []
    for name in ("ada", "bob", "cyd"):
        login = {"name": name, "password": USERS[name]["password"]}
        wrong = ("login", login | {"password": f"Wrong-{name}-991"}, "Denied", {"is_error": True})
        rows.append(
            episode(name, wrong, ("login", login, "Welcome"), ("show", {"name": name}, json.dumps(USERS[name])))
        )
    return rows


def learned(folder, rows, state=STATE, **options):
    given = state and write_lines(folder / "state.json", [state])
    return learn_folder([write_lines(folder / "log.jsonl", rows)], folder / "world", state=given, force=True, **options)


def on_disk(folder):
    return "".join(path.read_text() for path in (folder / "world").iterdir())


def as_the_first_release_did(rows):
    text = json.dumps(rows)
    for secret in (user["password"] for user in USERS.values()):
        text = text.replace(secret, "REDACTED_" + hashlib.sha256(b"simlayer\0" + secret.encode()).hexdigest()[:12])
    return json.loads(text)


@pytest.mark.parametrize("recorded", ["in clear", "here", "on another machine", "by the first release"])
def test_the_state_is_redacted_and_agrees_with_the_episodes(tmp_path, monkeypatch, recorded):
    rows = visits()
    with monkeypatch.context() as elsewhere:
        if recorded == "on another machine":
            elsewhere.setenv("SIMLAYER_REDACTION_KEY", "k" * 32)
        if recorded != "in clear":
            rows = as_the_first_release_did(rows) if "release" in recorded else default_redactor().redact(rows)
    summary = learned(tmp_path, rows)
    assert "-Pw-" not in on_disk(tmp_path)
    assert [(tool.name, tool.explained) for tool in summary.tools] == [("login", 1), ("show", 1)]
    sim = simlayer.load(tmp_path / "world").start()
    assert sim.step("login", {"name": "bob", "password": USERS["bob"]["password"]}).text == "Welcome"
    assert sim.step("login", {"name": "bob", "password": "Wrong-bob-991"}).text == "Denied"


def test_a_database_is_redacted_and_agrees_with_replies_that_have_no_labels(tmp_path):
    values = ", ".join(f"('{name}', '{user['password']}')" for name, user in USERS.items())
    (tmp_path / "dump.sql").write_text(f"CREATE TABLE u (name TEXT, password TEXT); INSERT INTO u VALUES {values};")
    rows = [
        episode(name, ("query", {"sql": f"SELECT * FROM u WHERE name = '{name}'"}, repr([tuple(user.values())])))
        for name, user in USERS.items()
    ]
    assert learned(tmp_path, rows, None, sql=tmp_path / "dump.sql").tools[0].explained == 1
    assert "-Pw-" not in on_disk(tmp_path)


def test_a_value_that_only_the_recorder_knew_for_a_secret_is_redacted_in_the_state(tmp_path):
    rows = [episode(1, ("motto", {}, simlayer.core.redaction.placeholder("blue-Heron-42")))]
    learned(tmp_path, rows, {"motto": "blue-Heron-42"})
    assert "Heron" not in on_disk(tmp_path)


def test_redaction_that_was_turned_off_is_on_again_in_the_next_run(tmp_path):
    learned(tmp_path, visits()[:2], redact=False)
    assert "REDACTED" not in on_disk(tmp_path)
    learned(tmp_path, visits(), None)
    assert "-Pw-" not in on_disk(tmp_path)


@pytest.mark.parametrize(("change", "edit_stays"), [("nothing", True), ("the user's key", True), ("a secret", False)])
def test_a_state_that_differs_only_in_a_secret_is_another_state(tmp_path, monkeypatch, change, edit_stays):
    learned(tmp_path, visits())
    file = tmp_path / "world/state.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"mine": 1}))
    if change == "the user's key":
        monkeypatch.setenv("SIMLAYER_REDACTION_KEY", "k" * 32)
    rotated = {"users": USERS | {"dee": {"name": "dee", "password": "rotated-Pw-9713x"}}}
    learned(tmp_path, visits(), rotated if change == "a secret" else STATE)
    assert ("mine" in json.loads(file.read_text())) == edit_stays
