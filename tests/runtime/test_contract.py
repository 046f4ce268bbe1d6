"""The Python contract, on written worlds."""

import asyncio
import copy
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from json_values import seeded, values
from support import KEY_VALUE, episode, make_world, nested

import simlayer

MIXED = (
    KEY_VALUE.replace("- name: scramble\n", "- name: scramble\n- name: stamp\n- name: poll\n")
    + """
- tool: stamp
  text: ${nth} ${time(now)} ${uuid(noise)}
"""
)
POLLS = [episode("e", ("poll", {}, "queued"), ("poll", {}, "running"), ("poll", {}, "done"))]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A world with rules, counters, a clock, chance, a run of recordings and a tool that needs a guess."""
    return make_world(tmp_path_factory.mktemp("mixed") / "w", MIXED, {"items": {"a": "1"}}, POLLS)


@pytest.fixture(scope="module")
def world(folder):
    return simlayer.load(folder)


keys = st.sampled_from("abc")
calls = st.one_of(
    st.tuples(st.sampled_from(["stamp", "poll", "list", "scramble", "nonsense", "get"]), st.just({})),
    st.tuples(st.sampled_from(["get", "delete"]), st.fixed_dictionaries({"key": keys})),
    st.tuples(st.just("set"), st.fixed_dictionaries({"key": keys, "value": values})),
)


def play(sim, actions):
    return [sim.step(*action) for action in actions]


@pytest.mark.slow
@settings(seeded, max_examples=100)
@given(st.lists(calls, max_size=8), st.lists(calls, min_size=1, max_size=8))
def test_predict_fork_and_restore_all_agree_with_plain_stepping(world, first, rest):
    expected = play(world.start(seed=3), first + rest)[len(first) :]
    sim = world.start(seed=3)
    play(sim, first)
    twin, restored = sim.fork(), world.restore(json.loads(json.dumps(sim.snapshot())))
    for action, reply in zip(rest, expected, strict=True):
        before = sim.snapshot()
        assert sim.predict(*action) == reply
        assert sim.snapshot() == before
        assert sim.step(*action) == reply
    assert play(twin, rest) == play(restored, rest) == expected
    assert sim.episode == twin.episode == restored.episode


def test_an_observation_says_where_it_came_from(store):
    sim = store.start()
    assert isinstance(sim, simlayer.Environment)
    reply = sim.step("list")
    assert (reply.text, reply.structured, reply.is_error) == ('{"a": "1"}', {"a": "1"}, False)
    assert (reply.source, reply.confidence) == ("rule", 1.0)


def test_simulations_and_forks_do_not_touch_each_other(store):
    sim, other = store.start(), store.start()
    twin = sim.fork()
    sim.step("set", {"key": "a", "value": "2"})
    twin.step("delete", {"key": "a"})
    assert [s.step("get", {"key": "a"}).text for s in (sim, twin, other, store.start())] == ["2", "No key a", "1", "1"]


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_of_a_simulation_is_a_fork(store, duplicate):
    sim = store.start()
    sim.step("set", {"key": "a", "value": "2"})
    twin = duplicate(sim)
    assert twin.snapshot() == sim.snapshot()
    twin.step("delete", {"key": "a"})
    assert (sim.state, twin.state) == ({"items": {"a": "2"}}, {"items": {}})


@pytest.mark.parametrize("seed", [np.int64(1), True])
def test_any_whole_number_is_a_seed_whose_snapshot_restores(world, seed):
    restored = world.restore(json.loads(json.dumps(world.start(seed=seed).snapshot())))
    assert restored.step("stamp") == world.start(seed=1).step("stamp")


def test_a_large_state_is_shared_and_stays_out_of_snapshots(write_world):
    world = simlayer.load(write_world(KEY_VALUE, state={"items": {}, "big": [{"n": n} for n in range(20_000)]}))
    sim = world.start()
    sim.step("set", {"key": "a", "value": "1"})
    snapshot = sim.snapshot()
    assert all(s.state["big"] is world.state["big"] for s in (sim, sim.fork(), world.restore(snapshot)))
    assert len(json.dumps(snapshot)) < 2000


def test_none_means_the_worlds_state_and_empty_means_empty(store):
    assert store.start(state=None).state == {"items": {"a": "1"}}
    sim = store.start(state={})
    assert (sim.step("list").text, sim.state, sim.episode.state) == ("{}", {}, {})


def test_views_are_read_only_and_do_not_move(store):
    sim = store.start()
    state = sim.state
    sim.step("set", {"key": "a", "value": [1]})
    assert state == {"items": {"a": "1"}}
    for view in (sim.state["items"], sim.episode.steps, sim.episode.steps[0].arguments, sim.tools[0]):
        with pytest.raises(TypeError, match="read-only"):
            view.clear()
    copy.deepcopy(sim.state)["items"]["a"].append(2)
    assert sim.state == {"items": {"a": [1]}}


def test_what_a_caller_passed_or_got_is_theirs_to_change(store):
    state, arguments = {"items": {"a": [1]}}, {"key": "b", "value": [2]}
    sim = store.start(state=state)
    sim.step("set", arguments)
    for mine in (state["items"]["a"], arguments["value"], sim.step("list").structured["a"]):
        mine.append("changed")
    sim.snapshot()["history"].clear()
    assert sim.step("list").structured == sim.episode.steps[1].structured == {"a": [1], "b": [2]}


@pytest.mark.parametrize(
    ("tool", "arguments", "says"),
    [
        ("nonsense", {}, "unknown tool nonsense"),
        (None, {}, "unknown tool"),
        ("get", {}, "key"),
        ("get", {"key": 1}, "key"),
        ("get", ["a"], "must be an object"),
        ("get", {"key": object()}, "must be JSON data"),
        ("set", {"key": "a", "value": nested(100)}, "nested more than 100 levels"),
        ("set", {"key": "a", "value": nested(600)}, "nested more than 100 levels"),
    ],
)
def test_an_agents_mistake_is_an_error_observation_even_in_strict_mode(store, tool, arguments, says):
    sim = store.start(strict=True)
    reply = sim.step(tool, arguments)
    assert reply.is_error
    assert says in reply.text
    assert len(store.restore(sim.snapshot()).episode.steps) == 1


def test_strict_mode_raises_in_place_of_a_guess_and_changes_nothing(store):
    assert store.start().step("scramble").source == "guess"
    sim = store.start(strict=True)
    before = sim.snapshot()
    for attempt in (sim.step, sim.predict, sim.fork().step, store.restore(before).step):
        with pytest.raises(simlayer.Unanswerable, match="scramble"):
            attempt("scramble")
    assert sim.snapshot() == before


def test_observe_advances_by_what_really_happened(store):
    sim = store.start()
    sim.observe("set", {"key": "b", "value": "2"}, "OK")
    sim.observe("set", {"key": "c", "value": "3"}, "Disk full", is_error=True)
    sim.observe("get", {"key": "z"}, "surprise")
    sim.observe("get", {"key": "a"}, "No key a", is_error=True)
    assert sim.state == {"items": {"b": "2", "z": "surprise"}}
    assert [step.source for step in sim.episode.steps] == ["real"] * 4


def test_an_observed_passing_error_does_not_override_a_rule(store):
    sim = store.start()
    sim.observe("get", {"key": "a"}, "Error: busy", is_error=True)
    reply = sim.step("get", {"key": "a"})
    assert (reply.text, reply.is_error, reply.source) == ("1", False, "rule")


def test_an_observed_image_is_remembered_whole(store):
    blocks = [{"type": "image", "data": "AAAA", "mimeType": "image/png"}]
    sim = store.start()
    sim.observe("list", {}, "[image]", content=blocks)
    reply = sim.predict("list")
    assert (reply.source, reply.content) == ("recording", blocks)


def test_an_episode_can_be_saved_and_is_marked_as_simulated(store, tmp_path):
    sim = store.start(instruction="Be slow.", initial_observation="Hello")
    sim.step("set", {"key": "a", "value": "half \ud83d"})
    sim.step("get", {"key": "a"})
    simlayer.write_episodes(tmp_path / "e.jsonl", [store.restore(sim.snapshot()).episode])
    (saved,) = simlayer.read_episodes(tmp_path / "e.jsonl")
    assert saved == sim.episode
    assert (saved.instruction, saved.initial_observation, saved.steps[1].observation) == (
        "Be slow.",
        "Hello",
        "half \ud83d",
    )
    assert not any(step.is_truth for step in saved.steps)


def test_a_snapshot_names_its_world_by_content(store, write_world):
    sim = store.start()
    sim.step("set", {"key": "b", "value": "2"})
    same = simlayer.load(write_world("# A comment\n" + KEY_VALUE, state={"items": {"a": "1"}}))
    assert same.restore(sim.snapshot()).state == sim.state
    other = simlayer.load(write_world(KEY_VALUE, state={"items": {"z": "0"}}))
    with pytest.raises(simlayer.InputError, match="another world"):
        other.restore(sim.snapshot())
    assert other.restore(sim.snapshot(), force=True).state == {"items": {"z": "0", "b": "2"}}


@pytest.mark.parametrize("damage", [{"format": 99}, {"seed": "x"}, {"state": [{"op": "remove", "path": "/gone"}]}])
def test_a_damaged_snapshot_is_refused(store, damage):
    with pytest.raises(simlayer.InputError, match="snapshot"):
        store.restore(store.start().snapshot() | damage)


@pytest.mark.parametrize("options", [{"seed": "1"}, {"state": []}, {"state": {"a": object()}}, {"instruction": 1}])
def test_bad_options_are_input_errors(store, options):
    with pytest.raises(simlayer.InputError):
        store.start(**options)


def test_options_are_keyword_only(store, folder):
    with pytest.raises(TypeError):
        store.start(0)
    with pytest.raises(TypeError):
        simlayer.load(folder, "a-model")


def test_other_processes_give_the_same_observations(world, folder):
    tools = ["stamp", "poll", "scramble", "list", "poll", "stamp"]
    sim = world.start(seed=5)
    started = [sim.step(tool).text for tool in tools]
    snapshot = json.dumps(sim.snapshot())
    continued = [sim.step(tool).text for tool in tools]
    code = (
        "import json, sys, simlayer; world = simlayer.load(sys.argv[1]);"
        "sims = world.start(seed=5), world.restore(json.loads(sys.argv[2]));"
        "print(json.dumps([[sim.step(tool).text for tool in sys.argv[3:]] for sim in sims]))"
    )
    for hash_seed, zone in (("1", "UTC"), ("2", "JST-9")):
        env = os.environ | {"PYTHONHASHSEED": hash_seed, "TZ": zone}
        output = subprocess.check_output([sys.executable, "-c", code, folder, snapshot, *tools], env=env)
        assert json.loads(output) == [started, continued]
    assert world.start(seed=6).step("stamp").text != started[0]


async def test_concurrent_async_steps_apply_in_call_order(world):
    actions = [call for n in range(20) for call in (("set", {"key": "a", "value": n}), ("get", {"key": "a"}))]
    sim = world.start()
    assert await asyncio.gather(*(sim.astep(*action) for action in actions)) == play(world.start(), actions)


def test_a_simulation_outlives_an_event_loop_and_a_step_that_raises(world):
    sim = world.start(strict=True)
    with pytest.raises(simlayer.Unanswerable):
        asyncio.run(sim.astep("scramble"))
    assert asyncio.run(sim.astep("poll")).text == "queued"


def test_threads_lose_no_step(store):
    sim = store.start(state={})
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: sim.step("set", {"key": str(n), "value": n}), range(400)))
    assert sim.state == {"items": {str(n): n for n in range(400)}}


def test_every_public_name_exists_and_errors_share_a_base():
    assert all(getattr(simlayer, name) for name in simlayer.__all__)
    errors = simlayer.InputError, simlayer.Unanswerable, simlayer.ModelError
    assert all(issubclass(error, simlayer.SimlayerError) for error in errors)


def test_any_true_value_starts_a_strict_simulation_whose_snapshot_restores(store):
    with pytest.raises(simlayer.Unanswerable):
        store.restore(store.start(strict=1).snapshot()).step("scramble")
