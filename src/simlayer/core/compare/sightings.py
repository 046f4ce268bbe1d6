"""The values in recorded replies that might be generated, each with where it stood and what came before it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from simlayer.core.compare.given import GivenValues, with_piece
from simlayer.core.compare.rules import leaves, reply_data
from simlayer.core.compare.spec import ValueKind
from simlayer.core.compare.times import TIME
from simlayer.core.records import Episode

UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
NUMBER = re.compile(r"\d+(?:\.\d+)?")

_DURATION = re.compile(rf"(?<![\w.]){NUMBER.pattern} ?(?:[mµun]s|s|secs?|(?:milli)?seconds)\b")
_SIZE = re.compile(r"(?<![\w.])(?:\d+\.\d+ ?[kKMG]i?B|\d+ bytes)\b")
_DURATION_FIELD = re.compile(r"took|elapsed|latency|duration|time|(?:^|_)ms$|(?-i:Ms$)|millis", re.IGNORECASE)
_SIZE_FIELD = re.compile(r"bytes|^(?:file_?)?size(?:_?[km]b)?$|content.?length", re.IGNORECASE)
_WORD_WITH_DIGIT = re.compile(r"(?<![\w-])(?=[\w-]{0,40}\d)[0-9A-Za-z][\w-]{3,63}(?![\w-])", re.ASCII)
_WHOLE_WORD = re.compile(r"[\w-]{4,64}", re.ASCII)
_LABEL = re.compile(r"[A-Za-z][A-Za-z_]*[^\w\n]{1,4}\Z")
_LONGEST = 20_000  # characters of a reply that are searched
_MOST_STEPS = 300  # of one tool


class Place(NamedTuple):
    """Where a value stands in a reply, as a `GeneratedValue` says it."""

    tool: str | None = None
    field: str | None = None
    after: str | None = None


class Sighting(NamedTuple):
    """A value in a reply, which neither the episode's state nor its calls so far held."""

    value: str
    episode: int
    step: int
    tool: str
    call: str  # equal for the same tool and arguments
    by_write: bool
    after_write: bool  # this call or an earlier one of the episode was a write
    is_first: bool  # no earlier reply of this episode showed it
    used_later: bool  # a later call of the episode has it as an argument


def collect_sightings(
    recordings: Sequence[Episode], state: GivenValues, writers: Collection[str]
) -> dict[tuple[ValueKind, Place], list[Sighting]]:
    """The sightings at each place, in the recordings' order. `state` is for the episodes without their own."""
    found: dict[tuple[ValueKind, Place], list[Sighting]] = defaultdict(list)
    searched: dict[str, int] = defaultdict(int)
    for number, episode in enumerate(recordings):
        start = state if episode.state is None else GivenValues(episode.state)
        shown, all_calls = GivenValues(episode.initial_observation), GivenValues([s.arguments for s in episode.steps])
        calls: tuple[GivenValues, ...] = ()
        wrote = False
        lengths: set[str] = set()
        first_steps: dict[str, int] = {}
        for index, step in enumerate(episode.steps):
            action = step.action
            tool, by_write = action.tool_id, action.tool_id in writers and not step.reply.failed
            wrote = wrote or by_write
            calls = with_piece(calls, step.arguments)
            lengths |= {str(len(text.encode(errors="replace"))) for _, text in leaves(step.arguments)}
            searched[tool] += step.is_truth
            if not step.is_truth or searched[tool] > _MOST_STEPS:
                continue
            for kind, place, value in dict.fromkeys(_candidates(tool, step.observation)):
                if any(given.holds(kind, value, place.field or "") for given in (start, shown, *calls)):
                    continue
                is_length = kind == "size" and value.split()[0] in lengths
                if not is_length and not (kind == "id" and start.holds(kind, _previous(value))):
                    is_first = first_steps.setdefault(value, index) == index
                    is_used = all_calls.holds(kind, value)
                    seen = Sighting(value, number, index, tool, action.key, by_write, wrote, is_first, is_used)
                    found[kind, place].append(seen)
    return _pool_rare_labels(found)


def _previous(value: str) -> str:
    """The id before this one, if ids count up."""
    return re.sub(r"\d+$", lambda number: str(int(number[0]) - 1).zfill(len(number[0])), value)


def _candidates(tool: str, reply: str) -> Iterator[tuple[ValueKind, Place, str]]:
    room = _LONGEST
    for field, whole in leaves(reply_data(reply)):
        if room <= 0:
            return
        text, room = whole[:room], room - len(whole)
        if NUMBER.fullmatch(text) and not TIME.fullmatch(text):
            if _DURATION_FIELD.search(field):
                yield "duration", Place(field=field), text
            if _SIZE_FIELD.search(field):
                yield "size", Place(field=field), text
        words = _WHOLE_WORD if field and _WHOLE_WORD.fullmatch(text) else _WORD_WITH_DIGIT
        yield from (("id", Place(), uuid) for uuid in UUID.findall(text))
        patterns: dict[ValueKind, re.Pattern[str]] = {"time": TIME, "duration": _DURATION, "size": _SIZE, "id": words}
        for kind, pattern in patterns.items():
            for match in pattern.finditer(text):
                in_a_date = kind == "id" and re.search(r"\d{4}-\d\d-\d\d", match[0])
                if not UUID.search(match[0]) and not in_a_date:
                    label = _LABEL.search(text, max(match.start() - 40, 0), match.start())
                    after = label[0].rstrip() if label else None
                    yield kind, Place(None if field or after else tool, field or None, after), match[0]


def _pool_rare_labels(
    found: dict[tuple[ValueKind, Place], list[Sighting]],
) -> dict[tuple[ValueKind, Place], list[Sighting]]:
    """A word that came before only one value is likely a record's own text, so the value's place is just its tool."""
    pooled: dict[tuple[ValueKind, Place], list[Sighting]] = defaultdict(list)
    for (kind, place), sightings in found.items():
        is_rare = place.after and not place.after.endswith((":", "=", '"')) and len({s.value for s in sightings}) == 1
        for seen in sightings:
            pooled[kind, Place(seen.tool, place.field) if is_rare else place].append(seen)
    return {key: sorted(sightings, key=lambda s: (s.episode, s.step)) for key, sightings in pooled.items()}
