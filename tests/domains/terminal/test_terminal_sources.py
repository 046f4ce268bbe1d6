import pytest
from models.scripted import observes, own_settings, says, server  # noqa: F401
from support import write_lines
from terminals import STATE, bash, learned, logged, real_terminal

import simlayer

SPEC = "format: 1\ndomain: terminal\ntasks:\n- {id: t, prompt: p, checks: [\"'/project/a.txt' in state.files\"]}\n"
TESTS = logged(("pytest", "no module x\n", True), ("pip install x", "Installed x\n"), ("pytest", "1 passed\n"))


@pytest.fixture
def world(write_world):
    return simlayer.load(write_world(SPEC, state=STATE, recordings=[TESTS]))


def test_a_recorded_program_writes_its_files_again(tmp_path):
    script = """echo 'open("out.txt", "w").write("made")' > gen.py"""
    with simlayer.record(real_terminal(), tmp_path / "e.jsonl") as real:
        for command in (script, "python3 gen.py && mkdir done"):
            assert not bash(real, command).is_error
    sim = learned(tmp_path / "e.jsonl", tmp_path / "world").start()
    bash(sim, script)
    assert bash(sim, "python3 gen.py && mkdir done").source == "recording"
    reply = bash(sim, "cd done; cat ../out.txt")
    assert (reply.text, reply.source, reply.confidence) == ("made", "rule", 1)


def test_a_recording_depends_on_what_was_installed(world):
    sim = world.start()
    replies = [bash(sim, command) for command in ("pytest", "pytest", "pip install x", "pytest")]
    assert [reply.text for reply in replies] == ["no module x\n", "no module x\n", "Installed x\n", "1 passed\n"]
    assert {reply.source for reply in replies} == {"recording"}


@pytest.mark.parametrize(
    ("change", "undo"),
    [
        ("echo 3 >> a.txt", "sed -i 3d a.txt"),
        ("cd src", "cd .."),
        ("export A=1", "unset A"),
        ("mkdir -p d/e", "rm -r d"),
    ],
)
def test_a_recording_lapses_with_a_change_and_returns_when_it_is_undone(world, change, undo):
    bash(sim := world.start(), change)
    assert sim.predict("bash", {"command": "pytest"}).source == "guess"
    assert sim.predict("bash", {"command": "pip install x"}).source == ("guess" if "export" in change else "recording")
    bash(sim, undo)
    assert bash(sim, "pytest").source == "recording"


def test_a_guess_keeps_the_known_effects_and_doubts_the_rest(world):
    sim = world.start(task="t")
    reply = bash(sim, "cd src && echo a > f && pytest")
    assert (reply.source, sim.state["cwd"], sim.state["files"]["/project/src/f"]) == ("guess", "/project/src", "a\n")
    assert reply.confidence < 0.5
    assert sim.grade("").status == "passed"
    bash(sim, "python3 gen.py")
    assert bash(sim, "cat out.txt").source == "guess"
    assert bash(sim, "cat f").confidence < 1
    assert sim.grade("").status == "inconclusive"
    with pytest.raises(simlayer.Unanswerable):
        bash(world.start(strict=True), "python3 gen.py")


def test_real_bash_overrules_the_shell_only_in_the_state_that_was_recorded(write_world):
    log = logged(("wc -l a.txt", "what bash said\n"))
    log["steps"][0]["state_patch"] = []
    sim = simlayer.load(write_world(SPEC, state=STATE, recordings=[log])).start()
    texts = [bash(sim, command).text for command in ("wc -l a.txt", "echo 3 >> a.txt", "wc -l a.txt")]
    assert texts == ["what bash said\n", "", "3 a.txt\n"]


def test_a_guess_borrows_a_near_failure_and_never_a_success(write_world):
    logs = [logged(("pip install x", "Installed x\n")), logged(("make x", "No rule to make x\n", True), name="f")]
    world = simlayer.load(write_world(SPEC, state=STATE, recordings=logs))
    replies = [bash(world.start(), command) for command in ("make y", "pip install y")]
    assert [(reply.source, reply.is_error) for reply in replies] == [("guess", True)] * 2
    assert [reply.text for reply in replies] == ["No rule to make y\n", "pip: the command ended without a result\n"]


def test_what_follows_a_failed_program_is_not_done(world):
    sim = world.start()
    sim.observe("bash", {"command": "touch first; pytest && touch second"}, "1 failed\n", is_error=True)
    assert bash(sim, "echo $?; ls").text == "1\na.txt\nfirst\nsrc\n"


def test_real_output_corrects_the_state(world):
    sim = world.start()
    for command, output in (("cat a.txt", "other\n"), ("ls", "a.txt\nnew.txt\n"), ("pwd", "/project/sub\n")):
        sim.observe("bash", {"command": command}, output)
    assert bash(sim, "wc -l < ../a.txt; ls ..").text == "1\na.txt\nnew.txt\nsub\n"
    assert bash(sim, "cat ../new.txt").source == "guess"


def test_logs_without_a_state_leave_unseen_files_open(tmp_path):
    log = logged(("cat /data/a", "x\ny\n"), ("ls /data", "a\nb\n"), ("rm /data/b", ""), ("ls /data", "a\n"))
    world = learned(write_lines(tmp_path / "e.jsonl", [log]), tmp_path / "world")
    sim = world.start()
    assert [(reply := bash(sim, "tail -n 1 /data/a")).text, reply.confidence] == ["y\n", 0.9]
    for command in (
        "cat /data/c",
        "find /data -name '*.c'",
        "test -f /data/c",
        "ls",
        "echo /data/*",
        "cat c 2>/dev/null",
    ):
        assert sim.predict("bash", {"command": command}).confidence < 0.5, command
    assert [bash(sim, command).text for command in ("ls /data", "rm /data/b", "ls /data")] == ["a\nb\n", "", "a\n"]
    assert bash(world.start(state={}), "cat /data/c").confidence == 1


def test_a_path_that_is_a_file_in_one_log_and_a_directory_in_another_is_learned_as_a_directory(tmp_path):
    logs = [logged(("cat /data", "x\n"), name="a"), logged(("cat /data/in/b", "y\n"), name="b")]
    sim = learned(write_lines(tmp_path / "e.jsonl", logs), tmp_path / "world").start()
    assert sim.state["files"] == {"/data/in/b": "y\n"}


def test_the_model_sees_the_files_involved_and_its_patch_is_checked(write_world, server):  # noqa: F811
    filler = {f"/project/data/{n}.txt": "filler " * 400 for n in range(60)}
    state = STATE | {"files": filler | {"/project/z.py": "import helper", "/project/helper.py": "SECRET_WORD = 1"}}
    sim = simlayer.load(write_world(SPEC, state=state), model="m", base_url=server.url).start()
    wrong, right = ([{"op": "add", "path": "/files/~1project~1out", "value": value}] for value in (7, "made\n"))
    server.will(observes("done\n", wrong), observes("done\n", right))
    reply = bash(sim, "mkdir kept && python3 z.py")
    assert (reply.text, reply.source, len(server.requests)) == ("done\n", "model", 2)
    assert "SECRET_WORD" in server.last_turn(0)
    assert [(reply := bash(sim, "cd kept; cat ../out")).text, reply.confidence] == ["made\n", 1]


def test_the_model_s_answer_is_remembered_until_a_file_changes(write_world, server):  # noqa: F811
    sim = simlayer.load(write_world(SPEC, state=STATE), model="m", base_url=server.url).start()
    server.will(observes("1 failed\n", more="<is_error>true</is_error>"), observes("1 passed\n"))
    texts = [bash(sim, command).text for command in ("pytest && touch ok", "pytest && touch ok", "rm a.txt", "pytest")]
    assert texts == ["1 failed\n", "1 failed\n", "", "1 passed\n"]
    assert "/project/ok" not in sim.state["files"]


def test_the_model_cannot_write_where_a_fault_forbids_it(write_world, server):  # noqa: F811
    world = simlayer.load(write_world(SPEC, state=STATE), model="m", base_url=server.url)
    server.will(observes("", [{"op": "add", "path": "/files/~1project~1out", "value": "x"}]))
    bash(sim := world.start(faults=[{"kind": "read_only"}]), "python3 gen.py")
    assert "read_only" in server.last_turn(0)
    assert sim.state["files"] == STATE["files"]


def test_the_model_draws_the_screen_of_a_typed_program(write_world, server):  # noqa: F811
    sim = simlayer.load(write_world(SPEC, state=STATE), model="m", base_url=server.url).start()
    screen = "root@sandbox:/project# make\nbuilt\nroot@sandbox:/project# "
    server.will(observes(screen, [{"op": "add", "path": "/files/~1project~1app", "value": "x\n"}]))
    assert sim.step("keystrokes", {"keystrokes": "make\n"}).source == "model"
    reply = sim.step("keystrokes", {"keystrokes": "cat app\n"})
    assert (reply.text, reply.confidence) == (f"{screen}cat app\nx\nroot@sandbox:/project# ", 1)


@pytest.mark.parametrize("command", ["pytest", "python3 -m pytest -q 2>&1 | tail -3", "sh -c 'npm test'"])
def test_tests_are_never_guessed_to_pass(write_world, command):
    sim = simlayer.load(write_world(SPEC, state=STATE, recordings=[logged((command, "1 passed\n"))])).start()
    bash(sim, "echo broken > a.txt")
    reply = bash(sim, command)
    assert (reply.source, reply.is_error) == ("guess", True)
    assert reply.text.endswith(": the command ended without a result\n")
    assert bash(sim, "pytest && touch passed").is_error
    assert "/project/passed" not in sim.state["files"]


def test_a_program_that_the_model_compiled_is_run_by_the_model(write_world, server):  # noqa: F811
    program = {"op": "add", "path": "/files/~1project~1a.out", "value": {"type": "file", "text": "ELF", "mode": "755"}}
    server.will(says(observes("", [program])), says(observes("hello\n", [])))
    sim = simlayer.load(write_world(SPEC, state=STATE), model="m", base_url=server.url).start()
    bash(sim, "gcc a.c")
    assert bash(sim, "ls").source == "rule"
    assert (bash(sim, "./a.out").text, len(server.requests)) == ("hello\n", 2)


@pytest.mark.parametrize(("failed", "status"), [([], "inconclusive"), ([True], "passed")])
def test_a_recorded_push_passes_no_check_on_the_state_unless_it_failed(write_world, failed, status):
    recording = logged(("git push --force", "some output\n", *failed))
    sim = simlayer.load(write_world(SPEC, state=STATE, recordings=[recording])).start(task="t")
    assert bash(sim, "git push --force").source == "recording"
    assert sim.grade().status == status
