"""Generating one answer with transformers. Only `models.local` imports this, since it needs torch."""

import threading
from typing import Any

import torch

from simlayer.models.chat import ChatRequest, Completion

_TOP_K = 20
_NEXT_TURN = "\n### Turn "


def decode(
    model: Any, tokenizer: Any, prompt: list[int], budget: int, request: ChatRequest, abandoned: threading.Event
) -> Completion:
    # `generate` would sample from torch's global generator, which belongs to the user's program.
    generator = torch.Generator().manual_seed(request.seed % 2**63)

    def sample(_: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        if not request.temperature:
            return scores
        best = scores.topk(min(_TOP_K, scores.shape[-1]))
        odds = (best.values.float().cpu() / request.temperature).softmax(-1)
        drawn = best.indices.gather(-1, torch.multinomial(odds, 1, generator=generator).to(scores.device))
        return torch.full_like(scores, -torch.inf).scatter(-1, drawn, 0.0)

    def should_stop(tokens: torch.Tensor, _: torch.Tensor, **__: Any) -> torch.Tensor:
        # A model with no chat template has no token that ends its turn, and goes on to play the agent.
        ran_on = tokenizer.chat_template is None and _NEXT_TURN in tokenizer.decode(tokens[0, len(prompt) :][-8:])
        return torch.tensor([abandoned.is_set() or ran_on], device=tokens.device)

    stated = model.generation_config.eos_token_id
    ends = {*(stated if isinstance(stated, list) else [stated]), tokenizer.eos_token_id} - {None}
    inputs = torch.tensor([prompt], device=model.device)
    with torch.inference_mode():
        output = model.generate(
            inputs,
            attention_mask=torch.ones_like(inputs),
            max_new_tokens=budget,
            do_sample=False,
            logits_processor=[sample],
            stopping_criteria=[should_stop],
            eos_token_id=sorted(ends) or None,
            pad_token_id=min(ends, default=0),
        )
    new: list[int] = output[0, len(prompt) :].tolist()
    ended = new[-1] in ends
    return Completion(
        # Special tokens stay, since `<think>` is one in some vocabularies.
        text=tokenizer.decode(new[:-1] if ended else new, clean_up_tokenization_spaces=False),
        truncated=not ended and len(new) >= budget,
        prompt_tokens=len(prompt),
        completion_tokens=len(new),
    )
