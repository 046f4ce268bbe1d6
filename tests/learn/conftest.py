import pytest
from support import write_lines

import simlayer
from simlayer.learn.learner import learn_folder


@pytest.fixture
def learned(tmp_path):
    def learn(episodes, **options):
        learn_folder([write_lines(tmp_path / "train.jsonl", episodes)], tmp_path / "world", force=True, **options)
        return simlayer.load(tmp_path / "world")

    return learn
