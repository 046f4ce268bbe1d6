"""Putting a LoRA into its model's weights."""

from typing import Any

import torch
from peft.tuners.lora import Linear

_DROPPED = 2**16  # bfloat16 is the upper half of a float32


def merge_adapter(adapted: Any) -> Any:
    """Rounding to the nearest bfloat16 would undo most of an update as small as that of reinforcement.

    So a weight is rounded up or down by chance, in proportion to how near it is, which keeps the update on average.
    """
    chance = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for layer in adapted.modules():
            if isinstance(layer, Linear) and (weight := layer.get_base_layer().weight).dtype == torch.bfloat16:
                bits = (weight.float() + layer.get_delta_weight("default").float()).contiguous().view(torch.int32)
                bits += torch.randint(_DROPPED, bits.shape, generator=chance, dtype=torch.int32)
                weight.copy_((bits & -_DROPPED).view(torch.float32))
                layer.lora_B["default"].weight.zero_()
    return adapted.merge_and_unload()
