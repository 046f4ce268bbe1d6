"""Adding episodes to a world's recordings, each once."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, canonical, digest, dumps
from simlayer.core.placeholders import PLACEHOLDER, align_placeholders
from simlayer.core.records import Episode
from simlayer.learn.ordering import find_order, in_pairs
from simlayer.storage.episode_file import read_episodes
from simlayer.storage.files import PathLike, read_lines

_HEAD = ("task", "instruction", "state", "initial_observation")
# Agents do repeat a short run exactly. It is taken for a copy only in a file of which this share is known.
_LONGEST_REPEAT = 12  # steps
_COPIED_SHARE = 0.25


class _Start(Struct):
    id: str
    first_step: int = 0


_decode_start = msgspec.json.Decoder(_Start).decode


class Source(Struct):
    """A file of episodes."""

    name: str
    episodes: list[Episode]
    first_steps: dict[str, int]  # by id; above 0 for an episode that began in another file


class Merged(Struct):
    episodes: list[Episode]
    named: set[str] = set()  # the ids of the episodes that the sources hold
    files: dict[str, int] = {}  # by id, the number of the source that added it, from 1
    added: int = 0
    continued: int = 0

    def by_file(self) -> list[list[Episode]]:
        """The earlier recordings, and then what each source added."""
        groups: dict[int, list[Episode]] = defaultdict(list)
        for episode in self.episodes:
            groups[self.files.get(episode.id, 0)].append(episode)
        return [groups[number] for number in sorted(groups)]


def read_source(path: PathLike) -> Source:
    source = Source(str(path), read_episodes(path), {})
    for line in read_lines(path) if Path(path).is_file() else ():  # a pipe can be read only once
        with suppress(msgspec.MsgspecError, ValueError, RecursionError):
            start = _decode_start(line)
            source.first_steps.setdefault(start.id, start.first_step)
    return source


def fingerprint(value: Json) -> str:
    """Equal for data that differs only in its placeholders, as two imports of one log may."""
    return digest(PLACEHOLDER.sub("REDACTED", dumps(value).decode()))


def merge_episodes(recordings: Sequence[Episode], sources: Sequence[Source]) -> Merged:
    """The recordings, then the episodes of each source that are not among them.

    An episode is known if one with its id begins as it does; the longer of the two stays. Under another id it is known
    if all else is equal, unless chance explains that.
    Equal episodes within one source are separate runs, and all count.
    """
    merger = _Merger(recordings)
    merged = merger.merged
    for number, source in _beginnings_first(sources):
        known = len(merged.episodes)
        for episode in source.episodes:
            first = (merged.episodes or source.episodes)[0]
            if episode.domain != first.domain and {episode.domain, first.domain} != {"mcp", "http"}:
                raise InputError(
                    f"{source.name}: episode {episode.id!r} is of the domain {episode.domain}, but {first.id!r} is of "
                    f"{first.domain}; learn a world for each"
                )
        merger.add([_with_beginning(e, source.first_steps.get(e.id, 0), merged.episodes) for e in source.episodes])
        merged.files |= {episode.id: number for episode in merged.episodes[known:]}
    return merged


def _beginnings_first(sources: Sequence[Source]) -> list[tuple[int, Source]]:
    """Each source with its number. One that continues an episode comes after the one that has the steps before."""
    parts: dict[str, dict[int, float]] = defaultdict(dict)
    for at, source in enumerate(sources):
        for name, first_step in source.first_steps.items():
            parts[name][at] = first_step
    pairs = {pair for first_steps in parts.values() for pair in in_pairs(first_steps)}
    return [(at + 1, sources[at]) for at in find_order(len(sources), pairs, set())]


def _with_beginning(episode: Episode, first_step: int, known: Sequence[Episode]) -> Episode:
    """An episode that began in another file, with the steps that it made there."""
    for earlier in reversed(known) if first_step else ():
        if _original_id(earlier) == _original_id(episode) and len(earlier.steps) >= first_step:
            whole = replace(episode, steps=earlier.steps[:first_step] + episode.steps)
            if _is_continued(earlier, whole):
                return whole
    return episode


class _Merger:
    def __init__(self, recordings: Sequence[Episode]) -> None:
        self.merged = Merged([])
        self._ids: set[str] = set()
        # The indexes of the known episodes that one with such an id, or with such calls, may be.
        self._by_id: dict[str, list[int]] = defaultdict(list)
        self._by_calls: dict[str, list[int]] = defaultdict(list)
        for episode in recordings:
            self._append(episode)

    def add(self, episodes: Sequence[Episode]) -> None:
        """Add those of one source."""
        merged, matches = self.merged, self._matches(episodes)
        for at, episode in enumerate(episodes):
            if (index := matches.get(at)) is None:
                merged.named.add(self._append(episode))
                merged.added += 1
                continue
            earlier = merged.episodes[index]
            merged.episodes[index] = _joined(earlier, episode)
            merged.named.add(earlier.id)
            if len(episode.steps) > len(earlier.steps):
                self._by_calls[_calls(episode)].append(index)
                merged.continued += 1

    def _matches(self, episodes: Sequence[Episode]) -> dict[int, int]:
        """By the index in `episodes`, that of the known episode which it is. The surest matches are made first."""
        matches: dict[int, int] = {}
        taken: set[int] = set()
        known = self.merged.episodes
        for candidates, key, is_same in (
            (self._by_id, _original_id, _is_equal),
            (self._by_id, _original_id, _is_continued),
            (self._by_calls, _calls, _is_copy),
        ):
            for at, episode in enumerate(episodes):
                for index in () if at in matches or not known else candidates.get(key(episode), ()):
                    if index not in taken and is_same(known[index], episode):
                        matches[at] = index
                        taken.add(index)
                        break
        if len(matches) >= _COPIED_SHARE * len(episodes):
            return matches
        return {
            at: index
            for at, index in matches.items()
            if _original_id(episodes[at]) == _original_id(known[index]) or len(episodes[at].steps) > _LONGEST_REPEAT
        }

    def _append(self, episode: Episode) -> str:
        """Returns the id that it gets. Ids need only be unique within a file."""
        name, copies = episode.id, 1
        while name in self._ids:
            name = f"{episode.id}~{(copies := copies + 1)}"
        self._ids.add(name)
        self._by_id[_original_id(episode)].append(len(self.merged.episodes))
        self._by_calls[_calls(episode)].append(len(self.merged.episodes))
        self.merged.episodes.append(replace(episode, id=name))
        return name


def _original_id(episode: Episode) -> str:
    """Without the `~2` that tells apart two episodes with one id."""
    return episode.id.partition("~")[0]


def _calls(episode: Episode) -> str:
    return fingerprint([step.action.key for step in episode.steps])


def _alike(one: Json, other: Json) -> bool:
    return bool(one == other) or fingerprint(one) == fingerprint(other)


def _is_continued(one: Episode, other: Episode) -> bool:
    """Whether the steps of one begin the other's. A later line of a log may also fill in the task or the state."""
    shared = min(len(one.steps), len(other.steps))
    if any(a.tool != b.tool for a, b in zip(one.steps, other.steps, strict=False)):  # quick, and usual
        return False
    heads = ((getattr(one, name), getattr(other, name)) for name in _HEAD)
    return _alike(one.steps[:shared], other.steps[:shared]) and all(None in pair or _alike(*pair) for pair in heads)


def _is_equal(one: Episode, other: Episode) -> bool:
    return len(one.steps) == len(other.steps) and _is_continued(one, other)


def _is_copy(one: Episode, other: Episode) -> bool:
    """With no id in common, two placeholders of one key are taken for two secrets, and so for two runs."""
    if one.task != other.task or len(one.steps) != len(other.steps):
        return False
    texts = [canonical(replace(episode, id="", tools=None)) for episode in (one, other)]
    return align_placeholders(*texts) == texts[1]


def _joined(earlier: Episode, later: Episode) -> Episode:
    longer, shorter = (later, earlier) if len(later.steps) > len(earlier.steps) else (earlier, later)
    late = {name: getattr(shorter, name) for name in _HEAD if getattr(longer, name) is None}
    return replace(longer, id=earlier.id, tools=later.tools or earlier.tools, extra=earlier.extra | later.extra, **late)
