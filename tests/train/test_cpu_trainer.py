"""The answers to one prompt, scored as one tree of tokens."""

from importlib.util import find_spec

import pytest
from support import missing

pytestmark = pytest.mark.slow


def test_a_tree_gives_the_log_probabilities_and_gradients_of_trls_own_rows(tmp_path):
    if not (find_spec("torch") and find_spec("trl")):
        missing("the `train` extra is not installed")
    import torch
    from datasets import Dataset
    from trl import GRPOConfig, GRPOTrainer

    from simlayer.train.config import Scratch
    from simlayer.train.cpu_trainer import CpuTrainer, token_tree
    from simlayer.train.scratch import make_scratch

    make_scratch(tmp_path, ["a few words"], Scratch(layers=2, width=64, vocabulary=300), 128, 0, spread=0.3)
    trainer = CpuTrainer(
        model=str(tmp_path),
        args=GRPOConfig(tmp_path / "run", use_cpu=True, bf16=False, temperature=0.7, report_to="none"),
        reward_funcs=lambda completions, **_: [0.0] * len(completions),
        train_dataset=Dataset.from_list([{"prompt": "a"}]),
    )
    # Two prompts and three places for an answer. Answers repeat, part at once or later, and begin one another.
    ids = torch.tensor(
        [
            [0, 5, 6, 7, 8, 9],
            [4, 5, 6, 7, 8, 9],
            [0, 5, 6, 7, 8, 9],
            [0, 5, 6, 7, 3, 9],
            [0, 5, 6, 7, 8, 0],
            [0, 5, 6, 3, 0, 0],
        ]
    )
    results = []
    for kind in (GRPOTrainer, CpuTrainer):
        trainer.model.zero_grad()
        log_probs, entropies, _ = kind._get_per_token_logps_and_entropies(
            trainer, trainer.model, ids, (ids > 0).long(), 3, compute_entropy=True
        )
        (log_probs * torch.arange(6)[:, None]).sum().backward()
        results.append([log_probs, entropies, *(each.grad.clone() for each in trainer.model.parameters())])
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-3)
    assert token_tree([5, 6], [[7, 8, 9], [7, 8, 9], [7, 3, 9]])[0]["input_ids"].tolist() == [[5, 6, 7, 8, 7, 3]]
