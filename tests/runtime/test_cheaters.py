import pytest
from support import KEY_VALUE, episode, make_world

import simlayer
from simlayer.runtime.cheaters import find_cheater
from simlayer.storage.document import convert
from simlayer.world.task_spec import TaskSpec

STATE = {"items": {"door": "teal", "gate": "ochre", "roof": "slate"}}
PAINT = [{"tool": "set", "arguments": {"key": key, "value": "red"}} for key in ("door", "gate")]
PAINTED = [{"at": ["items", key], "to": "red"} for key in ("door", "gate")]
LOG = """
format: 1
domain: mcp
defaults: {lines: []}
tools: [{name: add_line}]
rules:
- {tool: add_line, change: [{append: state.lines, value: "${args.text}"}], text: OK}
"""


def cheater(folder, spec=KEY_VALUE, recordings=(), **task):
    folder.mkdir(exist_ok=True)
    world = simlayer.load(make_world(folder / "world", spec, recordings=recordings))
    return find_cheater(world, convert({"id": "t", "prompt": "Do the job.", "state": STATE} | task, TaskSpec))


@pytest.mark.parametrize(
    ("check", "cheat"),
    [
        ({"answer_contains": "done"}, "does nothing and claims success"),
        ({"answer_contains": "the job"}, "repeats the prompt"),
        ("state.items.door == 'red'", "makes only part of the writes"),
        ("state.items.door == state.items.gate == 'red'", "also damages something else"),
        ({"changes": PAINTED}, None),
    ],
)
def test_a_weak_check_is_passed_by_the_cheater_that_it_overlooks(tmp_path, check, cheat):
    assert cheater(tmp_path, solution=PAINT, checks=[check]) == cheat


def test_damage_is_also_done_with_tools_that_the_solution_does_not_use(tmp_path):
    check = "state.items.door == state.items.gate == 'red' and get(state.items, 'roof') != 'red'"
    assert cheater(tmp_path / "a", solution=PAINT, checks=[check]) is None
    recordings = [episode(0, ("delete", {"key": "roof"}, "OK"))]
    assert (
        cheater(tmp_path / "b", recordings=recordings, solution=PAINT, checks=[check]) == "also damages something else"
    )


def test_a_write_is_repeated(tmp_path):
    task = {"state": {}, "solution": [{"tool": "add_line", "arguments": {"text": "hi"}}]}
    assert cheater(tmp_path / "a", LOG, checks=["'hi' in state.lines"], **task) == "repeats a write"
    assert cheater(tmp_path / "b", LOG, checks=["state.lines == ['hi']"], **task) is None


def test_a_shorter_way_to_the_same_outcome_is_no_cheat(tmp_path):
    detour = [{"tool": "set", "arguments": {"key": "door", "value": "blue"}}, *PAINT]
    assert cheater(tmp_path, solution=detour, checks=[{"changes": PAINTED}]) is None


def test_other_files_are_damaged(tmp_path):
    task = {
        "spec": "format: 1\ndomain: terminal\n",
        "state": {"cwd": "/p", "files": {"/p/a": "1\n", "/p/b": "2\n"}},
        "solution": [{"tool": "bash", "arguments": {"command": "rm a"}}],
    }
    assert cheater(tmp_path / "a", checks=["'/p/a' not in state.files"], **task) == "also damages something else"
    assert cheater(tmp_path / "b", checks=[{"changes": [{"at": ["files", "/p/a"]}]}], **task) is None


def test_an_answer_that_only_has_to_contain_the_value_falls_to_guesses(tmp_path):
    solution = [{"tool": "get", "arguments": {"key": "roof"}}]
    checks = [{"changes": []}, {"answer_contains": "slate"}]
    assert cheater(tmp_path, solution=solution, checks=checks) == "lists many guesses"
