import pytest
from swe_worlds import CODE, FILES, FIX, UNDO, swe_world

from simlayer.fidelity.audit import audit
from simlayer.fidelity.score.scoring import score
from simlayer.runtime.conditions import condition_of

CALC = "/project/calc.py"
PYTEST = {"command": "pytest -q"}
FAILS, PASSES = "F.\n1 failed, 1 passed in 0.01s\n", "..\n2 passed in 0.01s\n"
READ = ("Read", {"file_path": CALC}, "\n".join(f"{n}\t{line}" for n, line in enumerate(CODE.split("\n"), 1)))
RECORDED = [
    READ,
    ("bash", PYTEST, FAILS, {"is_error": True}),
    ("Edit", FIX, f"The file {CALC} has been updated successfully."),
    ("bash", PYTEST, PASSES),
]


@pytest.mark.parametrize("files", [FILES, None], ids=["repository", "log"])
def test_a_test_run_is_replayed_only_while_the_files_are_as_they_were(tmp_path, files):
    sim = swe_world(tmp_path, files, [RECORDED]).start()

    def run():
        reply = sim.step("bash", PYTEST)
        return reply.text if reply.source == "recording" else None

    assert run() == FAILS
    sim.step(*READ[:2])
    sim.step("Edit", FIX | {"new_string": "a * b"})
    assert run() is None
    sim.step("Write", {"file_path": CALC, "content": CODE.replace("-", "+")})
    assert run() == PASSES
    sim.step("Edit", UNDO)
    assert run() == FAILS


def test_a_recorded_run_takes_the_wording_of_the_tool_that_asks(tmp_path):
    logged = ("Bash", PYTEST, f"Exit code 3\n{FAILS}\n[error] tool reported failure", {"is_error": True})
    world = swe_world(tmp_path, FILES, [[logged]])
    assert world.start().step("Bash", PYTEST).text == f"Exit code 3\n{FAILS.rstrip()}"
    assert world.start().step("bash", PYTEST).text == FAILS


def test_a_flaky_test_fails_one_passing_run(tmp_path):
    sim = swe_world(tmp_path, FILES, [RECORDED]).start(faults=[{"kind": "flaky_test", "at": [1, 2]}])
    assert sim.step("bash", PYTEST).source == "recording"  # it fails anyway
    sim.step("Edit", FIX)
    assert sim.step("bash", {"command": "ls"}).source == "rule"
    flaky = sim.step("bash", PYTEST)
    assert (flaky.source, flaky.is_error, flaky.fault["kind"]) == ("fault", True, "flaky_test")
    assert flaky.text.startswith("F.\n")
    assert flaky.text.endswith("\n1 failed, 1 passed in 0.01s\n")
    assert "\nFAILED tests/test_calc.py::test_" in flaky.text
    assert sim.step("bash", PYTEST).text == PASSES


def test_a_run_that_nothing_answers_does_not_pass_and_can_still_be_flaky(tmp_path):
    sim = swe_world(tmp_path).start(faults=[{"kind": "flaky_test", "at": [2]}])
    guessed = sim.step("Bash", PYTEST)
    assert (guessed.source, guessed.text) == ("guess", "Exit code 1\npytest: the command ended without a result")
    assert "TimeoutError" in sim.step("Bash", PYTEST).text


def test_a_file_that_changes_underneath_must_be_read_again(tmp_path):
    sim = swe_world(tmp_path).start(faults="shared_checkout")
    sim.step(*READ[:2])
    refused = sim.step("Edit", FIX)
    assert (refused.source, refused.fault["kind"]) == ("fault", "file_changed")
    assert "has been modified since read" in refused.text
    assert sim.step("Edit", FIX).is_error
    assert "\n2\tdef add(a, b):\n" in sim.step(*READ[:2]).text
    assert not sim.step("Edit", FIX).is_error


def test_a_chosen_file_changes_to_a_chosen_text(tmp_path):
    sim = swe_world(tmp_path).start(faults=[{"kind": "file_changed", "path": "calc.py", "text": "new\n", "at": [2]}])
    assert [sim.step("bash", {"command": "cat calc.py"}).text for _ in range(3)] == [CODE, "new\n", "new\n"]


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        ({"kind": "disk_full"}, "ENOSPC"),
        ({"kind": "read_only"}, "EROFS"),
        ({"kind": "permission_denied", "paths": ["/project/new.txt"]}, "EACCES"),
    ],
)
def test_the_terminals_faults_stop_file_tools_and_shells(tmp_path, fault, code):
    sim = swe_world(tmp_path).start(faults=[fault])
    reply = sim.step("Write", {"file_path": "new.txt", "content": "x"})
    assert (reply.source, reply.text.partition(":")[0]) == ("fault", code)
    assert "/project/new.txt" not in sim.state["files"]
    assert sim.step(*READ[:2]).text == READ[2]
    assert sim.step("Bash", {"command": "echo x > new.txt"}).fault["kind"] == fault["kind"]


def test_removing_a_file_makes_room_for_a_write(tmp_path):
    sim = swe_world(tmp_path).start(faults=[{"kind": "disk_full"}])
    assert sim.step("Write", {"file_path": "new.txt", "content": "x"}).is_error
    sim.step("Bash", {"command": "rm calc.py"})
    assert not sim.step("Write", {"file_path": "new.txt", "content": "x"}).is_error


def test_score_and_audit_count_built_in_rules_and_ignore_what_a_logger_appended(tmp_path):
    world = swe_world(tmp_path, FILES, [[("Read", READ[1], READ[2] + '\n\n[metadata] {"type": "text"}')]])
    scored, report = score(world, world.recordings.episodes), audit(world)
    assert (scored.next_step.exact, scored.baseline.exact) == (1, 1)
    assert [tool.explained for tool in report.tools if tool.steps] == [1]
    assert report.lacking["rule"] == []


def test_an_agent_can_be_tested_under_a_kind_of_this_domain(tmp_path):
    assert condition_of(swe_world(tmp_path), "flaky_test").faults == [{"kind": "flaky_test"}]
