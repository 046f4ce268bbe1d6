"""`record --faults`, between real clients and real servers."""

import json
import subprocess
import sys

import jsonschema_rs
import mcp_programs
import pytest
from mcp_peers import (
    HANDSHAKE,
    MODERN,
    ROUTES,
    StdioPeer,
    everything_http,
    record,
    sdk_http,
    sdk_server,
    steps,
    text,
    through,
)
from serving import entry, official
from support import run_cli

import simlayer

pytestmark = pytest.mark.slow


@pytest.fixture
def faults(tmp_path):
    def write(*entries):
        (tmp_path / "faults.yaml").write_text(json.dumps({"faults": entries}))
        return tmp_path / "faults.yaml"

    return write


def people(*names):
    return {"entities": [{"name": name, "entityType": "person", "observations": []} for name in names]}


def test_faults_on_the_real_memory_server_do_what_they_say_and_are_logged(tmp_path, faults):
    file = faults(
        {"kind": "error", "at": [1]},
        {"kind": "lost_reply", "at": [2]},
        {"kind": "partial_batch", "keep": 2},
        {"kind": "paginate", "tools": ["read_graph"], "page_size": 2},
    )
    log = tmp_path / "log.jsonl"
    with StdioPeer(record(log, "--faults", file, "--", *mcp_programs.memory(tmp_path / "graph"))) as peer:
        peer.greet()
        offered = next(tool for tool in peer.ask("tools/list")["result"]["tools"] if tool["name"] == "read_graph")
        for batch in (people("a"), people("b"), people("c", "d", "e")):
            assert peer.call("create_entities", batch)["result"]["isError"]
        first = peer.call("read_graph")["result"]["structuredContent"]
        last = peer.call("read_graph", {"cursor": first["next_cursor"]})["result"]["structuredContent"]
        peer.call("open_nodes", {"names": ["b"]})
    assert "cursor" in offered["inputSchema"]["properties"]
    assert all(jsonschema_rs.is_valid(offered["outputSchema"], page) for page in (first, last))
    assert [entity["name"] for entity in first["entities"] + last["entities"]] == ["b", "c", "d"]
    assert [step.fault for step in steps(log)] == [
        {"kind": "error", "applied": False},
        {"kind": "lost_reply", "applied": True},
        {"kind": "partial_batch", "applied": True, "arguments": people("c", "d")},
        {"kind": "paginate", "applied": True},
        {"kind": "paginate", "applied": False},
        None,
    ]
    assert "cursor" not in json.dumps(simlayer.read_episodes(log)[0].tools)


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_refuses_rewrites_and_delays(tmp_path, faults, route):
    file = faults(
        {"kind": "timeout", "at": [1]},
        {"kind": "truncate", "at": [2], "length": 4},
        {"kind": "latency", "at": [3], "seconds": 0.05},
    )
    log = tmp_path / "log.jsonl"
    with everything_http() as url, through(route, log, mcp_programs.everything(), url, "--faults", file) as peer:
        peer.greet()
        said = [text(peer.call("echo", {"message": "hi"})) for _ in range(4)]
    assert said == ["Error: Request timed out after 30 seconds", "Echo", "Echo: hi", "Echo: hi"]
    assert [(step.observation, step.source) for step in steps(log)] == [
        *((each, "fault") for each in said[:3]),
        ("Echo: hi", "real"),
    ]


@pytest.mark.parametrize("version", [HANDSHAKE, MODERN])
def test_http_clients_of_both_eras_get_well_formed_faults(tmp_path, faults, version):
    options = ["--faults", faults({"kind": "error", "at": [2]})]
    with sdk_http() as server, through("http-http", tmp_path / "log", None, server.url + "/mcp", *options) as peer:
        peer.greet(version)
        results = [peer.call("echo", {"text": "hi"})["result"] for _ in range(3)]
    assert [result.get("isError", False) for result in results] == [False, True, False]
    assert results[1].get("resultType") == results[0].get("resultType")


def test_a_call_that_asks_for_input_is_counted_once(tmp_path, faults):
    with StdioPeer(
        record(tmp_path / "log", "--faults", faults({"kind": "lost_reply", "at": [1]}), "--", *sdk_server())
    ) as peer:
        peer.greet(MODERN)
        state = peer.call("ask")["result"]["requestState"]
        answers = {"who": {"action": "accept", "content": {"name": "Ada"}}}
        assert "timed out" in text(peer.call("ask", inputResponses=answers, requestState=state))
    assert [step.fault for step in steps(tmp_path / "log")] == [{"kind": "lost_reply", "applied": True}]


def test_a_late_reply_holds_up_no_other_and_arrives_after_the_input_ends(tmp_path, faults):
    file = faults({"kind": "latency", "at": [1], "seconds": 2})
    with StdioPeer(record(tmp_path / "log", "--faults", file, "--", *mcp_programs.everything())) as peer:
        peer.greet()
        numbers = [peer.begin("tools/call", name="echo", arguments={"message": word}) for word in ("slow", "quick")]
        peer.process.stdin.close()
        assert peer.wait() == 0
    assert [message["id"] for message in peer.received if message.get("id") in numbers] == numbers[::-1]


@pytest.mark.parametrize("major", [1, 2])
def test_the_official_client_accepts_faulted_replies(tmp_path, faults, major):
    kinds = [{"kind": "paginate"}, {"kind": "empty"}, {"kind": "truncate"}, {"kind": "misleading", "text": "psst"}]
    file = faults(*(kind | {"writes": False, "at": [place]} for place, kind in enumerate(kinds, 1)))
    command = record(tmp_path / "log", "--faults", file, "--", *mcp_programs.memory(tmp_path / "graph"))
    actions = [["m", "call_tool", "create_entities", people("a", "b")], *[["m", "call_tool", "read_graph", {}]] * 4]
    results = official(major, {"m": entry(command)}, actions)["results"]
    assert [step.fault["kind"] for step in steps(tmp_path / "log")[1:]] == [kind["kind"] for kind in kinds]
    assert all("structuredContent" in result for result in results)


@pytest.mark.parametrize(
    ("fault", "message"),
    [({"kind": "disk_full"}, "only in a simulation"), ({"kind": "error", "tools": ["read_grap"]}, "'read_graph'")],
)
def test_what_cannot_be_honoured_is_refused_before_any_client_speaks(tmp_path, faults, fault, message):
    server = mcp_programs.memory(tmp_path / "graph")
    done = run_cli("record", "-o", tmp_path / "log", "--faults", faults(fault), "--", *server, stdin=subprocess.DEVNULL)
    assert (done.returncode, done.stdout) == (2, "")
    assert "faults.yaml:1" in done.stderr
    assert message in done.stderr
    assert not (tmp_path / "log").exists()


def test_a_wrapped_config_hands_the_faults_to_each_recorder(tmp_path, faults):
    file = faults({"kind": "error"})
    (tmp_path / "config.json").write_text(json.dumps({"mcpServers": {"a": {"command": sys.executable}}}))
    done = run_cli("record", "-o", "log", "--config", "config.json", "--faults", file.name, "--seed", 4, cwd=tmp_path)
    assert {f"--faults={file}", "--seed=4"} <= set(json.loads(done.stdout)["mcpServers"]["a"]["args"])
