"""Which weights a LoRA adapts, and what becomes of its update in the merged model."""

from copy import deepcopy
from importlib.util import find_spec

import pytest
from support import missing
from train import tiny_models

from simlayer.train.config import Lora

pytestmark = pytest.mark.slow


@pytest.fixture
def torch():
    if not find_spec("peft"):
        missing("the `train` extra is not installed")
    import torch

    torch.manual_seed(0)
    return torch


def adapt(model, lora, spread):
    """With random values in the factor that starts at zero, as training would leave it."""
    from peft import get_peft_model

    from simlayer.train.lora import adapter_config, freeze_excluded

    freeze_excluded(adapted := get_peft_model(model, adapter_config(lora, model.config)))
    for name, weight in adapted.named_parameters():
        if weight.requires_grad:
            zero = "lora_B" in name or "lora_embedding_A" in name
            weight.data.normal_(std=spread if zero else 0.1)
    return adapted


def changed(before, after):
    return {name for name, weight in after.state_dict().items() if not weight.equal(before[name])}


@pytest.mark.parametrize(("dtype", "spread"), [("bfloat16", 1e-5), ("float16", 1.5e-6)])
@pytest.mark.parametrize(
    ("make", "lora", "parts"),
    [
        (
            lambda: tiny_models.hybrid(width=128),
            Lora(rank=4, expert_rank=4),
            ["experts.gate_up_proj", "experts.down_proj", "shared_expert."],
        ),
        (tiny_models.gpt2, Lora(rank=4, modules=["wte", "c_fc"]), ["wte", "c_fc.weight"]),
    ],
    ids=["experts", "embedding and Conv1D"],
)
def test_an_update_too_small_for_16_bits_is_kept_on_average(torch, make, lora, parts, dtype, spread):
    from simlayer.train.merging import merge_adapter

    model = make().to(getattr(torch, dtype))
    before = {name: weight.float() for name, weight in model.state_dict().items()}
    adapted = adapt(model, lora, spread)
    exact, nearest = deepcopy(adapted).float().merge_and_unload(), deepcopy(adapted).merge_and_unload()
    merged = merge_adapter(adapted)

    def share_kept(model, part):
        wanted, made = (
            torch.cat([(weight - before[name]).flatten() for name, weight in each.state_dict().items() if part in name])
            for each in (exact, model)
        )
        return float(wanted @ made / (wanted @ wanted))

    assert {weight.dtype for weight in merged.parameters()} == {getattr(torch, dtype)}
    for part in parts:
        assert share_kept(nearest, part) < 0.4
        assert 0.85 < share_kept(merged, part) < 1.15


def test_an_adapted_embedding_leaves_the_output_layer_that_shared_it_alone(torch, tmp_path):
    from simlayer.train.merging import merge_adapter

    adapted, tokens = adapt(tiny_models.gpt2(), Lora(modules=["wte"]), 0.1).eval(), torch.tensor([[1, 2, 3]])
    trained = adapted(tokens).logits
    (merged := merge_adapter(adapted)).save_pretrained(tmp_path)
    assert torch.allclose(type(merged).from_pretrained(tmp_path)(tokens).logits, trained, atol=1e-4)


def test_weights_that_were_tied_and_not_adapted_stay_tied(torch):
    from simlayer.train.merging import merge_adapter

    assert merge_adapter(adapt(tiny_models.gpt2(), Lora(), 0.1)).config.tie_word_embeddings


@pytest.mark.parametrize(
    ("make", "expert_rank", "adapts_experts"),
    [
        (tiny_models.hybrid, None, False),
        (tiny_models.hybrid, 1, True),
        (tiny_models.earlier_mixture, None, True),
        (tiny_models.earlier_mixture, 1, True),
    ],
)
def test_a_saved_adapter_reaches_the_experts_of_the_last_layers_only(
    torch, tmp_path, make, expert_rank, adapts_experts
):
    from peft import PeftModel

    from simlayer.train.merging import merge_adapter

    before = deepcopy((model := make()).state_dict())
    adapt(deepcopy(model), Lora(rank=2, expert_rank=expert_rank, last_layers=1), 0.1).save_pretrained(tmp_path)
    names = changed(before, merge_adapter(PeftModel.from_pretrained(model, tmp_path)))
    assert all(".layers.1." in name for name in names)
    assert sum(".experts." in name for name in names) == 2 * adapts_experts


def test_a_rank_for_experts_is_refused_where_there_are_none(torch):
    with pytest.raises(ValueError, match="has no experts"):
        adapt(tiny_models.gpt2(), Lora(expert_rank=1), 0.1)
