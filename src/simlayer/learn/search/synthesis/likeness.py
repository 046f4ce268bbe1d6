"""How alike two names or two values are."""

import re
from collections import Counter
from functools import lru_cache
from itertools import islice

from simlayer.core.jsontext import Json
from simlayer.core.state import ABSENT, FrozenDict, FrozenList
from simlayer.learn.sources import same
from simlayer.world.dependence import words

# A near miss is worth clearly less than a hit, so that no number of near misses outweighs being right.
NEAR = 0.7

_WORD = re.compile(r"\w+(?:[.@-]\w+)*")
_MOST_ITEMS = 100
_MOST_REMEMBERED = 200_000  # more than the containers of a state of some megabytes
_NO_TOKENS = frozenset[str]()

# By `id`, with the value itself so that the id stays its own.
_frozen_tokens: dict[int, tuple[Json, frozenset[str]]] = {}


@lru_cache(maxsize=8192)
def affinity(a: str, b: str) -> float:
    """The share of words that two names have in common: 1 for `engineState` and `engine_states`."""
    if "".join(words(a)) == "".join(words(b)) != "":
        return 1.0
    left, right = ({word.removesuffix("s") for word in words(name)} for name in (a, b))
    return len(left & right) / len(left | right) if left and right else 0.0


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


@lru_cache(maxsize=2048)
def _long_tokens(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text[:20_000]))


def text_tokens(text: str) -> frozenset[str]:
    return _short_tokens(text) if len(text) < 300 else _long_tokens(text)


def tokens(value: Json) -> frozenset[str]:
    """The words and numbers inside a value, without its keys. Of a large value, those near its start."""
    kind = type(value)
    if kind is str:
        return text_tokens(value)
    if kind is FrozenDict or kind is FrozenList:
        if (known := _frozen_tokens.get(id(value))) is None:
            if len(_frozen_tokens) > _MOST_REMEMBERED:
                _frozen_tokens.clear()
            known = _frozen_tokens[id(value)] = value, _tokens_inside(value)
        return known[1]
    return _tokens_inside(value) if isinstance(value, dict | list | tuple) else _short_tokens(str(value))


def _tokens_inside(container: Json) -> frozenset[str]:
    items = container.values() if isinstance(container, dict) else container
    return _NO_TOKENS.union(*map(tokens, islice(items, _MOST_ITEMS)))


def closeness(predicted: Json, wanted: Json) -> float:
    """1 for the same value, and up to `NEAR` for a text or container with the same words in it."""
    if same(predicted, wanted):
        return 1.0
    if predicted is ABSENT or not isinstance(wanted, str | dict | list) or kind_of(predicted) is not kind_of(wanted):
        return 0.0
    if not isinstance(wanted, str) and len(predicted) > 20 + 10 * len(wanted):
        return 0.0
    if isinstance(wanted, list) and predicted and wanted and kind_of(predicted[0]) is not kind_of(wanted[0]):
        return 0.0
    left, right = tokens(predicted), tokens(wanted)
    # The right words under other keys are no nearer to an object.
    keys = len(predicted.keys() & wanted.keys()) / (len(wanted) or 1) if isinstance(wanted, dict) else 1
    return NEAR * keys * 2 * len(left & right) / (len(left) + len(right) or 1)
