# ruff: noqa: F811
import json
import re

import pytest
from models.scripted import answers, own_settings, server  # noqa: F401
from support import episode, run_cli

import simlayer
from simlayer.fidelity.calibrate import calibrate, save_calibration

SPEC = "format: 1\ndomain: mcp\ntools: [{name: get_upper}, {name: get_secret}, {name: get_version}, {name: get_new}]\n"


def recorded(number):
    words = [f"w{number}x{n}" for n in range(5)]
    upper = [("get_upper", {"word": word}, word.upper()) for word in words]
    return episode(
        number, *upper, ("get_secret", {"word": words[0]}, f"hidden {'z' * number}!"), ("get_version", {}, "1")
    )


def shouts(request):
    word = re.findall(r'"word": "(\w+)"|get_version', request["messages"][-1]["content"])[-1]
    return answers(word.upper() or "1", is_error=word == "bad")


@pytest.fixture
def folder(write_world, server):
    server.will(shouts)
    return write_world(SPEC, recordings=[recorded(number) for number in range(6)])


@pytest.fixture
def load(folder, server):
    return lambda model="m": simlayer.load(folder, model=model, base_url=server.url)


def confidence(world, tool, word="new", **options):
    return world.start().step(tool, {"word": word}, **options).confidence


def test_confidence_follows_the_measurement_and_is_never_sure(folder, load):
    before = load()
    assert confidence(before, "get_upper") == 0.3
    save_calibration(folder, before, calibrate(before, 100))
    world = load()
    assert confidence(world, "get_upper") == 0.85
    assert confidence(world, "get_secret") == pytest.approx(0.32)
    assert confidence(world, "get_new") == confidence(world, "get_upper", "bad") == 0.3
    assert confidence(world, "get_upper", instruction="Be odd.") == 0.3
    assert world.digest == before.digest


def test_no_prompt_quotes_the_step_that_it_is_measured_on(load, server):
    found = calibrate(load(), 100)
    assert "hidden zz!" in json.dumps(server.requests)
    assert "hidden zzz" not in json.dumps(server.requests)
    assert {tool: score.total for tool, score in found.successes.items()} == {"get_upper": 15, "get_secret": 3}


def test_it_asks_about_no_more_steps_than_allowed_and_about_each_only_once(load, server):
    assert calibrate(load(), 9) == calibrate(load(), 9)
    assert len(server.requests) == 9


def test_a_measurement_holds_only_for_its_model_and_settings(folder, load, monkeypatch, caplog):
    for name in ("m", "other"):
        assert confidence(load(name), "get_upper") == 0.3
        save_calibration(folder, load(name), calibrate(load(name), 100))
    assert confidence(load(), "get_upper") == 0.85
    monkeypatch.setenv("SIMLAYER_MODEL_THINKING", "on")
    assert confidence(load(), "get_upper") == 0.3
    assert "run `simlayer calibrate` again" in caplog.text


def test_a_model_replaces_an_unreliable_rule_only_where_it_proved_better(folder, load):
    evidence = {"support": 10, "accuracy": 0.1, "confidence": 0.1}
    rules = [{"tool": tool, "text": "poor", "learned": evidence} for tool in ("get_upper", "get_secret")]
    (folder / "world.yaml").write_text(f"{SPEC}rules: {json.dumps(rules)}")

    def sources():
        return [load().start().step(rule["tool"], {"word": "new"}).source for rule in rules]

    assert sources() == ["guess", "guess"]
    save_calibration(folder, load(), calibrate(load(), 100))
    assert sources() == ["model", "guess"]


def test_bad_input_gets_a_message(folder, load, write_world, server):
    (folder / "calibration.json").write_text('{"k": {"successes": {"get_upper": {"right": 2, "total": 1}}}}')
    with pytest.raises(simlayer.InputError, match=r"calibration\.json: `right` must be"):
        load()
    for name in ("calibration.json", "recordings.jsonl"):
        (folder / name).unlink()
    with pytest.raises(simlayer.InputError, match="no real recording"):
        calibrate(load(), 100)


@pytest.mark.slow
def test_the_command_prints_and_keeps_the_measurement(folder, load, server):
    result = run_cli("calibrate", folder, "--model", "m", "--base-url", server.url)
    assert re.search(r"get_upper +success +15 of 15 +0.85", result.stdout), result.stderr
    assert confidence(load(), "get_upper") == 0.85
