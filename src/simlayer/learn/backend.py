"""Working out whether episodes ran on one back end that was never reset, and if so in which order.

The back end is taken to be reset between episodes unless they show otherwise. There are three signs:

- For: an episode sees what another one wrote.
- Against: episodes change a reply, and others find it as it was.
- For, if nothing is against: new records' ids count on from one episode to the next. This is the weakest, since a
  reset may leave a sequence running.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace

from simlayer.core.compare import MatchRules
from simlayer.core.compare.rules import leaves, reply_data
from simlayer.core.compare.times import to_seconds
from simlayer.core.jsontext import Json
from simlayer.core.records import RECORDED_AT, Episode, Step
from simlayer.learn.ordering import Before, find_order, in_pairs, merge_files
from simlayer.runtime.world import World
from simlayer.world.dependence import is_key_name
from simlayer.world.folder import Contents
from simlayer.world.spec import Backend

_WORD = re.compile(r"\w+(?:[-.@]\w+)*")
_NUMBERED = re.compile(r"(\D*)(\d{1,12})")
_LONGEST = 50_000  # characters of one text that are read
_MOST = 0.8  # the share of cases that counts as "nearly all"
_WITNESSES = 0.1  # the share of writing episodes whose text another must have seen, to rule out chance
_DISTINCT_WRITE = 3  # new words in a write's arguments, from which a reply that has them all is no coincidence
_LARGEST_STEP = 20  # between two ids of a counter, which other writers and other kinds of record may share
_STEADY_RISE = 5  # ids; fewer often rise by chance
_UNNAMED_IDS = 8  # bare numbers with no name to go by; fewer may be prices or counts

Place = tuple[str, str, str]  # a tool, a field of its reply, and the word before a value
Words = frozenset[str]


class Sharing(NamedTuple):
    """What shows that a back end is shared, in words, and the episodes in the order in which they ran."""

    evidence: str | None  # `None` if nothing does
    episodes: list[Episode]


class _Trace:
    """What one episode wrote and saw, as words."""

    def __init__(self, episode: Episode, rules: MatchRules, given: Words) -> None:
        self.writes: list[Words] = []  # what each write sent that no reply had shown
        self.written: set[str] = set()  # those, and what the writes' replies added
        self.found: set[Words] = set()  # what each read showed that the episode had not written
        self.ids: list[tuple[Place, str | None]] = []  # that writes replied with; `None` for one that was not new
        self.random_ids: set[str] = set()
        self.calls: Counter[str] = Counter()  # of each tool that writes
        self.untouched: dict[str, Words] = {}  # the reply to each read that came before any write
        self.changed: set[str] = set()  # those of these reads that had another reply after a write
        self.time = 0.0  # the latest that a write's reply is the first to show
        self.mentioned: set[str] = set()
        self._rules, self._given, self._shown, self._latest_read = rules, given, set[str](), 0.0
        for step in episode.steps:
            if step.is_truth and not step.reply.failed:
                self._read(step)

    def _read(self, step: Step) -> None:
        tool, rules = step.action.tool_id, self._rules
        generated = rules.find_all(tool, step.observation)
        volatile = _words_of([found.value for found in generated if found.kind != "id"])
        reply = reply_data(step.observation)
        shown, sent = _words_of(reply) - volatile, _words_of(_values(step.arguments))
        time = rules.latest_time(tool, step.observation) or 0
        if tool in rules.writers:
            self.time = max(self.time, time if time > self._latest_read else 0)
            self.calls[tool] += 1
            self.writes.append(sent - self._shown - self._given)
            self.written |= (sent | shown) - self._shown - self._given
            random = {found.value for found in generated if found.kind == "id"}
            self.random_ids |= random
            for field, before, word in _placed_words(reply):
                if word in random or (_NUMBERED.fullmatch(word) and word not in volatile):
                    # A small number may have been seen before as something else.
                    is_old = word in sent or (len(word) > 3 and (word in self.mentioned or word in self._given))
                    self.ids.append(((tool, field, before), None if is_old else word))
        else:
            self._latest_read = max(self._latest_read, time)
            self.found.add(shown - self.written)
            if not self.writes:
                self.untouched.setdefault(step.action.key, shown)
            elif self.untouched.get(step.action.key, shown) != shown:
                self.changed.add(step.action.key)
        self._shown |= shown - sent
        self.mentioned |= shown | sent


class _Clues(NamedTuple):
    """What shows the order of some episodes, by their positions."""

    traces: list[_Trace]
    times: dict[int, float]  # by the environment's clock
    first_ids: dict[int, int]  # from a counter that runs through the episodes
    by_id: list[Before]  # an episode, and one that saw a random id that it made
    by_text: set[Before]  # the same for a text, which may be chance


def _find_clues(episodes: Sequence[Episode], state: Json, rules: MatchRules) -> _Clues:
    given = _words_of(state)
    traces = [_Trace(episode, rules, given) for episode in episodes]
    made = _new_ids(traces)
    counter = max((ids for place, ids in made.items() if _counts_on(place, ids, traces)), key=len, default={})
    random = [ids for ids in made.values() if all(word in traces[at].random_ids for word, at in ids.items())]
    times = Counter(trace.time for trace in traces)  # one that several episodes show may be an old record's
    return _Clues(
        traces,
        {at: trace.time for at, trace in enumerate(traces) if trace.time and times[trace.time] == 1},
        {at: _number(word) for word, at in reversed(counter.items())},
        list(_ids_seen_elsewhere(random, traces)),
        {*_changed_openings(traces), *_writes_seen_elsewhere(traces)},
    )


def oldest_first(contents: Contents, files: Sequence[Sequence[int]]) -> list[int]:
    """The positions of the recordings in the order in which they ran. `files` has those that came from each file."""
    episodes = contents.recordings
    clues = _find_clues(episodes, contents.state, _inferring(contents).match_rules)
    stamps = {at: time for at, each in enumerate(episodes) if (time := to_seconds(str(each.extra.get(RECORDED_AT))))}
    return merge_files(files, [stamps, clues.times, clues.first_ids], {*clues.by_id, *clues.by_text})


def _inferring(contents: Contents) -> World:
    """With all generated values inferred, whatever the spec says."""
    return World(replace(contents, spec=replace(contents.spec, generated=None)))


def find_sharing(episodes: Sequence[Episode], state: Json, rules: MatchRules, is_shared: bool = False) -> Sharing:
    """Episodes with a state of their own, and simulated ones, take no part and come last in the order.

    Args:
        state: What the first episode, or else each one, starts from.
        rules: They know which tools write and which values are generated.
        is_shared: The user has said so. The episodes are then put in order whatever they show.
    """
    real = [episode for episode in episodes if episode.state is None and any(s.is_truth for s in episode.steps)]
    if len(real) < 2:
        return Sharing(None, list(episodes))
    clues = _find_clues(real, state, rules)
    order = find_order(len(real), {*in_pairs(clues.times), *in_pairs(clues.first_ids), *clues.by_id}, clues.by_text)
    evidence = _weigh(clues.traces, order, clues.by_id, clues.by_text)
    if evidence is None and clues.first_ids and not _count_restored(clues.traces):
        evidence = "new ids count on from one episode to the next"
    if evidence is None and not is_shared:
        return Sharing(None, list(episodes))
    others = {id(episode) for episode in episodes} - set(map(id, real))
    return Sharing(evidence, [*(real[at] for at in order), *(e for e in episodes if id(e) in others)])


def _weigh(traces: Sequence[_Trace], order: Sequence[int], by_id: list[Before], by_text: set[Before]) -> str | None:
    """In words, if enough episodes saw another's write. Each pair is a writer and one that saw its id or text."""
    rank = {at: place for place, at in enumerate(order)}
    forward = {(writer, seer) for writer, seer in by_text.union(by_id) if rank[writer] < rank[seer]}
    writers, seers = ({pair[side] for pair in forward} for side in (0, 1))
    # A record that was there all along is seen as often before a write that names it as after.
    against = 2 * len({writer for writer, _ in by_text.union(by_id) - forward})
    # Episodes that clean up after themselves look like resets, but no reset lets new random ids through.
    against += 0 if (is_proved := len(by_id) > 1) else _count_restored(traces)
    needed = 1 if is_proved else _WITNESSES * sum(bool(trace.writes) for trace in traces)
    if len(writers) > against and len(writers) >= needed:
        return f"{len(seers)} of {len(traces)} episodes saw what an earlier one wrote"
    return None


def _values(data: Json) -> list[str]:
    return [text for field, text in leaves(data) if field]


def _placed_words(data: Json) -> Iterator[tuple[str, str, str]]:
    """Each word after its field and the word before it."""
    for field, text in leaves(data):
        yield from ((field, before, word) for before, word in pairwise(["", *_WORD.findall(text[:_LONGEST])]))


def _words_of(data: Json) -> Words:
    """The words, and each two neighbours as one more. A long reply holds most single words by chance."""
    texts = [_WORD.findall(text[:_LONGEST]) for _, text in leaves(data)]
    return frozenset(word for words in texts for word in (*words, *map(" ".join, pairwise(words))))


def _number(word: str) -> int:
    return int(found[2]) if (found := _NUMBERED.fullmatch(word)) else 0


def _new_ids(traces: Sequence[_Trace]) -> dict[Place, dict[str, int]]:
    """For each place where a write nearly always shows an id that was never seen before: each id's episode."""
    seen: dict[Place, list[tuple[str | None, int]]] = defaultdict(list)
    for at, trace in enumerate(traces):
        for place, word in trace.ids:
            seen[place].append((word, at))
    made = {place: {word: at for word, at in entries if word} for place, entries in seen.items()}
    calls = sum((trace.calls for trace in traces), Counter[str]())
    # In a table, the word before a number is data, and so makes many places that a few replies have.
    return {place: ids for place, ids in made.items() if len(ids) >= max(_MOST * len(seen[place]), calls[place[0]] / 3)}


def _counts_on(place: Place, ids: Mapping[str, int], traces: Sequence[_Trace]) -> bool:
    """Whether these ids are one counter's, over several episodes."""
    prefixes = {found[1] if (found := _NUMBERED.fullmatch(word)) else None for word in ids}
    if len(prefixes) > 1 or None in prefixes or len(set(ids.values())) < 2:
        return False
    if prefixes == {""} and len(ids) < _UNNAMED_IDS and not is_key_name(place[2] or place[1]):
        return False
    by_time = sorted(ids, key=lambda word: traces[ids[word]].time)
    rises = [_number(b) - _number(a) for a, b in pairwise(by_time)]
    gaps = [b - a for a, b in pairwise(sorted(map(_number, ids)))]
    is_steady = len(ids) >= _STEADY_RISE and sum(0 < rise <= _LARGEST_STEP for rise in rises) >= _MOST * len(rises)
    return is_steady or (len(ids) > 2 and gaps.count(1) >= _MOST * len(gaps))


def _ids_seen_elsewhere(made: Iterable[Mapping[str, int]], traces: Sequence[_Trace]) -> Iterator[Before]:
    makers = {word: at for ids in made for word, at in ids.items()}
    for at, trace in enumerate(traces):
        yield from ((makers[word], at) for word in trace.mentioned & makers.keys() if makers[word] != at)


def _changed_openings(traces: Sequence[_Trace]) -> Iterator[Before]:
    """Where a read that came before any write shows more than it did in another episode, and others wrote that."""
    writers: dict[str, set[int]] = defaultdict(set)
    common: dict[str, Words] = {}
    for at, trace in enumerate(traces):
        for word in trace.written:
            writers[word].add(at)
        for call, shown in trace.untouched.items():
            common[call] = common.get(call, shown) & shown
    for at, trace in enumerate(traces):
        for call, shown in trace.untouched.items():
            added = [writers[word] - {at} for word in shown - common[call]]
            if 2 * sum(map(bool, added)) > len(added):
                yield from ((min(others), at) for others in added if len(others) == 1)


def _writes_seen_elsewhere(traces: Sequence[_Trace]) -> Iterator[Before]:
    """Where one reply shows all that a write of one other episode sent."""
    counts = Counter(write for trace in traces for write in set(trace.writes))
    frequency = Counter(word for write in counts for word in write)
    by_rarest: dict[str, list[tuple[Words, int]]] = defaultdict(list)
    for at, trace in enumerate(traces):
        for write in trace.writes:
            if len(write) >= _DISTINCT_WRITE and counts[write] == 1:
                by_rarest[min(sorted(write), key=frequency.__getitem__)].append((write, at))
    for at, trace in enumerate(traces):
        for shown in trace.found:
            candidates = (entry for word in shown & by_rarest.keys() for entry in by_rarest[word])
            yield from ((writer, at) for write, writer in candidates if writer != at and write <= shown)


def _count_restored(traces: Sequence[_Trace]) -> int:
    """How many episodes found a reply just as another did, though both went on to change it."""
    openings = Counter((call, trace.untouched[call]) for trace in traces for call in trace.changed)
    return sum(any(openings[call, trace.untouched[call]] > 1 for call in trace.changed) for trace in traces)


def settle_backend(contents: Contents, stated: Backend | None) -> str | None:
    """Set `backend` in a world that has no rules yet, and order its recordings. Returns what shows it to be shared."""
    spec, world = contents.spec, _inferring(contents)
    if stated == "reset" or world.built_in is not None:
        return None
    found = find_sharing(contents.recordings, contents.state, world.match_rules, stated == "shared")
    spec.backend = stated or ("shared" if found.evidence else None)
    contents.recordings = found.episodes
    return found.evidence
