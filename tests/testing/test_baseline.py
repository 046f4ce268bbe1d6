import json
import random
import shutil
from types import SimpleNamespace

import pytest
from agent_testing import RELEASED_REPORT, TASK, function_in, run_suite

import simlayer
from simlayer.testing.baseline import Baseline, Scope

pytestmark = pytest.mark.slow

SOLVE = 'env.step("set", {"key": "b", "value": "2"})'
OTHER = TASK | {"id": "other"}


def baseline_of(folder, body=SOLVE, **options):
    run_suite(folder, function_in(folder, body), **options)
    shutil.rmtree(folder / "world")
    return shutil.copy(folder / "out/report.json", folder / "baseline.json")


def test_a_test_does_not_replace_its_own_baseline(tmp_path):
    run_suite(tmp_path, function_in(tmp_path))
    (tmp_path / "link.json").symlink_to(own := tmp_path / "out/report.json")
    before = own.read_bytes()
    for path in (own, tmp_path / "link.json"):
        with pytest.raises(simlayer.InputError, match="over its own baseline"):
            run_suite(tmp_path, function_in(tmp_path, "pass"), baseline=path, force=True)
    assert own.read_bytes() == before


def test_a_schedule_that_passed_and_now_keeps_failing_fails_the_gate(tmp_path):
    body = f"""
        env.step("set", {{"key": "c", "value": "3"}})
        while {SOLVE}.is_error and %s: pass
    """
    options = {"faults": ["lost_reply"], "seeds": range(5)}
    baseline = baseline_of(tmp_path, body % "env.step('get', {'key': 'b'}).text != '2'", **options)
    report = run_suite(tmp_path, function_in(tmp_path, body % "True"), baseline=baseline, **options)
    assert (report.conditions["lost_reply"].passed, report.exit_status) == (3, 1)
    (finding,) = report.gate.findings
    assert finding.startswith("store under lost_reply, seed 1: it passed in the baseline, and now failed 5 of 5 times")


def test_a_failure_that_is_known_or_does_not_repeat_passes(tmp_path):
    baseline = baseline_of(tmp_path, f"if env.seed: {SOLVE}", seeds=range(3))
    once = str(tmp_path / "once")
    agent = function_in(
        tmp_path, f"if env.seed == 1 and not os.path.exists({once!r}): open({once!r}, 'w')\nelif env.seed: {SOLVE}"
    )
    report = run_suite(tmp_path, agent, baseline=baseline, seeds=range(3))
    assert (report.total.failed, report.runs_made, report.exit_status) == (2, 5, 0)


def test_a_run_that_passed_and_now_has_no_result_does_not_pass(tmp_path):
    baseline = baseline_of(tmp_path, seeds=range(5))
    guessing = function_in(tmp_path, f"{SOLVE}\nif env.seed == 4: env.step('scramble')")
    assert run_suite(tmp_path, guessing, baseline=baseline, seeds=range(5)).exit_status == 3
    assert run_suite(tmp_path, function_in(tmp_path), baseline=baseline, seeds=range(5), budget=4).exit_status == 3


def test_a_task_that_vanished_does_not_pass_unless_it_was_left_out(tmp_path):
    baseline, agent = baseline_of(tmp_path, tasks=[TASK, OTHER]), function_in(tmp_path)
    report = run_suite(tmp_path, agent, baseline=baseline)
    assert (report.exit_status, "not in this test: other under clean" in report.gate.findings[0]) == (3, True)
    assert run_suite(tmp_path, agent, baseline=baseline, only=["store"]).exit_status == 0


def test_a_new_column_that_fails_needs_a_minimum(tmp_path):
    options = {"baseline": baseline_of(tmp_path), "faults": ["lost_reply"]}
    assert run_suite(tmp_path, function_in(tmp_path), **options).exit_status == 3
    assert run_suite(tmp_path, function_in(tmp_path), minimums=["0"], **options).exit_status == 0


def test_a_released_report_is_a_baseline_if_it_shares_a_run(tmp_path):
    assert run_suite(tmp_path, function_in(tmp_path), baseline=RELEASED_REPORT).exit_status == 0
    assert run_suite(tmp_path, function_in(tmp_path, "pass"), baseline=RELEASED_REPORT).exit_status == 1
    with pytest.raises(simlayer.InputError, match="no result for any of these tasks, faults and seeds"):
        run_suite(tmp_path, function_in(tmp_path), baseline=RELEASED_REPORT, seeds=[7])


def alarms(folder, before, after, *, tests, tasks=3):
    """The share of gates that a random agent does not pass, on `tasks` tasks in 3 columns with 5 seeds.

    `before` and `after` give its chance of failing in a cell with a seed.
    """
    dice, seeds = random.Random(0), range(5)
    cells = [(f"task{task}", f"column{column}") for task in range(tasks) for column in range(3)]

    def run(chance, cell, seed):
        status = "failed" if dice.random() < chance(cell, seed) else "passed"
        return SimpleNamespace(task=cell[0], condition=cell[1], seed=seed, faults=[], status=status, reason="")

    def repeat(first, _faults, _number):
        return run(after, (first.task, first.condition), first.seed)

    count = 0
    for _ in range(tests):
        earlier = [vars(run(before, cell, seed)) for cell in cells for seed in seeds]
        (folder / "baseline.json").write_text(json.dumps({"format": 1, "runs": earlier}))
        baseline = Baseline(folder / "baseline.json", Scope(cells, seeds, lambda *_: False))
        now = {cell: [run(after, cell, seed) for seed in seeds] for cell in cells}
        count += any(baseline.drops(now)) or any(baseline.regression_in(cell, now[cell], repeat) for cell in cells)
    return count / tests


@pytest.mark.parametrize("chance", [0.1, 0.3, 0.5, 0.8])
def test_an_unchanged_flaky_agent_seldom_fails_the_gate(tmp_path, chance):
    assert alarms(tmp_path, lambda *_: chance, lambda *_: chance, tests=300) < 0.06


def test_a_bug_in_one_schedule_of_a_flaky_agent_is_mostly_caught(tmp_path):
    def with_bug(cell, seed):
        return 1 if cell == ("task0", "column1") and seed < 3 else 0.1

    assert alarms(tmp_path, lambda *_: 0.1, with_bug, tests=300) > 0.95
