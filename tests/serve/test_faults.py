"""`serve --faults`."""

import json
import subprocess
import time

import pytest
from serving import HELLO, SIMLAYER, Stdio, call, http_server, official, request, text
from support import run_cli

import simlayer

pytestmark = pytest.mark.slow


def test_a_served_world_has_faults_and_logs_them_but_never_shows_its_marks(world, tmp_path):
    file, log = tmp_path / "faults.yaml", tmp_path / "log.jsonl"
    file.write_text("faults:\n- {kind: lost_reply, at: [1]}\n- {kind: paginate, tools: get}\n")
    with Stdio(*SIMLAYER, "serve", world, "--faults", file, "-o", log) as server:
        server.ask(request("initialize", HELLO))
        assert "cursor" in server.ask(request("tools/list"))["result"]["tools"][0]["inputSchema"]["properties"]
        lost = server.ask(call("set", key="b", value="one\ntwo"))["result"]
        line, cursor = text(server.ask(call("get", key="b"))).removesuffix("]").split("[next_cursor: ")
        assert line + text(server.ask(call("get", key="b", cursor=cursor))) == "one\ntwo"
    assert lost.keys() == {"content", "isError"}
    assert [s.fault["kind"] for s in simlayer.read_episodes(log)[0].steps] == ["lost_reply", "paginate", "paginate"]


def test_a_client_that_waits_in_real_time_gets_past_a_rate_limit(world, tmp_path):
    file = tmp_path / "faults.yaml"
    file.write_text("faults: [{kind: rate_limit, at: [1], retry_after: 1.5}]")
    with Stdio(*SIMLAYER, "serve", world, "--faults", file) as server:
        assert "Rate limit" in text(server.ask(call("get", key="a")))
        time.sleep(1.5)
        assert text(server.ask(call("get", key="a"))) == "1"


def test_each_http_client_counts_its_own_calls(world, tmp_path):
    file = tmp_path / "faults.yaml"
    file.write_text("faults: [{kind: error, at: [2]}]")
    with http_server(world, "--faults", file) as served:
        runs = official(2, {"w": {"url": served["url"]}}, [["w", "call_tool", "get", {"key": "a"}]] * 3, clients=3)
    assert [[result["isError"] for result in run["results"]] for run in runs] == [[False, True, False]] * 3


def test_a_printed_config_finds_its_faults_from_any_folder(world, tmp_path):
    (tmp_path / "faults.yaml").write_text("faults: [{kind: error}]")
    for given, printed in (("faults.yaml", str(tmp_path / "faults.yaml")), ("harsh", "harsh")):
        done = run_cli("serve", world, "--faults", given, "--print-config", cwd=tmp_path)
        (server,) = json.loads(done.stdout)["mcpServers"].values()
        assert server["args"][-2:] == ["--faults", printed]


def test_bad_faults_stop_the_command(world):
    for more in ([], ["--print-config"], ["--episode", "e"]):
        done = run_cli("serve", world, "--faults", "milde", *more, stdin=subprocess.DEVNULL)
        assert (done.returncode, done.stdout) == (2, "")
        assert "did you mean 'mild'?" in done.stderr
