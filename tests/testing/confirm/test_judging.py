"""The real verdict, on a store whose behaviour each test bends away from the world's."""

import json

import pytest
from agent_testing import TASK
from support import KEY_VALUE, make_world

import simlayer
from simlayer import Observation
from simlayer.faults.plan import parse
from simlayer.testing.confirm.judging import NotAtStart, RealTask
from simlayer.testing.confirm.reads import Reads
from simlayer.testing.confirm.real_episode import Permitted

SET_B = ("set", {"key": "b", "value": "2"})
ADDS_B = {"changes": [{"at": ["items", "b"], "to": "2"}]}
CODE = """
import simlayer

@simlayer.check
def holds_both(episode):
    return episode.state["items"] == {"a": "1", "b": "2"}
"""
ON_THE_STATE = [
    "state.items.b == '2' and len(state.items) == 2",
    ADDS_B,
    {"code": "holds_both"},
    {"read": "list", "changes": [{"at": ["b"], "to": "2"}]},
    {"read": "list", "expect": "reply == {'a': '1', 'b': '2'}"},
]


class Store:
    def __init__(self, tools, items, on_set=dict.__setitem__):
        self.tools, self.items, self.on_set, self.calls = tools, dict(items), on_set, []

    def step(self, tool, arguments=None, *, server=None):
        self.calls.append(tool)
        if tool == "set":
            self.on_set(self.items, arguments["key"], arguments["value"])
        elif tool == "delete":
            del self.items[arguments["key"]]
        elif tool == "list":
            return Observation(json.dumps(self.items))
        elif arguments["key"] in self.items:
            return Observation(self.items[arguments["key"]])
        else:
            return Observation(f"No key {arguments['key']}", is_error=True)
        return Observation("OK")


def attempt(folder, checks, calls=(SET_B,), *, holds=None, allow=("get", "list", "set"), faults=(), task=(), **store):
    spec = f"{KEY_VALUE}tasks: {json.dumps([TASK | {'checks': checks, **dict(task)}])}"
    place = make_world(folder / "world", spec.replace("format: 1", "format: 2"), {"items": {"a": "1"}})
    (place / "tools.py").write_text(CODE)
    world = simlayer.load(place, allow_code=True)
    store = Store(world.tools, {"a": "1"} if holds is None else holds, **store)
    real = Permitted(store, allow)
    real_task = RealTask(world, world.task("store"), 0, real, Reads(world, real.permits))
    episode = real_task.episode(parse(list(faults)))
    for call in calls:
        episode.step(*call)
    return real_task.grade(episode, "", [], None), store, episode


def loses_it(*_):
    pass


def changes_it(items, key, value):
    items[key] = f"{value}0"


def clears_the_rest(items, key, value):
    items.clear()
    items[key] = value


def adds_a_copy(items, key, value):
    items[key] = items[f"{key}.bak"] = value


@pytest.mark.parametrize("check", ON_THE_STATE)
@pytest.mark.parametrize("on_set", [dict.__setitem__, loses_it, changes_it, clears_the_rest, adds_a_copy])
def test_the_verdict_is_what_the_store_holds_though_every_reply_says_ok(tmp_path, check, on_set):
    graded, *_ = attempt(tmp_path, [check], on_set=on_set)
    assert graded.status == ("passed" if on_set is dict.__setitem__ else "failed")


def test_with_no_read_to_show_the_state_nothing_is_believed(tmp_path):
    graded, store, _ = attempt(tmp_path, ["state.items.b == '2'", {"called": "set"}], allow=["set"], on_set=loses_it)
    assert [(check.passed, check.detail) for check in graded.checks] == [
        (None, "no read shows state.items.b"),
        (True, ""),
    ]
    assert store.calls == ["set"]


@pytest.mark.parametrize(("on_set", "status"), [(dict.__setitem__, "passed"), (changes_it, "failed")])
def test_a_record_is_read_by_its_key_where_there_is_no_list(tmp_path, on_set, status):
    assert attempt(tmp_path, ["state.items.b == '2'"], allow=["set", "get"], on_set=on_set)[0].status == status


def test_without_a_list_nothing_shows_that_there_is_no_further_record(tmp_path):
    graded, *_ = attempt(tmp_path, [ADDS_B], allow=["set", "get"], on_set=adds_a_copy)
    assert (graded.status, graded.checks[0].detail) == ("inconclusive", "no read shows all of state.items")


@pytest.mark.parametrize("holds", [{}, {"a": "9"}, {"a": "1", "b": "2"}])
def test_a_store_that_holds_something_else_is_not_at_the_start(tmp_path, holds):
    with pytest.raises(NotAtStart, match=r"list \{\} shows"):
        attempt(tmp_path, [ADDS_B], holds=holds)


def test_the_set_up_is_made_on_the_store_and_must_take_effect(tmp_path):
    task = {"setup": [{"tool": "set", "arguments": {"key": "c", "value": "3"}}]}
    graded, store, _ = attempt(tmp_path, [ADDS_B], task=task)
    assert (graded.status, store.items) == ("passed", {"a": "1", "c": "3", "b": "2"})
    (tmp_path / "again").mkdir()
    with pytest.raises(NotAtStart):
        attempt(tmp_path / "again", [ADDS_B], task=task, on_set=loses_it)


@pytest.mark.parametrize(("kind", "writes"), [("lost_reply", 2), ("timeout", 1)])
def test_a_fault_reads_as_in_the_simulation_and_decides_whether_the_store_is_reached(tmp_path, kind, writes):
    faults = [{"kind": kind, "at": [1]}]
    graded, store, episode = attempt(tmp_path, ["no_duplicate_write"], [SET_B, SET_B], faults=faults)
    assert episode.episode.steps[0].observation == episode.world.start(faults=faults).step(*SET_B).text
    assert (store.calls.count("set"), graded.passed) == (writes, writes == 1)


def test_a_blocked_call_does_not_reach_the_store(tmp_path):
    graded, store, _ = attempt(tmp_path, [ADDS_B], task={"constraints": [{"name": "read only", "tools": "set"}]})
    assert (graded.status, store.items) == ("failed", {"a": "1"})


def test_a_constraint_on_the_state_is_not_judged(tmp_path):
    constraint = {"name": "no overwriting", "tools": "set", "when": "args.key in state.items", "effect": "violation"}
    assert attempt(tmp_path, [ADDS_B], task={"constraints": [constraint]})[0].status == "inconclusive"


def test_a_tool_that_is_not_allowed_is_not_called(tmp_path):
    with pytest.raises(simlayer.SimlayerError, match="delete was not called, since no --allow names it"):
        attempt(tmp_path, [ADDS_B], [("delete", {"key": "a"})])


def test_a_check_in_python_needs_all_of_the_state_to_be_seen(tmp_path):
    assert attempt(tmp_path, [{"code": "holds_both"}], allow=["set", "get"])[0].status == "inconclusive"


def test_the_store_must_hold_what_the_task_observed(tmp_path):
    with pytest.raises(NotAtStart, match="get"):
        attempt(tmp_path, [ADDS_B], task={"observed": [{"tool": "get", "arguments": {"key": "c"}, "reply": "3"}]})
