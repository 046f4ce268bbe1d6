"""`simlayer shadow` before a real server."""

import json
import os
import signal
import threading
from pathlib import Path

import mcp_programs
import pytest
from models.scripted import own_settings, server  # noqa: F401
from serving import HELLO, SIMLAYER, Stdio, call, http_server, official, request, text
from support import KEY_VALUE, run_cli

import simlayer

pytestmark = pytest.mark.slow

ADA = {"name": "Ada", "entityType": "person", "observations": ["writes programs"]}
SESSION = [
    request("initialize", HELLO),
    request("tools/list"),
    call("create_entities", entities=[ADA]),
    call("read_graph"),
    call("search_nodes", query="Ada"),
]
BARE = "{format: 1, domain: mcp, tools: [{name: create_entities}, {name: read_graph}, {name: search_nodes}]}"


def converse(graph, *prefix):
    """The replies of a fresh memory server behind `prefix`, then how the process ended."""
    graph.unlink(missing_ok=True)
    with Stdio(*prefix, *mcp_programs.memory(graph)) as process:
        return [process.ask(message) for message in SESSION], *process.finish()


@pytest.fixture(scope="module")
def direct(tmp_path_factory):
    return converse(tmp_path_factory.mktemp("direct") / "graph")[0]


@pytest.fixture
def log(tmp_path):
    return tmp_path / "live.jsonl"


@pytest.fixture
def shadowed(tmp_path, log, direct):
    def run(world, *options):
        replies, status, out, err = converse(tmp_path / "graph", *SIMLAYER, "shadow", world, "-o", log, *options, "--")
        assert (replies, status, out) == (direct, 0, "")
        return err

    return run


def report(log):
    return json.loads(run_cli("shadow-report", log, "--json").stdout)


def test_the_log_feeds_learn_and_the_world_improves(shadowed, write_world, log, tmp_path):
    assert "Compared 3 calls, and dropped 0" in shadowed(write_world(BARE), "--drain", 100)
    before = report(log)
    assert before["agreement"] == 0
    assert "the server has this tool and the world does not" in {drift["change"] for drift in before["drift"]}
    assert [step.source for step in simlayer.read_episodes(log)[0].steps] == ["real"] * 3
    assert run_cli("learn", log, "-o", tmp_path / "better").returncode == 0
    for _ in range(2):
        shadowed(tmp_path / "better", "--drain", 100)
    after = report(log)
    assert (after["agreement"], after["compared"], after["earlier_worlds"], after["drift"]) == (1, 6, 3, [])


@pytest.mark.parametrize("spec", [None, "format: [1"])
def test_a_missing_or_broken_world_changes_nothing(shadowed, write_world, log, tmp_path, spec):
    assert "real calls go on" in shadowed(write_world(spec) if spec else tmp_path / "absent", "--drain", 100)
    assert report(log)["failed"] == len(simlayer.read_episodes(log)[0].steps) == 3


def test_a_model_that_never_answers_delays_nothing_and_drops_are_counted(shadowed, write_world, log, server):  # noqa: F811
    released = threading.Event()
    server.will(lambda _: released.wait(200) and None)
    try:
        shadowed(write_world(BARE), "--model", "m", "--base-url", server.url, "--queue", 2, "--drain", 1)
    finally:
        released.set()
    assert (report(log)["dropped"], len(simlayer.read_episodes(log)[0].steps)) == (3, 3)


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="finds the process through /proc")
def test_the_worlds_process_can_die(write_world, tmp_path, log, direct):
    command = [*SIMLAYER, "shadow", write_world(BARE), "-o", log, "--", *mcp_programs.memory(tmp_path / "graph")]
    with Stdio(*command) as proxy:
        replies = [proxy.ask(message) for message in SESSION[:2]]
        children = " ".join(path.read_text() for path in Path(f"/proc/{proxy.process.pid}/task").glob("*/children"))
        (worker,) = [pid for pid in children.split() if "shadow.worker" in Path(f"/proc/{pid}/cmdline").read_text()]
        os.kill(int(worker), signal.SIGKILL)
        assert replies + [proxy.ask(message) for message in SESSION[2:]] == direct
        assert proxy.finish()[0] == 0
    assert report(log)["failed"] == 3


def test_over_http_each_client_is_compared_in_its_own_simulation(write_world, log):
    world = write_world(KEY_VALUE)
    actions = [["s", "call_tool", "set", {"key": "k", "value": "{n}"}], ["s", "call_tool", "get", {"key": "k"}]]
    with http_server(world) as real:
        command = [*SIMLAYER, "shadow", world, "-o", log, "--url", real["url"], "--port", 0, "--drain", 100, "--json"]
        with Stdio(*command) as proxy:
            url = proxy.process.stderr.readline().decode().split()[-1]
            runs = official(1, {"s": {"url": url}}, actions, clients=3)
            proxy.process.terminate()
            status, out, _ = proxy.finish()
    assert [text({"result": run["results"][1]}) for run in runs] == ["0", "1", "2"]
    assert (status, json.loads(out)["compared"], json.loads(out)["agreement"]) == (0, 6, 1)


def test_a_report_without_findings_says_what_to_run(log):
    done = run_cli("shadow-report", log)
    assert done.returncode == 2
    assert "simlayer shadow WORLD" in done.stderr
