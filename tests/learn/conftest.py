import pytest
from support import write_lines

import simlayer
from simlayer.learn import rule_search
from simlayer.learn.cross_validation import make_folds
from simlayer.learn.learner import learn_folder


@pytest.fixture
def learned(tmp_path):
    def learn(episodes, **options):
        learn_folder([write_lines(tmp_path / "train.jsonl", episodes)], tmp_path / "world", force=True, **options)
        return simlayer.load(tmp_path / "world")

    return learn


@pytest.fixture
def one_fold(monkeypatch):
    """For a test that does not look at confidences. Each fold takes as long as the learning itself."""
    monkeypatch.setattr(rule_search, "make_folds", lambda *given: make_folds(*given)[:1])
    monkeypatch.setattr(rule_search, "cores", lambda: 1)
