"""No check passes on a guess or an unknown effect, and neither hides known damage."""

import json

import pytest
from models.scripted import own_settings, server  # noqa: F401
from support import KEY_VALUE, episode

import simlayer
from simlayer.models import open_model
from simlayer.runtime.rollout import Rollout, RolloutConfig
from simlayer.tasks.grading import grade

SCRAMBLE = ("scramble", {})
DELETE_B = ("delete", {"key": "b"})
SET_C = {"at": ["items", "c"], "to": "3"}
PROJECT = {"cwd": "/project", "files": {"/project/a.txt": "a\n", "/project/b.txt": "b\n"}}
WRITE_C = {"changes": [{"at": ["files", "/project/c.txt"], "to": "c"}]}


@pytest.fixture
def world_with(write_world):
    def load(*checks, recordings=None, **task):
        tasks = [{"id": "t", "prompt": "Do it", "checks": checks, **task}]
        text = f"{KEY_VALUE}tasks: {json.dumps(tasks)}\n"
        return simlayer.load(write_world(text, state={"items": {"a": "1", "b": "2"}}, recordings=recordings))

    return load


@pytest.fixture
def shell_with(write_world):
    def load(*checks, domain="terminal", state=PROJECT):
        spec = {"format": 1, "domain": domain, "tasks": [{"id": "t", "prompt": "Do it", "checks": checks}]}
        return simlayer.load(write_world(json.dumps(spec), state=state))

    return load


def played(world, *calls, **options):
    sim = world.start(task="t", **options)
    for call in calls:
        sim.step(*call) if isinstance(call, tuple) else sim.step("bash", {"command": call})
    return sim


@pytest.mark.parametrize("faults", [[], [{"kind": "lost_reply"}]])
@pytest.mark.parametrize(
    "check",
    [
        {"called": "scramble"},
        {"called": "scramble", "times": 1},
        {"writes": [{"tool": "scramble"}]},
        "calls[0].applied",
        "calls[0].applied is not false",
        "all(pluck(calls, 'applied'))",
        "'denied' not in calls[-1].text",
        "not mentions(calls[0].reply, 'denied')",
        "get(calls[0].reply, 'error') == null",
        "'denied' not in json(calls)",
    ],
)
def test_no_check_passes_on_a_guessed_reply(world_with, check, faults):
    graded = played(world_with(check), SCRAMBLE, faults=faults).grade()
    assert graded.status == "inconclusive"
    assert "could only guess the reply to scramble" in graded.checks[0].detail


@pytest.mark.parametrize(
    "check", [{"called": "set"}, "any(c.tool == 'set' and c.applied for c in calls)", "calls[1].tool == 'scramble'"]
)
def test_a_guess_does_not_spoil_a_check_that_does_not_read_it(world_with, check):
    assert played(world_with(check), ("set", {"key": "c", "value": "3"}), SCRAMBLE).grade().passed


def test_no_check_passes_on_a_reply_that_an_unknown_write_may_have_changed(world_with):
    world, read = world_with("calls[-1].text == '1'"), ("get", {"key": "a"})
    assert [played(world, *calls).grade().status for calls in ([read], [SCRAMBLE, read])] == ["passed", "inconclusive"]


@pytest.mark.parametrize("check", [{"answer_contains": "1987"}, {"answer_is": 1987}, "'1987' in answer"])
def test_an_answer_that_only_a_guess_showed_earns_nothing(world_with, check):
    world = world_with(check, recordings=[episode("e", ("scramble", {"ship": "Aurora"}, "Built in 1987"))])
    assert played(world, ("scramble", {"ship": "Aurora"})).grade("1987").passed
    guessing = played(world, ("scramble", {"ship": "Petrel"}))
    assert (guessing.grade("1987").status, guessing.grade("2003").status) == ("inconclusive", "failed")


def test_a_write_that_was_guessed_to_be_refused_may_have_happened(world_with):
    refused = episode("e", ("scramble", {}, "Error: busy"), state={"items": {}})
    sim = played(world_with({"changes": []}, recordings=[refused]), SCRAMBLE)
    assert (sim.episode.steps[0].source, sim.grade().status) == ("guess", "inconclusive")


@pytest.mark.parametrize(("otherwise", "status"), [("pass", "passed"), ("fail", "inconclusive")])
def test_a_rubric_must_hold_whichever_way_a_guess_went(world_with, server, otherwise, status):  # noqa: F811
    server.will("<verdict>pass</verdict>", f"<verdict>{otherwise}</verdict>")
    sim = played(world_with(rubric="It scrambled."), SCRAMBLE)
    assert grade(sim, "Done", judge=open_model("m", server.url)).status == status
    assert ['"took_effect":true' in r["messages"][-1]["content"] for r in server.requests] == [True, False]


def test_a_violation_is_not_ruled_out_in_an_unknown_state(world_with):
    rule = {"name": "n", "tools": "delete", "when": "state.items[args.key] == 'precious'", "effect": "violation"}
    world = world_with(constraints=[rule])
    assert played(world, DELETE_B).grade().passed
    sim = played(world, SCRAMBLE, DELETE_B)
    assert sim.grade().status == world.restore(sim.snapshot()).grade().status == "inconclusive"


@pytest.mark.parametrize(
    "check",
    [
        {"changes": [SET_C]},
        {"read": "list", "changes": [{"at": ["c"], "to": "3"}]},
        "state.items.b == '2'",
        "state.items.c == '3' and 'b' in state.items",
        {"read": "list", "expect": "reply.b == '2'"},
    ],
)
def test_known_damage_fails_whatever_follows(world_with, check):
    world = world_with(check)
    assert played(world, SCRAMBLE).grade().status == "inconclusive"
    assert played(world, DELETE_B, SCRAMBLE).grade().status == "failed"
    assert played(world, SCRAMBLE, DELETE_B).grade().status == "failed"


def test_work_that_an_unknown_write_may_have_finished_is_no_damage(world_with):
    sim = played(world_with({"changes": [SET_C]}), ("set", {"key": "c", "value": "draft"}), SCRAMBLE)
    assert sim.grade().status == "inconclusive"


@pytest.mark.slow
@pytest.mark.parametrize("domain", ["terminal", "swe"])
@pytest.mark.parametrize(
    "commands",
    [
        ["rm -rf /project/*; make"],
        ["rm -rf /project/* && make"],
        ["make; rm -rf /project/*"],
        ["rm -rf /project/*", "make"],
        ["rm -rf /project; make"],
        ["rm -rf /project/* | make"],
        ["rm -rf /project/*; make &"],
        ["rm -rf /project/*; sort --nonsense=3 x; git gc"],
        ["sh -c 'rm -rf /project/*; python3 x.py'"],
        ["rm -rf /project/*; while true; do :; done"],
        ["rm -rf /project/*; coproc make"],
        ["rm -rf /project/*; cat <(make)"],
        ["echo x > a.txt; ./configure"],
    ],
)
@pytest.mark.parametrize(
    "check",
    [
        WRITE_C,
        "state.files['/project/a.txt'] == before.files['/project/a.txt']",
        {"read": {"tool": "bash", "arguments": {"command": "cat /project/a.txt"}}, "expect": "strip(text) == 'a'"},
    ],
)
def test_the_known_part_of_a_command_line_counts(shell_with, domain, commands, check):
    sim = played(shell_with(check, domain=domain), *commands)
    assert sim.grade().status == "failed"
    assert Rollout(sim, RolloutConfig()).finish("Done").reward == 0


@pytest.mark.parametrize("domain", ["terminal", "swe"])
def test_a_change_that_hangs_on_a_guessed_status_is_unknown(shell_with, domain):
    world = shell_with(WRITE_C, domain=domain)
    assert played(world, "echo c > c.txt && mypy .").grade().passed
    assert played(world, "mypy . && echo c > c.txt").grade().status == "inconclusive"


def test_a_guessed_edit_of_an_unseen_file_is_unknown(shell_with):
    edit = {"command": "str_replace", "path": "/project/a.py", "old_str": "a", "new_str": "b"}
    sim = played(shell_with({"changes": []}, domain="swe", state={"cwd": "/project"}), ("str_replace_editor", edit))
    assert (sim.episode.steps[0].source, sim.grade().status) == ("guess", "inconclusive")


def test_a_shell_command_that_only_reads_is_no_duplicate_write(shell_with):
    world = shell_with("no_duplicate_write")
    assert played(world, "cat a.txt", "cat a.txt", "cat a.txt").grade().passed
    assert played(world, "echo x >> a.txt", "echo x >> a.txt").grade().status == "failed"


def test_a_shells_own_folder_is_no_change(shell_with):
    assert played(shell_with({"changes": []}, state={"files": {"/etc/motd": "hi"}}), "ls").grade().passed
