"""What the agent's trainer leaves out changes no result."""

from importlib.util import find_spec

import pytest
from support import missing

pytestmark = pytest.mark.slow

SIZES = {"vocab_size": 50, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "initializer_range": 0.5}
HEADS = {"num_attention_heads": 2, "num_key_value_heads": 1}


@pytest.fixture(autouse=True)
def _installed():
    if not (find_spec("torch") and find_spec("trl")):
        missing("the `train` extra is not installed")


@pytest.mark.parametrize(
    ("kind", "options"),
    [("llama", {}), ("mistral", {"sliding_window": 3}), ("lfm2", {"layer_types": ["conv", "full_attention"]})],
)
def test_a_prompt_that_rows_share_is_read_once_and_continued_alike(kind, options):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM

    from simlayer.train.agent.trainer import share_prompts

    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **SIZES, **HEADS, **options)).eval()
    ids = torch.tensor([[9, 8, 7, 6, 5], [0, 0, 3, 4, 5], [9, 8, 7, 6, 5], [0, 0, 3, 4, 5], [0, 4, 4, 4, 4]])
    given = {"input_ids": ids, "attention_mask": (ids > 0).long(), "max_new_tokens": 4, "pad_token_id": 0}
    given |= {"output_logits": True, "return_dict_in_generate": True}
    plain, read = model.generate(**given), []
    model.get_input_embeddings().register_forward_pre_hook(lambda _, taken: read.append(tuple(taken[0].shape)))
    share_prompts(model)
    shared = model.generate(**given)
    assert read[:2] == [(3, 4), (5, 1)]
    torch.testing.assert_close(shared.logits, plain.logits, atol=1e-4, rtol=0)


def test_equal_episodes_become_one_that_counts_as_often_as_they_did():
    import torch

    from simlayer.train.agent.trainer import without_repeats

    said = torch.tensor([[5, 6, 0], [7, 0, 0], [5, 6, 0], [8, 8, 8], [8, 8, 8]])
    inputs = dict.fromkeys(("prompt_ids", "prompt_mask"), torch.ones(5, 1, dtype=torch.long))
    inputs |= {"completion_ids": said, "completion_mask": (said > 0).int(), "tool_mask": (said > 0).long()}
    kept = without_repeats(inputs | {"advantages": torch.tensor([1.0, -2, 0.5, 1, -1])})
    assert (kept["completion_ids"].tolist(), kept["advantages"].tolist()) == ([[5, 6], [7, 0]], [0.75, -2])
    assert kept["tool_mask"].tolist() == [[2, 2], [1, 0]]
