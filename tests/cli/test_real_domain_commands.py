"""`record` and `shadow` on a domain's own environment."""

import json
import subprocess

import httpx2
import pytest
from phones import SCREEN, inputs, stand_in
from serving import HELLO, SIMLAYER, Stdio, call, request, text
from support import make_world

import simlayer
from simlayer.cli.launch_options import RealOptions, domain_to_shadow


@pytest.fixture
def device(tmp_path, monkeypatch):
    return stand_in(tmp_path, monkeypatch)


def test_an_app_is_opened_and_recorded(device):
    log = device / "episodes.jsonl"
    with Stdio(*SIMLAYER, "record", "--domain", "android", "-o", log, "--", "mail") as recorder:
        assert "[0] EditText 'User'" in recorder.ask(request("initialize", HELLO))["result"]["instructions"]
        (device / "next.xml").write_text(SCREEN.replace('checked="false"', 'checked="true"'))
        shown = text(recorder.ask(call("click", index=2)))
        assert recorder.finish()[0] == 0
    assert inputs(device) == ["start|example.mail", "tap|500|350"]
    [episode] = simlayer.read_episodes(log)
    assert (episode.domain, [step.observation for step in episode.steps]) == ("android", [shown])
    assert "checked='true'" in shown and "checked='false'" in episode.initial_observation


@pytest.mark.slow
def test_on_a_port_each_client_is_shadowed_in_an_episode_of_its_own(device):
    world, log = make_world(device / "world", "format: 1\ndomain: android"), device / "live.jsonl"
    command = [*SIMLAYER, "shadow", world, "-o", log, "--port", "0", "--drain", "60", "--json", "--", "mail"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stderr.readline().split()[-1]
            for name in "aba":
                reply = httpx2.post(f"{url}?episode={name}", json=call("wait"), trust_env=False, timeout=60)
                assert text(reply.json()).startswith("App 'example.mail'")
        finally:
            process.terminate()
        report = json.loads(process.communicate(timeout=120)[0])
    assert [(tool["tool"], tool["calls"], tool["agreement"]) for tool in report["tools"]] == [("wait", 3, 1)]
    assert [len(episode.steps) for episode in simlayer.read_episodes(log)] == [2, 1]


@pytest.mark.parametrize(
    ("world", "command", "url", "taken"),
    [
        ("web", None, "http://127.0.0.1/", ("web", False)),
        ("web", ["npx", "server"], None, ("web", True)),
        ("web\ntools: [{name: browser_click}]", None, "http://127.0.0.1/mcp", ("web", True)),
        ("os", ["galculator"], None, ("os", False)),
        ("android", ["npx", "server"], None, ("android", True)),
        ("terminal", None, None, ("terminal", False)),
        ("mcp", None, "http://127.0.0.1/mcp", ("mcp", True)),
        ("[broken", ["server"], None, ("mcp", True)),
    ],
)
def test_shadow_takes_the_worlds_domain_and_tells_a_server_from_a_page(tmp_path, world, command, url, taken):
    assert domain_to_shadow(make_world(tmp_path / "w", f"format: 1\ndomain: {world}"), command, url) == taken


def test_a_server_can_be_recorded_as_a_phone():
    assert RealOptions(["npx", "server"]).launch("android") is None
