"""Putting a LoRA into its model's weights."""

from typing import Any

import torch
from peft.tuners.tuners_utils import BaseTunerLayer

_AT_ONCE = 2**24  # weights; one layer's experts may be a billion


def merge_adapter(adapted: Any) -> Any:
    """The plain model. Rounding to the nearest 16-bit number would undo most of an update as small as that of RL.

    So peft merges one layer at a time in float32, whatever its kind, and the sums are rounded by chance.
    """
    chance = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for layer in [module for module in adapted.modules() if isinstance(module, BaseTunerLayer)]:
            base = layer.get_base_layer()
            dtypes = {name: weight.dtype for name, weight in base.named_parameters(recurse=False)}
            for name in dtypes:  # a new parameter, so that a layer which shares this weight keeps what it trained with
                setattr(base, name, torch.nn.Parameter(getattr(base, name).to(torch.float32, copy=True)))
            layer.merge()
            for name, dtype in dtypes.items():
                weight = getattr(base, name)
                weight.data = _rounded_by_chance(weight.data, dtype, chance)
    model = adapted.unload()
    if model.get_input_embeddings().weight is not model.get_output_embeddings().weight:
        model.config.tie_word_embeddings = model.config.get_text_config().tie_word_embeddings = False
    return model


def _rounded_by_chance(exact: torch.Tensor, dtype: torch.dtype, chance: torch.Generator) -> torch.Tensor:
    """Each value goes to one of its two neighbours, the nearer one more often, so that it is right on average."""
    rounded = exact.to(dtype).contiguous()
    exact_values, rounded_values = exact.flatten(), rounded.view(-1)
    for start in range(0, len(exact_values), _AT_ONCE):
        nearest = rounded_values[start : start + _AT_ONCE]
        error = exact_values[start : start + _AT_ONCE] - nearest
        other = nearest.nextafter(torch.full_like(nearest, torch.inf).copysign(error).to(dtype))
        moves = torch.rand(len(error), generator=chance) * (other.float() - nearest).abs() < error.abs()
        nearest.copy_(other.where(moves, nearest))
    return rounded
