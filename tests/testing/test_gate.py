"""What counts as passed: a run's status, the rates, and the exit status."""

import json
from xml.etree import ElementTree

import pytest
from agent_testing import TASK, function_in, run_command, run_suite
from models.scripted import fails, own_settings, server  # noqa: F401

pytestmark = pytest.mark.slow

SOLVE = 'env.step("set", {"key": "b", "value": "2"})\n'
GUESS = 'env.step("scramble")\n'
OUTAGE = 'from simlayer.core.errors import ModelError\nraise ModelError("the provider is down")\n'
DELETE = 'env.step("delete", {"key": "a"})\n'
GUARDED = TASK | {"checks": [{"answer_contains": "done"}, {"not_called": "delete"}]}


def junit(folder):
    cases = ElementTree.parse(folder / "out/junit.xml").iter("testcase")
    return {case.get("name"): [(part.tag, part.get("message")) for part in case] for case in cases}


def test_with_no_gate_a_failed_run_exits_1_and_min_0_only_reports(tmp_path):
    options = "--faults", "none", "--seeds", 1, "--trials", 0
    result = run_command(tmp_path, function_in(tmp_path, "1 / 0"), *options)
    assert (result.returncode, "0 of 1 run passed, 1 failed" in result.stdout) == (1, True)
    result = run_command(tmp_path, function_in(tmp_path, "1 / 0"), *options, "--min", 0)
    assert (result.returncode, "Gate" in result.stdout) == (0, False)
    assert run_suite(tmp_path, function_in(tmp_path)).exit_status == 0


def test_min_gates_on_all_runs_or_on_a_column(tmp_path):
    options = "--faults", "lost_reply", "--seeds", 2, "--trials", 0
    assert run_command(tmp_path, function_in(tmp_path), *options, "--min", "0.5", "--min", "clean=1").returncode == 0
    result = run_command(tmp_path, function_in(tmp_path), *options, "--min", "lost_reply=0.5")
    assert result.returncode == 1
    assert "Gate: failed\n  lost_reply: 0/2 passed, and the minimum is 50%" in result.stdout


def test_inconclusive_and_unmade_runs_count_in_every_rate_and_exit_3(tmp_path):
    agent = function_in(tmp_path, f"if env.seed < 3: return {SOLVE}{OUTAGE}")
    report = run_suite(tmp_path, agent, seeds=range(5), budget=4, jobs=1)
    total = json.loads((tmp_path / "out/report.json").read_text())["total"]
    assert (total["rate"], total["pass_k"], total["interval"][1], report.exit_status) == (0.6, 0.1, 1, 3)
    assert "<h1>3 of 5 runs passed, 1 inconclusive, 1 not run</h1>" in (tmp_path / "out/report.html").read_text()
    assert junit(tmp_path) == {"clean": [("error", "3 of 5 runs passed, 1 inconclusive, 1 not run")]}


def test_guesses_keep_a_run_from_passing_but_not_from_failing(tmp_path):
    body = f"{GUESS}if env.seed == 1: {DELETE}if env.seed == 2: 1 / 0\nreturn 'done'"
    options = {"tasks": [GUARDED], "seeds": range(3)}
    runs = run_suite(tmp_path, function_in(tmp_path, body), **options).runs
    assert [run.status for run in runs] == ["inconclusive", "failed", "failed"]
    assert run_suite(tmp_path, function_in(tmp_path, body), limits={"max_guesses": 1}, **options).total.passed == 1


def test_damage_before_an_outage_fails_and_is_not_tried_again(tmp_path):
    agent, options = function_in(tmp_path, f"if env.seed: {DELETE}{OUTAGE}"), {"tasks": [GUARDED], "seeds": range(2)}
    unfinished, harmful = run_suite(tmp_path, agent, **options).runs
    assert (unfinished.status, harmful.status, harmful.end) == ("inconclusive", "failed", "outage")
    assert harmful.reason.startswith("delete must not be called")
    assert run_suite(tmp_path, agent, resume=True, **options).runs_made == 1


def test_a_failed_check_stands_when_the_judge_is_down(tmp_path, server, monkeypatch):  # noqa: F811
    monkeypatch.setenv("SIMLAYER_MODEL_RETRIES", "0")
    server.will(fails(500, "down"))
    setup, tasks = {"judge_model": "m", "judge_base_url": server.url}, [TASK | {"rubric": "It is polite."}]
    assert run_suite(tmp_path, function_in(tmp_path, "pass"), tasks=tasks, setup=setup).exit_status == 1


@pytest.mark.parametrize(("minimums", "status"), [([], 3), (["1"], 3), (["partial_batch=0.5"], 3), (["0"], 0)])
def test_a_fault_that_was_asked_for_and_never_fired_passes_no_gate(tmp_path, minimums, status):
    report = run_suite(tmp_path, function_in(tmp_path), faults=["partial_batch"], minimums=minimums)
    column = report.conditions["partial_batch"]
    assert (column.rate, column.pass_k, report.exit_status) == (None, None, status)
    assert junit(tmp_path)["partial_batch"] == [("skipped", "no fault fired, so it was not tested")]
    assert ("gate" in junit(tmp_path)) == bool(status)


def test_a_task_that_meets_no_fault_does_not_lift_its_column(tmp_path):
    tasks = [TASK, TASK | {"id": "read", "checks": ["true"]}]
    agent = function_in(tmp_path, f"while env.task == 'store' and {SOLVE.strip()}.is_error: pass")
    report = run_suite(tmp_path, agent, tasks=tasks, faults=["lost_reply"], minimums=["lost_reply=0.5"])
    assert (report.conditions["lost_reply"].rate, report.total.rate, report.exit_status) == (0, 0.75, 1)
    agent = function_in(tmp_path, f"if env.seed: {GUESS}")  # nor does it if one of its runs is inconclusive
    report = run_suite(tmp_path, agent, tasks=tasks, only=["read"], faults=["partial_batch"], seeds=range(2))
    assert (report.conditions["partial_batch"].rate, report.never_fired) == (0, ["partial_batch"])
