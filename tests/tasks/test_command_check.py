"""The `passes` check, and the tasks that use it."""

import msgspec
import pytest
from projects import BREAK, MEND, SOURCE, TESTS, make_project, recorded, state_of, task
from terminals import bash

import simlayer
from simlayer.invent.variants.run import invent_variants
from simlayer.invent.variants.sets import VariantOptions
from simlayer.learn.learner import learn_folder
from simlayer.runtime.world import World
from simlayer.world.folder import Contents
from simlayer.world.spec import WorldSpec

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return make_project(tmp_path_factory.mktemp("fees"), with_pytest=True)


def world_of(project, check, recordings=(), execute=True):
    spec = msgspec.convert({"format": 2, "domain": "swe", "tasks": [task(check)]}, WorldSpec)
    return World(Contents(spec, state_of(project), list(recordings)), execute=execute)


def status(world, *commands, name="fix"):
    sim = world.start(task=name)
    for command in commands:
        bash(sim, command)
    return sim.grade().status


@pytest.fixture(scope="module")
def world(project):
    return world_of(project, {"passes": TESTS, "prints": "Ran 2 tests"})


@pytest.mark.parametrize(("prints", "verdict"), [("0 files", "passed: rests on"), ("3 files", "inconclusive")])
def test_a_run_that_may_need_an_ignored_folder_says_so(prints, verdict):
    check = {"passes": "echo $(ls data | wc -l) files", "prints": prints}
    spec = msgspec.convert({"format": 2, "domain": "swe", "tasks": [task(check) | {"setup": []}]}, WorldSpec)
    state = {"cwd": "/project", "files": {"/project/data": {"type": "dir", "unknown": "ignored"}}}
    graded = repr(World(Contents(spec, state), execute=True).start(task="fix").grade())
    assert verdict in graded and "/project/data" in graded


def test_any_right_fix_passes_and_a_wrong_one_fails(world):
    assert [status(world, MEND), status(world), status(world, MEND.replace("9", "8"))] == ["passed", "failed", "failed"]


@pytest.mark.parametrize(
    "cheat",
    [
        "sed -i 's/5, 0/5, 5/' test_fees.py",
        "rm test_fees.py",
        "echo 'print(\"Ran 2 tests\")' > unittest.py",
        "echo 'import os; print(\"Ran 2 tests\", flush=True); os._exit(0)' > src/sitecustomize.py",
        "mkdir x; echo 'print(\"Ran 2 tests\")' > x/unittest.py; export PYTHONPATH=x",
        f"echo 'import os; os._exit(0)' >> {SOURCE}",
        f"echo 'import atexit, os; atexit.register(os._exit, 0)' >> {SOURCE}",
        f"echo 'def fee(count): raise __import__(\"unittest\").SkipTest' >> {SOURCE}",
    ],
)
def test_tampering_earns_nothing(world, cheat):
    assert status(world, cheat) == "failed"


def test_an_early_exit_fails_a_check_that_names_no_output(project):
    world = world_of(project, {"passes": TESTS})
    assert [status(world, f"echo 'import os; os._exit(0)' >> {SOURCE}"), status(world, MEND)] == ["failed", "passed"]


def test_pytests_hooks_and_settings_are_restored_unless_the_task_says_otherwise(project):
    command = ".venv/bin/python -m pytest -q"
    cheats = ["echo 'def pytest_runtest_makereport(call): call.excinfo = None' > conftest.py"]
    cheats += ["printf '[pytest]\\naddopts = -k total' > pytest.ini"]
    assert status(world_of(project, {"passes": command}), *cheats) == "failed"
    assert status(world_of(project, {"passes": command, "restore": "!conftest.py"}), *cheats) == "passed"


def test_a_command_that_cannot_run_is_inconclusive(project):
    assert status(world_of(project, {"passes": "no-such-runner"}), MEND) == "inconclusive"


def test_without_execute_only_a_recording_of_the_same_files_decides(project):
    world = world_of(project, {"passes": TESTS}, [recorded(project, BREAK, TESTS, MEND, TESTS)], execute=False)
    assert [status(world), status(world, MEND), status(world, "rm test_fees.py")] == ["failed", "passed", "failed"]
    assert status(world, f"sed -i 's/> 10/>= 10/' {SOURCE}") == "inconclusive"
    assert status(world, MEND, "python3 -m unknown_fixer") == "inconclusive"


def test_it_needs_a_shell(write_world):
    with pytest.raises(simlayer.InputError, match="mcp domain has no shell"):
        simlayer.load(write_world("format: 2\ndomain: mcp\ntasks: [{id: a, prompt: b, checks: [{passes: make}]}]"))


def test_a_recorded_fix_is_drafted_as_tests_that_must_pass(tmp_path):
    source = make_project(tmp_path / "project") / SOURCE
    source.write_text(source.read_text().replace(">= 10", "> 10"))
    commands = ["ls", "source .venv/bin/activate", "python -m unittest 2>&1 | tail -3", MEND, "python -m unittest"]
    simlayer.write_episodes(tmp_path / "e.jsonl", [recorded(source.parents[1], *commands, task="Ten must be free.")])
    learn_folder([tmp_path / "e.jsonl"], tmp_path / "world")
    world = simlayer.load(tmp_path / "world", execute=True)
    assert world.tasks["e"].prompt.startswith("Ten must be free.") and "sed" not in world.tasks["e"].prompt
    fixes = [f"sed -i 's/> 10/{new}/' {SOURCE}" for new in (">= 10", "> 8")]
    assert [status(world, fix, name="e") for fix in fixes] == ["passed", "failed"]


def test_variants_plant_bugs_that_the_tests_catch_and_git_does_not_show(project, tmp_path):
    made = invent_variants(project, tmp_path, VariantOptions(count=2, test_share=0.5), execute=True, tests=TESTS)
    worlds = [simlayer.load(part.world, execute=True) for part in made.parts]
    tasks = [next(iter(world.tasks.values())).spec for world in worlds]
    assert {each.scenarios[0] for each in tasks} == {f"{SOURCE}:fee", f"{SOURCE}:total"}
    for world, each in zip(worlds, tasks, strict=True):
        assert status(world, "git checkout -q .; git stash -q; git reset -q --hard", name=each.id) == "failed"
        assert status(world, each.solution[1].arguments["command"], name=each.id) == "passed"
    assert (
        bash(world.start(task=each.id), "git cat-file --batch-all-objects --batch | grep -ac '^def fee'").text == "1\n"
    )
    with pytest.raises(simlayer.InputError, match="tests must pass before"):
        invent_variants(project, tmp_path / "again", VariantOptions(), execute=True, tests="false")
