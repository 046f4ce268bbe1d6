"""A command that was stopped, or could not write, says so and leaves what was there."""

import json
import os
import resource
import signal
import subprocess
import sys

import pytest
from mcp_peers import HttpPeer, StdioPeer, eventually, listening, record, rude_server
from support import KEY_VALUE, run_cli

import simlayer

SIMLAYER = [sys.executable, "-m", "simlayer"]
CALL = {"id": "1", "type": "function", "function": {"name": "get", "arguments": "{}"}}
CHAT = json.dumps(
    {"messages": [{"role": "assistant", "tool_calls": [CALL]}, {"role": "tool", "tool_call_id": "1", "content": "x"}]}
)

needs_full_disk = pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="this system has no /dev/full")


def test_force_keeps_a_private_file_private(tmp_path):
    (output := tmp_path / "out.jsonl").write_text("old")
    output.chmod(0o600)
    assert run_cli("import", "-", "-o", output, "--force", input=CHAT, umask=0o022).returncode == 0
    assert output.stat().st_mode & 0o777 == 0o600


def test_a_second_import_to_one_output_is_refused(tmp_path):
    (scratch := tmp_path / "tmp").mkdir()
    output, env = tmp_path / "out.jsonl", os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen([*SIMLAYER, "import", "-", "-o", output], stdin=subprocess.PIPE, env=env) as first:
        eventually(lambda: list(scratch.rglob("stdin")))
        second = run_cli("import", "-", "-o", output, "--force", input=CHAT)
        first.communicate(CHAT.encode())
    assert (first.returncode, second.returncode) == (0, 2)
    assert f"{output}: another run is writing it" in second.stderr
    assert sorted(tmp_path.iterdir()) == [output, scratch]


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_the_old_output_and_no_temporary_file(tmp_path, number):
    (log := tmp_path / "chat.jsonl").write_text(f"{CHAT}\n" * 100_000)
    (output := tmp_path / "out.jsonl").write_text("old")
    command = [*SIMLAYER, "import", log, "-o", output, "--force"]
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as run:
        eventually(lambda: [draft for draft in tmp_path.glob(".*.tmp") if draft.stat().st_size])
        run.send_signal(number)
    assert (sorted(tmp_path.iterdir()), output.read_text()) == ([log, output], "old")
    assert run.returncode == 128 + number


def test_under_nohup_a_hangup_stops_nothing(tmp_path):
    command = ["nohup", *SIMLAYER, "import", "-", "-o", tmp_path / "out.jsonl"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        eventually(lambda: list(tmp_path.glob(".*.lock")))
        run.send_signal(signal.SIGHUP)
        run.communicate(CHAT.encode())
    assert run.returncode == 0


def test_a_thread_that_never_ends_holds_up_neither_the_exit_nor_the_clean_up(tmp_path):
    script = """if True:
        import os, signal, sys, threading
        from concurrent.futures import ThreadPoolExecutor
        from simlayer.storage import files, locks, signals

        submitted = threading.Event()

        def work():
            submitted.wait()
            with files.replacing(sys.argv[1]):
                signal.pthread_kill(threading.main_thread().ident, signal.SIGTERM)
                threading.Event().wait()

        signals._GRACE_SECONDS = 0.2
        with signals.stopping_cleanly(), locks.exclusive(sys.argv[1]), ThreadPoolExecutor() as pool:
            running = pool.submit(work)
            submitted.set()
            running.result()
    """
    done = subprocess.run([sys.executable, "-c", script, tmp_path / "out"], timeout=60)
    assert (done.returncode, list(tmp_path.iterdir())) == (143, [])


@pytest.mark.slow
@pytest.mark.parametrize("jobs", [1, 2])
def test_explore_on_a_full_disk_fails(tmp_path, write_world, monkeypatch, jobs):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # or Python would leave its cached modules cut short
    options = ["--world", write_world(KEY_VALUE), "--steps", 5, "-j", jobs, "-o", tmp_path / "out.jsonl"]
    done = run_cli("explore", *options, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)))
    assert (done.returncode, done.stdout) == (2, "")
    assert "File too large" in done.stderr


@pytest.mark.slow
@needs_full_disk
@pytest.mark.parametrize("options", [[], ["--episode", "shared"]])
def test_serve_goes_on_when_its_log_is_full_and_then_fails(write_world, options):
    with StdioPeer([*SIMLAYER, "serve", write_world(KEY_VALUE), "--log", "/dev/full", *options]) as peer:
        peer.greet()
        assert "result" in peer.call("list")
    assert (peer.process.returncode, "the recording is incomplete" in peer.stderr) == (2, True)


@pytest.mark.slow
@needs_full_disk
@pytest.mark.parametrize("kind", ["serve", "terminal"])
def test_so_does_a_server_on_http_whose_client_has_long_left(write_world, tmp_path, kind):
    serve = [*SIMLAYER, "serve", write_world(KEY_VALUE), "--log", "/dev/full", "--port", "0"]
    terminal = record("/dev/full", "--domain", "terminal", "--no-sandbox", "--port", 0)
    with listening(serve if kind == "serve" else terminal, ready=r"(http://\S+/mcp)") as server:
        with HttpPeer(server.url) as peer:
            peer.greet()
            assert "result" in (peer.call("list") if kind == "serve" else peer.call("bash", {"command": "true"}))
        server.terminate()
        assert server.wait(60) == 2


@needs_full_disk
def test_a_recorder_that_is_stopped_after_a_loss_fails():
    with StdioPeer(record("/dev/full", "--", *rude_server())) as peer:
        peer.call("echo")
        peer.process.terminate()
        assert peer.wait() == 2


@needs_full_disk
def test_in_python_the_calls_go_on_and_closing_raises():
    tools = simlayer.Functions([abs], record="/dev/full")
    assert tools.functions[0](-1) == 1
    with pytest.raises(simlayer.InputError, match=r"incomplete.*No space left"):
        tools.close()
