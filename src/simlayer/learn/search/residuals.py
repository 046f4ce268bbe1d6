"""What a hypothesis's wrong predictions say about the calls that came before them."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from simlayer.core.jsontext import Json
from simlayer.core.state import ABSENT, leaves
from simlayer.learn.search.calls import RecordedCall, ReplyCluster
from simlayer.learn.search.hypothesis import Hypothesis
from simlayer.learn.search.synthesis.likeness import tokens

_HORIZON = 12  # how many later misses a call may be blamed for


class Residuals:
    """With `blind`, there are none, which leaves only the proposals that need no evidence."""

    def __init__(self, hypothesis: Hypothesis, blind: bool = False) -> None:
        self.hypothesis = hypothesis
        self.unexpected: dict[
            RecordedCall, frozenset[str]
        ] = {}  # by missed call: words in the reply but not the prediction
        self.unmet: dict[RecordedCall, frozenset[str]] = {}  # and the other way round
        for call, mark, predicted in zip(hypothesis.calls, hypothesis.marks, hypothesis.predictions, strict=True):
            if mark < 1 and not blind and call.tool not in hypothesis.set_aside:
                expected = frozenset() if predicted is ABSENT else tokens(predicted)
                self.unexpected[call], self.unmet[call] = call.reply_words - expected, expected - call.reply_words

    def misses_after(self, call: RecordedCall) -> list[RecordedCall]:
        return list(islice((later for later in self.hypothesis.later(call) if later in self.unexpected), _HORIZON))

    def words_after(self, call: RecordedCall) -> frozenset[str]:
        return frozenset().union(*[self.unexpected[later] for later in self.misses_after(call)])

    def unmet_after(self, call: RecordedCall) -> frozenset[str]:
        return frozenset().union(*[self.unmet[later] for later in self.misses_after(call)])

    def fields_after(self, call: RecordedCall) -> set[tuple[str, Json]]:
        """Each (field, value) that a later reply had and its prediction lacked."""
        found: set[tuple[str, Json]] = set()
        for later in self.misses_after(call):
            if isinstance(later.value, dict | list) and not later.outcome.failed:
                found |= set(_fields(later.value)) - set(_fields(self.hypothesis.predictions[later.number]))
        return found

    def blame(self) -> Counter[ReplyCluster]:
        """For each outcome, how many misses involve something that one of its calls brought into the episode."""
        counts: Counter[ReplyCluster] = Counter()
        for _, shown, named in self._traced():
            counts.update([*shown, *shown, *named])
        return counts

    def stateful(self) -> set[str]:
        """The tools whose misses mostly show something that an earlier write brought into the episode."""
        votes: Counter[str] = Counter()
        for call, shown, _ in self._traced():
            votes[call.tool] += 1 if shown else -1
        return {tool for tool, vote in votes.items() if vote > 0}

    def _traced(self) -> Iterator[tuple[RecordedCall, set[ReplyCluster], set[ReplyCluster]]]:
        """Each miss, with the outcomes that first had its unexpected words, and those that first had its arguments."""
        for calls in self.hypothesis.episodes:
            introduced: dict[str, ReplyCluster] = {}
            for call in calls:
                if call in self.unexpected:
                    shown = {introduced[w] for w in self.unexpected[call] - call.argument_words if w in introduced}
                    yield call, shown, {introduced[w] for w in call.argument_words if w in introduced}
                if call.writes and not call.outcome.failed:
                    for word in call.argument_words | tokens(call.made):
                        introduced.setdefault(word, call.outcome)


def _fields(value: Json) -> Iterator[tuple[str, Json]]:
    for path, leaf in islice(leaves(value), 300):
        if path and isinstance(name := path[-1], str):
            yield name, leaf
