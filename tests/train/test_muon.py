"""The optimizer of a model from scratch."""

import copy

import pytest
from support import missing

pytestmark = pytest.mark.slow


def test_every_weight_is_trained_and_a_checkpoint_goes_on_exactly():
    try:
        import torch
        from transformers import LlamaConfig, LlamaForCausalLM
    except ImportError:
        missing("the `train` extra is not installed")
    from simlayer.train.muon import MuonAndAdamW

    def train(model, optimizer):
        for _ in range(2):
            model(tokens := torch.arange(16)[None], labels=tokens).loss.backward()
            optimizer.step()
            optimizer.zero_grad()

    def same(one, other):
        return {torch.equal(*pair) for pair in zip(one.parameters(), other.parameters(), strict=True)}

    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=16, tie_word_embeddings=True, **sizes))
    first = copy.deepcopy(model)
    train(model, optimizer := MuonAndAdamW(model, 0.01, 0))
    assert same(model, first) == {False}
    resumed, forgetful = copy.deepcopy(model), copy.deepcopy(model)
    (loaded := MuonAndAdamW(resumed, 0.5, 0)).load_state_dict(copy.deepcopy(optimizer.state_dict()))
    for pair in ((model, optimizer), (resumed, loaded), (forgetful, MuonAndAdamW(forgetful, 0.01, 0))):
        train(*pair)
    assert (same(model, resumed), same(model, forgetful)) == ({True}, {False})
