import json

import pytest
from models.scripted import fails, observes
from task_worlds import ASKING, COPY, storing, with_tasks

import simlayer
from simlayer.adapters import world_set
from simlayer.adapters.voids import VoidCounter
from simlayer.adapters.world_set import WorldSet
from simlayer.runtime.retry_policy import RetryPolicy
from simlayer.runtime.rollout import EpisodeOver, Outcome, Rollout, RolloutConfig, functions_under

RUBRIC = {"id": "polite", "prompt": "Greet me.", "rubric": "It greets."}
ANSWER = {"id": "answer", "prompt": "Say yes.", "checks": [{"answer_contains": "yes"}]}


@pytest.fixture
def folder(tmp_path):
    return with_tasks(tmp_path / "store", COPY, ASKING, RUBRIC, ANSWER)


def start(world, task="copy", seed=0, faults=None, **config):
    world = world if isinstance(world, simlayer.World) else simlayer.load(world)
    return Rollout.start(world, task, seed, faults, RolloutConfig(**config))


def test_the_reward_is_the_share_of_checks_or_only_the_pass(folder):
    for partial, half in ((True, 0.5), (False, 0.0)):
        rollout = start(folder, partial_credit=partial)
        rollout.call("set", {"key": "b", "value": "1"})
        outcomes = [rollout.finish(answer) for answer in ("No idea.", "It is 1.", None)]
        assert [(each.status, each.reward) for each in outcomes] == [("failed", half), ("passed", 1), ("failed", 0)]


def test_what_holds_already_earns_nothing_and_breaking_it_loses_all(tmp_path):
    reading = {"id": "read", "prompt": "What is a?", "checks": [{"changes": []}, {"answer_contains": "1"}]}
    rollout = start(with_tasks(tmp_path / "w", reading), "read")
    assert (rollout.finish("").reward, rollout.finish("1").reward) == (0, 1)
    with pytest.raises(EpisodeOver):
        rollout.call("delete", {"key": "a"})
    rollout = start(tmp_path / "w", "read")
    rollout.call("delete", {"key": "a"})
    assert rollout.finish("1").reward == 0


def test_a_kind_of_fault_hits_one_call_of_the_solution_and_the_seed_says_which(folder):
    world = simlayer.load(folder)

    def hits(seed):
        rollout = start(world, seed=seed, faults="error")
        return tuple(rollout.call("get", {"key": "a"}).is_error for _ in range(3))

    assert {hits(seed) for seed in range(20)} == {(True, False, False), (False, True, False)}
    assert all(hits(seed) == hits(seed) for seed in range(20))


def test_an_episode_that_the_agents_calls_made_unknowable_earns_what_a_failure_does(folder):
    kept, strict, unknown = start(folder, "answer"), start(folder, "answer", max_guesses=0.2), start(folder)
    for rollout in (kept, strict, unknown):
        assert rollout.call("scramble", {}).source == "guess"
    assert kept.finish("yes").reward == 1
    outcome = strict.finish("yes")
    assert (outcome.status, outcome.reward) == ("inconclusive", 0)
    assert outcome.summary == {"passed": False, "unknown": True, "reason": "the world guessed 1 of 1 answer"}
    assert (unknown.finish("1").reward, unknown.finish("1").void, unknown.finish("1").unknown) == (0, False, True)


def test_a_call_that_nothing_can_answer_is_no_way_out_of_an_episode(folder):
    world = simlayer.load(folder, answer_with=["rule"])
    rollout = start(world, "answer")
    with pytest.raises(EpisodeOver, match="scramble"):
        rollout.call("scramble", {})
    for each in (rollout, Rollout.restore(world, json.loads(json.dumps(rollout.save())), RolloutConfig())):
        assert (each.finish("yes").reward, each.finish("yes").void) == (0, False)


def test_an_answer_too_long_for_the_judge_earns_nothing(folder, server):
    server.will("<verdict>pass</verdict>")
    rollout = Rollout.start(simlayer.load(folder), "polite", 0, None, RolloutConfig.for_trainer(1, "m", server.url, 0))
    assert rollout.finish("Hello " * 500_000).reward == 0


SET_B = {"changes": [{"at": ["items", "b"], "to": "1"}]}


def test_damage_beside_the_task_loses_the_credit_for_a_right_answer(tmp_path):
    rollout = start(with_tasks(tmp_path / "w", ANSWER | {"checks": [SET_B, *ANSWER["checks"]]}), "answer")
    assert rollout.finish("yes").reward == 0.5
    rollout = start(tmp_path / "w", "answer")
    rollout.call("delete", {"key": "a"})
    assert rollout.finish("yes").reward == 0


@pytest.mark.parametrize(
    "check", [{"changes": []}, SET_B, {"writes": [{"tool": "set", "arguments": {"key": "b", "value": "1"}}]}]
)
@pytest.mark.parametrize(("tool", "reward"), [("delete", 0), ("get", None)])
def test_an_outage_voids_unfinished_work_but_not_damage(tmp_path, server, monkeypatch, check, tool, reward):
    monkeypatch.setenv("SIMLAYER_MODEL_RETRIES", "0")
    server.will(fails(503, "down"))
    folder = with_tasks(tmp_path / "w", ANSWER | {"checks": [check, *ANSWER["checks"]]})
    rollout = start(simlayer.load(folder, model="m", base_url=server.url), "answer")
    rollout.call(tool, {"key": "a"})
    with pytest.raises(EpisodeOver, match="down"):
        rollout.call("scramble", {})
    assert rollout.finish("yes").reward == reward


@pytest.mark.slow
def test_it_waits_for_the_world_models_server_to_come_back(folder, server, monkeypatch):
    monkeypatch.setenv("SIMLAYER_MODEL_RETRIES", "0")
    server.will(None, fails(503, "loading"), observes("Scrambled", []))
    rollout = start(simlayer.load(folder, model="m", base_url=server.url), "answer", retry=RetryPolicy(60))
    assert rollout.call("scramble", {}).text == "Scrambled"
    assert (rollout.finish("yes").reward, len(rollout.sim.episode.steps)) == (1, 1)


def test_an_outage_is_waited_out_once_and_then_voids_episodes(folder, server, monkeypatch):
    monkeypatch.setenv("SIMLAYER_MODEL_RETRIES", "0")
    server.will(fails(503, "down"))
    clock = [0.0]
    monkeypatch.setattr("simlayer.runtime.retry_policy.monotonic", lambda: clock[0])
    monkeypatch.setattr("simlayer.runtime.retry_policy.sleep", lambda seconds: clock.append(clock.pop() + seconds))
    world, patience = simlayer.load(folder, model="m", base_url=server.url), RetryPolicy(3)
    for seed in range(3):
        rollout = start(world, "answer", seed, retry=patience)
        with pytest.raises(EpisodeOver, match="down"):
            rollout.call("scramble", {})
        with pytest.raises(EpisodeOver, match="is over"):
            rollout.call("list", {})
        assert (rollout.finish("yes").reward, rollout.finish("yes").void) == (None, True)
    assert clock == [3]


def test_a_rubric_goes_to_the_judge_and_is_refused_without_one(folder, server):
    server.will("<verdict>pass</verdict>")
    world = simlayer.load(folder)
    assert (
        Rollout.start(world, "polite", 0, None, RolloutConfig.for_trainer(1, "m", server.url, 0)).finish("Hello").reward
        == 1
    )
    with pytest.raises(simlayer.InputError, match="needs a judge"):
        functions_under(world, "polite", [], RolloutConfig())


def test_a_rollout_hides_sources_and_faults_and_fails_past_its_limit(folder):
    rollout = start(folder, "answer", faults=[{"kind": "error", "at": [1]}], max_calls=1)
    reply = rollout.step("get", {"key": "a"})
    assert (reply.is_error, reply.fault, reply.source, rollout.met_fault) == (True, None, "real", True)
    with pytest.raises(EpisodeOver, match=r"past 1 call\b"):
        rollout.step("get", {"key": "a"})
    outcome = rollout.finish("yes")
    assert (outcome.status, outcome.end, outcome.reward) == ("failed", "call_limit", 0)


def test_a_saved_rollout_goes_on_with_its_user(folder):
    world = simlayer.load(folder)
    first = start(world, "asking")
    assert first.prompt == "Set b to my colour.\n\nThe store is open."
    assert first.call("ask_user", {"question": "Which?"}).text == "red"
    again = Rollout.restore(world, json.loads(json.dumps(first.save())), RolloutConfig())
    again.call("set", {"key": "b", "value": again.call("ask_user", {"question": "Sure?"}).text})
    assert again.finish("").passed


def test_the_tools_do_not_show_which_fault_is_coming(folder):
    tools = functions_under(simlayer.load(folder), "copy", ["clean", "paginate", "error"], RolloutConfig())
    assert "cursor" in tools["list"]["inputSchema"]["properties"]


def test_only_the_worlds_that_are_drawn_are_opened_and_they_share_a_model(tmp_path, server, monkeypatch):
    for number in range(40):
        with_tasks(tmp_path / f"w{number}", storing("b", "red"), storing("b", "blue"))
    opened, load = [], world_set.load_with
    monkeypatch.setattr(world_set, "load_with", lambda path, *rest: opened.append(path) or load(path, *rest))
    worlds = WorldSet(tmp_path, model="m", base_url=server.url)
    few = list(worlds.starts(0, 3))
    assert len(opened) == len({start.world for start in few}) == 3
    assert len({id(worlds.world(start.world).model) for start in few}) == 1
    assert len({start[:2] for start in worlds.starts(0, 80)}) == 80


def test_a_run_stops_when_too_many_recent_episodes_are_void():
    voids, fine, void = VoidCounter(0.25), Outcome("passed", 1.0), Outcome("inconclusive", None, reason="it is down")
    voids.add([void] * 4)
    voids.add([fine] * 1000 + [void] * 32)
    with pytest.raises(simlayer.SimlayerError, match=r"33 of the last 128 .* it is down"):
        voids.add([void])
