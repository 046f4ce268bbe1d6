"""The local back end against transformers' plain `generate`, on the same prompts with their full history.

    python benchmarks/local_path.py SPLIT [--model NAME] [--episodes 4] [--steps 16]

A world is learned from SPLIT/train.jsonl. Each step of the first held-out episodes is put to the model alone, at
temperature 0, and then observed. The episodes run side by side, as simulations do.
"""

import argparse
import asyncio
import os
import tempfile
import time
from itertools import islice
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from simlayer import read_episodes
from simlayer.core.jsontext import same_reply
from simlayer.learn.learner import learn_folder
from simlayer.models import answer, open_model
from simlayer.models.chat import ChatRequest, Completion
from simlayer.models.chat_text import chat_text
from simlayer.models.local import cpu_dtype
from simlayer.runtime.replay import replay
from simlayer.runtime.world import World
from simlayer.world import chain
from simlayer.world.folder import read_folder

MOST_TOKENS = 64


def prompts(world, contents, model, episode, steps):
    """Each step's messages and true reply."""
    asker = World(contents, model=model, answer_with=["model"])
    for each in islice(replay(world, episode, predict=False), steps):
        asking = chain.answer(asker, each.before.config, each.before.sim_state, each.step.action)
        if next(asking, None) is not None:
            yield asking.send(Completion("")).messages, each.step.observation


async def fast(model, episodes):
    async def run(episode):
        return [(await model.acomplete(ChatRequest(messages, 0, MOST_TOKENS, 0))).text for messages, _ in episode]

    return [text for texts in await asyncio.gather(*map(run, episodes)) for text in texts]


def plain(model, tokenizer, episodes):
    for messages, _ in (step for episode in episodes for step in episode):
        inputs = tokenizer(chat_text(tokenizer, messages), add_special_tokens=False, return_tensors="pt")
        with torch.inference_mode():
            output = model.generate(**inputs, max_new_tokens=MOST_TOKENS, do_sample=False)
        said = tokenizer.decode(output[0, inputs.input_ids.shape[1] :]).removesuffix(tokenizer.eos_token)
        yield answer.split_reasoning(said)[0]


def is_right(text, truth):
    try:
        return same_reply(answer.observation(text), truth)
    except answer.MalformedAnswer:
        return False


def timed(work):
    wall, cpu = time.perf_counter(), time.process_time()
    return work(), time.perf_counter() - wall, time.process_time() - cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("split", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--episodes", type=int, default=4)
    parser.add_argument("--steps", type=int, default=16)
    options = parser.parse_args()
    os.environ["SIMLAYER_CACHE_MB"] = "0"
    with tempfile.TemporaryDirectory() as folder:
        learn_folder([options.split / "train.jsonl"], Path(folder, "world"))
        contents = read_folder(Path(folder, "world"))[0]
    world, model = World(contents), open_model(options.model)
    long_enough = [e for e in read_episodes(options.split / "test.jsonl") if len(e.steps) >= options.steps]
    episodes = [list(prompts(world, contents, model, e, options.steps)) for e in long_enough[: options.episodes]]
    truths = [truth for episode in episodes for _, truth in episode]
    model.complete(ChatRequest([{"role": "user", "content": "Hello"}], 0, 1))  # loads the weights
    weights = AutoModelForCausalLM.from_pretrained(options.model, dtype=cpu_dtype())
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    runs = {
        "local path": timed(lambda: asyncio.run(fast(model, episodes))),
        "plain generate": timed(lambda: list(plain(weights, tokenizer, episodes))),
    }
    usage = model.usage
    print(f"{len(truths)} steps, {usage.prompt_tokens // len(truths):,} tokens in a prompt, ", end="")
    print(f"{usage.reused_tokens / usage.prompt_tokens:.0%} of them reused; {torch.get_num_threads()} thread(s)")
    for name, (texts, wall, cpu) in runs.items():
        print(f"{name}: {wall:.0f} s, {cpu:.0f} s of CPU, {sum(map(is_right, texts, truths))} exact")
    ours, theirs = runs.values()
    same = sum(a == b for a, b in zip(ours[0], theirs[0], strict=True))
    print(
        f"{theirs[1] / ours[1]:.1f} times as fast, {theirs[2] / ours[2]:.1f} in CPU time; {same} answers are the same"
    )


if __name__ == "__main__":
    main()
