"""Causal attention in blocks, for a CPU, where it is half of a small model's work.

torch's kernel copies the keys for each head that shares them, and under a mask it also scores every key that comes too
late. Here such heads go in as further queries, and a block of queries meets only the keys up to its own end.
"""

from typing import Any

import torch
from transformers import AttentionInterface, AttentionMaskInterface

NAME = "simlayer_blocks"

_BLOCK = 128


def use_on_cpu(model: Any) -> None:
    """Only in place of `sdpa`, whose results it gives."""
    if model.device.type == "cpu" and model.config._attn_implementation == "sdpa":
        model.set_attn_implementation(NAME)


def _attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    mask: torch.Tensor | None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    (batch, heads, width, size), (_, shared, length, _) = query.shape, key.shape
    causal = getattr(module, "is_causal", False) and options.get("is_causal") is not False
    usual = width in (1, length) if mask is None else mask.dtype == torch.bool and mask.shape[1] == 1
    if not causal or not usual or options.get("dropout") or options.get("position_bias") is not None:
        plain: tuple[torch.Tensor, None] = AttentionInterface()["sdpa"](module, query, key, value, mask, **options)
        return plain
    if mask is None:
        mask = torch.ones(1, 1, width, length, dtype=torch.bool).tril(length - width)
    query, blocks = query * (options.get("scaling") or size**-0.5), []
    for start in range(0, width, _BLOCK):
        stop = min(start + _BLOCK, width)
        end = length - width + stop
        scores = query[:, :, start:stop].reshape(batch, shared, -1, size) @ key[:, :, :end].mT
        # Not minus infinity: a row of padding sees no key, and would give NaN.
        hidden = torch.where(mask[:, :, start:stop, :end], 0.0, torch.finfo(scores.dtype).min / 2).to(scores.dtype)
        weights = (scores.view(batch, heads, -1, end) + hidden).softmax(-1)
        blocks.append((weights.view(batch, shared, -1, end) @ value[:, :, :end]).view(batch, heads, stop - start, -1))
    return torch.cat(blocks, 2).transpose(1, 2).contiguous(), None


AttentionInterface.register(NAME, _attend)
AttentionMaskInterface.register(NAME, AttentionMaskInterface()["sdpa"])
