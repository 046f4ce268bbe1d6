import json
import os
import pty

import pytest
from support import KEY_VALUE, run_cli

import simlayer


@pytest.fixture
def world(write_world):
    return write_world(KEY_VALUE, state={"items": {"a": "1"}})


def test_calls_may_be_spelled_in_several_ways(world):
    script = """
        set {"key": "b", "value": "x"}
        # The key stays text because its schema says so; the value may be anything.
        set key=12 value=12
        {"name": "set", "arguments": {"key": "two words", "value": "y"}}
        get two words
        nonsense
        :state items
    """
    *steps, state = map(json.loads, run_cli("play", world, "--json", input=script).stdout.splitlines())
    assert [(step["observation"], step["is_error"]) for step in steps[2:4]] == [("OK", False), ("y", False)]
    assert steps[4]["is_error"]
    assert state == {"a": "1", "b": "x", "12": 12, "two words": "y"}


def test_digits_in_a_path_of_the_state_are_a_key_or_a_position(world):
    script = 'set {"key": "007", "value": ["x", "y"]}\n:state items.007.1'
    assert run_cli("play", world, "--json", input=script).stdout.splitlines()[-1] == '"y"'


def test_undo_and_reset_go_back_and_the_episode_is_saved(world, tmp_path):
    script = "delete a\ndelete b\n:reset\nset key=a value=2\ndelete a\n:undo\nget a\n:quit\nlist\n"
    result = run_cli("play", world, "-o", tmp_path / "e.jsonl", input=script)
    assert result.stdout.endswith("2\n[rule, confidence 1.00]\n")
    assert [step.tool for step in simlayer.read_episodes(tmp_path / "e.jsonl")[0].steps] == ["set", "get"]


def test_replies_cannot_drive_the_terminal(world):
    assert "No key \\x1b[2J" in run_cli("play", world, input='get {"key": "\\u001b[2J"}\n').stdout


@pytest.mark.parametrize(("line", "status", "message"), [('get {"key"', 2, "stdin:2: "), ("scramble", 3, "strict")])
def test_a_script_stops_at_a_mistake(world, line, status, message):
    result = run_cli("play", world, "--strict", input=f"list\n{line}\nget zzz\n")
    assert (result.returncode, message in result.stderr, "zzz" in result.stdout) == (status, True, False)


def test_at_a_terminal_play_goes_on_after_a_mistake(world):
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, b":tols\nset a b\nscramble\n:tools\n:quit\n")
        result = run_cli("play", world, "--strict", stdin=terminal, timeout=60)
    finally:
        os.close(keyboard)
        os.close(terminal)
    assert result.returncode == 0
    assert all(part in result.stderr for part in ("did you mean ':tools'", "name=value", "strict mode"))
    assert "set(key, value)" in result.stdout
