"""A real model behind both back ends. It is too small to be right often, so these pin how it is run."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import pytest
from support import episode, missing

import simlayer
from simlayer.core.records import Action
from simlayer.models import open_model
from simlayer.models.chat import ChatRequest, PromptTooLong
from simlayer.models.fitting import estimate
from simlayer.models.json_form import JsonBuilder
from simlayer.models.prompt import CallContext, DomainPrompt

pytestmark = pytest.mark.slow

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
CAPITALS = """
format: 2
domain: mcp
model: {temperature: 0, max_tokens: 40, answer_format: tags}  # `transformers serve` ignores a schema
tools:
- name: get_capital
"""


@pytest.fixture(scope="module")
def folder():
    if not (find_spec("torch") and find_spec("transformers")):
        missing("the `local` extra is not installed")
    import torch
    from huggingface_hub import try_to_load_from_cache

    if not isinstance(weights := try_to_load_from_cache(NAME, "model.safetensors"), str):
        missing(f"{NAME} is not downloaded; run tests/setup/model.sh")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # more are many times slower when the cores are busy
    yield Path(weights).parent
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def served(folder, tmp_path_factory):
    if not find_spec("fastapi"):
        missing("transformers[serving] is not installed")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", folder, "--dtype", "float32"]
    log = tmp_path_factory.mktemp("serve") / "log"
    with log.open("w") as output:
        environment = os.environ | {"OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}
        address = ["--host", "127.0.0.1", "--port", str(port)]
        process = subprocess.Popen([*command, *address], stdout=output, stderr=output, env=environment)
    try:
        deadline = time.monotonic() + 240
        while not re.search(rf"running on http://127.0.0.1:{port}", log.read_text()):
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        process.terminate()
        process.wait(60)


def test_both_back_ends_give_the_same_answer_to_an_unrecorded_call(folder, served, write_world):
    recorded = episode(1, ("get_capital", {"country": "Spain"}, "Madrid"))
    path = write_world(CAPITALS, recordings=[recorded])
    worlds = [simlayer.load(path, model=str(folder), base_url=url) for url in (None, served)]
    here, there = (world.start(strict=True).step("get_capital", {"country": "France"}) for world in worlds)
    assert (here.source, here) == ("model", there)
    assert here.text in ("Paris", "Madrid")  # the truth, or a copy of the example
    assert worlds[0].model.usage.prompt_tokens == worlds[1].model.usage.prompt_tokens > 100


def test_a_real_tokenizer_is_held_to_the_schema_of_a_patch(folder):
    question = CallContext(action=Action("add_note", {}), state={}, wants_patch=True, always_changes=True)
    schema = JsonBuilder(DomainPrompt(task=""), len, nests=False).patch_schema(question)
    request = ChatRequest([{"role": "user", "content": "Say hello."}], 0, max_tokens=20, temperature=0, schema=schema)
    said = open_model(str(folder)).complete(request).text
    assert re.match(r'\s*\{"state_patch": \[\{"op": "(add|replace|remove)", "path": "/', said)


async def test_local_sampling_follows_the_seed_and_leaves_torchs_own_generator_alone(folder, monkeypatch):
    import torch

    monkeypatch.setenv("SIMLAYER_CACHE_MB", "0")
    before = torch.get_rng_state()
    first, second = open_model(NAME), open_model(NAME)
    requests = [ChatRequest([{"role": "user", "content": "Invent a story."}], seed, 8, 1.5) for seed in (1, 2)]
    one, other = map(first.complete, requests)
    assert one == await second.acomplete(requests[0]) != other
    assert (one.truncated, one.completion_tokens) == (True, 8)
    assert torch.equal(before, torch.get_rng_state())


def test_a_local_prompt_beyond_the_context_is_refused(folder):
    model = open_model(str(folder))
    assert model.context == 8192
    with pytest.raises(PromptTooLong):
        model.complete(ChatRequest([{"role": "user", "content": "word " * 9000}], 0))


def test_the_estimate_of_tokens_is_not_below_a_real_tokenizers_count(folder):
    model = open_model(str(folder))
    rows = [{"id": f"u_{n * 7919}", "at": "2025-03-01T10:00:00Z", "tags": ["a", None]} for n in range(20)]
    for text in (
        json.dumps(rows),
        json.dumps(rows, indent=2),
        Path(__file__).read_text(),
        "東京の天気は晴れです。" * 9,
    ):
        assert model.count(text) <= estimate(text) < 2.5 * model.count(text)


def test_a_folder_without_a_usable_model_gets_one_message(folder, tmp_path):
    with pytest.raises(simlayer.InputError, match=r"config\.json: no such file"):
        open_model(str(tmp_path))
    (tmp_path / "config.json").write_text("{")
    with pytest.raises(simlayer.ModelError, match="cannot load the model"):
        open_model(str(tmp_path)).count("a")
