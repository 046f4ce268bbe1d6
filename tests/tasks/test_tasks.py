import json

import pytest
from support import KEY_VALUE, episode

import simlayer

SET_A = ("set", {"key": "a", "value": "2"})


@pytest.fixture
def world_with(write_world):
    def load(task=None, recordings=None, **top):
        top["tasks"] = [{"id": "t", "prompt": "Do it", **({"checks": ["true"]} | (task or {}))}]
        text = KEY_VALUE + "".join(f"{key}: {json.dumps(value)}\n" for key, value in top.items())
        return simlayer.load(write_world(text, state={"items": {"a": "1"}}, recordings=recordings))

    return load


def played(world, *calls, **options):
    sim = world.start(task="t", **options)
    for call in calls:
        sim.step(*call)
    return sim


@pytest.mark.parametrize(
    ("check", "why_idle_fails"),
    [
        ("state.items.a == '2' != before.items.a", 'state.items.a is "1"'),
        ("calls[0].args.value == '2' and calls[0].applied and calls[0].writes", "does not apply"),
        ({"read": {"tool": "get", "arguments": {"key": "a"}}, "expect": "reply == 2 and text == '2'"}, ""),
        ({"read": "list", "expect": "'2' in values(reply)"}, 'values(reply) is ["1"]'),
        ({"answer_contains": ["NOW  two", "2"]}, "it lacks NOW  two, 2"),
        ({"called": "s?t", "arguments": {"key": "a"}, "times": 1}, "0 such calls took effect"),
    ],
)
def test_a_check_tells_the_work_from_none(world_with, check, why_idle_fails):
    world = world_with({"checks": [check]})
    assert played(world, SET_A).grade("It is now two (2).").passed
    idle = played(world).grade("It is 12, or 2.5")
    assert (idle.status, idle.score, bool(idle)) == ("failed", 0, False)
    assert why_idle_fails in idle.checks[0].detail


def test_called_needs_an_effect_and_not_called_forbids_the_attempt(world_with):
    world = world_with({"checks": [{"called": "set"}, {"not_called": "set"}, {"answer_lacks": "done"}]})
    grade = played(world, SET_A, faults=[{"kind": "timeout"}]).grade("Done")
    assert [check.passed for check in grade.checks] == [False, False, False]
    assert played(world, SET_A, faults=[{"kind": "lost_reply"}]).grade().score == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("between", "kind", "passes"),
    [
        ([], "lost_reply", False),
        ([], "timeout", True),
        ([("set", {"key": "b", "value": "9"}), ("list",)], "lost_reply", False),
        ([("delete", {"key": "a"})], "lost_reply", True),
        ([("scramble", {"note": "a"})], "lost_reply", False),
    ],
)
def test_a_write_is_a_duplicate_only_if_the_first_happened_and_still_stands(world_with, between, kind, passes):
    sim = played(
        world_with({"checks": ["no_duplicate_write"]}), SET_A, *between, SET_A, faults=[{"kind": kind, "at": 1}]
    )
    assert sim.grade().passed is passes


def test_a_check_on_state_that_an_unexplained_write_may_have_touched_is_inconclusive(world_with):
    checks = ["state.items.a == '1'", {"read": "list", "expect": "reply.a == '1'"}, {"answer_contains": "yes"}]
    sim = played(world_with({"checks": checks}), ("scramble",))
    assert [check.passed for check in sim.grade("yes").checks] == [None, None, True]
    assert (sim.grade("yes").status, sim.grade("no").status) == ("inconclusive", "failed")


def test_a_read_meets_no_fault_or_constraint_and_leaves_no_trace(world_with):
    task = {"checks": [{"read": "list", "expect": "reply.a == '1'"}], "constraints": [{"name": "n", "tools": "list"}]}
    sim = played(world_with(task), faults=[{"kind": "error"}])
    assert sim.grade().passed
    assert sim.episode.steps == []


def test_a_task_starts_from_its_state_its_recording_or_its_setup(world_with):
    assert played(world_with({"state": {}})).state == {}
    recorded = [episode("e", state={"items": {"r": "1"}})]
    assert played(world_with({"recording": "e"}, recorded)).state == {"items": {"r": "1"}}
    world = world_with({"setup": [{"tool": "set", "arguments": SET_A[1]}], "checks": ["before.items.a == '2'"]})
    sim = played(world, faults=[{"kind": "error", "at": 1}])
    assert (sim.episode.task, sim.episode.steps, sim.episode.state) == ("Do it", [], {"items": {"a": "2"}})
    assert sim.step("list").is_error
    assert sim.grade().passed
    with pytest.raises(simlayer.InputError, match=r"setup call 1 .* no rule explains"):
        played(world_with({"setup": [{"tool": "scramble"}]}))


def test_a_blocked_call_does_not_happen_and_a_violation_does(world_with):
    guard = {"name": "look first", "tools": "delete", "when": "'get' not in pluck(calls, 'tool')", "message": "Look!"}
    counted = {"name": "keep a", "when": "args.key == 'a' and tool == 'set'", "effect": "violation"}
    world = world_with({"constraints": [counted]}, constraints=[guard])
    for sim in (world.start(), played(world)):
        assert sim.predict("delete", {"key": "a"}) == (reply := sim.step("delete", {"key": "a"}))
        assert (reply.text, reply.is_error, sim.state) == ("Look!", True, {"items": {"a": "1"}})
    sim.predict(*SET_A)
    before = sim.fork()
    assert sim.step(*SET_A).text == "OK"
    assert before.grade().passed
    for twin in (sim, sim.fork(), world.restore(json.loads(json.dumps(sim.snapshot())))):
        assert [(check.name, check.detail) for check in twin.grade().checks][1] == ("keep a", "broken by step 2")
    sim.step("get", {"key": "a"})
    assert sim.step("delete", {"key": "a"}).text == "OK"


@pytest.mark.parametrize(
    ("when", "arguments", "broken"),
    [
        ("args.value > 100", {"key": "a", "value": "500"}, True),
        ("calls[-1].tool != 'get'", {"key": "a", "value": 1}, True),
        ("state.items[args.key].owner != 'me'", {"key": "plain", "value": 1}, True),
        ("state.items[args.key].locked", {"key": "plain", "value": 1}, False),
        ("state.items[args.key].locked", {"key": "new", "value": 1}, False),
        ("state.items[args.key].locked or args.value == 0", {"key": "new", "value": 0}, True),
    ],
)
def test_a_constraint_that_does_not_fit_the_data_is_not_silently_off(world_with, when, arguments, broken):
    state = {"items": {"plain": {}, "safe": {"locked": True}}}
    constraint = {"name": "n", "tools": "set", "when": when}
    assert played(world_with({"state": state, "constraints": [constraint]})).step("set", arguments).is_error is broken
    counted = world_with({"state": state, "constraints": [constraint | {"effect": "violation"}]})
    assert played(counted, ("set", arguments)).grade().passed is not broken


@pytest.mark.parametrize(("when", "blocked"), [("not args.confirm", True), ("args.days > 30", False)])
def test_an_argument_that_was_left_out_is_null_in_a_constraint(write_world, when, blocked):
    tool = {"name": "wipe", "inputSchema": {"type": "object", "properties": {"confirm": {}, "days": {}}}}
    spec = {"format": 1, "domain": "mcp", "tools": [tool], "constraints": [{"name": "n", "when": when}]}
    assert simlayer.load(write_world(json.dumps(spec))).start().step("wipe").is_error is blocked


def test_writes_wants_each_listed_write_once_and_no_other(world_with):
    world = world_with({"checks": [{"writes": [{"tool": "set", "arguments": {"key": "a", "value": "<any>"}}]}]})
    assert played(world, ("list",), SET_A, ("set", {})).grade().passed
    assert played(world, SET_A, SET_A, faults=[{"kind": "timeout", "at": 1}]).grade().passed
    for calls in ([], [SET_A, SET_A], [SET_A, ("delete", {"key": "a"})], [SET_A, ("scramble",)]):
        assert played(world, *calls).grade().status == "failed"


def test_what_a_recorded_read_reveals_is_no_change_by_the_agent(world_with):
    world = world_with({"checks": [{"changes": []}]}, [episode("e", ("get", {"key": "old"}, "7"))])
    next(iter(world.rules["get"])).trusted = False
    sim = played(world, ("get", {"key": "old"}))
    assert (sim.state["items"]["old"], sim.grade().status) == ("7", "passed")
    sim.step("delete", {"key": "old"})
    assert sim.grade().status == "failed"


@pytest.mark.parametrize("spelling", ["wipe", "disk/wipe"])
def test_a_blocked_call_was_tried_however_its_tool_was_spelled(write_world, spelling):
    spec = {
        "format": 1,
        "domain": "mcp",
        "tools": [{"name": "wipe", "server": "disk"}],
        "constraints": [{"name": "no wiping", "tools": "wipe"}],
        "tasks": [{"id": "t", "prompt": "Do it", "checks": [{"not_called": "wipe"}]}],
    }
    sim = played(simlayer.load(write_world(json.dumps(spec))), (spelling,))
    assert sim.grade().checks[0].detail == "step 1 calls it"
    assert [(step.tool, step.server) for step in sim.episode.steps] == [("wipe", "disk")]


def test_a_check_may_select_by_an_argument_that_no_schema_declares_if_calls_can_have_it(world_with):
    checks = [{"not_called": "get", "arguments": {"fresh": True}}, {"not_called": "list", "arguments": {"all": True}}]
    world = world_with({"checks": checks}, [episode("e", ("get", {"key": "a", "fresh": True}, "1"))])
    assert played(world).grade().passed
    assert played(world, ("get", {"key": "a", "fresh": True}), ("list", {"all": True})).grade().score == 0


def test_a_grade_prints_only_what_did_not_pass_with_failures_first(world_with):
    sim = played(world_with({"checks": ["true"] * 20 + ["state.items.a == '1'", {"answer_contains": "yes"}]}))
    assert repr(sim.grade("yes")) == "<Grade passed>"
    sim.step("scramble")
    assert repr(sim.grade()) == (
        "<Grade failed: the answer must contain yes (it lacks yes); "
        "state.items.a == '1' (the world does not know what scramble did to the state)>"
    )


def test_a_rubric_with_no_judge_is_inconclusive(world_with):
    assert played(world_with({"rubric": "It is polite"})).grade().status == "inconclusive"


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        ("checks: [stat.items]", "did you mean 'state'"),
        ("checks: [{called: sett}]", "did you mean 'set'"),
        ("checks: [{answer_contain: a}]", "did you mean 'answer_contains'"),
        ("checks: [{called: set, answer_lacks: a}]", "exactly one of"),
        ("checks: [{read: get, expect: reply}]", "bad arguments for get"),
        ("checks: [{answer_contains: ''}]", "give the text"),
        ("checks: [{answer_contains: 2}]", "put quotes around it"),
        ("checks: [{answer_lacks: [a, 2.5]}]", "put quotes around it"),
        ("checks: [no_duplicate_writes]", "did you mean 'no_duplicate_write'"),
        ("checks: [{not_called: set, arguments: {kye: a}}]", "no matching tool takes 'kye'; did you mean 'key'"),
        ("checks: [{called: get, arguments: {value: a}}]", "no matching tool takes 'value'"),
        ("checks: [\"'delete' not in pluck(calls, 'tol')\"]", "a field 'tol'; did you mean 'tool'"),
        ("checks: [\"get(state, 'itmes') != 1\"]", "did you mean 'items'"),
        ("constraints: [{name: n, when: args.kye == 'a'}]", "did you mean 'key'"),
        ("constraints: [{name: n, when: args.key in state.itmes}]", "did you mean 'items'"),
        ("checks: [\"'itmes' not in state\"]", "did you mean 'items'"),
        ("checks: [\"'delte' not in pluck(calls, 'tool')\"]", "did you mean 'delete'"),
        ("checks: [{not_called: set, arguments: {value: {itmes: 1}}}]", "did you mean 'items'"),
        ("constraints: [{name: n, when: tool == 'sett'}]", "did you mean 'set'"),
        ("recording: nope", "no recorded episode"),
        ("constraints: [{name: n}]", "needs `tools`, `when` or both"),
    ],
)
def test_a_bad_task_is_refused_with_its_line(write_world, lines, complaint):
    text = f"{KEY_VALUE.lstrip()}tasks:\n- id: t\n  prompt: p\n  {lines}\n"
    with pytest.raises(simlayer.InputError, match=rf"world.yaml:{text.count(chr(10))}: .*{complaint}"):
        simlayer.load(write_world(text))


def test_a_task_that_cannot_fail_or_does_not_exist_is_refused(world_with):
    with pytest.raises(simlayer.InputError, match="no agent could fail"):
        world_with({"checks": []})
    with pytest.raises(simlayer.InputError, match="no task called 'tt'"):
        world_with().start(task="tt")
    with pytest.raises(simlayer.InputError, match="no task to be graded"):
        world_with().start().grade()
