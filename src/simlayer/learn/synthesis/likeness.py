"""How alike two names or two values are."""

import re
from collections import Counter
from functools import lru_cache
from itertools import islice

from simlayer.core.jsontext import Json
from simlayer.core.state import ABSENT, leaves
from simlayer.world.dependence import words

# A near miss is worth clearly less than a hit, so that no number of near misses outweighs being right.
NEAR = 0.7

_WORD = re.compile(r"\w+(?:[.@-]\w+)*")
_MOST_LEAVES = 400


@lru_cache(maxsize=8192)
def affinity(a: str, b: str) -> float:
    """The share of words that two names have in common: 1 for `engineState` and `engine_states`."""
    left, right = ({word.removesuffix("s") for word in words(name)} for name in (a, b))
    return len(left & right) / len(left | right) if left and right else 0.0


def same(a: Json, b: Json) -> bool:
    """Equality that tells 1 from 1.0 and from true, as a reply's text does."""
    return a is b or (a == b and (type(a) is type(b) or isinstance(a, dict | list)))


def kind_of(value: Json) -> type:
    return dict if isinstance(value, dict) else list if isinstance(value, list) else type(value)


def usual_kind(values: list[Json]) -> type:
    kinds = Counter(map(type, values))
    for ignored in (object, type(None)):
        kinds.pop(ignored, None)
    if not kinds:
        return type(None)
    usual = kinds.most_common(1)[0][0]
    return dict if issubclass(usual, dict) else list if issubclass(usual, list) else usual


@lru_cache(maxsize=65536)
def _short_tokens(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text))


def text_tokens(text: str) -> frozenset[str]:
    return _short_tokens(text) if len(text) < 300 else frozenset(_WORD.findall(text[:20_000]))


def tokens(value: Json, most_leaves: int = _MOST_LEAVES) -> frozenset[str]:
    """The words and numbers inside a value, without its keys."""
    if isinstance(value, dict | list):
        return frozenset().union(*[text_tokens(str(leaf)) for _, leaf in islice(leaves(value), most_leaves)])
    return text_tokens(str(value))


def closeness(predicted: Json, wanted: Json) -> float:
    """1 for the same value, and up to `NEAR` for a text or container with the same words in it."""
    if same(predicted, wanted):
        return 1.0
    if predicted is ABSENT or not isinstance(wanted, str | dict | list) or kind_of(predicted) is not kind_of(wanted):
        return 0.0
    if not isinstance(wanted, str) and len(predicted) > 20 + 10 * len(wanted):
        return 0.0
    left, right = tokens(predicted), tokens(wanted)
    return NEAR * 2 * len(left & right) / (len(left) + len(right) or 1)
