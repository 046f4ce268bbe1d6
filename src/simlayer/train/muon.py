"""The optimizer for a model from scratch. With AdamW alone it takes several times as long to learn to copy a word."""

from typing import Any

import torch

from simlayer.models.folder import TrainingNotes
from simlayer.train.fitting import TrainerRun

_MOMENTUM, _BETAS = 0.9, (0.9, 0.95)  # shorter memories than the usual ones, since a run has few updates


class MuonAndAdamW(torch.optim.Optimizer):
    """Muon for the matrices between the layers, and AdamW for the embeddings and the norms, at one learning rate."""

    def __init__(self, model: Any, lr: float, weight_decay: float) -> None:
        embeddings = {model.get_input_embeddings().weight, model.get_output_embeddings().weight}
        trained = [weight for weight in model.parameters() if weight.requires_grad]
        matrices = [weight for weight in trained if weight.ndim == 2 and weight not in embeddings]
        rest = [weight for weight in trained if weight.ndim != 2 or weight in embeddings]
        self._parts = (
            torch.optim.Muon([{"params": matrices}], lr, weight_decay, _MOMENTUM, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW([{"params": rest}], lr, _BETAS, weight_decay=0, fused=True),
        )
        super().__init__([part.param_groups[0] for part in self._parts], {"lr": lr})

    def step(self, closure: Any = None) -> Any:
        for part, group in zip(self._parts, self.param_groups, strict=True):
            part.param_groups, part.state = [group], self.state  # loading a checkpoint replaces both
            part.step()


class _Factory:
    """A trainer hands its model only to an instance of a class that is not an optimizer."""

    def __call__(self, model: Any, **options: Any) -> MuonAndAdamW:
        return MuonAndAdamW(model, **options)


def for_trainer(fit: TrainerRun, arguments: Any) -> tuple[type, dict[str, float]] | None:
    """A trainer's `optimizer_cls_and_kwargs`. `None` for a pretrained model, or if the stage names its own `optim`."""
    if not TrainingNotes.of(fit.base).scratch or "optim" in fit.config.stage(fit.name).trainer:
        return None
    return _Factory, {"lr": arguments.learning_rate, "weight_decay": arguments.weight_decay}
