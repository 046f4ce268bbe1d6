"""Which of a model's weights a LoRA adapts."""

import re
from typing import Any

import torch
from peft import LoraConfig
from transformers import AutoModelForCausalLM

from simlayer.train.config import Lora

_EXPERTS = r"(.*\.)?experts\.\w+"  # transformers stacks a layer's experts in tensors of three dimensions


def adapter_config(lora: Lora, model_config: Any) -> LoraConfig:
    """Raises `ValueError` if experts are to be adapted and the model has none."""
    frozen, alpha = _frozen(lora, model_config), lora.alpha or 2 * lora.rank
    config = LoraConfig(
        task_type="CAUSAL_LM", r=lora.rank, lora_alpha=alpha, target_modules=lora.modules, exclude_modules=frozen
    )
    if lora.expert_rank is not None:
        config.target_parameters = [name for name in _experts(model_config) if not re.fullmatch(frozen or "", name)]
        config.rank_pattern = {_EXPERTS: lora.expert_rank}
        config.alpha_pattern = {_EXPERTS: alpha * lora.expert_rank / lora.rank}
    return config


def freeze_excluded(adapted: Any) -> None:
    """For some families peft adds the experts and routers of every layer by itself, whatever was excluded."""
    if frozen := adapted.active_peft_config.exclude_modules:
        for name, weight in adapted.named_parameters():
            if re.fullmatch(frozen, name):
                weight.requires_grad = False


def _frozen(lora: Lora, model_config: Any) -> str | None:
    """A pattern for the names in a vision part, and in the layers before the last ones."""
    parts = ["visual", r"vision_\w+"] if hasattr(model_config, "vision_config") else []
    if lora.last_layers is not None:
        parts += map(str, range(model_config.get_text_config().num_hidden_layers - lora.last_layers))
    return rf"(.*\.)?({'|'.join(parts)})\..*" if parts else None


def _experts(model_config: Any) -> list[str]:
    """Their names from the layer's number on, since what comes before depends on the class that loads the model."""
    with torch.device("meta"):
        weights = AutoModelForCausalLM.from_config(model_config.get_text_config()).named_parameters()
    names = [name for name, weight in weights if weight.ndim == 3 and re.fullmatch(_EXPERTS, name)]
    if not names:
        raise ValueError("lora.expert_rank is set, and the model has no experts")
    return [re.sub(r"^\D*\.(?=\d)", "", name) for name in names]
