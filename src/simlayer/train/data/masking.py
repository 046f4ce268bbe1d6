"""Which turns continued pre-training learns from. The others stay in the sequence as context."""

import re
from random import Random

from simlayer.train.config import Keep

_WORD = re.compile(r"\w+")
_SHORT = 80  # characters; the paper does not say what a short observation is


def kind_of(action: str, observation: str) -> str:
    """Classify a turn by the words that its action and observation share. Echo is tested before boilerplate."""
    asked, answered = (set(_WORD.findall(text.lower())) for text in (action, observation))
    overlap = len(asked & answered) / max(len(asked), 1)
    novelty = len(answered - asked) / max(len(answered), 1)
    ratio = len(observation) / max(len(action), 1)
    tests = {
        "retrieval": novelty >= 0.6 and ratio > 1,
        "expansion": overlap >= 0.5 and novelty >= 0.5 and ratio > 1.5,
        "action": novelty >= 0.5 and (ratio <= 1 or len(observation) < _SHORT),
        "echo": overlap >= 0.7 and novelty < 0.3,
        "boilerplate": overlap >= 0.5 and novelty < 0.5,
        "transform": novelty < 0.5 and ratio < 1,
    }
    return next((kind for kind, holds in tests.items() if holds), "other")


def is_kept(kind: str, keep: Keep, random: Random) -> bool:
    """Draw whether a turn of this kind counts in the loss."""
    share: float = getattr(keep, kind, 1.0)
    return random.random() < share
