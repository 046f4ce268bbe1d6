"""Imitation and multi-turn GRPO, each as the data and the settings that it gives to TRL."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from datasets import Dataset
from transformers import TrainerCallback
from trl import GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer
from trl.chat_template_utils import get_training_chat_template, is_chat_template_prefix_preserving

from simlayer.core.jsontext import JsonObject
from simlayer.storage.files import read_json, write_json
from simlayer.train import muon
from simlayer.train.agent import imitation
from simlayer.train.agent.environments import PASS_RATES, CurriculumEnvFactory
from simlayer.train.agent.policy import with_tools
from simlayer.train.agent.trainer import AgentTrainer
from simlayer.train.fitting import TrainerRun

log = logging.getLogger(__name__)


def imitate(fit: TrainerRun, shown: Sequence[imitation.Demonstration]) -> None:
    tokenizer = with_tools(fit.tokenizer(), fit.base)
    options = dict(fit.config.agent.trainer.get("chat_template_kwargs") or {})
    if not is_chat_template_prefix_preserving(tokenizer):  # as TRL does for its rollouts
        options["chat_template"] = get_training_chat_template(tokenizer)
    rows = Dataset.from_list([imitation.tokenize_with_labels(tokenizer, each, options) for each in shown])
    arguments = fit.arguments(SFTConfig, len(rows), rate=5e-5, scratch_rate=2e-3, max_length=None)
    fit.run(
        SFTTrainer,
        tokenizer,
        "loss",
        args=arguments,
        train_dataset=rows,
        optimizer_cls_and_kwargs=muon.for_trainer(fit, arguments),
    )


def reinforce(
    fit: TrainerRun, factory: CurriculumEnvFactory, rows: list[JsonObject], held_out: list[JsonObject]
) -> None:
    """TRL masks the tools' replies, so the loss is on the agent's tokens alone."""
    options, watcher = fit.config.agent, _CurriculumCallback(factory, fit.output / PASS_RATES, bool(held_out))
    arguments = fit.arguments(
        GRPOConfig,
        len(rows) * options.group,
        rate=2e-6,
        scratch_rate=1e-4,
        num_generations=options.group,
        num_generations_eval=1,
        per_device_eval_batch_size=options.batch,
        temperature=options.temperature,
        max_completion_length=options.max_tokens,
        max_tool_calling_iterations=options.max_turns,
        shuffle_dataset=False,
        lr_scheduler_type="constant_with_warmup",
        eval_on_start=bool(held_out) and "before" not in watcher.rates,
    )
    os.environ.setdefault("TRL_EXPERIMENTAL_SILENCE", "1")
    logging.getLogger(GRPOTrainer.__module__).addFilter(_not_about_a_void)
    metrics = fit.run(
        AgentTrainer,
        with_tools(fit.tokenizer(), fit.base),
        "reward",
        args=arguments,
        reward_funcs=[factory.task_reward],
        environment_factory=factory.factories(),
        train_dataset=Dataset.from_list(rows),
        eval_dataset=Dataset.from_list(held_out) if held_out else None,
        callbacks=[watcher],
    )
    if arguments.process_index == 0 and all(entry.get("frac_reward_zero_std", 1) == 1 for entry in metrics):
        log.warning("there was nothing to learn from: the attempts at a task all earned the same")


class _CurriculumCallback(TrainerCallback):
    """Restores the curriculum with a checkpoint, and keeps the held-out pass rates from before and after."""

    def __init__(self, factory: CurriculumEnvFactory, path: Path, evaluates: bool) -> None:
        self._factory, self._path, self._evaluates = factory, path, evaluates
        self.rates: JsonObject = read_json(path) if path.exists() else {}

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self._factory.curriculum:
            self._factory.curriculum.recall(state.log_history)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        control.should_evaluate |= self._evaluates and state.global_step >= state.max_steps

    def on_evaluate(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.rates["after" if state.global_step else "before"] = msgspec.to_builtins(self._factory.take_rates())
        if state.is_world_process_zero:
            write_json(self._path, self.rates)


def _not_about_a_void(record: logging.LogRecord) -> bool:
    """TRL prints the whole episode, and asks for a reward that is left out on purpose."""
    return "All reward functions returned None" not in str(record.msg)
