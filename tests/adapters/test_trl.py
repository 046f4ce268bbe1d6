"""TRL's own trainer, around a policy whose turns are written here, so that each path through it is taken."""

import json
import threading
from importlib.util import find_spec

import pytest
from models.scripted import fails, observes
from support import KEY_VALUE, missing
from task_worlds import ASKING, COPY, calling, with_tasks

import simlayer
from simlayer.adapters import trl_inputs

pytestmark = pytest.mark.slow

AWKWARD = """
format: 1
domain: mcp
tools:
- name: reset
  inputSchema:
    type: object
    properties: {from: {type: array, items: {type: object, required: [x-y]}}, self: {type: integer, maximum: 3}}
- name: _get.reward
rules:
- {tool: reset, text: "Was ${args['self']}"}
- {tool: _get.reward, text: Hidden}
"""
ANY_ANSWER = {"id": "any", "prompt": "Say yes.", "checks": [{"answer_contains": "yes"}]}


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    if not (find_spec("torch") and find_spec("trl")):
        missing("the `train` extra is not installed")
    from simlayer.train.config import Scratch
    from simlayer.train.scratch import make_scratch

    folder = tmp_path_factory.mktemp("policy")
    make_scratch(folder, [KEY_VALUE, json.dumps(COPY)], Scratch(layers=1, width=32, vocabulary=500), 1024, 0)
    return str(folder)


@pytest.fixture
def play(policy, tmp_path, monkeypatch):
    """Trains for `steps`. `turn` gets the text so far and the rollout's place, and gives the policy's next turn."""
    from transformers import AutoTokenizer
    from trl import GRPOConfig, GRPOTrainer

    from simlayer.train.agent.policy import with_tools

    monkeypatch.setenv("TRL_EXPERIMENTAL_SILENCE", "1")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    tokenizer = with_tools(AutoTokenizer.from_pretrained(policy), policy)

    def train(inputs, turn, steps=1, batch=4, **settings):
        rounds = []

        class Scripted(GRPOTrainer):
            def _generate_single_turn(self, prompt_ids, *_, **__):
                said = [turn(tokenizer.decode(ids), at) for at, ids in enumerate(prompt_ids)]
                said = [f"<tool_call>{text}</tool_call>" if text.startswith("{") else text for text in said]
                return [tokenizer.encode(text + tokenizer.eos_token) for text in said], None, None

            def _generate_and_score_completions(self, rows):
                scored = super()._generate_and_score_completions(rows)
                kept, ids = scored["completion_mask"].bool(), scored["completion_ids"]
                own = kept & scored["tool_mask"].bool()
                texts = {
                    "prompts": tokenizer.batch_decode(scored["prompt_ids"]),
                    "whole": [tokenizer.decode(row[mask]) for row, mask in zip(ids, kept, strict=True)],
                    "learned": [tokenizer.decode(row[mask]) for row, mask in zip(ids, own, strict=True)],
                }
                rounds.append(texts | {"advantages": scored["advantages"].tolist()})
                return scored

        sizes = {"per_device_train_batch_size": batch, "num_generations": 4, "max_steps": steps, "logging_steps": 1}
        quiet = {"use_cpu": True, "bf16": False, "report_to": "none", "save_strategy": "no", "disable_tqdm": True}
        config = GRPOConfig(tmp_path / "out", max_completion_length=400, **sizes, **quiet, **settings)
        trainer = Scripted(policy, args=config, processing_class=tokenizer, **inputs)
        trainer.train()
        return [each | logged for each, logged in zip(rounds, trainer.state.log_history, strict=False)]

    return train


def calls_in(text):
    return text.count("<|im_start|>tool\n")


def copying(text, at):
    """Only the first rollout copies the right value."""
    turns = [calling("get", key="b"), calling("set", key="b", value="1" if at == 0 else "2"), "It is 1."]
    return turns[calls_in(text)]


def test_rewards_come_from_the_checks_and_the_loss_is_on_the_agents_tokens(play, tmp_path):
    first, second = play(trl_inputs(with_tasks(tmp_path / "store")), copying, steps=2)
    assert (first["reward"], first["passed"]) == (0.625, 0.25)
    assert first["advantages"][0] > 0 > first["advantages"][1]
    assert all("No key b" in text for text in second["whole"]), "a reused instance kept its state"
    assert not any("No key b" in text or "OK" in text for text in first["learned"])
    assert all(calling("get", key="b") in text and "It is 1." in text for text in first["learned"])


def test_a_group_shares_its_faults_and_other_groups_have_others(play, tmp_path):
    inputs = trl_inputs(with_tasks(tmp_path / "store"), faults=[{"kind": "error", "rate": 0.5}], episodes=3)
    (only,) = play(inputs, lambda text, _: calling("list") if calls_in(text) < 4 else "No.", batch=12)
    assert [len(set(only["whole"][first : first + 4])) for first in (0, 4, 8)] == [1, 1, 1]
    assert len(set(only["whole"])) > 1


def test_each_prompt_has_its_own_worlds_tools_with_their_schemas_unchanged(play, tmp_path):
    with_tasks(tmp_path / "worlds-a", ANY_ANSWER, spec=AWKWARD)
    with_tasks(tmp_path / "worlds-b", ASKING)

    def turn(text, _):
        turns = [json.dumps({"name": "reset", "arguments": {"self": 2, "from": []}}), calling("_get_reward"), "yes"]
        return turns[calls_in(text)]

    (only,) = play(trl_inputs(tmp_path), turn, batch=8, shuffle_dataset=False)
    schema = json.dumps(simlayer.load(tmp_path / "worlds-a").tools[0]["inputSchema"])
    awkward, asking = only["prompts"][0], only["prompts"][4]
    assert (schema in awkward, "ask_user" in awkward) == (True, False)
    assert (schema in asking, "ask_user" in asking, "The store is open." in asking) == (False, True, True)
    assert "Was 2" in only["whole"][0]
    assert "Hidden" in only["whole"][0]


def test_an_agent_that_runs_out_of_turns_earns_nothing(play, tmp_path):
    inputs = trl_inputs(with_tasks(tmp_path / "store"))
    (only,) = play(inputs, lambda *_: calling("set", key="b", value="1"), max_tool_calling_iterations=2)
    assert only["reward"] == 0


def test_an_answer_that_is_cut_off_earns_nothing(play, tmp_path):
    inputs = trl_inputs(with_tasks(tmp_path / "store", ANY_ANSWER))
    (only,) = play(inputs, lambda text, at: "yes " * (500 if at else 1) if calls_in(text) else calling("list"))
    assert only["reward"] == 0.25


def test_a_failure_of_the_simulator_voids_the_episode_and_is_not_shown(play, tmp_path, server, monkeypatch):
    monkeypatch.setenv("SIMLAYER_MODEL_RETRIES", "0")
    server.will(fails(503, "the server is down"))
    world = simlayer.load(with_tasks(tmp_path / "store"), model="m", base_url=server.url)

    def turn(text, at):
        return calling("scramble") if at == 3 and not calls_in(text) else copying(text, at)

    (only,) = play(trl_inputs(world, patience=0), turn)
    assert (only["void/simulator"], only["advantages"][3]) == (0.25, 0)
    assert only["reward"] == pytest.approx(2 / 3)
    assert "down" not in only["whole"][3]
    with pytest.raises(simlayer.SimlayerError, match=r"episodes are void.*down"):
        play(trl_inputs(world, patience=0), lambda text, _: "No." if calls_in(text) else calling("scramble"), steps=2)


def test_a_defect_stops_the_run(play, tmp_path, monkeypatch):
    inputs = trl_inputs(with_tasks(tmp_path / "store"))
    monkeypatch.setattr(simlayer.Simulation, "step", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        play(inputs, copying)


def test_the_rollouts_of_a_batch_ask_the_world_model_together(play, tmp_path, server):
    together = threading.Barrier(4, timeout=30)
    server.will(lambda _: together.wait() < 4 and observes("Mixed", []))
    world = simlayer.load(with_tasks(tmp_path / "store", ANY_ANSWER), model="m", base_url=server.url)
    (only,) = play(
        trl_inputs(world, patience=0), lambda text, at: "yes" if calls_in(text) else calling("scramble", n=at)
    )
    assert only["reward"] == 1
    assert all("Mixed" in text for text in only["whole"])


@pytest.mark.usefixtures("policy")
def test_bad_input_is_refused_before_training(tmp_path, write_world):
    folder = with_tasks(tmp_path / "store")
    for worlds, options, message in (
        (write_world(KEY_VALUE), {}, "has no tasks"),
        (tmp_path / "nowhere", {}, "no such file"),
        ([], {}, "no world"),
        (folder, {"faults": "eror"}, "did you mean 'error'"),
        (folder, {"max_guesses": 20}, "a share"),
        (folder, {"episodes": 0}, "whole number"),
    ):
        with pytest.raises(simlayer.InputError, match=message):
            trl_inputs(worlds, **options)
