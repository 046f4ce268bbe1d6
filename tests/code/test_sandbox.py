"""`tools.py` without `allow_code`. All that the code tries to reach is set up by the test."""

import asyncio
import json
import os
import pickle
import select
import shutil
import signal
import socket
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import make_world, missing, run_cli

import simlayer
from simlayer.code.runner import CodeStopped, Request
from simlayer.code.sandbox import deltas
from simlayer.code.sandbox.process import SandboxedProcess
from simlayer.code.sandbox.runner import SandboxedRunner
from simlayer.core.state import EMPTY, freeze

SPEC = "format: 2\ndomain: mcp\ntools: [{name: run}, {name: add}]"
TOOLS = """\
import os, simlayer

@simlayer.tool
def run(ctx, args):
    try:
        return eval(args["code"])
    except OSError as error:
        return type(error).__name__

@simlayer.tool
def add(ctx, args):
    ctx.state.setdefault("items", []).append(args["item"])
    return ctx.state["items"]
"""


@pytest.fixture(autouse=True)
def _bubblewrap():
    if not shutil.which("bwrap"):
        missing("bubblewrap is not installed")


@pytest.fixture
def folder(tmp_path):
    folder = make_world(tmp_path / "world", SPEC)
    (folder / "tools.py").write_text(TOOLS)
    return folder


def evaluated(world, code):
    return world.start().step("run", {"code": code}).text


def runner_of(body, **options):
    """`bad` has this body, from line 5 on."""
    source = f"import os, simlayer\n\n@simlayer.tool\ndef bad(ctx, args):\n{textwrap.indent(body, '    ')}\n"
    return SandboxedRunner(f"{source}simlayer.tool('good')(lambda *_: 'fine')".encode(), "tools.py", **options)


def call(runner, name, state=EMPTY):
    return runner.run(Request(name, {}, state, 0, ""))


def test_it_reaches_no_server(folder):
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"__import__('socket').create_connection({server.getsockname()}).close()"
        assert evaluated(simlayer.load(folder), code) == "PermissionError"
        assert not select.select([server], [], [], 0)[0]
        assert evaluated(simlayer.load(folder, allow_code=True), code) == "null"


def test_it_reaches_no_file_not_even_of_its_own_world(folder, tmp_path, monkeypatch):
    (secret := tmp_path / "secret.txt").write_text("hunter2")
    monkeypatch.chdir(tmp_path)
    boxed, trusted = simlayer.load(folder), simlayer.load(folder, allow_code=True)
    for path in (secret, secret.name, folder / "world.yaml", __file__, pytest.__file__):
        code = f"os.path.exists({str(path)!r})"
        assert (evaluated(boxed, code), evaluated(trusted, code)) == ("false", "true")
    assert evaluated(boxed, f"open({str(secret)!r}, 'w')") == "FileNotFoundError"
    assert evaluated(boxed, "os.access(simlayer.__file__, os.W_OK) or os.access(os.__file__, os.W_OK)") == "false"
    assert secret.read_text() == "hunter2"


def test_it_sees_no_variable_and_no_open_file(folder, tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "hunter2")
    with (tmp_path / "open.txt").open("w") as file:
        os.set_inheritable(file.fileno(), True)
        world = simlayer.load(folder)
        kinds = "[os.path.isfile(number) for number in range(1024)]"
        assert "true" not in evaluated(world, kinds)
    assert "hunter2" not in evaluated(world, "dict(os.environ)")
    assert "hunter2" in evaluated(simlayer.load(folder, allow_code=True), "dict(os.environ)")


def test_it_has_the_standard_library_and_a_small_scratch_folder_but_starts_no_process(folder):
    world = simlayer.load(folder)
    assert evaluated(world, "__import__('sqlite3').connect(':memory:').execute('select 6 * 7').fetchone()[0]") == "42"
    assert evaluated(world, "len([__import__(m) for m in ('zlib', 'decimal', 'xml.etree.ElementTree')])") == "3"
    assert evaluated(world, "open('big', 'wb').write(bytes(100 << 20))") == "OSError"
    assert evaluated(world, "os.fork()") == "PermissionError"


def forged(answer):
    """Writes a line where the answer goes."""
    return f"os.write(4, {answer!r}.encode() + b'\\n')\nwhile True: pass"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "reason", "message"),
    [
        ("x = 1\nwhile True: pass", "time", "6: the tool bad took more than the limit of 1 s"),
        ("return 10**10**8", "time", "5: the tool bad took more"),
        (
            "x = []\nwhile True: x.append(bytes(1 << 24))",
            "memory",
            "6: the tool bad needed more than the limit of 1024",
        ),
        ("os._exit(3)", "crash", "3: the tool bad ended its process, which exited with status 3"),
        ("os.abort()", "crash", "5: the tool bad ended its process, which was killed by signal 6"),
        ("while True: print('x' * 999)", "output", "3: the tool bad printed more than the limit of 1 MB"),
        ("return 'x' * (17 << 20)", "output", "3: the tool bad gave more than the limit of 16 MB"),
        (forged("nonsense"), "crash", "not valid"),
        (forged('{"value": {"text": 1, "state": null}}'), "crash", "not valid"),
        (forged('{"value": {"text": "", "state": ["value", 1]}}'), "crash", "must stay an object"),
        (forged('{"value": {"text": "", "state": ["object", {}, ["x"], null]}}'), "crash", "not valid"),
        (forged('{"value": {"text": "", "state": null, "branches": [99]}}'), "crash", "no such branch"),
        (forged("[" * 300 + "]" * 300), "crash", "nested too deeply"),
    ],
)
def test_code_that_goes_wrong_gets_a_clear_error_and_the_next_call_works(body, reason, message):
    runner = runner_of(body, seconds=1 if reason == "time" else 30)
    with pytest.raises(CodeStopped, match=rf"^tools\.py:.*{message}") as caught:
        call(runner, "bad")
    assert caught.value.reason == reason
    assert call(runner, "good").text == "fine"


@pytest.mark.slow
def test_a_hang_that_turns_off_its_alarm_or_comes_while_loading_is_stopped(monkeypatch):
    monkeypatch.setattr("simlayer.code.sandbox.process._GRACE_SECONDS", 0.5)
    runner = runner_of("__import__('signal').alarm(0)\n__import__('time').sleep(999)", seconds=1)
    with pytest.raises(CodeStopped, match="the tool bad took more"):
        call(runner, "bad")
    with pytest.raises(CodeStopped, match="loading the file took more"):
        SandboxedRunner(b"while True: pass", "tools.py", seconds=0.2)


def test_an_exception_has_its_line_and_prints_go_to_stderr_as_plain_text(capfd):
    runner = runner_of("os.write(1, b'a\\x1b[2J\\n')\nprint('b')\nargs['x']")
    with pytest.raises(simlayer.CodeError, match=r"tools\.py:7: KeyError: 'x' \(in the tool bad\)"):
        call(runner, "bad")
    assert capfd.readouterr() == ("", "a?[2J\nb\n")


@pytest.mark.slow
def test_without_a_working_sandbox_it_refuses_in_one_line(folder, tmp_path):
    (programs := tmp_path / "bin").mkdir()
    for cause in ("install it", "No permissions to create new namespace"):
        done = run_cli("audit", folder, env=os.environ | {"PATH": str(programs)})
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert cause in done.stderr and "--allow-code" in done.stderr
        (programs / "bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1")
        (programs / "bwrap").chmod(0o755)


def test_a_large_state_is_sent_once_and_then_only_its_changes(folder, monkeypatch):
    sent, ask = [], SandboxedProcess.ask
    monkeypatch.setattr(SandboxedProcess, "ask", lambda self, line: sent.append(len(line)) or ask(self, line))
    state = freeze({"records": {str(n): {"text": "x" * 100} for n in range(2000)}})
    world = simlayer.load(folder)
    sims = [world.start(state=state) for _ in range(3)]
    for item in range(100):  # more states than the sandbox keeps
        assert {sim.step("add", {"item": item}).text for sim in sims} == {json.dumps(list(range(item + 1)))}
    assert world.start(state=state).step("add", {"item": "new"}).text == '["new"]'
    assert sum(size > 2000 for size in sent) == 1
    assert sims[0].state["records"] is state["records"]


def test_threads_and_astep_share_one_world(folder):
    world = simlayer.load(folder)

    def play(name):
        sim = world.start()
        return [asyncio.run(sim.astep("add", {"item": name})).text for _ in range(20)][-1]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(play, "abcdefgh")) == [json.dumps([name] * 20) for name in "abcdefgh"]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_and_a_pickle_get_sandboxes_of_their_own():
    runner = runner_of("os.calls = getattr(os, 'calls', 0) + 1\nreturn os.calls")
    assert call(runner, "bad").text == "1"
    if (child := os.fork()) == 0:
        try:
            os._exit(int(call(runner, "bad").text))
        finally:
            os._exit(99)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1
    assert call(pickle.loads(pickle.dumps(runner)), "bad").text == "1"
    assert call(runner, "bad").text == "2"


def test_the_order_of_a_set_depends_on_the_hash_seed_alone():
    ways = ({}, {"confined": False}, {"hash_seed": 1})
    boxed, free, other = (call(runner_of("return list(set('abcdefghij'))", **way), "bad").text for way in ways)
    assert boxed == free != other


def descendants(pid):
    files = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for file in files for child in file.read_text().split()]
    return [*children, *(each for child in children for each in descendants(child))]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.slow
def test_it_dies_with_its_parent(folder):
    code = "os.setsid(), __import__('signal').alarm(0), __import__('time').sleep(90)"
    script = f"import simlayer; sim = simlayer.load({str(folder)!r}).start(); print(flush=True); "
    with subprocess.Popen(
        [sys.executable, "-c", f"{script}sim.step('run', {{'code': {code!r}}})"], stdout=-1
    ) as parent:
        parent.stdout.readline()
        time.sleep(0.5)
        started = descendants(parent.pid)
        parent.send_signal(signal.SIGKILL)
    assert len(started) >= 3
    for _ in range(300):
        if not any(map(is_running, started)):
            break
        time.sleep(0.1)
    assert not any(map(is_running, started))


VALUES = st.recursive(
    st.sampled_from([0, 1, 1.0, True, None, "a"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from("abcd"), inner, max_size=4),
    max_leaves=12,
)


@given(VALUES, VALUES)
def test_a_delta_gives_the_new_value_with_its_types_and_order(old, new):
    delta = json.loads(json.dumps(deltas.between(freeze(old), freeze(new))))
    assert json.dumps(deltas.applied(freeze(old), delta)) == json.dumps(new)
