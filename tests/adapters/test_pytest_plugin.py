import re
import subprocess
import sys

import pytest
from agent_testing import world_in
from support import make_world

TESTS = """
import pytest

pytestmark = pytest.mark.simlayer(task="store")

def test_plain(sim):
    assert sim.step("get", {"key": "a"}).text == "1" and sim.task.prompt == "Set b to 2"

@pytest.mark.simlayer(faults=["clean", "timeout", "lost_reply", {"kind": "error", "at": 1}, "mine.yaml"])
def test_retry(sim):
    while sim.step("set", {"key": "b", "value": "2"}).is_error:
        pass
    assert sim.grade()

@pytest.mark.simlayer(faults="timeout", seeds=2)
def test_seeds(sim):
    assert not sim.step("list").is_error

@pytest.mark.simlayer(faults="lost_reply", seeds=2)
def test_read_only(sim):
    assert not sim.step("list").is_error

def test_secret(sim):
    sim.step("set", {"key": "c", "value": "sk-" + "Ab3" * 10})
    assert sim.grade()

@pytest.mark.simlayer(faults="timeuot")
def test_typo(sim):
    pass
"""


def pytest_in(folder, tests, *options):
    (folder / "test_it.py").write_text(tests)
    (folder / "pytest.ini").write_text("[pytest]\nsimlayer_world = world\n")
    command = [sys.executable, "-m", "pytest", "-v", "--strict-markers", "--disable-plugin-autoload", "-p", "simlayer"]
    return subprocess.run([*command, *options], cwd=folder, capture_output=True, text=True, timeout=120).stdout


def test_the_marker_runs_a_test_over_faults_and_seeds(tmp_path):
    world_in(tmp_path)
    (tmp_path / "mine.yaml").write_text("faults: [{kind: latency}]")
    printed = pytest_in(tmp_path, TESTS)
    assert dict(re.findall(r"^test_it.py::test_(\S+) (\w+)", printed, re.MULTILINE)) == {
        "plain": "PASSED",
        **{f"retry[{name}]": "PASSED" for name in ("clean", "timeout", "error", "mine")},
        "retry[lost_reply]": "FAILED",
        "seeds[timeout-seed0]": "FAILED",
        "seeds[timeout-seed1]": "SKIPPED",
        "read_only[lost_reply-seed0]": "SKIPPED",
        "read_only[lost_reply-seed1]": "FAILED",
        "secret": "FAILED",
        "typo[timeuot]": "ERROR",
    }
    assert "[lost_reply, took effect]" in printed
    assert "no fault of 'lost_reply' fired with any seed" in printed
    assert "Ab3Ab3" not in printed and '"value": "REDACTED_' in printed
    assert "did you mean 'timeout'" in printed


@pytest.mark.slow
def test_faults_that_never_fire_fail_when_the_seeds_run_in_several_processes(tmp_path):
    tests = """
import pytest

@pytest.mark.parametrize("writes", [object(), None])
@pytest.mark.simlayer(faults="lost_reply", seeds=2)
def test_it(sim, writes):
    sim.step("set", {"key": "b", "value": "2"}) if writes else sim.step("list")
"""
    world_in(tmp_path)
    printed = pytest_in(tmp_path, tests, "-p", "xdist.plugin", "-n", "2", "-k", "None")
    assert "1 failed, 1 skipped" in printed and "fired with any seed" in printed
    assert "1 failed, 1 passed, 2 skipped" in pytest_in(tmp_path, tests)


def test_a_project_that_does_not_use_it_imports_next_to_nothing(tmp_path):
    tests = """
import sys

def test_modules():
    ours = {name for name in sys.modules if name.startswith(("simlayer", "msgspec", "yaml", "jinja2"))}
    light = "", ".adapters", ".adapters.pytest_plugin", ".core", ".core.errors"
    assert ours == {f"simlayer{name}" for name in light}
"""
    assert " 1 passed" in pytest_in(tmp_path, tests)


URL_TESTS = """
import contextlib, pytest, requests, simlayer

def test_one_simulation(sim, sim_base_url, sim_mcp_url):
    assert requests.put(f"{sim_base_url}/note", json={"text": "Hello"}).status_code == 204
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "read"}}
    assert requests.post(sim_mcp_url, json=call).json()["result"]["content"][0]["text"] == "Hello"
    assert [step.tool for step in sim.episode.steps] == ["PUT /note", "read"]

@pytest.mark.simlayer(faults=["rate_limit"])
def test_faults(sim_base_url):
    assert requests.put(f"{sim_base_url}/note", json={"text": "Hello"}).status_code == 429

@pytest.mark.simlayer(strict=True)
def test_unanswered(sim_base_url):
    requests.get(f"{sim_base_url}/unknown")

@pytest.mark.simlayer(strict=True)
def test_caught(sim):
    def count() -> int: ...
    with contextlib.suppress(Exception):
        simlayer.Functions([count], simulate=sim).functions[0]()
"""


@pytest.mark.slow
def test_the_urls_lead_to_the_tests_own_simulation(tmp_path):
    spec = """
        format: 2
        domain: http
        tools: [{name: PUT /note}, {name: GET /unknown}, {name: read}, {name: count}]
        rules:
        - {tool: PUT /note, change: [{set: state.note, value: "${args.body.text}"}], json: {status: 204}}
        - {tool: read, text: "${state.note}"}
    """
    make_world(tmp_path / "world", spec, {"note": ""})
    printed = pytest_in(tmp_path, URL_TESTS)
    assert "4 passed, 2 errors" in printed and "the simulator could not answer 1 call" in printed, printed
    assert "the simulator failed during the test: nothing can answer count" in printed
