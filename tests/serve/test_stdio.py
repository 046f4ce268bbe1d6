import json

import pytest
from serving import HELLO, MODERN, SIMLAYER, Stdio, call, request, text
from support import KEY_VALUE, episode, run_cli

import simlayer
from simlayer.core.redaction import placeholder
from simlayer.domains.mcp.catalog import entry


def exchange(world, messages, *options):
    """The finished process, and its responses in the order of the requests."""
    lines = "".join((m if isinstance(m, str) else json.dumps(m)) + "\n" for m in messages)
    done = run_cli("serve", world, *options, input=lines)
    return done, [json.loads(line) for line in done.stdout.split("\n") if line]


def test_every_handshake_version_is_agreed_and_an_unknown_one_gets_the_latest(world):
    asked = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "1999-01-01"]
    _, replies = exchange(world, [request("initialize", HELLO | {"protocolVersion": v}) for v in asked])
    assert [reply["result"]["protocolVersion"] for reply in replies] == [*asked[:4], "2025-11-25"]


def test_2026_needs_no_handshake(world):
    future = request("tools/list", modern=True)
    future["params"]["_meta"] = future["params"]["_meta"] | {"io.modelcontextprotocol/protocolVersion": "2099-01-01"}
    messages = [
        request("server/discover", modern=True),
        call("get", True, key="a"),
        request("ping", modern=True),
        future,
    ]
    _, (found, got, ping, refused) = exchange(world, messages)
    assert MODERN in found["result"]["supportedVersions"]
    assert (text(got), got["result"]["resultType"]) == ("1", "complete")
    assert ping["error"]["code"] == -32601
    assert refused["error"]["code"] == -32022
    assert MODERN in refused["error"]["data"]["supported"]


def test_the_agent_reads_no_source_and_the_log_has_it(world, tmp_path):
    log = tmp_path / "served.jsonl"
    messages = [call("set", key="b", value=2), call("list"), call("scramble"), call("get"), call("nope")]
    done, replies = exchange(world, messages, "--log", log)
    assert done.returncode == 0
    assert replies[1]["result"]["structuredContent"] == {"a": "1", "b": 2}
    assert [reply["result"].get("isError") for reply in replies] == [None, None, None, True, True]
    assert not any(word in done.stdout for word in ("source", "confidence", "guess", "rule"))
    (served,) = simlayer.read_episodes(log)
    assert [(step.tool, step.source) for step in served.steps[1:3]] == [("list", "rule"), ("scramble", "guess")]
    assert len(served.tools) == 5


@pytest.mark.slow
@pytest.mark.parametrize("options", [(), ("--episode", "e")])
def test_a_failure_of_the_simulator_is_no_tool_result(world, options):
    done, (failed, later) = exchange(world, [call("scramble"), call("get", key="a")], "--strict", *options)
    assert failed["error"]["data"] == {"simlayer": "Unanswerable"}
    assert failed["error"]["message"].startswith("simlayer failed")
    assert text(later) == "1"
    assert done.returncode == 3
    assert "nothing can answer scramble" in done.stderr


def test_bad_messages_get_errors_and_the_server_goes_on(world):
    bad = ["{nope", "[]", "7", {"id": 1, "method": "ping"}, {"jsonrpc": "2.0", "id": {}, "method": "ping"}]
    bad += [request("tools/call"), request("tools/call", {"name": "get", "arguments": []}), request("what")]
    silent = ["", {"jsonrpc": "2.0", "method": "notifications/initialized"}, {"jsonrpc": "2.0", "id": 1, "result": {}}]
    done, replies = exchange(world, [*bad, *silent, [request("ping"), call("get", key="a")]])
    assert [reply["error"]["code"] for reply in replies[:-1]] == [-32700, *[-32600] * 4, -32602, -32602, -32601]
    assert text(replies[-1][1]) == "1"
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.slow
def test_a_client_may_write_everything_before_it_reads(world):
    big = "x" * 20_000_000
    with Stdio(*SIMLAYER, "serve", world) as server:
        for message in [call("set", key="b", value=big), call("get", key="b"), *[call("get", key="a")] * 3000]:
            server.send(message)
        replies = [text(server.receive()) for _ in range(3002)]
    assert replies == ["OK", big, *["1"] * 3000]


def test_files_can_stand_in_for_pipes(world, tmp_path):
    (tmp_path / "in").write_text(json.dumps(call("get", key="a")))
    with (tmp_path / "in").open() as file:
        assert text(json.loads(run_cli("serve", world, stdin=file).stdout)) == "1"


def test_the_seed_reaches_the_simulation(write_world):
    folder = write_world("{format: 1, domain: mcp, tools: [{name: new}], rules: [{tool: new, text: '${uuid(noise)}'}]}")
    (reply,) = exchange(folder, [call("new")], "--seed", 7)[1]
    ids = [simlayer.load(folder).start(seed=seed).step("new").text for seed in (7, 0)]
    assert text(reply) == ids[0] != ids[1]


def test_a_resource_that_was_never_read_is_the_simulators_failure_not_a_missing_resource(write_world):
    listed = {"resources": [{"uri": "a://read", "name": "r"}, {"uri": "a://unread", "name": "u"}]}
    read = {"contents": [{"uri": "a://read", "text": "hello"}]}
    fields = entry(None, "resources/list", {}, {"result": listed})
    fields |= entry(None, "resources/read", {"uri": "a://read"}, {"result": read})
    folder = write_world(KEY_VALUE, recordings=[episode(1, **fields)])
    reads = [request("resources/read", {"uri": f"a://{name}"}) for name in ("read", "unread", "absent")]
    _, (found, unread, absent) = exchange(folder, reads)
    assert found["result"] == read
    assert unread["error"]["data"] == {"simlayer": "Unanswerable"}
    assert absent["error"]["code"] == -32002


@pytest.mark.slow
@pytest.mark.parametrize("options", [(), ("--server", "a"), ("--port", 0)])
def test_a_broken_world_is_one_message_and_nothing_on_stdout(write_world, options):
    done = run_cli("serve", write_world("format: 1\ndomain: nope\n"), *options, input="")
    assert (done.returncode, done.stdout) == (2, "")
    assert "world.yaml:2" in done.stderr
    assert done.stderr.count("\n") == 1


def test_sources_may_have_spaces_between_them(write_world):
    done = run_cli("serve", write_world(KEY_VALUE), "--answer-with", "rule, guess", input="")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.slow
@pytest.mark.parametrize("options", [(), ("--episode", "e")])
def test_the_log_hides_what_the_recordings_hid_and_what_is_named(write_world, tmp_path, options):
    world, log = write_world(KEY_VALUE, state={"items": {"a": placeholder("CUST-9911")}}), tmp_path / "served.jsonl"
    messages = [call("set", key="b", value="CUST-9911 and CASE-77"), call("get", key="b")]
    exchange(world, messages, "--log", log, "--redact", r"CASE-\d+", *options)
    (served,) = simlayer.read_episodes(log)
    hidden = f"{placeholder('CUST-9911')} and {placeholder('CASE-77')}"
    assert served.steps[0].arguments["value"] == served.steps[1].observation == hidden
