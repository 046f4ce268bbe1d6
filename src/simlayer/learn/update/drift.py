"""Finding the recorded replies that newer ones contradict, because the environment has changed between them.

A change shows as a clean break: the rules cannot explain both sides, and what held up to some episode never holds
again. The older replies are then outdated.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import permutations
from math import comb
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.jsontext import Json
from simlayer.core.phrasing import shortened
from simlayer.core.records import Episode, Step
from simlayer.core.state import leaves
from simlayer.learn.measuring import Firing, Tally
from simlayer.learn.update.new_fields import NewField
from simlayer.learn.update.wordings import Wording, are_near, reworded, wording
from simlayer.runtime.world import World
from simlayer.world.recordings import wrote

# The most that chance may explain a break: in one file, and where recordings were added to others.
_IN_ONE_FILE, _IN_SEVERAL = 0.0005, 0.01
_HELD = 0.9  # how often a rule must have been right on the other side of a break
_MOST_WORDINGS = 30  # of one tool's errors; more are free text
_DEEPEST = 4  # levels of a reply in which fields are compared

Place = tuple[str, int]  # an episode's id, and a step's index


class _Seen(NamedTuple):
    time: int  # the episode's position
    place: Place
    step: Step


class Drift(Struct):
    """A change in one tool, and the first episode that shows it."""

    tool: str
    change: str
    since: str
    outdated: int  # replies


class Findings(Struct):
    drifts: list[Drift] = []
    outdated: dict[Place, str | None] = {}  # with the text in today's words, if it is a reworded error
    new_fields: list[NewField] = []
    witnesses: set[Place] = set()  # the newest step that shows each change


def find_drift(world: World, counts: Tally, earlier: Tally | None, *, several: bool) -> Findings:
    """In the recordings of a learned `world`, by the `counts` of its rules and by those of the `earlier` world's.

    `several` says that the episodes came at several times: in several files, or added to a world.
    """
    return _Search(world, counts, _IN_SEVERAL if several else _IN_ONE_FILE).run(earlier)


class _Search:
    def __init__(self, world: World, counts: Tally, most_chance: float) -> None:
        self._world, self._counts, self._most_chance = world, counts, most_chance
        self._episodes = _oldest_first(world)
        built_in = world.built_in.tools if world.built_in else ()  # an engine's replies are not learned
        self._seen = {
            (episode.id, index): _Seen(time, (episode.id, index), step)
            for time, episode in enumerate(self._episodes)
            for index, step in enumerate(episode.steps)
            if step.is_truth and step.action.tool_id not in built_in
        }
        self._explained = {_place(f) for firings in counts.firings.values() for f in firings if f.right}
        self._argument_values = {str(v) for each in self._seen.values() for _, v in leaves(each.step.arguments)}
        self._found, self._breaks = Findings(), list[tuple[int, int]]()

    def run(self, earlier: Tally | None) -> Findings:
        by_tool: dict[str, list[_Seen]] = defaultdict(list)
        for each in self._seen.values():
            by_tool[each.step.action.tool_id].append(each)
        for steps in by_tool.values():
            self._compare_fields([each for each in steps if not each.step.reply.failed])
        for firings in self._counts.firings.values():
            self._compare_with_rule(firings)
        firings = [f for tally in (self._counts, earlier) if tally for each in tally.firings.values() for f in each]
        for steps in by_tool.values():
            self._compare_errors([each for each in steps if each.step.reply.failed], firings)
        if self._world.spec.backend != "shared":  # there only a call's last reply is replayed
            self._compare_repeats()
        return self._found

    def _compare_fields(self, steps: list[_Seen]) -> None:
        objects: dict[tuple[str, ...], list[tuple[_Seen, frozenset[str]]]] = defaultdict(list)
        for each in () if self._are_explained(steps) else steps:
            for path, fields in _objects(jsontext.parsed(each.step.observation)):
                objects[path].append((each, fields))
        for path, series in objects.items():
            if split := self._split(series):
                was, now = series[0][1], series[-1][1]
                names = sorted((was ^ now) - self._argument_values)  # the others are keys of data
                if changes := [f"the field {'.'.join([*path, n])!r} is {'gone' if n in was else 'new'}" for n in names]:
                    self._note(*split, "; ".join(changes))
                shown = [each.step for each in split[1]]
                self._found.new_fields += [NewField((*path, name), shown) for name in names if name in now]

    def _compare_with_rule(self, firings: list[Firing]) -> None:
        """The rule may have the old way or the new one. On a shared back end, early misses come of knowing little."""
        counted = (f for f in firings if _place(f) in self._seen and not f.excused)
        judged = sorted(((self._seen[_place(f)], f.right) for f in counted), key=lambda pair: pair[0].time)
        for series in [judged] if self._world.spec.backend == "shared" else [judged, judged[::-1]]:
            run = next((n for n, (_, right) in enumerate(reversed(series)) if right), 0)  # of misses, at the end
            misses = sum(not right for _, right in series)
            if not run or len(series) - misses < _HELD * (len(series) - run):
                continue
            held, missed = [each for each, _ in series[:-run]], [each for each, _ in series[-run:]]
            old, new = (held, missed) if series is judged else (missed[::-1], held[::-1])
            tries = _episodes_in(missed)
            is_rare = tries > 1 and comb(misses, tries) / comb(len(series), tries) <= self._most_chance
            are_errors = old[0].step.reply.failed and new[0].step.reply.failed  # those may only be reworded
            if is_rare and _are_comparable(old, new) and not are_errors:
                self._note(old, new, "it answers in another way")

    def _compare_repeats(self) -> None:
        """The same call after the same writes from the same start, which got one reply and then only another."""
        repeats: dict[Hashable, list[tuple[_Seen, Hashable]]] = defaultdict(list)
        for episode in self._episodes:
            past = jsontext.digest(episode.state)
            for index, step in enumerate(episode.steps):
                if (each := self._seen.get((episode.id, index))) is not None:
                    text = step.observation
                    for found in self._world.match_rules.find_all(step.action.tool_id, text):
                        text = text.replace(found.value, "")
                    repeats[past, step.action.key].append((each, text))
                if wrote(step, self._world.dependencies):
                    past = jsontext.digest([past, step.action.key])
        for series in repeats.values():
            split = self._split(series, 1 if self._most_chance == _IN_SEVERAL else None)
            if split and len(split[0]) > 1:
                self._note(*split, "a recorded call gets another reply")

    def _compare_errors(self, errors: list[_Seen], firings: list[Firing]) -> None:
        by_wording: dict[Wording, list[_Seen]] = defaultdict(list)
        for each in errors:
            by_wording[wording(each.step)].append(each)
        # The wording that a rule gave, with the one that was recorded in its place.
        mixed_up = {
            frozenset([wording(replace(f.step, observation=f.reply.text)), wording(f.step)])
            for f in firings
            if f.reply and f.reply.failed and f.step.reply.failed and not f.right
        }
        for (was, old), (now, new) in permutations(by_wording.items(), 2) if len(by_wording) <= _MOST_WORDINGS else ():
            if old[-1].time >= new[0].time or old[0].place in self._found.outdated:
                continue
            is_rare = _chance(old, new) <= self._most_chance
            at_a_break = any(old[-1].time < after and new[0].time > before for before, after in self._breaks)
            is_mixed_up = frozenset([was, now]) in mixed_up
            is_alike = are_near(was, now) and (is_mixed_up or not self._are_explained([*old, *new]))
            # Any one of these may be chance, or two errors that both hold.
            if (is_mixed_up or is_alike) and is_rare + at_a_break + is_mixed_up + is_alike >= 2:
                shown = [shortened(each[-1].step.observation, 120) for each in (old, new)]
                self._note(old, new, f"the error {shown[0]!r} is now {shown[1]!r}", is_reworded=True)

    def _split(
        self, series: Sequence[tuple[_Seen, Hashable]], most_chance: float | None = None
    ) -> tuple[list[_Seen], list[_Seen]] | None:
        """The old steps and the new ones, if all the former have one value and all the latter another."""
        old = [each for each, value in series if value == series[0][1]]
        new = [each for each, value in series if value == series[-1][1]]
        if len(old) + len(new) != len(series) or not _are_comparable(old, new) or self._are_explained([*old, *new]):
            return None
        return (old, new) if _chance(old, new) <= (most_chance or self._most_chance) else None

    def _are_explained(self, steps: list[_Seen]) -> bool:
        return all(each.place in self._explained for each in steps)

    def _note(self, old: list[_Seen], new: list[_Seen], change: str, *, is_reworded: bool = False) -> None:
        if fresh := [each for each in old if each.place not in self._found.outdated]:
            for each in fresh:
                self._found.outdated[each.place] = reworded(each.step, new[-1].step) if is_reworded else None
            self._found.drifts.append(Drift(new[0].step.action.tool_id, change, new[0].place[0], len(fresh)))
            self._found.witnesses.add(new[-1].place)
            self._breaks.append((old[-1].time, new[0].time))


def _oldest_first(world: World) -> list[Episode]:
    """In the order given, unless the times that the environment made up say otherwise."""
    episodes, latest = world.recordings.episodes, world.match_rules.latest_time
    times = [max((latest(s.action.tool_id, s.observation) or 0 for s in e.steps), default=0) for e in episodes]
    if world.spec.backend == "shared" or not all(times):
        return list(episodes)
    return [episodes[index] for index in sorted(range(len(episodes)), key=times.__getitem__)]


def _are_comparable(old: list[_Seen], new: list[_Seen]) -> bool:
    """One side is all before the other, and they differ by no argument that only one side gives."""
    forms = [{frozenset(each.step.arguments) for each in side} for side in (old, new)]
    return old[-1].time < new[0].time and bool(forms[0] & forms[1])


def _episodes_in(steps: list[_Seen]) -> int:
    return len({each.time for each in steps})


def _chance(old: list[_Seen], new: list[_Seen]) -> float:
    """That the two would be so sorted if nothing had changed. The steps of one episode count once."""
    return 1 / comb(_episodes_in(old) + _episodes_in(new), _episodes_in(new))


def _objects(value: Json, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], frozenset[str]]]:
    """The path and the fields of each object in a reply. A list stands for its first item."""
    if isinstance(value, list) and value:
        yield from _objects(value[0], path)
    elif isinstance(value, dict) and value and len(path) < _DEEPEST:
        yield path, frozenset(value)
        for key, item in value.items():
            yield from _objects(item, (*path, key))


def _place(firing: Firing) -> Place:
    return firing.episode, firing.number - 1
