"""What the environment assumes for a key that some episodes' states give and others leave out."""

from collections import Counter
from collections.abc import Iterator

from simlayer.core import jsontext
from simlayer.core.jsontext import Json
from simlayer.core.state import leaves
from simlayer.learn.search import costs
from simlayer.learn.search.hypothesis import Hypothesis
from simlayer.learn.search.synthesis.likeness import affinity, usual_kind

_MOST_KEYS = 30
_MOST_OPTIONS = 6


def assume_defaults(hypothesis: Hypothesis) -> None:
    """Start each such key at its likeliest value."""
    hypothesis.hidden |= {key: next(_options(hypothesis, key)) for key in _sometimes_given(hypothesis)}
    hypothesis.refresh()


def refine_defaults(hypothesis: Hypothesis) -> bool:
    """Give each such key the value under which the most replies are right. Returns whether any changed."""
    changed = False
    read = {key for clauses in hypothesis.clauses.values() for clause in clauses for key in clause.keys}
    for key in (key for key in _sometimes_given(hypothesis) if key in read):
        lacking = (call for call in hypothesis.calls if key not in hypothesis.starts[call.episode])
        if all(hypothesis.marks[call.number] == 1 for call in lacking):
            continue
        options = {jsontext.canonical(value): value for value in _options(hypothesis, key)}
        for value in list(options.values())[:_MOST_OPTIONS]:
            trial = hypothesis.copy()
            trial.hidden[key] = value
            trial.refresh()
            if sum(trial.marks) > sum(hypothesis.marks) + costs.PLAIN_CHANGE:
                hypothesis.hidden[key], changed = value, True
                hypothesis.refresh()
    return changed


def _sometimes_given(hypothesis: Hypothesis) -> list[str]:
    counts = Counter(key for start in hypothesis.starts for key in start)
    return [key for key, count in counts.most_common(_MOST_KEYS) if 1 < count < len(hypothesis.starts)]


def _options(hypothesis: Hypothesis, key: str) -> Iterator[Json]:
    """Likeliest first: what replies show under that name where the state lacks it, then nothing, then what is usual."""
    given = [start[key] for start in hypothesis.starts if key in start]
    kind = usual_kind(given)
    shown: Counter[Json] = Counter()
    for calls, start in zip(hypothesis.episodes, hypothesis.starts, strict=True):
        named = (
            leaf
            for call in calls
            if key not in start and not call.writes
            for path, leaf in leaves(call.value)
            if path and type(leaf) is kind and affinity(str(path[-1]), key) == 1
        )
        shown.update(leaf for leaf, _ in zip(named, range(1), strict=False))
    yield from (value for value, _ in shown.most_common(2))
    usual = [jsontext.loads(text) for text, _ in Counter(map(jsontext.canonical, given)).most_common(2)]
    nothing: list[Json] = [0, 1] if kind is int else [None] if kind in (str, type(None)) else [kind()]
    yield from nothing + usual if kind in (dict, list, bool) else usual + nothing
