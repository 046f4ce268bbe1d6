"""TRL's GRPO for single turns on a CPU, where most of its work is to read one prompt again for each of its answers."""

import threading
from collections import defaultdict
from typing import Any

import torch
from trl import GRPOTrainer

from simlayer.models import attention
from simlayer.models.batching import Batch, can_batch
from simlayer.models.chat import ChatRequest
from simlayer.models.decoding import Generation
from simlayer.models.settings import prefix_bytes
from simlayer.train.tokens import IGNORED


class CpuTrainer(GRPOTrainer):  # type: ignore[misc]
    """It samples as the local back end does, and scores the answers to a prompt as one tree of tokens.

    A model that cannot share a prefix, such as one with recurrent layers, is trained in TRL's own way.
    """

    def __init__(self, **parts: Any) -> None:
        super().__init__(**parts)
        self._plain = self.model.get_base_model() if hasattr(self.model, "get_base_model") else self.model
        attention.use_on_cpu(self._plain)
        self._shares = can_batch(self._plain)
        self.rollout_func = self._sample if self._shares else None

    def _sample(self, prompts: list[Any], _: GRPOTrainer) -> dict[str, Any]:
        """Held-out rows are answered at temperature 0, as they are after the stage."""
        model, prompt_ids, training = self._plain, self._tokenize_prompts(prompts)[0], self.model.training
        batch, answers = Batch(model, prefix_bytes()), []
        self.model.eval()
        with torch.no_grad(), self.accelerator.autocast():
            for prompt in prompt_ids:
                request = ChatRequest([], int(torch.randint(2**62, ())), temperature=self.temperature * training)
                room = self.max_completion_length
                answers.append(Generation(model, self.processing_class, prompt, room, request, threading.Event()))
                batch.admit(answers[-1])
            while not all(answer.over for answer in answers):
                batch.advance()
        self.model.train(training)
        return {"prompt_ids": prompt_ids, "completion_ids": [a.tokens[a.start :] for a in answers], "logprobs": None}

    def _get_per_token_logps_and_entropies(
        self, model: Any, input_ids: torch.Tensor, attention_mask: torch.Tensor, width: int, *more: Any, **options: Any
    ) -> Any:
        """Rows are padded to the left of the prompt and to the right of the answer, which has `width` places."""
        if not self._shares or options.get("compute_aux_loss"):
            return super()._get_per_token_logps_and_entropies(model, input_ids, attention_mask, width, *more, **options)
        groups: dict[tuple[int, ...], dict[int, list[int]]] = defaultdict(dict)
        for row, (ids, real) in enumerate(zip(input_ids, attention_mask.bool(), strict=True)):
            groups[tuple(ids[:-width][real[:-width]].tolist())][row] = ids[-width:][real[-width:]].tolist()
        log_probs, entropies = torch.zeros(len(input_ids), width), torch.zeros(len(input_ids), width)
        for prompt, answers in groups.items():
            inputs, paths = token_tree(list(prompt), list(answers.values()))
            with self.accelerator.autocast():
                scored = model(**inputs, fused_lm_head=True)
            for row, path in zip(answers, paths, strict=True):
                log_probs[row, : len(path)] = scored.log_probs[0, path]
                entropies[row, : len(path)] = scored.entropy[0, path].detach()
        return log_probs, entropies, None


def token_tree(prompt: list[int], answers: list[list[int]]) -> tuple[dict[str, torch.Tensor], list[list[int]]]:
    """A model's inputs for one sequence that holds all the answers, and the places that predict each one's tokens.

    Answers share their places for as long as they agree, and a place sees only the prompt and its own answer so far.
    """
    stem = len(prompt) - 1
    tokens, labels, positions = prompt[:-1], [IGNORED] * stem, list(range(stem))
    following: dict[tuple[int, int], int] = {}  # by a place and the token that the next one predicts
    paths = []
    for answer in answers:
        path = [stem - 1]
        for token, label in zip([prompt[-1], *answer], answer, strict=False):
            if (path[-1], label) not in following:
                following[path[-1], label] = len(tokens)
                tokens.append(token)
                labels.append(label)
                positions.append(stem + len(path) - 1)
            path.append(following[path[-1], label])
        paths.append(path[1:])
    visible = torch.zeros(len(tokens), len(tokens), dtype=torch.bool)
    visible[:, :stem] = True
    for places in (torch.tensor(path, dtype=torch.long) for path in paths):
        visible[places[:, None], places] = True
    inputs = {"input_ids": tokens, "shift_labels": labels, "position_ids": positions}
    tensors = {name: torch.tensor([values]) for name, values in inputs.items()}
    return tensors | {"attention_mask": visible.tril()[None, None]}, paths
