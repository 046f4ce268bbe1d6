"""A recording gives no way to test a guess at its secrets, and its world still works on another machine."""

import json
import os
import stat
import subprocess
import sys

import pytest
from support import KEY_VALUE, episode

import simlayer
from simlayer.core.errors import InputError, Unanswerable
from simlayer.core.jsontext import same_reply
from simlayer.core.placeholders import KEY_VARIABLE, placeholder, unkeyed_placeholder
from simlayer.core.redaction import Redactor

ACCOUNTS = """
format: 1
domain: mcp
tools: [{name: login}, {name: run}, {name: unlock}]
rules:
- {tool: unlock, when: args.password == state.password, text: Unlocked}
- {tool: unlock, text: Wrong password, is_error: true}
"""


@pytest.fixture
def machine(monkeypatch):
    return lambda name: monkeypatch.setenv(KEY_VARIABLE, name * 32)


@pytest.fixture
def recorded_on_a(machine, write_world):
    def record(*episodes, spec=ACCOUNTS, state=None, secrets=()):
        machine("a")
        rows, state = Redactor(secrets).redact([[episode(n, *steps) for n, steps in enumerate(episodes)], state or {}])
        return write_world(spec, state=state, recordings=rows)

    return record


def login(user, password, reply):
    return "login", {"user": user, "password": password}, reply


def placeholder_in(home):
    env = {name: value for name, value in os.environ.items() if name not in (KEY_VARIABLE, "XDG_STATE_HOME")}
    code = "from simlayer.core.redaction import Redactor; print(Redactor().redact('password=482913'))"
    return subprocess.check_output([sys.executable, "-c", code], env=env | {"HOME": str(home)}, text=True)


def test_a_placeholder_depends_on_a_key_that_only_its_user_can_read(tmp_path):
    assert placeholder_in(tmp_path / "a") == placeholder_in(tmp_path / "a") != placeholder_in(tmp_path / "b")
    (key,) = (path for path in (tmp_path / "a").rglob("*") if path.is_file())
    assert stat.S_IMODE(key.stat().st_mode) == 0o600


def test_where_no_key_can_be_stored_each_process_has_its_own(tmp_path):
    (tmp_path / "home").write_text("not a folder")
    first, second = placeholder_in(tmp_path / "home"), placeholder_in(tmp_path / "home")
    assert first != second and "482913" not in first + second


def test_a_key_that_could_be_guessed_is_refused(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "short")
    with pytest.raises(InputError, match=KEY_VARIABLE):
        placeholder("482913")


def test_with_the_same_key_only_the_right_secret_matches(recorded_on_a):
    world = simlayer.load(recorded_on_a([login("ada", "482913", "Hello")]))
    reply = world.start(strict=True).step("login", {"user": "ada", "password": "482913"})
    assert (reply.text, reply.confidence) == ("Hello", 0.95)
    with pytest.raises(Unanswerable):
        world.start(strict=True).step("login", {"user": "ada", "password": "000000"})


@pytest.mark.parametrize("password", ["482913", "000000"])
def test_with_another_key_any_secret_matches_by_its_place_and_the_reply_is_not_sure(recorded_on_a, machine, password):
    folder = recorded_on_a([login("ada", "482913", "Hello, Ada")], [login("bob", "771204", "Hello, Bob")])
    machine("b")
    sim = simlayer.load(folder).start(strict=True)
    reply = sim.step("login", {"user": "bob", "password": password})
    assert (reply.text, reply.source, reply.confidence) == ("Hello, Bob", "recording", 0.8)
    assert sim.episode.steps[0].confidence == 0.8
    assert password not in json.dumps(sim.snapshot())


def test_a_recorded_episode_with_a_wrong_and_a_right_password_replays_with_low_confidence(recorded_on_a, machine):
    steps = [login("ada", "111111", "Error: wrong password"), login("ada", "482913", "Hello")]
    folder = recorded_on_a(steps)
    machine("b")
    sim = simlayer.load(folder).start(strict=True)
    replies = [sim.step(tool, arguments) for tool, arguments, _ in steps]
    assert [reply.text for reply in replies] == ["Error: wrong password", "Hello"]
    assert replies[0].confidence < 0.5


def test_rules_see_the_placeholder_and_no_second_secret_gets_it(recorded_on_a, machine):
    right, wrong = {"password": "482913"}, {"password": "000000"}
    folder = recorded_on_a([("unlock", right, "Unlocked")], state=right)
    machine("b")
    world = simlayer.load(folder)
    sim = world.start()
    assert sim.predict("unlock", wrong).text == sim.step("unlock", right).text == "Unlocked"
    for twin in (sim.fork(), world.restore(json.loads(json.dumps(sim.snapshot())))):
        assert [twin.step("unlock", sent).text for sent in (wrong, right)] == ["Wrong password", "Unlocked"]


def test_a_secret_that_the_state_knows_is_not_taken_for_a_recorded_one(recorded_on_a, machine):
    folder = recorded_on_a([("unlock", {"password": "111111"}, "Wrong password")])
    machine("b")
    (folder / "state.json").write_text(json.dumps({"password": placeholder("482913")}))
    assert simlayer.load(folder).start().step("unlock", {"password": "482913"}).text == "Unlocked"


def test_a_secret_inside_a_command_matches_and_another_command_does_not(recorded_on_a, machine):
    folder = recorded_on_a([("run", {"command": "deploy --as plainlookingword"}, "Done")], secrets=["plainlookingword"])
    machine("b")
    world = simlayer.load(folder)
    assert world.start(strict=True).step("run", {"command": "deploy --as plainlookingword"}).text == "Done"
    with pytest.raises(Unanswerable):
        world.start(strict=True).step("run", {"command": "deploy --as ada && wipe"})


def test_ordinary_data_is_not_taken_for_the_secret_that_once_stood_in_its_place(recorded_on_a, machine):
    folder = recorded_on_a([("set", {"key": "a", "value": "s3cret-1"}, "OK")], spec=KEY_VALUE, secrets=["s3cret-1"])
    machine("b")
    sim = simlayer.load(folder).start()
    sim.step("set", {"key": "a", "value": "hello"})
    sim.step("set", {"key": "b", "value": "order-1234"})
    assert sim.state["items"] == {"a": "hello", "b": "order-1234"}


def test_an_older_world_tells_secrets_apart_and_matches_newer_recordings(write_world):
    world = simlayer.load(
        write_world(ACCOUNTS, recordings=[episode(0, login("ada", unkeyed_placeholder("482913"), "Hello"))])
    )
    for sent in ("482913", placeholder("482913")):
        assert world.start(strict=True).step("login", {"user": "ada", "password": sent}).text == "Hello"
    with pytest.raises(Unanswerable):
        world.start(strict=True).step("login", {"user": "ada", "password": "000000"})


def test_replies_differ_in_a_placeholder_only_if_one_key_made_both(machine):
    machine("a")
    ours, other = placeholder("482913"), placeholder("000000")
    machine("b")
    assert same_reply(f"is {ours}", f"is {placeholder('482913')}")
    assert not same_reply(f"is {ours}", f"is {other}")
