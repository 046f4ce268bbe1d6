"""The three stages, each as the data and the settings that it gives to TRL."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer

from simlayer.core.jsontext import JsonObject
from simlayer.core.phrasing import counted
from simlayer.models.chat import ChatModel
from simlayer.models.client import answer_room
from simlayer.models.folder import TrainingNotes
from simlayer.train import muon, tokens
from simlayer.train.cpu_trainer import CpuTrainer
from simlayer.train.data.rows import Example, Transcript, read_rows
from simlayer.train.evaluation import ample
from simlayer.train.fitting import TrainerRun
from simlayer.train.learned import held_out
from simlayer.train.rewards import Rewarder
from simlayer.train.teacher import taught

log = logging.getLogger(__name__)

# A sequence's ratio is a mean over its tokens, so it strays far less than one token's.
_CLIP_LOW, _CLIP_HIGH = 3e-4, 4e-4


def cpt(fit: TrainerRun, data: Path) -> None:
    tokenizer = fit.tokenizer()
    rows = [tokens.of_transcript(tokenizer, row) for row in read_rows(data, "cpt", Transcript)]
    watched = [tokens.of_example(tokenizer, row, traces=False) for row in _watched(fit, data)]
    _supervised(fit, tokenizer, rows, watched)


def sft(fit: TrainerRun, data: Path, teacher: ChatModel | None, rewarder: Rewarder) -> None:
    tokenizer, examples = fit.tokenizer(), read_rows(data, "sft", Example)
    if teacher is not None:
        offered, examples = len(examples), taught(examples, teacher, rewarder, fit.config.sft, fit.progress)
        log.warning(
            "the teacher's reasoning passed on %d of %s; the rest are left out",
            len(examples),
            counted(offered, "example"),
        )
    traces = fit.config.sft.traces or teacher is not None
    rows, watched = (
        [tokens.of_example(tokenizer, row, traces=traces) for row in part] for part in (examples, _watched(fit, data))
    )
    _supervised(fit, tokenizer, rows, watched)


def rl(fit: TrainerRun, data: Path, rewarder: Rewarder, context: int) -> None:
    """Turns whose prompts share a history make training collapse, so an episode gives only one of those."""
    tokenizer, options = fit.tokenizer(), fit.config.rl
    pool = read_rows(data, "rl", Example)
    chosen = list({(row.source, row.episode, None if row.has_history else row.step): row for row in pool}.values())
    examples = [*chosen, *(watched := _watched(fit, data))]

    opened = "<think>" if tokens.opens_thinking(tokenizer, examples[0], traces=fit.config.sft.traces) else ""
    longest = answer_room(context)
    if not TrainingNotes.of(fit.base).reasons_at_length:
        longest = min(longest, ample(max(len(tokenizer.encode(row.completion[0]["content"])) for row in examples)))

    def reward(completion_ids: list[list[int]], row: list[int], **_: Any) -> list[float]:
        said = [opened + tokenizer.decode(ids).replace(tokenizer.eos_token, "") for ids in completion_ids]
        return rewarder(said, [examples[at] for at in row])

    def dataset(rows: Sequence[int]) -> Dataset:
        return Dataset.from_list([{"prompt": tokens.to_sample_from(tokenizer, examples[at]), "row": at} for at in rows])

    arguments = fit.arguments(
        GRPOConfig,
        len(chosen) * options.group,
        rate=2e-6,
        scratch_rate=1e-4,
        importance_sampling_level="sequence",
        loss_type="grpo",
        epsilon=_CLIP_LOW,
        epsilon_high=_CLIP_HIGH,
        num_generations=options.group,
        num_generations_eval=1,
        steps_per_generation=options.batch // options.at_once * options.updates,
        temperature=options.temperature,
        max_completion_length=options.max_tokens or longest,
        chat_template_kwargs={"enable_thinking": fit.config.sft.traces},
        ddp_broadcast_buffers=False,  # they never change, and processes may differ in their number of passes
        lr_scheduler_type="constant_with_warmup",
        **_watching(fit, bool(watched)),
    )
    # TRL drops a round of sampling that it cannot fill, so a pool too small for one is repeated.
    size = max(len(chosen), arguments.generation_batch_size // arguments.num_generations)
    metrics = fit.run(
        GRPOTrainer if torch.accelerator.is_available() else CpuTrainer,
        tokenizer,
        "reward",
        args=arguments,
        reward_funcs=reward,
        train_dataset=dataset([at % len(chosen) for at in range(size)]),
        eval_dataset=dataset(range(len(chosen), len(examples))) if watched else None,
    )
    if not any(entry.get("reward_std") for entry in metrics):
        log.warning("rl had nothing to learn from: the answers to a prompt all earned the same; train longer with sft")
    if rewarder.unjudged:
        log.warning("the judge gave no scores for %s; the graded rule stood in", counted(rewarder.unjudged, "answer"))


def _supervised(fit: TrainerRun, tokenizer: Any, rows: list[tokens.Labelled], watched: list[tokens.Labelled]) -> None:
    arguments = fit.arguments(
        SFTConfig, len(rows), rate=5e-5, scratch_rate=8e-3, max_length=None, **_watching(fit, bool(watched))
    )
    training, unseen = Dataset.from_list(rows), Dataset.from_list(watched) if watched else None
    parts = {"train_dataset": training, "eval_dataset": unseen, "args": arguments}
    fit.run(SFTTrainer, tokenizer, "loss", optimizer_cls_and_kwargs=muon.for_trainer(fit, arguments), **parts)


def _watched(fit: TrainerRun, data: Path) -> list[Example]:
    return held_out(data, fit.base)[: fit.config.evaluation.watched_rows]


def _watching(fit: TrainerRun, any_rows: bool) -> JsonObject:
    """TRL reads a number of steps below 1 as a share of the run."""
    share = min(1 / fit.config.evaluation.times, 0.9999)
    return {"eval_strategy": "steps", "eval_steps": share, "eval_on_start": True} if any_rows else {}
