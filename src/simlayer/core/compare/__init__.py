"""The one comparison of a simulated reply with the real one. `world.matcher()` gives a `Matcher` for an episode."""

from simlayer.core.compare.matcher import Difference, Match, Matcher
from simlayer.core.compare.rules import MatchRules
from simlayer.core.compare.spec import GeneratedValue, UnorderedList

__all__ = ["Difference", "GeneratedValue", "Match", "MatchRules", "Matcher", "UnorderedList"]
