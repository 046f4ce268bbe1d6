import pytest
from support import shared
from terminals import STATE, bash, keys, learned, logged, real_terminal

import simlayer
from simlayer.formats.importer import import_logs

PROMPT = "root@sandbox:/project# "
SPEC = "format: 1\ndomain: terminal\n"


@pytest.fixture
def sim(write_world):
    return simlayer.load(write_world(SPEC, state=STATE)).start()


@pytest.mark.slow
def test_each_screen_is_that_of_real_bash(sim):
    typed = [
        *(
            "ls\n",
            "ec",
            "ho hi; nope",
            "Enter",
            "Up",
            "C-c",
            "echo 'a\n",
            "b'\n",
            "for i in 1 2; do\n",
            "echo $i; done\n",
        ),
        *("cat <<E > c.txt\n", "x y\n", "C-c", "echo abc", "BSpace", "Home", "x=1 ", "Enter", "cat a.\t\n"),
        *("printf 'no end'\n", "cd src\n", "seq 50\n", "C-l", "cd\n", "echo one |\n", "C-c", "echo two\n", "exit\n"),
    ]
    with real_terminal() as real:
        for text in typed:
            assert keys(sim, text).text == keys(real, text).text, text


def test_the_screen_has_forty_lines(sim):
    assert keys(sim, "seq 100\n").text.split("\n") == [*map(str, range(62, 101)), PROMPT]


def test_a_sleep_outlasts_its_duration_and_control_c_ends_it(sim):
    assert keys(sim, "sleep 3 && touch late\n", 1).text == f"{PROMPT}sleep 3 && touch late\n"
    stopped = sim.fork()
    assert keys(stopped, "C-c").text.endswith(f"^C\n{PROMPT}")
    assert "/project/late" not in stopped.state["files"]
    assert keys(sim, "", 2).text.endswith(PROMPT)
    assert "/project/late" in sim.state["files"]


def test_several_commands_and_typed_input_reach_the_files(sim):
    commands = [{"keystrokes": "cat > n.txt\n"}, {"keystrokes": ["note", "Enter", "C-d"]}]
    assert sim.step("keystrokes", {"commands": commands}).source == "rule"
    assert bash(sim, "cat n.txt").text == "note\n"
    assert sim.step("keystrokes", {}).is_error


def test_a_half_typed_line_survives_a_snapshot(write_world):
    world = simlayer.load(write_world(SPEC, state=STATE))
    keys(sim := world.start(), "echo 'a\nb")
    assert keys(world.restore(sim.snapshot()), "'\n").text == f"{PROMPT}echo 'a\n> b'\na\nb\n{PROMPT}"


def test_a_typed_command_is_answered_by_a_recording_of_bash(write_world):
    sim = simlayer.load(write_world(SPEC, state=STATE, recordings=[logged(("pytest", "2 passed\n"))])).start()
    reply = keys(sim, "pytest\n")
    assert (reply.source, reply.text) == ("recording", f"{PROMPT}pytest\n2 passed\n{PROMPT}")
    assert keys(sim, "make\n").source == "guess"


def test_after_a_real_screen_without_a_prompt_keys_go_to_the_program(sim):
    sim.observe("keystrokes", {"keystrokes": "python3\n"}, f"{PROMPT}python3\n>>> ")
    assert keys(sim, "rm a.txt\n").source == "guess"
    assert "/project/a.txt" in sim.state["files"]


def test_a_world_learned_from_terminus_logs_answers_in_their_form(tmp_path):
    import_logs([shared("data/atif-keystrokes/hello-world-timeout.trajectory.json")], tmp_path / "e.jsonl")
    sim = learned(tmp_path / "e.jsonl", tmp_path / "world").start()
    reply = sim.step("bash_command", {"keystrokes": "echo new > f; cat f\n", "duration": 0.1})
    assert reply.text == "New Terminal Output:\n\nroot@CONTAINER_ID:/app# echo new > f; cat f\nnew\n\n"
