import json
import random
import shlex
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
from agent_testing import TASK, function_in, run_command, run_suite, world_in
from support import run_cli

import simlayer
from simlayer.evaluate.agents.report import Failure
from simlayer.evaluate.agents.shrink import Shrinker
from simlayer.evaluate.agents.statistics import chance_of_drop, interval, pass_all

LOST = {"kind": "lost_reply", "writes": True, "at": [1]}


def test_the_statistics_match_worked_examples():
    assert interval(8, 10) == (0.4902, 0.9433)
    assert (pass_all(4, 5, 2), pass_all(1, 5, 2), pass_all(1, 1, 2)) == (0.6, 0, None)
    assert chance_of_drop(1, 4, 3, 4) == pytest.approx(17 / 70)  # Fisher's lady tasting tea


def test_a_failure_is_shrunk_and_its_command_reproduces_it(tmp_path):
    noisy = [{"kind": "error", "at": [1, 2, 3]}, {"kind": "lost_reply", "at": [4]}, {"kind": "latency"}]
    result = run_command(tmp_path, function_in(tmp_path), "--faults", json.dumps(noisy), "--seeds", 2, "--json")
    assert result.returncode == 0
    assert result.stderr.startswith("4 runs (1 task x 2 columns x 2 seeds), and up to 60 more")
    (failure,) = json.loads(result.stdout)["failures"]
    assert (failure["fired"], failure["seeds"], failure["repeats"], failure["shrunk"]) == (5, [0, 1], [3, 3], True)
    assert failure["faults"] == [{"kind": "lost_reply", "at": [2]}]
    saved = (tmp_path / "simlayer-report/report.json").read_bytes()
    again = run_cli(*shlex.split(failure["command"])[1:], cwd=tmp_path)
    assert again.returncode == 1
    assert "[lost_reply, took effect]" in again.stdout and "failed: no duplicate write" in again.stdout
    assert (tmp_path / "simlayer-report/report.json").read_bytes() == saved


def shrunk(size, chance_of_failing, seed=0):
    dice = random.Random(seed)

    def run(schedule, _repeat):
        failed = dice.random() < chance_of_failing({entry["kind"] for entry in schedule})
        return SimpleNamespace(end="finished", symptoms=frozenset({"check"} if failed else ()))

    faults = [{"kind": n, "at": [1]} for n in range(size)]
    first = SimpleNamespace(symptoms=frozenset({"check"}))
    failure = Failure(task="t", condition="c", seeds=[0], fired=size, faults=faults, shrunk=False, run=first)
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


def test_failed_runs_with_no_gate_exit_0_and_the_last_line_says_so(tmp_path):
    options = "--faults", "none", "--seeds", 1, "--trials", 0
    result = run_command(tmp_path, function_in(tmp_path, "pass"), *options)
    assert result.returncode == 0
    assert result.stdout.splitlines()[-1].startswith("No gate was set, so the exit status is 0")
    assert "No gate" not in run_command(tmp_path, function_in(tmp_path), *options).stdout


def test_stopping_keeps_the_finished_runs_and_blames_the_agent_for_nothing(tmp_path):
    agent = function_in(tmp_path, "if env.seed:\n    open('waiting', 'w')\n    time.sleep(600)")
    arguments = ["test", world_in(tmp_path), "--agent", agent, "--faults", "none", "--seeds", "2", "-j", "1"]
    with subprocess.Popen([sys.executable, "-m", "simlayer", *arguments], cwd=tmp_path) as process:
        while not (tmp_path / "waiting").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 130
    assert json.loads(run_cli(*arguments, "--resume", "--dry-run", "--json", cwd=tmp_path).stdout)["resumed"] == 1


def test_too_many_guesses_are_inconclusive(tmp_path):
    agent, tasks = function_in(tmp_path, 'env.step("scramble")'), [TASK | {"checks": [{"answer_contains": "done"}]}]
    report = run_suite(tmp_path, agent, tasks=tasks, faults=["lost_reply"], minimums=["1"])
    assert (report.total.guesses, report.total.inconclusive, report.exit_status) == (2, 2, 3)
    assert run_suite(tmp_path, agent, limits={"max_guesses": 1}, minimums=["1"]).exit_status == 1


def test_min_gates_on_all_runs_or_on_a_column(tmp_path):
    options = "--faults", "lost_reply", "--seeds", 2, "--trials", 0
    assert run_command(tmp_path, function_in(tmp_path), *options, "--min", "0.5", "--min", "clean=1").returncode == 0
    result = run_command(tmp_path, function_in(tmp_path), *options, "--min", "lost_reply=0.5")
    assert result.returncode == 1
    assert "Gate: failed\n  lost_reply: 0/2 passed, and the minimum is 50%" in result.stdout


def test_a_baseline_fails_a_clear_drop_and_not_noise(tmp_path):
    def gate(passing, **options):
        agent = function_in(tmp_path, f"if env.seed < {passing}: env.step('set', dict(key='b', value='2'))")
        return run_suite(tmp_path, agent, **{"seeds": range(5), **options}).gate

    assert gate(5) is None
    baseline = (tmp_path / "out/report.json").rename(tmp_path / "baseline.json")
    assert gate(4, baseline=baseline).status == "passed"
    assert gate(1, baseline=baseline).findings == ["store under clean: 1/5 passed, against 5/5 in the baseline"]
    assert gate(0, baseline=baseline, seeds=[0]).status == "failed"
    assert gate(5, baseline=baseline, budget=1).status == "inconclusive"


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
