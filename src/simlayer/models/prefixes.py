"""The keys and values of recent texts, for a prompt that begins as one of them does."""

import torch

# For each layer its keys and its values, shaped (heads, tokens, width).
Memory = list[tuple[torch.Tensor, torch.Tensor]]

_MOST_TEXTS = 256


def cut(memory: Memory, length: int) -> Memory:
    return [(keys[:, :length], values[:, :length]) for keys, values in memory]


class Prefixes:
    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._kept: list[tuple[torch.Tensor, Memory, int]] = []  # tokens, memory and bytes; the least recent first

    def longest(self, tokens: list[int]) -> tuple[int, Memory]:
        """How many of these tokens are known, and their memory."""
        wanted = torch.tensor(tokens)
        shared = [_shared(wanted, known) for known, _, _ in self._kept]
        if not (length := max(shared, default=0)):
            return 0, []
        self._kept.append(self._kept.pop(shared.index(length)))
        return length, cut(self._kept[-1][1], length)

    def keep(self, tokens: list[int], memory: Memory) -> None:
        """`memory` must not be a view of a larger tensor, or that would be kept too."""
        new, size = torch.tensor(tokens), sum(keys.nbytes + values.nbytes for keys, values in memory)
        self._kept = [entry for entry in self._kept if _shared(new, entry[0]) < len(entry[0])] + [(new, memory, size)]
        while len(self._kept) > _MOST_TEXTS or sum(size for _, _, size in self._kept) > self._most_bytes:
            self._kept.pop(0)


def _shared(a: torch.Tensor, b: torch.Tensor) -> int:
    length = min(len(a), len(b))
    return int((a[:length] == b[:length]).cumprod(0).sum())
