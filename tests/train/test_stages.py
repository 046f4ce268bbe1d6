"""All three stages, briefly, on a model made from scratch."""

import json
import os
import shutil
import socket
import subprocess
import sys
from importlib.util import find_spec
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace
from support import ROOT, missing, write_lines
from train import tiny_models
from train.store import episodes_of

import simlayer
from simlayer.models import open_model
from simlayer.models.chat import ChatRequest
from simlayer.models.chat_text import chat_text
from simlayer.train import recipe, tokens
from simlayer.train.config import Config, Data, Evaluation, Lora, Pools, Rl, Scratch, Sft, Stage, read_config
from simlayer.train.data.rows import Example, Row, Transcript, read_rows
from simlayer.train.evaluation import evaluate
from simlayer.train.recipe import Job, train

pytestmark = pytest.mark.slow

CONFIG = Config(
    data=Data(context=1024, per_domain=40, terse=True),
    scratch=Scratch(layers=2, width=64, vocabulary=900),
    cpt=Stage(steps=4, batch=2, micro_batch=2),
    sft=Sft(steps=60, batch=2, micro_batch=2, learning_rate=0.012, traces=False),
    rl=Rl(steps=4, batch=4, micro_batch=4, group=4, max_tokens=24, temperature=0.7),
    evaluation=Evaluation(rows=6, watched_rows=2, times=1, without_state=False),
)
BRIEF = replace(CONFIG, sft=Sft(steps=6, batch=1, checkpoint_every=2), evaluation=Evaluation(rows=0, watched_rows=0))

# Forking after the imports halves their cost.
TWO_RANKS = """
import os, simlayer.cli, simlayer.train.stages
os.environ["RANK"] = os.environ["LOCAL_RANK"] = "0" if os.fork() else "1"
simlayer.cli.main()
"""


@pytest.fixture(scope="module")
def run(written, tmp_path_factory):
    if not (find_spec("torch") and find_spec("trl")):
        missing("the `train` extra is not installed")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SIMLAYER_CACHE_MB", "0")
        folder = tmp_path_factory.mktemp("run") / "out"
        return folder, train(Job(sources=[written], model="scratch", output=folder, config=CONFIG))


def metrics(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def weights(folder):
    from safetensors.torch import load_file

    return load_file(folder / "model.safetensors")


def changed(before, after):
    old, new = weights(before), weights(after)
    return {name for name in old if not old[name].equal(new[name])}


def tokenizer_of(run):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(run[0] / "scratch")


def sft_job(run, output, config=BRIEF, **more):
    return Job(sources=[run[0] / "data"], model=str(run[0] / "cpt"), output=output, config=config, **more)


def test_each_stage_changes_the_model_and_leaves_its_figures(run):
    folder, result = run
    assert list(result.evaluations) == ["start", "cpt", "sft", "rl"]
    for before, stage, measure in (("scratch", "cpt", "loss"), ("cpt", "sft", "loss"), ("sft", "rl", "reward")):
        assert changed(folder / before, folder / stage)
        assert {measure, f"eval_{measure}"} <= {key for entry in metrics(folder / stage) for key in entry}
        assert len(ElementTree.parse(folder / stage / "curve.svg").findall("{*}polyline")) == 2
        assert not (folder / stage / "checkpoints").exists()
    assert result.evaluations["sft"].with_state.all.exact > result.evaluations["start"].with_state.all.exact


def test_only_the_learned_turns_have_labels(run):
    tokenizer = tokenizer_of(run)

    def learned(row):
        return tokenizer.decode([token for token in row["labels"] if token != tokens.IGNORED])

    transcript = read_rows(run[0] / "data", "cpt", Transcript)[0]
    transcript.learn[2], transcript.learn[4] = False, True
    wanted = [
        m["content"] + "<|im_end|>" for m, learn in zip(transcript.messages, transcript.learn, strict=True) if learn
    ]
    assert learned(tokens.of_transcript(tokenizer, transcript)) == "".join(wanted)
    example = read_rows(run[0] / "data", "sft", Example)[0]
    assert (
        learned(tokens.of_example(tokenizer, example, traces=True)) == example.completion[0]["content"] + "<|im_end|>"
    )


def test_a_run_that_was_cut_off_goes_on_to_the_same_weights(run, tmp_path):
    def stop(what, done, total):
        if done == 5:
            raise KeyboardInterrupt

    train(sft_job(run, tmp_path / "whole"), ["sft"])
    with pytest.raises(KeyboardInterrupt):
        train(sft_job(run, tmp_path / "cut", progress=stop), ["sft"])
    (tmp_path / "cut/checkpoints/checkpoint-4/trainer_state.json").write_text('{"glob')  # as a kill leaves it
    seen = []
    train(sft_job(run, tmp_path / "cut", progress=lambda what, done, total: seen.append(done)), ["sft"])
    assert seen == [3, 4, 5, 6]
    assert [entry["step"] for entry in metrics(tmp_path / "cut") if "loss" in entry] == [1, 2, 3, 4, 5, 6]
    assert not changed(tmp_path / "whole", tmp_path / "cut")
    with pytest.raises(simlayer.InputError, match="other settings"):
        train(sft_job(run, tmp_path / "cut", replace(BRIEF, seed=1)), ["sft"])


def test_only_the_answer_is_scored_over_the_vocabulary(run, tmp_path, monkeypatch):
    from trl.kernels.chunked_logprob import ChunkedLogProbFunction as Scoring

    scored, apply = [], Scoring.apply
    monkeypatch.setattr(Scoring, "apply", lambda *given: scored.append(given[3].tolist()) or apply(*given))
    train(sft_job(run, tmp_path / "out", replace(BRIEF, sft=Sft(steps=1, batch=1))), ["sft"])
    answers = [row.completion[0]["content"] + "<|im_end|>" for row in read_rows(run[0] / "data", "sft", Example)]
    assert len(scored) == 1 and tokenizer_of(run).decode(scored[0]) in answers


def hybrid_model(folder, tokenizer):
    """With a template that opens `<think>`, as that of Qwen-AgentWorld-35B-A3B does."""
    tiny_models.hybrid(len(tokenizer)).save_pretrained(folder)
    tokenizer.chat_template += "{% if add_generation_prompt and enable_thinking %}<think>\n{% endif %}"
    tokenizer.save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text("{}")
    return folder


def test_one_update_of_a_lora_reaches_the_named_layers_of_a_hybrid_mixture_of_experts(run, tmp_path):
    from safetensors.torch import load_file

    base, out = hybrid_model(tmp_path / "base", tokenizer_of(run)), tmp_path / "out"
    config = replace(BRIEF, lora=Lora(rank=2, last_layers=1, expert_rank=1), sft=Sft(steps=1, batch=1))
    train(Job(sources=[run[0] / "data"], model=str(base), output=out, config=config), ["sft"])
    assert {name.split(".layers.")[1][0] for name in changed(base, out)} == {"1"}
    assert [name for name in changed(base, out) if ".experts." in name]
    assert weights(base).keys() == weights(out).keys() and (out / "preprocessor_config.json").exists()
    assert not [name for name in load_file(out / "adapter/adapter_model.safetensors") if "visual" in name]
    assert open_model(out).complete(ChatRequest([{"role": "user", "content": "a"}], 0, max_tokens=2)).completion_tokens


def test_rl_takes_a_pool_too_small_for_a_round_and_says_when_it_learns_nothing(run, tmp_path, caplog):
    source = write_lines(tmp_path / "few.jsonl", episodes_of(6, length=2)[::2])
    config = replace(BRIEF, rl=Rl(steps=1, batch=2, micro_batch=2, group=2, max_tokens=1), evaluation=Evaluation())
    train(Job(sources=[source], model=str(run[0] / "cpt"), output=tmp_path / "out", config=config), ["rl"])
    assert "test pool is empty" in caplog.text and "nothing to learn from" in caplog.text


def test_a_model_with_no_chat_template_is_sampled_from_the_prompt_that_inference_gives_it(run):
    from tokenizers.processors import TemplateProcessing

    tokenizer, example = tokenizer_of(run), read_rows(run[0] / "data", "rl", Example)[0]
    tokenizer.chat_template, tokenizer.bos_token = None, "<|im_start|>"
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing("<|im_start|> $A", None, [("<|im_start|>", 1)])
    inferred = tokenizer.encode(chat_text(tokenizer, example.prompt), add_special_tokens=False)
    assert tokenizer.encode(tokens.to_sample_from(tokenizer, example)) == inferred and inferred[0] == 1


@pytest.mark.parametrize(
    ("settings", "kind", "message"),
    [
        ({"lora": Lora(modules=["absent"])}, simlayer.InputError, "cannot train .*absent"),
        ({"sft": Sft(batch=1, trainer={"optim": "galore_adamw"})}, simlayer.ModelError, "sft failed: "),
        ({"sft": Sft(steps=4, batch=1, learning_rate=1e30)}, simlayer.ModelError, "sft diverged"),
    ],
)
def test_settings_that_fail_inside_the_trainer_give_one_message(run, tmp_path, settings, kind, message):
    with pytest.raises(kind, match=message):
        train(sft_job(run, tmp_path / "out", replace(BRIEF, **settings)), ["sft"])


def test_force_deletes_nothing_until_the_inputs_are_known_to_be_good(run, tmp_path):
    (tmp_path / "empty.jsonl").touch()
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken/config.json").write_text("{}")
    shutil.copytree(run[0] / "cpt", tmp_path / "hollow", ignore=shutil.ignore_patterns("*.safetensors"))
    shutil.copytree(run[0] / "cpt", out := tmp_path / "out")
    shutil.copy(run[0] / "run.json", out)
    job = sft_job(run, out, force=True)
    for wrong, message in [
        ({"sources": [tmp_path / "absent.jsonl"]}, "cannot read"),
        ({"sources": [tmp_path / "empty.jsonl"]}, "no episode"),
        ({"model": str(tmp_path / "broken")}, "cannot load the model"),
        ({"model": str(tmp_path / "hollow")}, "has no weights"),
        ({"config": Config(data=Data(context=2048))}, "was made for a context of 1,024"),
        ({"sources": [write_lines(tmp_path / "one.jsonl", episodes_of(1))]}, "sft pool is empty"),
    ]:
        with pytest.raises(simlayer.InputError, match=message):
            train(replace(job, **wrong), ["sft"])
    assert not changed(run[0] / "cpt", out)


def test_two_processes_train_one_model(run, tmp_path):
    (config := tmp_path / "config.yaml").write_text(
        "sft: {batch: 4, micro_batch: 4}\nevaluation: {rows: 2, watched_rows: 0}"
    )
    command = [sys.executable, "-c", TWO_RANKS, "train", "sft", run[0] / "data", "--model", run[0] / "cpt"]
    command += ["-o", tmp_path / "out", "--config", config, "--json"]
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1]), "WORLD_SIZE": "2"}
    group |= {"LOCAL_WORLD_SIZE": "2", "OMP_NUM_THREADS": "1"}
    both = subprocess.run(command, stdout=subprocess.PIPE, env=os.environ | group, timeout=300, check=True)
    assert json.loads(both.stdout)["evaluations"]["sft"]["with_state"]["all"]["rows"] == 2  # one of them reports
    assert metrics(tmp_path / "out")[-1]["step"] == CONFIG.data.per_domain // 8  # each process took half of the epoch
    assert changed(run[0] / "cpt", tmp_path / "out")


def test_a_folder_that_holds_the_users_files_or_the_base_model_is_refused(run, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(simlayer.InputError, match="holds other files"):
        train(sft_job(run, tmp_path, force=True), ["sft"])
    with pytest.raises(simlayer.InputError, match="holds the model to train"):
        train(sft_job(run, run[0], force=True), ["sft"])
    assert (tmp_path / "notes.txt").exists() and (run[0] / "cpt/model.safetensors").exists()


def test_the_example_settings_are_ones_that_simlayer_and_accelerate_read(run):
    from accelerate.commands.config.config_args import load_config_from_file

    ours, theirs = (sorted((ROOT / "examples/training").glob(f"{part}*.yaml")) for part in ("", "accelerate/"))
    assert [read_config(path, {}).data.context for path in ours] == [1536, 16384, 1024]
    kinds = [load_config_from_file(str(path)).distributed_type.value for path in theirs]
    assert kinds == ["MULTI_GPU", "FSDP", "DEEPSPEED"]


@pytest.mark.parametrize("force", [False, True])
def test_a_second_run_on_one_folder_is_refused(run, tmp_path, force):
    config, refusals = replace(BRIEF, sft=Sft(steps=1, batch=1)), []

    def second_run(*_):
        with pytest.raises(simlayer.InputError, match="another run") as raised:
            train(sft_job(run, tmp_path / "out", config, force=force), ["sft"])
        refusals.append(raised)

    train(sft_job(run, tmp_path / "out", config, progress=second_run), ["sft"])
    assert refusals and changed(run[0] / "cpt", tmp_path / "out")


def test_a_task_that_an_earlier_stage_learned_is_not_held_out(run, written, tmp_path, caplog):
    data = replace(CONFIG.data, pools=Pools(cpt=0.1, sft=0.1, rl=0, test=0.8))
    evaluation = Evaluation(rows=1, watched_rows=0, without_state=False)
    config = replace(BRIEF, seed=1, data=data, sft=Sft(steps=1, batch=1), evaluation=evaluation)
    seen, asked = {r.episode for pool in ("cpt", "sft") for r in read_rows(run[0] / "data", pool, Row)}, set()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            recipe,
            "evaluate",
            lambda model, rows, *more, **named: (
                asked.update(r.episode for r in rows) or evaluate(model, rows, *more, **named)
            ),
        )
        train(Job(sources=[written], model=str(run[0] / "sft"), output=tmp_path / "out", config=config), ["sft"])
    assert seen & {row.episode for row in read_rows(tmp_path / "out/data", "test", Row)}
    assert asked and not asked & seen
    assert "such rows are left out" in caplog.text
