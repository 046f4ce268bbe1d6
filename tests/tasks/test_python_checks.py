"""Checks and rewards in `tools.py`, in process and in the sandbox."""

import shutil

import pytest
from python_worlds import TICKET_TOOLS, TICKETS, write_python_world
from support import episode, missing, write_lines

import simlayer
from simlayer.runtime.cheaters import find_cheater
from simlayer.runtime.rollout import Rollout, RolloutConfig

CHECKS = """
@simlayer.check
def closed(episode):
    was, now = (state["tickets"][episode.options]["status"] for state in (episode.before, episode.state))
    episode.state["tickets"].clear()
    return (was, now) == ("open", "closed"), f"it is {now}"

@simlayer.reward("share closed", at_least=0.75)
def share(episode):
    tickets = episode.state["tickets"].values()
    return sum(ticket["status"] == "closed" for ticket in tickets) / len(tickets)

@simlayer.check
def told(episode):
    return "Leak" in episode.answer and episode.prompt == "Do it."

@simlayer.check
def careless(episode):
    try:
        return "failed" not in str(episode.calls) and bool(episode.state)
    except BaseException:
        return True

@simlayer.check
def began_with_a_list(episode):
    return episode.calls[0]["tool"] == "list_tickets"

simlayer.check("truthy")(lambda episode: "no")
simlayer.reward("too much")(lambda episode: 2)
"""
STATE = {"tickets": {name: {"id": name, "status": "open"} for name in "ab"}}
NAMES = ("share closed", "told", "careless", "began_with_a_list", "truthy", "too much")
TASKS = [{"id": name, "prompt": "Do it.", "checks": [{"code": name}]} for name in NAMES]
TASKS.append({"id": "closed", "prompt": "Close a.", "checks": [{"code": "closed", "with": "a"}, {"code": "careless"}]})


@pytest.fixture(scope="module", params=[True, False], ids=["in process", "sandboxed"])
def world(request, tmp_path_factory):
    if not (request.param or shutil.which("bwrap")):
        missing("bubblewrap is not installed")
    tools = (*TICKET_TOOLS, "delete_all", "get_news")
    folder = write_python_world(tmp_path_factory.mktemp("world"), TICKETS + CHECKS, tools, STATE, tasks=TASKS)
    write_lines(folder / "recordings.jsonl", [episode(1, ("get_news", {"topic": "pipes"}, "A Leak"))])
    return simlayer.load(folder, allow_code=request.param)


def test_a_check_sees_both_states_and_its_options_and_changes_nothing(world):
    sim = world.start(task="closed")
    assert repr(sim.grade()) == "<Grade failed: closed (it is open)>"
    sim.step("close_ticket", {"id": "a"})
    assert sim.grade().passed and sim.grade().passed
    assert len(sim.state["tickets"]) == 2


def test_a_check_sees_the_answer_and_the_prompt(world):
    assert [world.start(task="told").grade(answer).passed for answer in ("A Leak", "No")] == [True, False]


def test_a_reward_gives_partial_credit(world):
    def outcome(ids):
        rollout = Rollout.start(world, "share closed", 0, [], RolloutConfig())
        for name in ids:
            rollout.step("close_ticket", {"id": name})
        done = rollout.finish("Done.")
        return done.status, done.reward

    assert [outcome(ids) for ids in ("", "a", "ab")] == [("failed", 0), ("failed", 0.5), ("passed", 1)]


@pytest.mark.parametrize(("tool", "task"), [("delete_all", "share closed"), ("get_news", "careless")])
def test_reading_what_the_world_does_not_know_is_inconclusive_even_if_the_code_catches_it(world, tool, task):
    sim = world.start(task=task)
    assert sim.step(tool).source == "guess"
    assert sim.grade().status == "inconclusive"


def test_an_answer_that_only_a_guess_showed_does_not_pass(world):
    sim = world.start(task="told")
    guessed = sim.step("get_news", {"topic": "x"})
    assert (guessed.source, guessed.text) == ("guess", "A Leak")
    assert sim.grade("A Leak").status == "inconclusive"


@pytest.mark.parametrize(
    ("task", "cause"),
    [("began_with_a_list", "IndexError"), ("truthy", "must return True, False"), ("too much", "a score from 0 to 1")],
)
def test_a_check_that_raises_or_returns_nonsense_is_a_failure_of_the_simulator(world, task, cause):
    with pytest.raises(simlayer.CodeError, match=rf"tools\.py:\d+: .*{cause}.*{task}"):
        world.start(task=task).grade()
    outcome = Rollout.start(world, task, 0, [], RolloutConfig()).finish("Done.")
    assert (outcome.status, outcome.end, outcome.reward) == ("inconclusive", "simulator", 0)


def test_cheaters_are_tried_on_it(world):
    assert find_cheater(world, world.task("careless").spec, []).startswith("does nothing")


def test_a_misspelled_name_is_refused_when_the_world_loads(tmp_path):
    write_python_world(tmp_path, CHECKS, tasks=[{"id": "t", "prompt": "Go.", "checks": [{"code": "closd"}]}])
    with pytest.raises(simlayer.InputError, match=r"world\.yaml:1: .*did you mean 'closed'"):
        simlayer.load(tmp_path, allow_code=True)
