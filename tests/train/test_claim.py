import pytest

from simlayer import InputError
from simlayer.train.config import read_config
from simlayer.train.run_dir import RunFolder


def claimed(folder, shared="model", force=False, **stages):
    (claim := RunFolder(folder, shared, {"sft": 1, "rl": 1} | stages, force=force, inputs=[])).take()
    return claim


def made(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_a_stage_may_change_its_settings_until_its_first_checkpoint(tmp_path):
    claimed(tmp_path)
    made(tmp_path, "sft/trained", "rl/metrics.jsonl")
    assert claimed(tmp_path, rl=2).resumes and (tmp_path / "sft/trained").exists()
    made(tmp_path, "rl/checkpoints/checkpoint-2/trainer_state.json")
    assert claimed(tmp_path, rl=2).resumes
    for other in ({"rl": 3}, {"rl": 2, "sft": 2}, {"rl": 2, "shared": "another model"}):
        with pytest.raises(InputError, match="other settings"):
            claimed(tmp_path, **other)


def test_a_run_that_trained_nothing_gives_way_and_the_users_files_stay(tmp_path):
    claimed(tmp_path)
    made(tmp_path, "data/sft.jsonl", "scratch/model.safetensors", "start-evaluation.json", "notes.txt")
    assert not claimed(tmp_path, "another model").resumes
    assert {path.name for path in tmp_path.iterdir()} == {"run.json", "notes.txt"}


def test_another_programs_run_is_not_deleted_even_by_force(tmp_path):
    (tmp_path / "run.json").write_text('{"mine": true}')
    with pytest.raises(InputError, match="holds other files"):
        claimed(tmp_path, force=True)


@pytest.mark.parametrize("text", ["rl: {batch: 3}", "rl: {micro_batch: 3}", "cpt: {micro_batch: 3}", "seed: -1"])
def test_settings_that_a_stage_would_refuse_are_refused_before_the_run(tmp_path, text):
    (path := tmp_path / "config.yaml").write_text(f"lora: {{}}\n{text}")
    with pytest.raises(InputError, match=r"config\.yaml:2: "):
        read_config(path, {})


@pytest.mark.parametrize(
    "text",
    ["load: {token: t0p}", "sft: {trainer: {hub_token: t0p}}", "rl: {trainer: {model_init_kwargs: {token: t0p}}}"],
)
def test_a_token_that_would_be_saved_with_the_model_is_refused(tmp_path, text):
    (path := tmp_path / "config.yaml").write_text(text)
    with pytest.raises(InputError, match="set HF_TOKEN") as raised:
        read_config(path, {})
    assert "t0p" not in str(raised.value)


@pytest.mark.parametrize("stage", ["", "sft/", "warm-up/cpt/"])
def test_force_deletes_what_a_run_made_and_nothing_else(tmp_path, stage):
    claimed(tmp_path)
    model = "trained", "config.json", "model-00001-of-00002.safetensors", "checkpoints/checkpoint-2/optimizer.pt"
    made(tmp_path, "data/sft.jsonl", "scratch/config.json", "warm-up/run.json", *(stage + name for name in model))
    mine = {"notes.txt", "README.md", "data/mine.jsonl", "plots/loss.svg", f"{stage}model-q4.gguf", "rl/config.json"}
    made(tmp_path, *mine)
    claimed(tmp_path, "another model", force=True)
    assert {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*") if path.is_file()} == {"run.json", *mine}


def test_force_refuses_only_an_input_that_it_would_delete(tmp_path):
    claimed(tmp_path)
    made(tmp_path, "data/sft.jsonl", "episodes.jsonl")
    with pytest.raises(InputError, match="which this run reads"):
        RunFolder(tmp_path, "model", {"sft": 1}, force=True, inputs=[tmp_path / "data"])
    RunFolder(tmp_path, "model", {"sft": 1}, force=True, inputs=[tmp_path / "episodes.jsonl"]).take()
    assert {path.name for path in tmp_path.iterdir()} == {"run.json", "episodes.jsonl"}
