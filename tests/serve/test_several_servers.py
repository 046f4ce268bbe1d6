import json
import os
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from serving import SIMLAYER, Stdio, call, request, text
from support import run_cli

import simlayer


@pytest.fixture
def start(two_servers):
    with ExitStack() as stack:
        yield lambda *options: stack.enter_context(Stdio(*SIMLAYER, "serve", two_servers, *options))


def notes(work):
    return json.loads(text(work.ask(call("all"))))


def names(server):
    return [tool["name"] for tool in server.ask(request("tools/list"))["result"]["tools"]]


@pytest.mark.slow
def test_the_printed_stdio_entries_share_one_simulation_and_one_logged_episode(two_servers, tmp_path):
    config = json.loads(run_cli("serve", two_servers.name, "--print-config", "-o", "log.jsonl", cwd=tmp_path).stdout)
    home, work = (Stdio(entry["command"], *entry["args"]) for entry in config["mcpServers"].values())
    with home, work:
        assert (names(home), names(work)) == (["add"], ["add", "all"])
        assert text(home.ask(call("add", note="a"))) == "added at home"
        assert text(work.ask(call("add", note="b"))) == "added at work"
        assert home.ask(call("all"))["result"]["isError"]
        assert notes(work) == ["home a", "work b"]
        assert home.finish() == work.finish() == (0, "", "")
    (served,) = simlayer.read_episodes(tmp_path / "log.jsonl")
    assert [step.action.tool_id for step in served.steps] == ["home/add", "work/add", "home/all", "work/all"]


@pytest.mark.slow
def test_the_simulation_outlives_the_first_entry_and_ends_with_the_last(start):
    home = start("--server", "home")
    home.ask(call("add", note="a"))
    work = start("--server", "work")
    assert notes(work) == ["home a"]
    home.process.kill()
    home.process.wait()
    assert notes(work) == ["home a"]
    work.finish()
    assert notes(start("--server", "work")) == []


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="finds the client through /proc")
def test_entries_that_launchers_start_share_a_simulation(two_servers):
    launch = ("sh", "-c", '"$@"; exit', "sh", *SIMLAYER, "serve", two_servers, "--server")
    with Stdio(*launch, "home") as home, Stdio(*launch, "work") as work:
        home.ask(call("add", note="a"))
        assert notes(work) == ["home a"]


def test_two_clients_of_one_config_do_not_share(start):
    first = start("--server", "work")
    first.ask(call("add", note="a"))
    assert notes(start("--server", "work")) == []


@pytest.mark.slow
def test_a_name_decides_who_shares(start):
    start("--server", "home", "--episode", f"one{os.getpid()}").ask(call("add", note="a"))
    assert notes(start("--server", "work", "--episode", f"two{os.getpid()}")) == []
    assert notes(start("--server", "work", "--episode", f"one{os.getpid()}")) == ["home a"]


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="finds the process through /proc")
def test_no_process_is_left_when_the_last_entry_is_killed(start):
    work = start("--server", "work")
    notes(work)
    pid = work.process.pid
    (hub,) = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    work.process.kill()

    def running():
        try:
            return Path(f"/proc/{hub}/stat").read_text().split()[2] != "Z"
        except OSError:
            return False

    deadline = time.monotonic() + 60
    while running() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not running()


def test_as_one_server_only_colliding_names_get_a_prefix(start):
    both = start()
    assert names(both) == ["home__add", "work__add", "all"]
    both.ask(call("work__add", note="a"))
    assert notes(both) == ["work a"]


def test_an_unknown_server_is_refused_with_the_nearest_name(two_servers):
    done = run_cli("serve", two_servers, "--server", "wrok", input="")
    assert done.returncode == 2
    assert "did you mean 'work'" in done.stderr
