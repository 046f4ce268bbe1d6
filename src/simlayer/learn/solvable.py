"""Whether an agent could come by the values of a recorded run's writes: from the user, the tools, or reads."""

import re
from collections.abc import Iterator, Sequence

from simlayer.core import jsontext
from simlayer.core.jsontext import Json
from simlayer.core.records import Action, Episode
from simlayer.core.state import leaves
from simlayer.runtime.simulation import Simulation
from simlayer.runtime.world import World
from simlayer.world.dependence import is_key_name

_DATE = re.compile(r"\d{4}-\d\d-(\d\d)")
_SMALL = 10  # a count up to this is said in words, or follows from what is said
_FREE_TEXT = 4  # words, from which on a text that nobody gave is of the agent's own wording
_USUAL = 2  # other episodes that use a word for an argument, which makes it one of the tool's choices


class Knowledge:
    """What an agent has heard and read at some point of an episode."""

    def __init__(self, world: World, episode: Episode, heard: str) -> None:
        self._world, self._episode = world, episode
        self._heard, self._read = heard, episode.initial_observation or ""

    def follow(self, sim: Simulation, calls: Sequence[Action]) -> Iterator[tuple[Action, str, Json]]:
        """Make these calls, and yield each argument that the agent could not have known, with its field.

        Of a read only the ids count, since an agent can think of its own searches. A reply is known from then on if
        the world knows it, and its call could be made.
        """
        for call in calls:
            is_write = call.tool_id in self._world.dependencies.writers
            lacking = [
                (field, value)
                for field, value in fields_of(call)
                if (is_write or is_id(field, value)) and not self._knows(call, field, value)
            ]
            yield from ((call, field, value) for field, value in lacking)
            reply = sim.step(call.tool, call.arguments, server=call.server)
            if reply.source != "guess" and (is_write or not lacking):
                self._read += f"\n{reply.text}"

    def hear(self, words: str) -> None:
        self._heard += f"\n{words}"

    def _knows(self, call: Action, field: str, value: Json) -> bool:
        text = str(value).removesuffix(".0")
        if has_words(self._heard, text) or has_words(self._read, text):
            return True
        if not isinstance(value, str):
            return abs(value) <= _SMALL and not is_key_name(field)
        if date := _DATE.match(text):  # as in "May 20th"
            return re.search(rf"(?<!\d)0?{int(date[1])}(?!\d)", self._heard) is not None
        if has_words(jsontext.canonical(self._world.toolbox.require(call.tool_id).definition), text):
            return not is_id(field, value)  # an id in a description is an example
        return not is_id(field, value) and self._is_usual(call, field, value)

    def _is_usual(self, call: Action, field: str, value: Json) -> bool:
        """A log may lack the tool's schema, which the agent has."""
        users = (
            episode
            for episode in self._world.recordings.episodes
            if episode.id != self._episode.id
            and any(s.tool == call.tool and (field, value) in fields_of(s.action) for s in episode.steps)
        )
        return len(str(value).split()) < _FREE_TEXT and sum(1 for _ in users) >= _USUAL


def fields_of(call: Action) -> list[tuple[str, Json]]:
    """Each text and number among the arguments, with the name of its field."""
    return [
        (next((key for key in reversed(path) if isinstance(key, str)), ""), value)
        for path, value in leaves(call.arguments)
        if type(value) in (str, int, float) and value != ""
    ]


def is_id(field: str, value: Json) -> bool:
    """Whether a value names one record, so that nobody could think of it."""
    is_code = re.fullmatch(r"(?=.*[a-zA-Z])(?=.*\d)[^\s:]+", str(value)) and not _DATE.match(str(value))
    return is_key_name(field) or bool(is_code)


def is_free_text(field: str, value: Json) -> bool:
    return isinstance(value, str) and len(value.split()) >= _FREE_TEXT and not is_key_name(field)


def has_words(text: str, value: str) -> bool:
    """Whether `value` stands in `text`, in any case and with any marks between its words: `one_way` as "One-way"."""
    parts = r"[\W_]{1,3}".join(map(re.escape, re.findall(r"[^\W_]+", value))) or re.escape(value)
    return re.search(rf"(?<![^\W_]){parts}(?![^\W_])", text, re.IGNORECASE) is not None
