"""Turning replies into data, so that the rest of the learner never sees how a server spells it."""

from simlayer.learn.decode.filters import spelling
from simlayer.learn.decode.replies import decode
from simlayer.learn.decode.shape import Decoded, Shape

__all__ = ["Decoded", "Shape", "decode", "spelling"]
