"""Servers that misbehave, recorders that are killed, and disks that fill."""

import json
import os
import resource
import signal
import subprocess

import pytest
from mcp_peers import StdioPeer, eventually, record, rude_server, running, steps, text
from support import run_cli

from simlayer import read_episodes
from simlayer.domains.mcp.catalog import Catalog


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.jsonl"


def proxied(log, *habits, **options):
    return StdioPeer(record(log, "--", *rude_server(*habits)), **options)


def call(number, **arguments):
    return {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": {"name": "echo", "arguments": arguments}}


def test_banners_go_to_stderr_and_the_message_that_they_ran_into_arrives(log):
    with proxied(log, "banner") as peer:
        assert "result" in peer.greet()
    assert len(peer.lines) == 1
    assert peer.stderr == 'Welcome to rude 1.0\n{"level": "info"}\n42\nloading... \n'


@pytest.mark.slow
@pytest.mark.parametrize("version", ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
def test_each_handshake_version_is_the_two_ends_own_business(log, version):
    with proxied(log) as peer:
        assert peer.greet(version)["result"]["protocolVersion"] == version
        peer.call("echo")
    assert Catalog(read_episodes(log)).capabilities == {}
    assert version in log.read_text()


def test_batches_and_ids_that_differ_only_in_type_are_paired_rightly(log):
    with proxied(log) as peer:
        peer.send([call(1, a="number"), call("1", a="text\ud800")])
        peer.response("1")
    assert [(step.arguments, json.loads(step.observation)) for step in steps(log)] == [
        ({"a": "number"},) * 2,
        ({"a": "text\ud800"},) * 2,
    ]


def test_replies_still_come_after_the_client_has_closed_its_end(log):
    lines = "".join(json.dumps(call(n, n=n)) + "\n" for n in range(300))
    done = subprocess.run(record(log, "--", *rude_server()), input=lines, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout.count("\n"), len(steps(log))) == (0, 300, 300)


def test_when_the_server_dies_the_client_learns_it_and_no_process_is_left(log):
    with proxied(log, "helper") as peer:
        processes = json.loads(text(peer.call("processes")))
        assert all(map(running, processes))
        hanging = peer.begin("tools/call", name="hang")
        assert "exited with status 7" in peer.call("die")["error"]["message"]
        assert "exited with status 7" in peer.response(hanging)["error"]["message"]
        assert peer.wait() == 3  # though the client has not closed its end
    assert not any(map(running, processes))
    assert "Traceback" not in peer.stderr
    assert [step.tool for step in steps(log)] == ["processes"]


@pytest.mark.slow
@pytest.mark.parametrize("ending", [None, signal.SIGTERM, signal.SIGKILL])
def test_a_server_that_ignores_every_hint_ends_with_the_recorder(log, ending):
    with proxied(log, "helper", "stubborn") as peer:
        processes = json.loads(text(peer.call("processes")))
        if ending:
            peer.process.send_signal(ending)
    eventually(lambda: not any(map(running, processes)))


@pytest.mark.slow
def test_a_killed_recorder_has_every_step_whose_reply_it_delivered(log):
    for number in range(3):
        with proxied(log) as peer:
            for n in range(2000):
                peer.send(call(n, n=n, filler="x" * 3000))
                if n > 100 * number and peer.received:
                    break
            peer.response(0)
            peer.process.kill()
        recorded = [step.arguments["n"] for step in read_episodes(log)[number].steps]
        delivered = [message["id"] for message in peer.received]
        assert recorded[: len(delivered)] == delivered


def test_when_the_disk_fills_traffic_goes_on_and_stderr_says_so_once(log, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # or Python would leave its cached modules cut short
    with proxied(log, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))) as peer:
        for n in range(30):
            assert json.loads(text(peer.call("echo", {"n": n}))) == {"n": n}
    assert peer.stderr.count("calls are not being recorded") == 1
    assert (peer.process.returncode, "the recording is incomplete" in peer.stderr) == (2, True)
    assert 0 < len(steps(log)) < 30
    assert log.read_bytes().endswith(b"}\n")


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="this system has no /dev/full")
def test_a_disk_that_is_full_from_the_start_stops_nothing():
    with proxied("/dev/full") as peer:
        assert text(peer.call("echo")) == "{}"
    assert "No space left on device" in peer.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name one server"),
        (["--", "no-such-program"], "cannot start the server 'no-such-program'"),
        (["--url", "localhost"], "must look like https://"),
        (["--port", "0", "--", "cat"], "needs --url"),
        (["--redact", "(", "--", "cat"], "not a regular expression"),
        (["--url", "http://127.0.0.1/", "--header", "A: ${NOT_SET_ANYWHERE}"], "NOT_SET_ANYWHERE, which is not set"),
    ],
)
def test_bad_usage_gets_one_message(log, arguments, message):
    done = run_cli("record", "-o", log, *arguments, input="")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr
