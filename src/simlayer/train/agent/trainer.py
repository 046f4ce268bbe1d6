"""TRL's GRPO trainer, without the work that it repeats. The attempts at one task have much in common."""

from functools import lru_cache
from inspect import signature
from typing import Any

import torch
from peft import PeftModel
from trl import GRPOTrainer

_BY_TOKEN = ("completion_ids", "completion_mask", "tool_mask")
_EPISODE = ("prompt_ids", "prompt_mask", *_BY_TOKEN)
_PLAIN_INPUTS = {*_EPISODE, "advantages", "num_items_in_batch"}
_KL = "ref_per_token_logps"  # one more input, where the loss has a KL term
_REPLIES_KEPT = 1024


class AgentTrainer(GRPOTrainer):  # type: ignore[misc]
    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        self._tokens_of_replies = lru_cache(_REPLIES_KEPT)(self._tokenize_replies)
        is_sharded = self.is_fsdp_enabled or self.is_deepspeed_enabled
        if not is_sharded and self.generation_config.cache_implementation is None:
            share_prompts(self.model)

    def compute_loss(self, model: Any, inputs: Any, *more: Any, **named: Any) -> Any:
        """With a loss that sums over tokens and has no further term but KL, each episode need be scored only once."""
        has_bonus = getattr(self, "entropy_coef", 0) or getattr(self, "use_adaptive_entropy", False)
        extras = has_bonus or self.aux_loss_enabled or self.top_entropy_quantile < 1
        plain = self.loss_type == "dapo" and not extras and inputs.keys() - {_KL} == _PLAIN_INPUTS
        return super().compute_loss(model, without_repeats(inputs) if plain else inputs, *more, **named)

    def _get_tool_suffix_ids(self, tool_messages: list[dict[str, Any]]) -> list[int]:
        """TRL renders two conversations to tokenize each reply."""
        return list(self._tokens_of_replies(tuple((each["name"], each["content"]) for each in tool_messages)))

    def _tokenize_replies(self, replies: tuple[tuple[str, str], ...]) -> Any:
        return super()._get_tool_suffix_ids([{"role": "tool", "name": name, "content": text} for name, text in replies])


def share_prompts(model: Any) -> None:
    """Make `model.generate` read a prompt once, however many rows have it. Prompts must be padded on the left."""
    plain, generate = model.get_base_model() if isinstance(model, PeftModel) else model, model.generate
    takes = signature(type(plain).forward).parameters.keys()
    cache = "cache" if "cache" in takes else "past_key_values"  # its name in earlier releases of transformers
    # A model with a vision part works out its own positions, and keeps them between calls.
    if not {cache, "position_ids", "logits_to_keep"} <= takes or hasattr(plain.config, "vision_config"):
        return

    @torch.no_grad()
    def generate_sharing(input_ids: torch.Tensor, attention_mask: torch.Tensor, **options: Any) -> Any:
        distinct, rows = torch.unique(torch.cat([input_ids, attention_mask], 1), dim=0, return_inverse=True)
        if len(distinct) < len(rows):
            ids, mask = (half[:, :-1] for half in distinct.chunk(2, dim=1))  # `generate` needs one token to read
            positions = (mask.cumsum(1) - 1).clamp(min=0)
            read = model(input_ids=ids, attention_mask=mask, position_ids=positions, use_cache=True, logits_to_keep=1)
            options[cache] = read[cache]
            options[cache].reorder_cache(rows)
        return generate(input_ids=input_ids, attention_mask=attention_mask, **options)

    model.generate = generate_sharing


def without_repeats(inputs: Any) -> Any:
    """Equal episodes become one, with their mean advantage and their number as its weight. Padding goes.

    Without a KL term, so does an episode whose advantage is 0. One token stays if nothing else does.
    """
    episodes = torch.cat([inputs[name] for name in _EPISODE], 1)
    _, kinds, counts = torch.unique(episodes, dim=0, return_inverse=True, return_counts=True)
    means = torch.zeros_like(inputs["advantages"]).index_add(0, kinds, inputs["advantages"])[kinds] / counts[kinds]
    # TRL multiplies each token's loss by this mask.
    inputs = inputs | {"advantages": means, "tool_mask": inputs["tool_mask"] * counts[kinds, None]}
    rows = list({kind: row for row, kind in enumerate(kinds.tolist()) if _KL in inputs or means[row]}.values())
    width = max(inputs["completion_mask"][rows].sum(1).tolist(), default=0) or 1
    kept = {name: value[rows or [0]] for name, value in inputs.items() if name != "num_items_in_batch"}
    return inputs | kept | {name: kept[name][:, :width] for name in (*_BY_TOKEN, _KL) if name in kept}
