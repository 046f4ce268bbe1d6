"""What the real environment holds, in the layout of a world's state, as far as its read tools show it.

The world's belief is only a proposal, and real replies correct it. A value then counts as **seen** if the world gives
the real reply to some read, and would give another if the value were different. A collection's size is seen if one
more record would change such a reply. Everything else is **unseen**, and no verdict may rest on it.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Final, NamedTuple

from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.compare import Difference
from simlayer.core.environment import Environment
from simlayer.core.errors import SimlayerError
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.records import Action, Observation
from simlayer.core.state import ABSENT, FrozenDict, KeyPath, freeze, get_in, leaves, set_in
from simlayer.domains.engine import NOTES
from simlayer.runtime.world import World
from simlayer.tasks.changes import between, counters
from simlayer.testing.confirm.reads import Reads
from simlayer.world import chain, transitions
from simlayer.world.sim_state import EpisodeConfig, SimState

MOST_READS: Final = 200  # in one survey

ANOTHER: Final = "<another>"  # the last key in the path of a record that a collection may also hold

_MOST_UNSEEN = 50  # after that the search for reads is given up
_KNOWLEDGE = ("deleted_", "listed_")  # begin the keys under which a learned world notes what it knows of a table


class _Doubt(NamedTuple):
    """A way in which the real environment might differ from the state: `value` might be at `path`."""

    path: KeyPath
    value: Json


def difference(world: World, call: Action, real: Observation, simulated: Observation) -> Difference | None:
    """The one comparison, except that order does not count and that a record must have the same id on both sides."""
    matcher = world.matcher({}).ignoring_order()
    if (found := matcher.compare(call, real, simulated).difference) is not None:
        return found
    return None if matcher.translate_data(real.text) == real.text else Difference("an id", "one", "another")


class Survey:
    """One look at the real environment, which must not change meanwhile.

    Attributes:
        state: The belief, as the real replies have corrected it.
        unseen: The places in `state` that no real reply bears out.
        made: Each read with its real reply, by the call's key.
    """

    def __init__(
        self, world: World, config: EpisodeConfig, real: Environment, reads: Reads, belief: FrozenDict
    ) -> None:
        self._world, self._real, self._reads = world, real, reads
        self._config = replace(config, faults=None, origin="surveyed")  # no recording holds for such an origin
        self._belief = world.with_defaults(belief)
        self.state: JsonObject = self._belief
        self.unseen: list[KeyPath] = []
        self.made: dict[str, tuple[Action, Observation]] = {}
        self._agreed: dict[str, tuple[Action, str]] = {}  # reads that the world gets right, with its own text
        self._shown: set[tuple[str, KeyPath]] = set()  # by the key of a read: records, and fields of any record

    def read(self, call: Action) -> Observation:
        """The real reply. Each call is made once."""
        if call.key not in self.made:
            self.made[call.key] = call, self._real.step(call.tool, call.arguments, server=call.server)
        return self.made[call.key][1]

    def agrees(self, call: Action, state: JsonObject | None = None) -> bool:
        """Whether the world gives the real reply to a read, in the survey's state or another."""
        real, reply = self.read(call), self._predict(self.state if state is None else state, call)
        return reply is not None and difference(self._world, call, real, reply) is None

    def complete(self, earlier: JsonObject, first: Sequence[KeyPath]) -> None:
        """Make the reads that show all of the state, `first` these places, and what it has lost since `earlier`."""
        while not self._search(earlier, first):
            pass

    def _search(self, earlier: JsonObject, first: Sequence[KeyPath]) -> bool:
        """False if a new reply contradicted the state, so that the search must begin again."""
        self._correct(earlier)
        doubts = list(self._doubts(earlier))
        doubts.sort(key=lambda doubt: not any(doubt.path[: len(path)] == path for path in first))
        self.unseen = []
        for doubt in doubts:
            is_searching = len(self.unseen) < _MOST_UNSEEN
            if is_searching and self._is_settled(doubt):
                continue
            if (call := self._read_for(doubt) if is_searching else None) is None:
                self.unseen.append(doubt.path)
            elif not self._note(call):
                return False
        return True

    def _correct(self, earlier: JsonObject) -> None:
        for call, reply in list(self.made.values()):
            if not self.agrees(call):
                proposals = self._proposals(earlier, call, reply)
                before, self.state = self.state, next((p for p in proposals if self.agrees(call, p)), self.state)
                self._read_dropped_records(before)
        self._agreed, self._shown = {}, set()
        for call, _ in self.made.values():
            self._note(call)

    def _proposals(self, earlier: JsonObject, call: Action, reply: Observation) -> Iterator[JsonObject]:
        """States in which the world might give this real reply, the nearest to the present one first."""
        state, predicted = self.state, self._text(self.state, call)
        yield self._taken_in(state, call, reply)
        # A write may have had no effect.
        for changed in dict.fromkeys(tuple(change.at[:2]) for change in between(earlier, state)):
            yield set_in(state, changed, get_in(earlier, changed))
        # Taking in a reply only adds. So drop the records that the world would show in it, and take it in anew.
        without = state
        for path in reversed(self._records(state)):
            if self._text(set_in(state, path, ABSENT), call) != predicted:
                without = set_in(without, path, ABSENT)
        yield self._taken_in(without, call, reply)
        yield _with_records_of(jsontext.parsed(reply.text), without, state)

    def _read_dropped_records(self, before: JsonObject) -> None:
        """One may only have left a filtered list, or have fields that a list does not show."""
        for path in self._records(before):
            if isinstance(path[1], str) and get_in(self.state, path) != (record := get_in(before, path)):
                without = set_in(before, path, ABSENT)
                own = (call for call in self._reads.of_record(path[1], record) if _names_a_key(call, {path[1]: 0}))
                call = next((call for call in own if self._text(before, call) != self._text(without, call)), None)
                if call is not None and self._may_make(call):
                    self.state = self._taken_in(self.state, call, self.read(call))

    def _note(self, call: Action) -> bool:
        if agrees := self.agrees(call):
            self._agreed[call.key] = call, self._text(self.state, call) or ""
        return agrees

    def _is_settled(self, doubt: _Doubt) -> bool:
        """Whether a read that was made rules it out. One that shows a record shows it with the fields of the others."""
        path, other = doubt.path, _with(self.state, doubt)
        parts = (path[:2], (path[0], ANOTHER, *path[2:])) if len(path) > 2 and path[-1] != ANOTHER else ()
        if parts and any(all((key, part) in self._shown for part in parts) for key in self._agreed):
            return True
        for key, (call, text) in reversed(self._agreed.items()):
            is_about_one = path[-1] == ANOTHER and _names_a_key(call, get_in(self.state, path[:-1]))
            if not is_about_one and self._text(other, call) != text:
                self._shown.update((key, part) for part in parts)
                return True
        return False

    def _read_for(self, doubt: _Doubt) -> Action | None:
        path, other = doubt.path, _with(self.state, doubt)
        if path[-1] == ANOTHER:
            calls: Iterable[Action] = self._reads.of_collection(doubt.value)
            calls = (call for call in calls if not _names_a_key(call, get_in(self.state, path[:-1])))
        else:
            calls = self._reads.of_record(path[:2][-1], get_in(self.state, path[:2], None) or doubt.value)
        return next((c for c in calls if self._may_make(c) and self._text(other, c) != self._text(self.state, c)), None)

    def _may_make(self, call: Action) -> bool:
        return call.key not in self.made and len(self.made) < MOST_READS

    def _doubts(self, earlier: JsonObject) -> Iterator[_Doubt]:
        """A further record is taken to be like the newest, so that it sorts where a new one would."""
        for name, part in self._parts(self.state):
            was = earlier.get(name, part)
            if isinstance(part, list):
                yield _Doubt((name, ANOTHER), [{}, *(was if isinstance(was, list) else ()), *part][-1])
            elif isinstance(part, dict) and isinstance(was, dict):
                records, begins_empty = [*was.values(), *part.values()], self._world.spec.defaults.get(name) == {}
                # Else it is one record, such as the settings, and no collection.
                if begins_empty or part.keys() != was.keys() or all(isinstance(each, dict | list) for each in records):
                    yield _Doubt((name, ANOTHER), [{}, *records][-1])
            yield from (_Doubt(path, _another(value)) for path, value in leaves(part, (name,)))
            for other in (earlier, self._belief):
                yield from _lost(other.get(name), part, (name,))

    def _parts(self, state: JsonObject) -> Iterator[tuple[str, Json]]:
        """The state, less what the world keeps for itself."""
        own = {NOTES, *counters(self._world), *(prefix + name for prefix in _KNOWLEDGE for name in state)}
        return ((name, part) for name, part in state.items() if name not in own)

    def _records(self, state: JsonObject) -> list[KeyPath]:
        collections = ((name, part) for name, part in self._parts(state) if isinstance(part, dict | list))
        return [
            (name, key) for name, part in collections for key in (part if isinstance(part, dict) else range(len(part)))
        ]

    def _taken_in(self, state: JsonObject, call: Action, reply: Observation) -> JsonObject:
        after = transitions.observe(self._world, self._config, SimState(freeze(state)), call, reply)
        return self._world.with_defaults(after.state)

    def _predict(self, state: JsonObject, call: Action) -> Observation | None:
        """By the rules or the code alone: the step is dropped if it asks a language model."""
        with suppress(SimlayerError):
            try:
                next(chain.answer(self._world, self._config, SimState(freeze(state)), call))
            except StopIteration as done:
                reply: Observation = done.value[0]
                return reply
        return None

    def _text(self, state: JsonObject, call: Action) -> str | None:
        return None if (reply := self._predict(state, call)) is None else reply.text


def _with_records_of(reply: Json, state: JsonObject, example: JsonObject) -> JsonObject:
    """For rules that take in nothing: `state` with each object of the reply that has the fields of a record."""
    objects = {path[:end]: get_in(reply, path[:end]) for path, _ in leaves(reply) for end in range(len(path))}
    for name, part in example.items():
        items = part.items() if isinstance(part, dict) else enumerate(part) if isinstance(part, list) else ()
        key, record = next(iter(items), (None, None))
        if not isinstance(record, dict):
            continue
        alike = [each for each in objects.values() if isinstance(each, dict) and each.keys() == record.keys()]
        if isinstance(part, list):
            state = set_in(state, [name], [*state[name], *alike])
        elif field := next((field for field, value in record.items() if str(value) == key), None):
            state = set_in(state, [name], {**state[name], **{str(each[field]): each for each in alike}})
    return state


def _lost(was: Json, now: Json, path: KeyPath) -> Iterator[_Doubt]:
    """What is gone may still be there."""
    if was is now:
        return
    if isinstance(was, dict) and isinstance(now, dict):
        for key, value in was.items():
            yield from _lost(value, now[key], (*path, key)) if key in now else [_Doubt((*path, key), value)]
    elif isinstance(was, list) and isinstance(now, list) and len(now) < len(was):
        yield _Doubt(path, was)


def _with(state: JsonObject, doubt: _Doubt) -> JsonObject:
    path, value = doubt
    if path[-1] == ANOTHER and isinstance(items := get_in(state, path[:-1]), list):
        path, value = path[:-1], [*items, value]
    changed: JsonObject = set_in(state, path, value)
    return changed


def _another(value: Json) -> Json:
    if isinstance(value, bool):
        return not value
    return value + 1 if isinstance(value, int | float) else f"{value or ''}~"


def _names_a_key(call: Action, collection: Json) -> bool:
    """A search for one record's name would show a copy of it, and yet no other record."""
    return isinstance(collection, dict) and any(str(v) in collection for _, v in leaves(call.arguments))
