"""Holding a local model to a JSON Schema, token by token. It needs torch and llguidance."""

import json
import logging
from collections.abc import Collection, Sequence
from typing import Any

import torch
from llguidance import LLMatcher, LLTokenizer
from llguidance.hf import from_tokenizer

from simlayer.core.errors import ModelError
from simlayer.core.jsontext import JsonObject

log = logging.getLogger(__name__)

# As the prompt spells JSON. With free white space, a small model may write nothing else.
_SPELLING = {"item_separator": ", ", "key_separator": ": ", "whitespace_flexible": False}
_TAG_TOKENS = 10  # enough to hold a think tag, even if each character is a token


class Constraint:
    """Of one answer. While `is_thinking` the model is free, and after `</think>` the schema holds."""

    def __init__(self, matcher: LLMatcher, tokenizer: Any, *, is_thinking: bool) -> None:
        self._matcher, self._tokenizer, self._is_thinking = matcher, tokenizer, is_thinking
        self._thought: list[int] = []

    @property
    def is_complete(self) -> bool:
        """Whether no token can follow."""
        return self._matcher.is_stopped()

    def masked(self, scores: torch.Tensor) -> torch.Tensor:
        """With minus infinity for each token that cannot come next."""
        if self._is_thinking:
            return scores
        allowed = torch.frombuffer(bytearray(self._matcher.compute_logit_bias()), dtype=torch.uint8)
        return scores.masked_fill(allowed[: len(scores)].to(scores.device) == 0, -torch.inf)

    def advance(self, token: int) -> None:
        if self._is_thinking:
            self._thought.append(token)
            self._is_thinking = "</think>" not in self._tokenizer.decode(self._thought[-_TAG_TOKENS:])
        else:
            self._matcher.consume_token(token)


class Grammars:
    """Makes the constraints for one model, whose scores cover `size` tokens."""

    def __init__(self, tokenizer: Any, size: int, ends: Collection[int]) -> None:
        self._tokenizer = tokenizer
        self._vocabulary: LLTokenizer | None = None
        try:
            self._vocabulary = from_tokenizer(tokenizer, max(size, len(tokenizer)), sorted(ends) or None)
        except ValueError as error:
            log.warning("answers are not held to a schema, since llguidance cannot use the tokenizer: %s", error)

    def constraint(self, schema: JsonObject, prompt: Sequence[int], *, thinking: bool) -> Constraint | None:
        if self._vocabulary is None:
            return None
        grammar = f"start: /\\n{{1,2}}/? answer\nanswer: %json {json.dumps(schema | {'x-guidance': _SPELLING})}"
        if (matcher := LLMatcher(self._vocabulary, grammar, log_level=0)).is_error():
            raise ModelError(f"llguidance cannot use the answer's schema: {matcher.get_error()[:300]}")
        # Some chat templates open the think block whatever they are told.
        is_opened = self._tokenizer.decode(prompt[-_TAG_TOKENS:]).rstrip().endswith("<think>")
        return Constraint(matcher, self._tokenizer, is_thinking=thinking or is_opened)
