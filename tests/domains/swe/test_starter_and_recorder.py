import re
import shutil

import pytest
from support import missing
from swe_worlds import FILES, FIX

import simlayer
from simlayer.domains.starter import StarterOptions
from simlayer.learn.learner import learn_folder
from simlayer.learn.new_world import new_world

TESTS = {"command": "python3 -m unittest"}


@pytest.fixture
def repository(tmp_path):
    files = FILES | {
        ".gitignore": "*.log\nbuild/\n!keep.log\n",
        "tests/.gitignore": "/local.txt\n",
        "test_add.py": "import unittest, calc\nclass T(unittest.TestCase):\n def test(_): assert calc.add(1, 1)\n",
    }
    ignored = dict.fromkeys(("a.log", "build/out.txt", "tests/local.txt", "keep.log", "local.txt"), "left\n")
    for name, text in (files | ignored).items():
        (tmp_path / "repo" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "repo" / name).write_text(text)
    return tmp_path / "repo"


def started(tmp_path, **options):
    new_world("swe", tmp_path / "world", StarterOptions(**options))
    return simlayer.load(tmp_path / "world")


def test_doing_nothing_fails_each_example_task_and_its_solution_passes(tmp_path):
    world = started(tmp_path)
    assert len(world.tasks) == 4
    for name, task in world.tasks.items():
        sim = world.start(task=name, strict=True)
        assert not sim.grade().passed
        for call in task.spec.solution:
            sim.step(call.tool, call.arguments)
        assert sim.grade(task.spec.answer or "").passed, name


def test_the_examples_tests_fail_until_the_bug_is_fixed(tmp_path):
    world = started(tmp_path)
    sim, (fix,) = world.start(strict=True), world.tasks["fix-discount"].spec.solution
    assert sim.step("Bash", TESTS).text.endswith("FAILED (failures=1)")
    sim.step(fix.tool, fix.arguments)
    assert sim.step("Bash", TESTS).text.endswith("\nOK")
    flaky = world.start(state=sim.state, faults="first_runs_flaky").step("bash", TESTS)
    assert re.search(r"^ERROR: (test_\w+) \(tests\.test_\w+\.\w+Test\.\1\)$", flaky.text, re.MULTILINE)


def test_a_repository_is_loaded_without_what_git_ignores(tmp_path, repository):
    world = started(tmp_path, directory=repository)
    assert {path for path, text in world.state["files"].items() if text == "left\n"} == {
        "/project/keep.log",
        "/project/local.txt",
    }
    sim = world.start(task="leave-a-note")
    assert not sim.grade().passed
    sim.step("Write", {"file_path": "REVIEW.md", "content": "Reviewed.\n"})
    assert sim.grade().passed


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", [True, False])
def test_the_recorder_runs_real_tests_on_a_copy_and_a_learned_world_replays_them(tmp_path, repository, sandbox):
    if sandbox and not shutil.which("bwrap"):
        missing("bubblewrap is not installed")
    tests = {"command": "python3 -B -m unittest test_add"}
    with simlayer.record(
        simlayer.launch("swe", directory=repository, sandbox=sandbox), tmp_path / "real.jsonl"
    ) as real:
        assert real.step("Bash", tests).text.startswith("Exit code 1\nF\n")
        assert real.step("Read", {"file_path": "build/out.txt"}).text == "1\tleft\n2\t"
        assert real.step("Edit", FIX).source == "real"
        passed = real.step("Bash", tests).text
        assert passed.endswith("\nOK")
        real.step("Write", {"file_path": "new/it's.txt", "content": "$HOME\n.\n"})
        assert real.step("bash", {"command": "cat new/*"}).text == "$HOME\n.\n"
        submitted = real.step("submit").text
        if sandbox:
            assert real.step("Write", {"file_path": "/usr/lib/x", "content": ""}).text.startswith("EROFS")
    assert (repository / "calc.py").read_text() == FILES["calc.py"]
    learn_folder([tmp_path / "real.jsonl"], tmp_path / "world")
    sim = simlayer.load(tmp_path / "world").start(strict=True)
    assert sim.state["files"]["/project/a.log"] == {"type": "file", "unknown": "ignored"}
    sim.step("bash", {"command": "sed -i 's/a - b/a + b/' calc.py"})
    assert sim.step("Bash", tests).text == passed
    assert sim.patch() in submitted
