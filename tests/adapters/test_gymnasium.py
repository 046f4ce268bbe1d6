import subprocess
import sys

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env
from task_worlds import ASKING, COPY, calling, with_tasks

import simlayer
from simlayer.adapters import gymnasium_env

DICE = """
format: 1
domain: mcp
initial_observation: Roll. ☺
tools: [{name: roll}]
rules: [{tool: roll, text: "${uuid(noise)}"}]
"""


@pytest.mark.filterwarnings("error")
def test_it_passes_gymnasiums_checker_without_a_warning(store, write_world):
    check_env(gymnasium_env(store))
    check_env(gymnasium_env(simlayer.load(write_world(DICE)), max_steps=5))


def test_actions_are_calls_and_reset_starts_afresh(store):
    env = gymnasium_env(store, max_steps=2)
    _, info = env.reset(seed=0)
    assert info["tools"][0]["name"] == "get"
    assert env.step({"name": "set", "arguments": {"key": "a", "value": "é"}})[:4] == ("OK", 0.0, False, False)
    text, _, _, truncated, info = env.step('{"name": "get", "arguments": "{\\"key\\": \\"a\\"}"}')
    assert (text, truncated, info["source"]) == ("é", True, "rule")
    env.reset(options={"state": {"items": {"z": 1}}})
    assert env.simulation.state == {"items": {"z": 1}}
    assert not env.step(env.action_space.sample())[3]


@pytest.mark.parametrize("action", ["", "get a", "[1]", '{"name": 1}', '{"name": "get", "arguments": "{"}', None])
def test_a_malformed_action_is_an_error_observation(store, action):
    env = gymnasium_env(store)
    env.reset()
    text, *_, info = env.step(action)
    assert text.startswith("Error")
    assert info["is_error"]


def test_seeds_are_the_worlds_and_later_episodes_differ(write_world):
    world = simlayer.load(write_world(DICE))
    env = gymnasium_env(world)
    assert env.reset(seed=7)[0] == "Roll. ☺"
    first = env.step({"name": "roll"})[0]
    env.reset()
    assert first == world.start(seed=7).step("roll").text != env.step({"name": "roll"})[0]


def test_it_runs_in_a_vector_environment(store):
    envs = gymnasium.vector.SyncVectorEnv([lambda: gymnasium_env(store)] * 2)
    envs.reset(seed=0)
    texts, *_ = envs.step(('{"name": "get", "arguments": {"key": "a"}}', '{"name": "get", "arguments": {"key": "b"}}'))
    assert texts == ("1", "No key b")


def test_misuse_is_named(store):
    with pytest.raises(gymnasium.error.ResetNeeded):
        gymnasium_env(store).step("{}")
    with pytest.raises(simlayer.InputError, match="did you mean 'state'"):
        gymnasium_env(store).reset(options={"stat": {}})
    with pytest.raises(simlayer.InputError, match=r"simlayer\.load"):
        gymnasium_env("world/")


def test_without_gymnasium_the_message_names_the_extra():
    code = "import sys, simlayer; sys.modules['gymnasium'] = None; simlayer.adapters.gymnasium_env(None)"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert "InputError: gymnasium_env needs gymnasium; install simlayer[gymnasium]" in result.stderr


@pytest.mark.filterwarnings("error")
def test_with_tasks_it_passes_the_checker_and_the_seed_chooses_one(tmp_path):
    world = simlayer.load(with_tasks(tmp_path / "w", COPY, ASKING))
    check_env(env := gymnasium_env(world, tasks=world.tasks, faults="error"))
    assert {env.reset(seed=seed)[1]["task"] for seed in range(12)} == {"copy", "asking"}
    assert env.reset(options={"task": "asking"})[1]["tools"][-1]["name"] == "ask_user"


def test_text_that_is_no_call_ends_a_task_with_its_reward(tmp_path):
    env = gymnasium_env(simlayer.load(with_tasks(tmp_path / "w")), tasks=["copy"])
    assert env.reset(seed=0)[0] == COPY["prompt"]
    assert env.step(calling("set", key="b", value="1"))[:4] == ("OK", 0.0, False, False)
    assert env.step("It is 1.") == ("", 1.0, True, False, {"passed": True})
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step("It is 1.")
    env.reset()
    env.step(calling("scramble"))
    _, reward, terminated, truncated, info = env.step("It is 1.")
    assert (reward, terminated, truncated, info["unknown"]) == (0, True, False, True)


def test_a_call_that_nothing_can_answer_ends_a_task_with_no_reward(tmp_path):
    env = gymnasium_env(simlayer.load(with_tasks(tmp_path / "w")), tasks=["copy"], strict=True)
    env.reset(seed=0)
    assert env.step(calling("scramble"))[1:4] == (0, True, False)


def test_a_task_that_is_truncated_takes_no_answer(tmp_path):
    env = gymnasium_env(simlayer.load(with_tasks(tmp_path / "w")), tasks=["copy"], max_steps=1)
    env.reset(seed=0)
    assert env.step(calling("set", key="b", value="1"))[3]
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step("It is 1.")
