"""One answer under way in a local model, and the plain way to finish it. It needs torch."""

import threading
from typing import Any

import torch

from simlayer.models.chat import ChatRequest, Completion
from simlayer.models.constraint import Constraint

_TOP_K = 20
_NEXT_TURN = "\n### Turn "
_LONGEST_MATCH, _SHORTEST_MATCH = 4, 2
_LONGEST_DRAFT = 16


def end_tokens(model: Any, tokenizer: Any) -> set[int]:
    stated = model.generation_config.eos_token_id
    return {*(stated if isinstance(stated, list) else [stated]), tokenizer.eos_token_id} - {None}


class Generation:
    """Each token is drawn in turn from the request's own generator, so guessing ahead changes no result."""

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        prompt: list[int],
        budget: int,
        request: ChatRequest,
        abandoned: threading.Event,
        constraint: Constraint | None = None,
    ) -> None:
        self.tokens, self.start, self.budget = list(prompt), len(prompt), budget
        self.reused = 0
        self.ends, self._constraint = end_tokens(model, tokenizer), constraint
        self._tokenizer, self._temperature, self._abandoned = tokenizer, request.temperature, abandoned
        # `generate` would sample from torch's global generator, which belongs to the user's program.
        self._generator = torch.Generator().manual_seed(request.seed % 2**63)
        self._followers: dict[tuple[int, ...], int] = {}  # for each run of tokens, where the text went on last time
        self._indexed = 0

    def draw(self, scores: torch.Tensor) -> int:
        """Add the token that these scores, one for each in the vocabulary, choose."""
        if self._constraint:
            scores = self._constraint.masked(scores)
        if self._temperature:
            best = scores.topk(min(_TOP_K, len(scores)))
            odds = (best.values.float().cpu() / self._temperature).softmax(-1)
            self.tokens.append(int(best.indices[int(torch.multinomial(odds, 1, generator=self._generator))]))
        else:
            self.tokens.append(int(scores.argmax()))
        if self._constraint:
            self._constraint.advance(self.tokens[-1])
        return self.tokens[-1]

    @property
    def over(self) -> bool:
        new = len(self.tokens) - self.start
        if self._abandoned.is_set() or new >= self.budget or (new and self.tokens[-1] in self.ends):
            return True
        if self._is_complete:
            return True
        # A model with no chat template has no token that ends its turn, and goes on to play the agent.
        plain = self._tokenizer.chat_template is None
        return plain and _NEXT_TURN in self._tokenizer.decode(self.tokens[self.start :][-8:])

    @property
    def _is_complete(self) -> bool:
        return self._constraint is not None and self._constraint.is_complete

    def draft(self) -> list[int]:
        """Prompt lookup: what followed when the text last ended as it does now. A longer match goes further."""
        tokens, sizes = self.tokens, range(_LONGEST_MATCH, _SHORTEST_MATCH - 1, -1)
        for end in range(max(self._indexed, _LONGEST_MATCH), len(tokens)):
            self._followers.update((tuple(tokens[end - size : end]), end) for size in sizes)
        self._indexed = len(tokens)
        for size in sizes:
            if (at := self._followers.get(tuple(tokens[-size:]))) is not None:
                left = self.start + self.budget - len(tokens) - 1
                return tokens[at : at + min(_LONGEST_DRAFT >> (_LONGEST_MATCH - size), left)]
        return []

    def completion(self) -> Completion:
        new = self.tokens[self.start :]
        ended = bool(new) and new[-1] in self.ends
        return Completion(
            # Special tokens stay, since `<think>` is one in some vocabularies.
            text=self._tokenizer.decode(new[:-1] if ended else new, clean_up_tokenization_spaces=False),
            truncated=not ended and not self._is_complete and len(new) >= self.budget,
            prompt_tokens=self.start,
            completion_tokens=len(new),
            reused_tokens=self.reused,
        )


def generate(model: Any, answer: Generation) -> None:
    """With transformers' own loop, which suits every architecture."""

    def choose(_: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        chosen = torch.full_like(scores, -torch.inf)
        chosen[0, answer.draw(scores[0])] = 0
        return chosen

    inputs = torch.tensor([answer.tokens], device=model.device)
    model.generate(
        inputs,
        attention_mask=torch.ones_like(inputs),
        max_new_tokens=answer.budget,
        do_sample=False,
        logits_processor=[choose],
        stopping_criteria=[lambda tokens, _, **__: torch.tensor([answer.over], device=tokens.device)],
        eos_token_id=sorted(answer.ends) or None,
        pad_token_id=min(answer.ends, default=0),
    )
