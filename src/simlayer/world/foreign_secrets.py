"""Matches an agent's secrets to placeholders that were made with another user's key.

Such a placeholder cannot be computed here, so nothing can tell whether the agent has the right secret. The secret is
taken for the placeholder that stands in the same place in the most similar recorded call. The two then stay paired for
the episode: no second secret gets that placeholder.
"""

import re
from collections.abc import Sequence
from typing import Final, NamedTuple, TypeAlias

from rpds import HashTrieMap

from simlayer.core.jsontext import Json, JsonObject, canonical
from simlayer.core.placeholders import PLACEHOLDER, PREFIX, key_id, own_key_id, placeholder
from simlayer.core.records import Action, Episode
from simlayer.core.redaction import default_redactor
from simlayer.core.redaction.credentials import is_recognizable
from simlayer.core.state import KeyPath, leaves

# The most that a reply to such a call is trusted, when one placeholder fits and when several fit equally well.
ONE_FITS: Final = 0.8
SEVERAL_FIT: Final = 0.4


class Pairing(NamedTuple):
    """The agent's side of a pair. It is a placeholder too, so that snapshots hold no secret."""

    sent: str
    confidence: float


Pairings: TypeAlias = "HashTrieMap[str, Pairing]"  # by the recorded placeholder


class _RecordedCall(NamedTuple):
    leaves: dict[KeyPath, Json]
    hidden: dict[KeyPath, str]  # the leaves that hold placeholders
    previous_tool: str | None
    failed: bool


class _Fit(NamedTuple):
    rank: tuple[int, int, bool]  # equal arguments, secrets that are paired already, same place in the episode
    failed: bool
    texts: dict[KeyPath, str]
    pairs: dict[str, str]  # the agent's placeholder for each recorded one


class ForeignSecrets:
    """The recorded calls that hold placeholders."""

    def __init__(self, episodes: Sequence[Episode], state: JsonObject) -> None:
        self._in_state = frozenset(PLACEHOLDER.findall(canonical(state)))
        self._calls: dict[str, dict[tuple[str, str | None], _RecordedCall]] = {}
        self._key_ids: set[str] = set()
        for episode in episodes:
            for index, step in enumerate(episode.steps):
                if PREFIX in (key := step.action.key):
                    self._key_ids.update(map(key_id, PLACEHOLDER.findall(key)))
                    found = dict(leaves(step.arguments))
                    hidden = {at: leaf for at, leaf in found.items() if isinstance(leaf, str) and PREFIX in leaf}
                    previous = episode.steps[index - 1].tool if index else None
                    call = _RecordedCall(found, hidden, previous, step.reply.failed)
                    self._calls.setdefault(step.tool, {}).setdefault((key, previous), call)

    def __bool__(self) -> bool:
        return bool(self._calls)

    def translate(
        self, tool: str, action: Action, pairings: Pairings, previous_tool: str | None, has_rules: bool
    ) -> tuple[Action, Pairings, float]:
        """`action` as the recordings would have it, the pairs after it, and the most that its reply can be trusted."""
        if not (calls := self._calls.get(tool)) or self._has_one_known_key(action):
            return action, pairings, 1.0
        matcher = _Matcher(action, pairings, previous_tool, has_rules)
        if not (fits := [fit for call in calls.values() if (fit := matcher.fit(call))]):
            return action, pairings, 1.0
        best = max(fits, key=lambda fit: (fit.rank, not fit.failed))
        if not best.pairs or not self._in_state.isdisjoint(best.pairs.values()):  # the state knows this very secret
            return action, pairings, 1.0
        rivals = any(fit.rank[:2] == best.rank[:2] and _disagree(fit, best) for fit in fits)
        for recorded, sent in best.pairs.items():
            if recorded not in pairings or pairings[recorded].sent != sent:
                pairings = pairings.insert(recorded, Pairing(sent, SEVERAL_FIT if rivals else ONE_FITS))
        confidence = min(pairings[recorded].confidence for recorded in best.pairs)
        return Action(action.tool, _with_texts(action.arguments, best.texts), action.server), pairings, confidence

    def _has_one_known_key(self, action: Action) -> bool:
        """Whether exact matching has done all that can be done."""
        key_ids = self._key_ids.union(map(key_id, PLACEHOLDER.findall(action.key)))
        return key_ids == {""} or key_ids == {own_key_id()}


class _Matcher:
    """Compares one call of the agent's with recorded ones."""

    def __init__(self, action: Action, pairings: Pairings, previous_tool: str | None, has_rules: bool) -> None:
        self._arguments, self._pairings = action.arguments, pairings
        self._previous_tool, self._has_rules = previous_tool, has_rules
        self._leaves = dict(leaves(action.arguments))
        self._detected: dict[str, str] | None = None

    def fit(self, call: _RecordedCall) -> _Fit | None:
        plain = call.leaves.keys() - call.hidden.keys()
        equal = sum(path in self._leaves and self._leaves[path] == call.leaves[path] for path in plain)
        same_otherwise = equal == len(plain) and self._leaves.keys() == call.leaves.keys()
        texts: dict[KeyPath, str] = {}
        pairs: dict[str, str] = {}
        known = 0
        for path, recorded_text in call.hidden.items():
            if (values := _values_in_place(recorded_text, self._leaves.get(path))) is None:
                continue
            for recorded, value in values:
                if value == recorded:
                    known += 1
                    continue
                sent = value if PLACEHOLDER.fullmatch(value) else placeholder(value)
                if recorded in self._pairings and self._pairings[recorded].sent == sent:
                    known += 1
                elif not (self._are_free(recorded, sent, value) and self._is_secret(value, same_otherwise)):
                    return None
                if pairs.setdefault(recorded, sent) != sent:
                    return None
            texts[path] = recorded_text
        rank = equal, known, call.previous_tool == self._previous_tool
        return _Fit(rank, call.failed, texts, pairs) if texts else None

    def _are_free(self, recorded: str, sent: str, value: str) -> bool:
        """Whether the two could stand for one secret, and neither is paired with another."""
        theirs, ours = key_id(recorded), key_id(sent)
        if theirs == ours or (not theirs and value != sent):  # then they would have matched exactly
            return False
        # A pair from a snapshot that was taken under a third key says nothing here.
        if recorded in self._pairings and key_id(self._pairings[recorded].sent) == ours:
            return False
        return not any(pair.sent == sent and key_id(other) == theirs for other, pair in self._pairings.items())

    def _is_secret(self, value: str, same_otherwise: bool) -> bool:
        """A place that once held a secret, such as a store's value, may hold ordinary data now."""
        if self._detected is None:
            self._detected = {}
            default_redactor().redact(self._arguments, self._detected)
        if PLACEHOLDER.fullmatch(value) or placeholder(value) in self._detected:
            return True
        return same_otherwise and (not self._has_rules or (is_recognizable(value) and " " not in value))


def _values_in_place(recorded_text: str, sent: Json) -> list[tuple[str, str]] | None:
    """Each placeholder of a recorded text, with what `sent` has in its place. `None` if the rest differs."""
    if not isinstance(sent, str) and type(sent) is not int:
        return None
    text, fixed = str(sent), PLACEHOLDER.split(recorded_text)
    if len(fixed) < 2 or not text.startswith(fixed[0]) or not text.endswith(fixed[-1]):
        return None
    text, values = text[len(fixed[0]) : len(text) - len(fixed[-1])], []
    for separator in fixed[1:-1]:
        value, _, text = text.partition(separator) if separator else ("", "", "")
        values.append(value)
    values.append(text)
    # Inside a longer text, a secret is one word or a key block. More would swallow the rest of another command.
    if not all(values) or (any(fixed) and any(re.search(r"\s", value) and "-----" not in value for value in values)):
        return None
    return list(zip(PLACEHOLDER.findall(recorded_text), values, strict=True))


def _disagree(one: _Fit, other: _Fit) -> bool:
    """Whether they take a secret for different ones. Placeholders of different keys may stand for the same."""
    return any(
        sent == other_sent and recorded != other_recorded and key_id(recorded) == key_id(other_recorded)
        for recorded, sent in one.pairs.items()
        for other_recorded, other_sent in other.pairs.items()
    )


def _with_texts(value: Json, texts: dict[KeyPath, str], path: KeyPath = ()) -> Json:
    if isinstance(value, dict):
        return {key: _with_texts(item, texts, (*path, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_texts(item, texts, (*path, index)) for index, item in enumerate(value)]
    return texts.get(path, value)
