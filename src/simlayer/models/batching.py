"""The fast local path: answers share forward passes, prompts reuse earlier work, and copied text is checked in runs."""

import inspect
from typing import Any

import torch
from transformers.cache_utils import Cache, DynamicCache, DynamicLayer

from simlayer.models import attention
from simlayer.models.decoding import Generation
from simlayer.models.prefixes import Memory, Prefixes

_CHUNK = 2048  # prompt tokens in one pass
_HEADROOM = 128  # tokens that a batch can grow by before it is laid out again
_CPU_PASS = 48  # tokens in a pass beyond which a CPU is bound by arithmetic, so that wrong guesses cost time


def can_batch(model: Any) -> bool:
    """Sliding windows and recurrent layers cannot be cut back to an earlier token, which all three tricks need."""
    takes = inspect.signature(type(model).forward).parameters
    layers = DynamicCache(config=model.config).layers
    plain = bool(layers) and all(type(layer) is DynamicLayer for layer in layers)
    return (
        plain
        and model.config._attn_implementation in ("sdpa", attention.NAME)
        and {"position_ids", "logits_to_keep"} <= takes.keys()
    )


class Batch:
    """Answers join and leave between passes."""

    def __init__(self, model: Any, prefix_bytes: int) -> None:
        attention.use_on_cpu(model)
        self._model, self._prefixes = model, Prefixes(prefix_bytes)
        # transformers is renaming this argument
        self._cache_name = (
            "cache" if "cache" in inspect.signature(type(model).forward).parameters else "past_key_values"
        )
        self._memories: dict[Generation, Memory] = {}  # of all but the last token; views of the layers, once laid out
        self._layers: list[_Rows] = []

    def admit(self, answer: Generation) -> None:
        """Read the prompt, and draw the first token."""
        model, tokens = self._model, answer.tokens
        answer.reused, known = self._prefixes.longest(tokens[:-1])
        cache = DynamicCache([(keys[None], values[None]) for keys, values in known] or None)
        for start in range(answer.reused, len(tokens), _CHUNK):
            part = torch.tensor([tokens[start : start + _CHUNK]], device=model.device)
            scores = self._forward(cache, input_ids=part, logits_to_keep=1)
        memory = [(keys[0], values[0]) for keys, values, _ in cache]
        self._prefixes.keep(tokens, memory)
        answer.draw(scores[0, -1])
        if not answer.over:
            self._memories[answer], self._layers = memory, []

    def advance(self) -> None:
        """One pass, which adds at least a token to each answer. Those that are over leave."""
        if not (answers := list(self._memories)):
            return
        on_cpu = self._model.device.type == "cpu"
        drafts = [answer.draft()[: max(_CPU_PASS // len(answers), 2) if on_cpu else None] for answer in answers]
        for answer, draft, scores in zip(answers, drafts, self._scores(answers, drafts), strict=True):
            for row, guessed in zip(scores, [*draft, None], strict=False):
                if answer.draw(row) != guessed or answer.over:
                    break
        over = [answer for answer in answers if answer.over]
        for answer in over:
            del self._memories[answer]
        self._layers = [] if over else self._layers

    def _scores(self, answers: list[Generation], drafts: list[list[int]]) -> torch.Tensor:
        """For each answer, the scores after its last token and after each of its draft."""
        device, width = self._model.device, 1 + max(map(len, drafts))
        lengths = [len(answer.tokens) - 1 for answer in answers]
        if not self._layers or max(lengths) + width > self._layers[0].capacity:
            self._lay_out(answers, lengths, max(lengths) + _HEADROOM)
        ids = [
            [a.tokens[-1], *draft, *[0] * (width - 1 - len(draft))] for a, draft in zip(answers, drafts, strict=True)
        ]
        places = (torch.tensor(lengths)[:, None] + torch.arange(width)).to(device)
        visible = torch.arange(end := max(lengths) + width, device=device) <= places[:, None, :, None]
        for layer in self._layers:
            layer.places, layer.end = places, end
        # Padding may lie past the last position that the model has; no real token looks at it.
        last = getattr(self._model.config.get_text_config(), "max_position_embeddings", end) - 1
        given = {"input_ids": torch.tensor(ids, device=device), "position_ids": places.clamp(max=last)}
        return self._forward(Cache(layers=list(self._layers)), **given, attention_mask=visible)

    def _forward(self, cache: Cache, **inputs: Any) -> torch.Tensor:
        scores: torch.Tensor = self._model(**inputs, **{self._cache_name: cache}, use_cache=True).logits
        return scores

    def _lay_out(self, answers: list[Generation], lengths: list[int], capacity: int) -> None:
        layers = zip(*(self._memories[answer] for answer in answers), strict=True)
        self._layers = [_Rows(list(layer), lengths, capacity) for layer in layers]
        for row, answer in enumerate(answers):
            self._memories[answer] = [(layer.all_keys[row], layer.all_values[row]) for layer in self._layers]


class _Rows(DynamicLayer):
    """One layer's keys and values for a batch. Each row grows at its own pace, over what a wrong guess left behind."""

    def __init__(self, memories: Memory, lengths: list[int], capacity: int) -> None:
        super().__init__()
        self.capacity, self.end, self.places = capacity, 0, torch.empty(0)
        self.all_keys, self.all_values = (
            part.new_zeros(len(memories), part.shape[0], capacity, part.shape[2]) for part in memories[0]
        )
        for row, ((keys, values), length) in enumerate(zip(memories, lengths, strict=True)):
            self.all_keys[row, :, :length], self.all_values[row, :, :length] = keys[:, :length], values[:, :length]

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *args: Any, **kwargs: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        for whole, new in ((self.all_keys, key_states), (self.all_values, value_states)):
            rows = torch.arange(len(new), device=new.device)[:, None]
            whole[rows, :, self.places.to(new.device)] = new.transpose(1, 2)
        return self.all_keys[:, :, : self.end], self.all_values[:, :, : self.end]
