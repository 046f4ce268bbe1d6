"""What a world without `execute` says of programs that it cannot run."""

import pytest
from terminals import bash, logged

import simlayer

FILES = {"/project/a.py": "import b\n", "/project/sum.py": "print(1 + 1)\n", "/project/sub/x": ""}
FILES |= {"/project/big.log": {"unknown": "large"}, "/project/run": {"text": "#!/usr/bin/perl\n", "mode": "755"}}
PYTEST, REPORT = ".venv/bin/python -m pytest", "F.\n1 failed, 1 passed\n"


@pytest.fixture(params=["swe", "terminal"])
def world(write_world, request):
    steps = [(PYTEST, REPORT, True), ("python3 sum.py", "2\n"), ("echo pass > a.py", ""), (PYTEST, "..\n2 passed\n")]
    logs = [logged(*steps, ("python3 a.py && echo OK", "OK\n"), domain=request.param)]
    return simlayer.load(write_world(f"format: 1\ndomain: {request.param}\n", state={"files": FILES}, recordings=logs))


@pytest.mark.parametrize(
    "command",
    [
        "python3 a.py && echo OK",
        "python3 a.py | tail -1",
        "make 2>/dev/null || echo OK",
        "./run && echo OK",
        "wc big.log",
    ],
)
def test_a_command_that_nothing_answers_is_no_success(world, command):
    reply = bash(world.start(), command)
    assert (reply.source, reply.is_error, "OK" in reply.text) == ("guess", True, False)


def test_a_program_in_an_environment_that_the_state_lacks_is_not_surely_missing(world):
    assert bash(world.start(), PYTEST).text == REPORT
    assert bash(world.start(), "/opt/env/bin/pytest").confidence < 0.9


@pytest.mark.parametrize("change", ["python3 a.py", "git stash"])
def test_after_an_unknown_change_what_the_files_say_is_a_guess(world, change):
    bash(sim := world.start(), change)
    replies = [bash(sim, command) for command in ("git diff", "grep -r import .", "cat a.py")]
    replies += [sim.step("Read", {"file_path": "/project/a.py"})] if world.domain == "swe" else []
    assert all(reply.source == "guess" and reply.confidence < 0.5 for reply in replies)
    assert bash(sim, "echo hi").source == "rule"


@pytest.mark.parametrize(
    ("command", "text", "failed"),
    [
        (f"{PYTEST} | tail -1", "1 failed, 1 passed\n", False),
        (f"cd /project && {PYTEST} 2>&1 | grep -c failed", "1\n", False),
        (f"{PYTEST} > /tmp/out && echo OK", "", True),
        (f"echo pass > a.py && {PYTEST} | tail -1; python3 sum.py", "2 passed\n2\n", False),
    ],
)
def test_a_recorded_program_is_replayed_inside_a_longer_line(world, command, text, failed):
    reply = bash(world.start(), command)
    assert (reply.source, reply.text, reply.is_error) == ("recording", text, failed)


@pytest.mark.parametrize("before", ["echo x > a.py && ", "cd sub; ", "echo input | ", "export PYTEST_ADDOPTS=-x; "])
def test_it_is_not_replayed_where_it_would_meet_something_else(write_world, before):
    logs = [logged(("pytest", REPORT, True))]
    world = simlayer.load(write_world("format: 1\ndomain: swe\n", state={"files": FILES}, recordings=logs))
    assert bash(world.start(), f"{before}pytest | tail -1").source == "guess"


def test_a_program_that_reads_only_itself_replays_until_it_changes(world):
    bash(sim := world.start(), "rm a.py")
    assert bash(sim, "python3 sum.py").text == "2\n"
    bash(sim, "echo 'print(3)' > sum.py")
    assert bash(sim, "python3 sum.py").source == "guess"
    assert [bash(sim, f"python3 -m py_compile {name}").is_error for name in ("sum.py", "gone.py")] == [False, True]


@pytest.mark.parametrize(("library", "source"), [("import re", "rule"), ("import os", "guess"), ("open(1)", "guess")])
def test_files_stay_known_after_python_that_has_no_means_to_write(world, library, source):
    bash(sim := world.start(), f"mkdir b; echo '{library}' > b/__init__.py")
    assert [bash(sim, command).source for command in ("python3 a.py && echo OK", "cat a.py")] == ["guess", source]


@pytest.mark.parametrize("domain", ["swe", "terminal"])
def test_such_a_program_replays_under_another_name(write_world, domain):
    trace = 'Traceback (most recent call last):\n  File "/project/{}.py", line 1, in <module>\nZeroDivisionError\n'
    logs = [logged(("echo 1/0 > a.py", ""), ("python3 a.py", trace.format("a"), True), domain=domain)]
    sim = simlayer.load(write_world(f"format: 1\ndomain: {domain}\n", state={"files": {}}, recordings=logs)).start()
    commands = ["echo 1/0 > b.py", "python3 b.py", "python3 b.py 2>&1 | cat"]
    assert [bash(sim, command).text for command in commands] == ["", trace.format("b"), trace.format("b")]


def test_what_was_set_from_a_guess_is_not_known_until_it_is_set_again(world):
    bash(sim := world.start(), 'x=$(git rev-parse HEAD); echo "x=$x"; cd "$(git rev-parse --show-toplevel)/sub"')
    assert bash(sim, "echo ${x}").is_error and bash(sim, "pwd").confidence < 0.9
    bash(sim, "x=1; cd /project")
    assert bash(sim, "echo $x $PWD").confidence == 1


def test_files_that_a_program_may_have_changed_are_not_called_equal(world):
    bash(sim := world.start(), "cp a.py /tmp/a.py; perl -pi -e s/b/c/ a.py")
    assert bash(sim, "diff /tmp/a.py a.py").is_error and bash(sim, "git diff").is_error


def test_a_folder_of_unknown_content_is_not_called_empty(write_world):
    state = {"files": FILES | {"/project/node_modules": {"type": "dir", "unknown": "generated"}}}
    sim = simlayer.load(write_world("format: 1\ndomain: swe\n", state=state)).start()
    commands = ["ls node_modules | wc -l", "grep -r x node_modules | head", "ls -d node_modules"]
    commands += ["find . -path ./node_modules -prune -o -name a.py -print"]
    assert [bash(sim, command).is_error for command in commands] == [True, True, False, False]
