import json
import random
import shlex
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from agent_testing import function_in, run_command, run_suite, world_in
from support import run_cli

import simlayer
from simlayer.core.statistics import chance_of_drop, interval, pass_all
from simlayer.testing.report import FailureGroup
from simlayer.testing.shrink import Shrinker

LOST = {"kind": "lost_reply", "writes": True, "at": [1]}


def test_the_statistics_match_worked_examples():
    assert interval(8, 10) == (0.4902, 0.9433)
    assert (pass_all(4, 5, 2), pass_all(1, 5, 2), pass_all(1, 1, 2)) == (0.6, 0, None)
    assert chance_of_drop(1, 4, 3, 4) == pytest.approx(17 / 70)  # Fisher's lady tasting tea


@pytest.mark.slow
def test_a_failure_is_shrunk_and_its_command_reproduces_it(tmp_path):
    noisy = [{"kind": "error", "at": [1, 2, 3]}, {"kind": "lost_reply", "at": [4]}, {"kind": "latency"}]
    result = run_command(tmp_path, function_in(tmp_path), "--faults", json.dumps(noisy), "--seeds", 2, "--json")
    assert result.returncode == 1
    assert result.stderr.startswith("4 runs (1 task x 2 columns x 2 seeds), and up to 60 more")
    (failure,) = json.loads(result.stdout)["failures"]
    assert (failure["fired"], failure["seeds"], failure["repeats"], failure["shrunk"]) == (5, [0, 1], [3, 3], True)
    assert failure["faults"] == [{"kind": "lost_reply", "at": [2]}]
    saved = (tmp_path / "simlayer-report/report.json").read_bytes()
    again = run_cli(*shlex.split(failure["command"])[1:], cwd=tmp_path.parent)
    assert again.returncode == 1
    assert "[lost_reply, took effect]" in again.stdout and "failed: no duplicate write" in again.stdout
    assert (tmp_path / "simlayer-report/report.json").read_bytes() == saved


def shrunk(size, chance_of_failing, seed=0):
    dice = random.Random(seed)

    def run(schedule, _repeat):
        failed = dice.random() < chance_of_failing({entry["kind"] for entry in schedule})
        return SimpleNamespace(cut_short=False, symptoms=frozenset({"check"} if failed else ()))

    faults = [{"kind": n, "at": [1]} for n in range(size)]
    first = SimpleNamespace(symptoms=frozenset({"check"}))
    failure = FailureGroup(task="t", condition="c", seeds=[0], fired=size, faults=faults, shrunk=False, run=first)
    Shrinker(failure, run, trials=3).shrink()
    return [entry["kind"] for entry in failure.faults], failure


def test_shrinking_finds_a_pair_and_says_when_a_failure_does_not_repeat():
    assert shrunk(8, lambda kinds: {2, 5} <= kinds)[0] == [2, 5]
    kinds, failure = shrunk(3, lambda kinds: 0)
    assert (kinds, failure.shrunk, failure.repeats) == ([0, 1, 2], False, (0, 6))


def test_shrinking_mostly_finds_the_cause_for_a_random_agent():
    found = [shrunk(6, lambda kinds: 0.8 if 4 in kinds else 0.05, seed)[0] for seed in range(200)]
    assert found.count([4]) > 175


def test_a_kinds_column_hits_another_call_with_each_seed(tmp_path):
    report = run_suite(tmp_path, function_in(tmp_path), faults=["timeout,lost_reply"], seeds=range(3))
    assert [run.fired[0]["at"] for run in report.runs_of("store", "timeout")] == [[1], [2], [1]]
    assert [(tally.rate, tally.pass_k) for tally in report.conditions.values()] == [(1, 1), (1, 1), (0, 0)]
    assert [(failure.faults, failure.shrunk) for failure in report.failures] == [([LOST], False)]


@pytest.mark.slow
def test_a_budget_stops_the_test_and_resume_repeats_no_run(tmp_path):
    agent = function_in(tmp_path, f"open({str(tmp_path / 'count')!r}, 'a').write('x')")
    options = {"faults": ["timeout"], "seeds": range(4), "minimums": ["0.1"]}
    report = run_suite(tmp_path, agent, budget=3, **options)
    assert (report.runs_made, report.gate.status, report.stopped) == (
        3,
        "inconclusive",
        "the budget of 3 runs is spent",
    )
    with pytest.raises(simlayer.InputError, match="unfinished test; pass --resume"):
        run_suite(tmp_path, agent, **options)
    with (tmp_path / "out/runs.jsonl").open("a") as journal:
        journal.write('{"key": "torn')
    report = run_suite(tmp_path, agent, resume=True, **options)
    assert (report.runs_made, report.runs_resumed, report.gate.status) == (5, 3, "failed")
    assert run_suite(tmp_path, agent, resume=True, **options).runs_made == 0
    assert (tmp_path / "count").read_text() == "x" * 8
    assert run_suite(tmp_path, function_in(tmp_path), resume=True, **options).runs_resumed == 0


@pytest.mark.parametrize("agent", ["agent:agent", f"{sys.executable} agent.py"])
def test_resume_drops_the_runs_of_a_module_or_script_that_changed(tmp_path, monkeypatch, agent):
    monkeypatch.chdir(tmp_path)
    function_in(tmp_path, "pass")
    run_suite(tmp_path, agent)
    assert run_suite(tmp_path, agent, resume=True).runs_resumed == 1
    function_in(tmp_path)
    assert run_suite(tmp_path, agent, resume=True).runs_resumed == 0


@pytest.mark.parametrize("changed", ["helper.py", "prompts/system.md", "settings.yaml"])
def test_resume_uses_no_run_of_an_agent_whose_other_files_changed(tmp_path, monkeypatch, changed):
    monkeypatch.chdir(tmp_path)
    agent, file = function_in(tmp_path, "open('log.txt', 'a').write('x')"), tmp_path / changed
    file.parent.mkdir(exist_ok=True)
    file.write_text("one")
    (tmp_path / "log.txt").write_text("a file that the agent writes is no part of it")
    run_suite(tmp_path, agent)
    (tmp_path / "nor-is-a-new-one.json").write_text("{}")
    assert run_suite(tmp_path, agent, resume=True).runs_resumed == 1
    file.write_text("two")
    assert run_suite(tmp_path, agent, resume=True).runs_resumed == 0
    file.write_text("one")
    assert run_suite(tmp_path, agent, resume=True).runs_resumed == 1


def test_a_second_test_cannot_take_the_output_of_one_under_way(tmp_path):
    begun, go_on = tmp_path / "begun", tmp_path / "go-on"
    body = f"""
        if env.seed == 0: open({str(begun)!r}, "w")
        while env.seed == 0 and not os.path.exists({str(go_on)!r}): time.sleep(0.02)
    """
    agent = function_in(tmp_path, body)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(run_suite, tmp_path, agent)
        while not (begun.exists() or first.done()):
            time.sleep(0.02)
        try:
            with pytest.raises(simlayer.InputError, match="another run is writing it"):
                run_suite(tmp_path, agent, seeds=[1], force=True)
        finally:
            go_on.touch()
    assert json.loads((tmp_path / "out/report.json").read_text())["seeds"] == first.result().seeds == [0]


@pytest.mark.slow
def test_stopping_keeps_the_finished_runs_and_blames_the_agent_for_nothing(tmp_path):
    agent = function_in(tmp_path, "if env.seed:\n    open('waiting', 'w')\n    time.sleep(600)")
    arguments = ["test", world_in(tmp_path), "--agent", agent, "--faults", "none", "--seeds", "2", "-j", "1"]
    run_cli(*arguments, "--seeds", 1, cwd=tmp_path)
    (junit := tmp_path / "simlayer-report/junit.xml").chmod(0o600)
    with subprocess.Popen([sys.executable, "-m", "simlayer", *arguments], cwd=tmp_path) as process:
        while not (tmp_path / "waiting").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 130
    assert (junit.read_text(), junit.stat().st_mode & 0o777) == ("", 0o600)  # the earlier test's verdict is gone
    assert not list(tmp_path.glob(".*"))
    assert json.loads(run_cli(*arguments, "--resume", "--dry-run", "--json", cwd=tmp_path).stdout)["resumed"] == 1


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"faults": ["lost_replay"]}, "did you mean 'lost_reply'"),
        ({"faults": ["misleading"]}, "needs options"),
        ({"minimums": ["90"]}, "from 0 to 1"),
        ({"minimums": ["claen=1"]}, "did you mean 'clean'"),
        ({"baseline": __file__}, "not valid JSON"),
        ({"k": 2}, "needs at least 2 seeds"),
        ({"agent": "no-such-program --flag"}, "cannot find the agent's program"),
        ({"agent": f"{sys.executable} --config={{mcp-config}}"}, "did you mean 'mcp_config'"),
        ({"agent": None}, "name one agent"),
    ],
)
def test_bad_input_is_refused_before_any_run(tmp_path, options, complaint):
    with pytest.raises(simlayer.InputError, match=complaint):
        run_suite(tmp_path, **{"agent": function_in(tmp_path), **options})
    assert not (tmp_path / "out").exists()
