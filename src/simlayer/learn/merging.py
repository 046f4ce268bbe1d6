"""Adding episodes to a world's recordings, each once."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.errors import InputError
from simlayer.core.jsontext import Json, canonical, digest, dumps
from simlayer.core.placeholders import PLACEHOLDER, align_placeholders
from simlayer.core.records import Episode

_HEAD = ("task", "instruction", "state", "initial_observation")


class Merged(Struct):
    episodes: list[Episode]
    named: set[str] = set()  # the ids of the episodes that the sources hold
    added: int = 0
    continued: int = 0


def fingerprint(value: Json) -> str:
    """Equal for data that differs only in its placeholders, as two imports of one log may."""
    return digest(PLACEHOLDER.sub("REDACTED", dumps(value).decode()))


def merge_episodes(recordings: Sequence[Episode], sources: Sequence[tuple[str, Sequence[Episode]]]) -> Merged:
    """The recordings, then the episodes of each source that are not among them. A source is a file and its episodes.

    An episode is known if one with its id begins as it does; the longer of the two stays. Under another id it is known
    if all else is equal. Equal episodes within one source are separate runs, and all count.
    """
    merged = Merged(list(recordings))
    for source, episodes in sources:
        for episode in episodes:
            if episode.domain != (first := (merged.episodes or episodes)[0]).domain:
                raise InputError(
                    f"{source}: episode {episode.id!r} is of the domain {episode.domain}, but {first.id!r} is of "
                    f"{first.domain}; learn a world for each"
                )
        _add(merged, episodes)
    return merged


def _add(merged: Merged, episodes: Sequence[Episode]) -> None:
    known = merged.episodes
    by_id, by_calls = defaultdict(list), defaultdict(list)
    for index, episode in enumerate(known):
        by_id[_original_id(episode)].append(index)
        by_calls[_calls(episode)].append(index)
    matches: dict[int, int] = {}  # by the index in `episodes`, that in `known`
    taken: set[int] = set()
    for candidates, key, is_same in (
        (by_id, _original_id, _is_equal),
        (by_id, _original_id, _is_continued),
        (by_calls, _calls, _is_copy),
    ):
        for at, episode in enumerate(episodes):
            free = () if at in matches or not known else candidates.get(key(episode), ())
            if (match := next((i for i in free if i not in taken and is_same(known[i], episode)), None)) is not None:
                matches[at] = match
                taken.add(match)
    ids = {episode.id for episode in known}
    for at, episode in enumerate(episodes):
        if at in matches:
            earlier = known[matches[at]]
            merged.continued += len(episode.steps) > len(earlier.steps)
            known[matches[at]], name = _joined(earlier, episode), earlier.id
        else:
            name, copies = episode.id, 1
            while name in ids:  # ids need only be unique within a file
                name = f"{episode.id}~{(copies := copies + 1)}"
            ids.add(name)
            known.append(replace(episode, id=name))
            merged.added += 1
        merged.named.add(name)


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
    heads = ((getattr(one, name), getattr(other, name)) for name in _HEAD)
    return _alike(one.steps[:shared], other.steps[:shared]) and all(None in pair or _alike(*pair) for pair in heads)


def _is_equal(one: Episode, other: Episode) -> bool:
    return len(one.steps) == len(other.steps) and _is_continued(one, other)


def _is_copy(one: Episode, other: Episode) -> bool:
    """With no id in common, two placeholders of one key are taken for two secrets, and so for two runs."""
    texts = [canonical(replace(episode, id="", tools=None)) for episode in (one, other)]
    return align_placeholders(*texts) == texts[1]


def _joined(earlier: Episode, later: Episode) -> Episode:
    longer, shorter = (later, earlier) if len(later.steps) > len(earlier.steps) else (earlier, later)
    late = {name: getattr(shorter, name) for name in _HEAD if getattr(longer, name) is None}
    return replace(longer, id=earlier.id, tools=later.tools or earlier.tools, extra=earlier.extra | later.extra, **late)
