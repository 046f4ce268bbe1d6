import json

import pytest
from support import KEY_VALUE, make_world, write_lines

import simlayer

STATE = {"items": {"a": "1", "b": "2", "tags": ["x", "y"]}}


def world_with(tmp_path, *tasks):
    folder = make_world(tmp_path / "world", KEY_VALUE, STATE)
    write_lines(folder / "tasks.jsonl", [{"id": str(n), "prompt": "Do it.", **task} for n, task in enumerate(tasks)])
    return simlayer.load(folder)


def graded(world, *calls):
    sim = world.start(task="0")
    for tool, *values in calls:
        sim.step(tool, dict(zip(("key", "value"), values, strict=False)))
    return sim.grade()


@pytest.mark.parametrize(("read", "top"), [({}, ["items"]), ({"read": "list"}, [])])
def test_any_route_to_the_changes_passes_and_any_further_change_fails(tmp_path, read, top):
    changes = [{"at": [*top, "a"]}, {"at": [*top, "c"], "to": "1"}, {"at": [*top, "tags"], "gains": "z"}]
    world = world_with(tmp_path, {"checks": [{"changes": changes, **read}]})
    direct = [("delete", "a"), ("set", "c", "1"), ("set", "tags", ["x", "y", "z"])]
    assert graded(world, *direct)
    assert graded(world, ("set", "tags", ["z", "y", "x"]), ("set", "c", "9"), ("set", "c", "1"), ("delete", "a"))
    assert "missing" in graded(world, *direct[1:]).checks[0].detail
    assert '"b"' in graded(world, *direct, ("delete", "b")).checks[0].detail
    assert not graded(world, *direct, ("set", "tags", ["x", "y", "z", "z"]))
    assert graded(world, *direct, ("scramble",)).status == "inconclusive"


def test_any_stands_for_one_key_or_value(tmp_path):
    change = {"at": ["items", "<any>"], "to": {"id": "<any>", "text": "hi"}}
    world = world_with(tmp_path, {"checks": [{"changes": [change]}]})
    assert graded(world, ("set", "n7", {"id": 7, "text": "hi"}))
    assert not graded(world, ("set", "n7", {"id": 7, "text": "ho"}))
    assert not graded(world, ("set", "n7", {"id": 7, "text": "hi"}), ("set", "n8", {"id": 8, "text": "hi"}))


def test_any_leaves_a_stricter_change_the_value_that_it_needs(tmp_path):
    changes = [{"at": ["items", "<any>"], "to": "<any>"}, {"at": ["items", "c"], "to": ["<any>", "x"]}]
    world = world_with(tmp_path, {"checks": [{"changes": changes}]})
    calls = [("set", "c", ["x", "y"]), ("set", "n7", "hi")]
    assert graded(world, *calls)
    assert graded(world, *reversed(calls))
    assert not graded(world, calls[0])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"id": ', "not valid JSON"),
        ('{"id": "b", "promt": ""}', "promt: unknown key"),
        ('{"id": "a", "prompt": "", "checks": ["true"]}', "id: two tasks are called"),
        ('{"id": "b", "prompt": "", "checks": [{"read": "nothing", "changes": []}]}', r"checks\[0\].read"),
    ],
)
def test_a_bad_line_of_tasks_is_named(tmp_path, line, message):
    folder = make_world(tmp_path / "world", KEY_VALUE)
    (folder / "tasks.jsonl").write_text(json.dumps({"id": "a", "prompt": "", "checks": ["true"]}) + f"\n\n{line}\n")
    with pytest.raises(simlayer.InputError, match=f"tasks.jsonl:3: {message}"):
        simlayer.load(folder)
