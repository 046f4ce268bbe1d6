"""What a world has to beat: a stateless mock made of the same recordings."""

import json
from collections import Counter
from collections.abc import Iterable

from simlayer.core.records import Action, Episode, Observation


class StatelessMock:
    """Gives the usual reply to the most similar recorded call of the same tool, whatever came before.

    Calls are compared as JSON with sorted keys, by the share of characters that they have in common. Ties go to the
    call, and the reply, that was recorded first.
    """

    def __init__(self, recordings: Iterable[Episode]) -> None:
        self._replies: dict[str, dict[str, Counter[tuple[str, bool]]]] = {}
        for episode in recordings:
            for step in episode.steps:
                if step.is_truth:
                    calls = self._replies.setdefault(step.tool, {})
                    calls.setdefault(_arguments_text(step.action), Counter())[
                        step.observation, step.reply.is_error
                    ] += 1
        self._bags: dict[str, _Bags] = {}

    def answer(self, action: Action) -> Observation:
        """Empty for a tool that was never recorded."""
        if (calls := self._replies.get(action.tool)) is None:
            return Observation("")
        if (call := _arguments_text(action)) not in calls:
            if action.tool not in self._bags:
                self._bags[action.tool] = _Bags(calls)
            call = self._bags[action.tool].nearest(call)
        text, is_error = calls[call].most_common(1)[0][0]
        return Observation(text, is_error=is_error)


class _Bags:
    """Texts as bags of characters. Each character has a run of bits, so one `&` finds what two bags share."""

    def __init__(self, texts: Iterable[str]) -> None:
        counted = {text: Counter(text) for text in texts}
        self._room: Counter[str] = Counter()
        for counts in counted.values():
            self._room |= counts
        self._offsets, used = {}, 0
        for character, room in self._room.items():
            self._offsets[character], used = used, used + room
        self._bags = [(text, self._bits(counts)) for text, counts in counted.items()]

    def _bits(self, counts: Counter[str]) -> int:
        return sum(((1 << count) - 1) << self._offsets[c] for c, count in (counts & self._room).items())

    def nearest(self, text: str) -> str:
        bits, length = self._bits(Counter(text)), len(text)
        return max(self._bags, key=lambda bag: (bag[1] & bits).bit_count() / (len(bag[0]) + length))[0]


def _arguments_text(action: Action) -> str:
    return json.dumps(action.arguments, sort_keys=True)
