"""Batching, prefix reuse and prompt lookup must change no answer. Random weights in float32 make any slip show."""

import asyncio
import json
from pathlib import Path

import jsonschema_rs
import pytest
from msgspec.structs import replace
from support import missing

from simlayer.models import open_model
from simlayer.models.chat import ChatRequest
from simlayer.models.local import LocalBackend
from simlayer.train.config import Scratch
from simlayer.train.scratch import make_scratch

TEXT = "the quick brown fox jumps over the lazy dog, and the lazy dog sleeps. "


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    try:
        from transformers import AutoConfig, AutoModelForCausalLM, set_seed
    except ImportError:
        missing("the `local` extra is not installed")
    folder = tmp_path_factory.mktemp("model")
    make_scratch(folder, [TEXT], Scratch(layers=2, width=128, vocabulary=300), 1024, 0)
    set_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(folder, num_key_value_heads=2))
    for name, weight in model.named_parameters():
        weight.data *= 1 if "norm" in name else 3  # sharp enough that the context decides, and yet it repeats itself
    model.save_pretrained(folder)
    return str(folder)


@pytest.fixture(autouse=True)
def exact_arithmetic(monkeypatch):
    monkeypatch.setattr("simlayer.models.local.cpu_dtype", lambda: "float32")
    monkeypatch.setenv("SIMLAYER_CACHE_MB", "0")


def request(number, temperature):
    messages = [{"role": "system", "content": TEXT * 2}, {"role": "user", "content": TEXT[number:] * (1 + number % 3)}]
    return ChatRequest(messages, number, max_tokens=20 + 45 * (number % 4), temperature=temperature)


@pytest.mark.slow
@pytest.mark.parametrize("temperature", [0, 0.1])
async def test_answers_in_a_batch_are_those_of_plain_generate(folder, monkeypatch, temperature):
    from simlayer.models.batching import Batch

    passes, advance = [], Batch.advance
    monkeypatch.setattr(Batch, "advance", lambda self: passes.append(len(self._memories)) or advance(self))
    requests, fast = [request(number, temperature) for number in range(6)], open_model(folder)
    together = await asyncio.gather(*map(fast.acomplete, requests))
    monkeypatch.setattr("simlayer.models.batching.can_batch", lambda model: False)
    plain = open_model(folder)
    alone = [await plain.acomplete(each) for each in requests]

    assert [each.text for each in together] == [each.text for each in alone]
    assert len({each.text for each in alone}) > 3
    assert max(passes) > 1
    assert fast.usage.reused_tokens > 0 == plain.usage.reused_tokens
    if not temperature:
        assert sum(passes) < 0.9 * fast.usage.completion_tokens  # some guesses held


def test_a_longer_history_reuses_the_shorter_one(folder):
    model, first = open_model(folder), request(0, 0)
    before = model.complete(first)
    longer = [*first.messages, {"role": "assistant", "content": "ok"}, {"role": "user", "content": "go on"}]
    assert model.complete(ChatRequest(longer, 0, max_tokens=4)).reused_tokens >= before.prompt_tokens


async def test_a_models_evaluation_leaves_its_cached_answers_valid(folder):
    identities = []
    for name in ("notes.txt", "evaluation.json", "more.safetensors"):
        Path(folder, name).touch()
        await (local := LocalBackend(folder)).prepare()
        identities.append(local.identity)
    assert identities[0] == identities[1] != identities[2]


async def test_a_refused_or_abandoned_request_does_not_disturb_the_others(folder):
    model = open_model(folder)
    huge = ChatRequest([{"role": "user", "content": "?" * 9000}], 0)
    given_up = asyncio.create_task(model.acomplete(request(3, 0)))
    rest = asyncio.gather(model.acomplete(request(2, 0)), model.acomplete(huge), return_exceptions=True)
    await asyncio.sleep(0.05)
    given_up.cancel()
    answer, refusal = await rest
    assert "too long" in str(refusal)
    assert answer.text == (await open_model(folder).acomplete(request(2, 0))).text


@pytest.mark.parametrize("padded", [0, 5])
def test_attention_in_blocks_gives_the_scores_and_gradients_of_sdpa(folder, padded):
    import torch
    from transformers import AutoModelForCausalLM

    from simlayer.models import attention

    tokens = torch.randint(3, 250, (2, 300), generator=torch.Generator().manual_seed(0))
    mask = torch.ones_like(tokens)
    mask[0, :padded] = 0
    found = []
    for prepare in (attention.use_on_cpu, lambda model: None):
        prepare(model := AutoModelForCausalLM.from_pretrained(folder))
        scores = model(tokens, attention_mask=mask).logits[:, padded:]
        scores.square().mean().backward()
        found.append((model.config._attn_implementation, scores, model.model.layers[0].self_attn.k_proj.weight.grad))
    (ours, *results), (theirs, *expected) = found
    assert (ours, theirs) == (attention.NAME, "sdpa")
    torch.testing.assert_close(results, expected, atol=1e-4, rtol=1e-3)


CHOICE = {
    "type": "object",
    "properties": {"animal": {"enum": ["fox", "dog"]}, "asleep": {"type": "boolean"}},
    "required": ["animal", "asleep"],
    "additionalProperties": False,
}


@pytest.mark.parametrize("batches", [True, False])
async def test_a_schema_holds_even_random_weights_and_leaves_other_answers_alone(folder, monkeypatch, batches):
    monkeypatch.setattr("simlayer.models.batching.can_batch", lambda model: batches)
    held = [replace(request(number, 1.0), schema=CHOICE, max_tokens=60) for number in range(3)]
    *answers, free = await asyncio.gather(*map(open_model(folder).acomplete, [*held, request(0, 0)]))
    assert all(jsonschema_rs.is_valid(CHOICE, json.loads(each.text)) and not each.truncated for each in answers)
    assert free.text == (await open_model(folder).acomplete(request(0, 0))).text


@pytest.mark.parametrize(("prompt", "thinking"), [("fox", True), ("fox<think>\n", False)])
def test_the_schema_waits_for_the_end_of_thinking(folder, prompt, thinking):
    import torch
    from transformers import AutoTokenizer

    from simlayer.models.constraint import Grammars

    tokenizer = AutoTokenizer.from_pretrained(folder)
    grammars, scores = Grammars(tokenizer, len(tokenizer), [tokenizer.eos_token_id]), torch.zeros(len(tokenizer))
    constraint = grammars.constraint(CHOICE, tokenizer.encode(prompt), thinking=thinking)
    for token in tokenizer.encode("the lazy dog</think>", add_special_tokens=False):
        assert constraint.masked(scores).isfinite().all()
        constraint.advance(token)
    allowed = constraint.masked(scores).isfinite().nonzero().flatten().tolist()
    assert {tokenizer.decode(token)[0] for token in allowed} == {"{", "\n"}
