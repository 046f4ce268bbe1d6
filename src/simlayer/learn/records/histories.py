"""Which record each call names, and so each record's history: the calls that name it and the replies that show it."""

import re
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import ABSENT, KeyPath, get_in
from simlayer.learn.records.keys import shown_as, usual_arguments
from simlayer.learn.records.model import Call, Key, Outcome, Site, Table, Target, Timeline
from simlayer.learn.records.naming import variable_name
from simlayer.learn.sources import fields_of
from simlayer.world.dependence import words

UNSEEN = object()
_CERTAIN = 10.0  # more evidence than `_evidence` ever finds
_CERTAIN_KEY = 3  # the evidence for a key that most calls give, and that the same episode shows
_LEAST_KNOWN = 0.3  # the share of an argument's values that must be keys; not every record is ever shown


class Event(NamedTuple):
    """A call that names the record, if there is a `target`, and shows it, if there is a `row`."""

    call: Call
    target: Target | None
    row: JsonObject | None  # with `ABSENT` for the columns that the reply would show, and does not

    @property
    def inserts(self) -> bool:
        return self.target is not None and self.target is self.call.outcome.inserted

    @property
    def deletes(self) -> bool:
        return self.target is not None and self.target is self.call.outcome.deleted

    @property
    def may_write(self) -> bool:
        """Whether the call may change the record, before anything is known of what calls do."""
        outcome = self.call.outcome
        if self.target is None or outcome.read_only or self.target is outcome.inserted:
            return False
        return self.may_write_unseen or not (self.row is None or self.target.uses_all_of(self.call))

    @property
    def may_write_unseen(self) -> bool:
        outcome = self.call.outcome
        lists = isinstance(self.call.data, list) or any(site.is_list and not site.embedded for site in outcome.sites)
        return self.target is not None and self.row is None and not (lists and self.target.uses_all_of(self.call))


@dataclass(eq=False)
class History:
    table: Table
    timeline: Timeline
    key: Key
    given: JsonObject | None  # its row in the given state
    events: list[Event] = field(default_factory=list)

    @property
    def is_made(self) -> bool:
        """Whether a call made the record."""
        first = self.events[0]
        return first.inserts

    def events_before(self, call: Call) -> list[Event]:
        return self.events[: bisect_left(self.events, call.number, key=lambda event: event.call.number)]

    def events_from(self, call: Call) -> list[Event]:
        return self.events[bisect_left(self.events, call.number, key=lambda event: event.call.number) :]

    def next_seen(self, call: Call, column: str) -> Json:
        """The first value of a column that is shown from this call on, or `UNSEEN`."""
        return next((row[column] for _, _, row in self.events_from(call) if row and column in row), UNSEEN)

    def is_new_at(self, call: Call) -> bool:
        if not (earlier := self.events_before(call)):
            return self.given is None and not (len(self.events) > 1 and self._only_shares_a_value(*self.events[:2]))
        _, target, row = own = self.events_from(call)[0]
        if all(self._only_shares_a_value(event, own) for event in earlier):
            return self.given is None
        # A server may use an id again. The texts that the call gives are then unlike the former record's.
        last = next((event.row for event in reversed(earlier) if event.row), None)
        if target and row and last and not (target.is_named and tuple(target.by) == self.table.key):
            given = [value for _, value in fields_of(call.args) if isinstance(value, str) and value]
            texts = [column for column, value in row.items() if value in given and column in last]
            picking = [str(path[0]) for path in target.by]
            if any(row[c] != last[c] for c in texts) and all(row.get(c) != last.get(c) for c in picking):
                return True
        return self.is_gone_before(call)

    def _only_shares_a_value(self, earlier: Event, own: Event) -> bool:
        """Whether an earlier call seems to name the record only because a later one stores the same text."""
        if earlier.row is not None or not (earlier.target and own.target and own.row):
            return False
        columns = earlier.target.by.keys() - own.target.by.keys() - set(self.table.key)
        given = [value for _, value in fields_of(own.call.args)]
        return bool(columns) and all(own.row.get(str(path[0]), ABSENT) in given for path in columns)

    def is_gone_before(self, call: Call) -> bool:
        earlier = self.events_before(call)
        return bool(earlier) and earlier[-1].deletes

    def is_known_before(self, call: Call) -> bool:
        earlier = self.events_before(call)
        return self.given is not None or (bool(earlier) and self.is_made) or any(event.row for event in earlier)

    def is_seen_after(self, call: Call) -> bool:
        """Whether a later reply shows the record, before any call makes it again."""
        for event in (event for event in self.events_from(call) if event.call is not call):
            if event.inserts:
                return False
            if event.row is not None:
                return True
        return False


class Histories:
    """The history of every record that a call names or shows. Building it sets the targets of the outcomes."""

    def __init__(self, tables: Sequence[Table], timelines: Sequence[Timeline], outcomes: Sequence[Outcome]) -> None:
        self.records: dict[tuple[Table, Timeline, Key], History] = {}
        self.of_table: dict[Table, list[History]] = defaultdict(list)
        self.of_target: dict[Target, dict[Call, History]] = defaultdict(dict)
        self._given = {table: _given_rows(table) for table in tables}
        self._shown: dict[Call, list[tuple[Site, Key, JsonObject]]] = defaultdict(list)
        # For a key or another unique field: the key of the record with each value, on each timeline and on any.
        self._keys: dict[tuple[Table, tuple[KeyPath, ...]], dict[tuple[Timeline | None, Key], Key]] = {}
        self._tables_with: dict[Json, dict[Table, None]] = defaultdict(dict)
        self._episodes: dict[tuple[Table, Key], set[int]] = defaultdict(set)
        for table in tables:
            self._index(table)
        successes = [outcome for outcome in outcomes if not outcome.shape.failed]
        for outcome in successes:
            outcome.targets = [
                self._shown_target(site) for site in outcome.sites if not (site.is_list or site.embedded)
            ]
        self._usual_names = {
            (target.table, path) for outcome in successes for target in outcome.targets for path in target.by.values()
        }
        for outcome in successes:
            outcome.targets += self._unshown_targets(outcome)
            if outcome.item_of is not None:  # the other arguments are the whole call's business
                own = ("args", outcome.item_of) if outcome.item_results is None else ("reply",)
                outcome.targets = [t for t in outcome.targets if any(at[: len(own)] == own for at in t.by.values())]
            for target in outcome.targets:
                target.variable = variable_name(target.table.noun, [other.variable for other in outcome.targets])
        for call in (call for timeline in timelines for call in timeline.calls):
            for each in (*call.items, call):
                self._add_events(each)

    def key_named(self, target: Target, call: Call) -> Key | None:
        """The key of the record that a call's arguments or reply pick, whatever its outcome."""
        values = call.key_at(target.by.values())
        if not values or not all(type(value) in (str, int) for value in values):
            return None
        if tuple(target.by) == target.table.key:
            return values
        keys = self._keys[target.table, tuple(target.by)]
        return keys.get((call.timeline, values)) or keys.get((None, values))

    def named_by(self, target: Target, call: Call) -> History | None:
        return self.records.get((target.table, call.timeline, self.key_named(target, call) or ()))

    def add_target(self, outcome: Outcome, target: Target) -> None:
        for call in outcome.calls:
            if (history := self.named_by(target, call)) is not None:
                self.of_target[target][call] = history
                insort(history.events, Event(call, target, None), key=lambda event: event.call.number)

    def split_off_existing(self, target: Target, existing: Target) -> None:
        """Put the calls of an insert whose record was there already down to another target."""
        for call, history in list(self.of_target[target].items()):
            if not history.is_new_at(call):
                self.of_target[existing][call] = self.of_target[target].pop(call)
                at = len(history.events_before(call))
                history.events[at] = history.events[at]._replace(target=existing)

    def unique_columns(self) -> dict[Json, list[tuple[Table, str]]]:
        """For each value, the columns in which it picks one record."""
        found: dict[Json, dict[tuple[Table, str], None]] = defaultdict(dict)
        for (table, fields), keys in self._keys.items():
            for _, values in keys if len(fields) == len(fields[0]) == 1 else ():
                found[values[0]][table, str(fields[0][0])] = None
        return {value: list(columns) for value, columns in found.items()}

    def _index(self, table: Table) -> None:
        rows: list[tuple[Timeline | None, JsonObject]] = [(None, sighting.value) for sighting in table.given]
        for site in table.sites:
            for sighting in site.sightings:
                if sighting.call and (key := table.key_of(row := site.row(sighting))):
                    self._shown[sighting.call].append((site, key, dict.fromkeys(site.columns.values(), ABSENT) | row))
                    self._episodes[table, key].add(sighting.call.episode)
                    rows.append((sighting.timeline, row))
        for fields in dict.fromkeys([table.key, *(((column,),) for column in table.columns)]):
            keys: dict[tuple[Timeline | None, Key], Key] = {}
            clashes = 0
            for timeline, row in rows:
                values = tuple(get_in(row, path) for path in fields)
                if (key := table.key_of(row)) and all(type(value) in (str, int) for value in values):
                    clashes += keys.setdefault((timeline, values), key) != key
                    if clashes > len(rows) / 50:
                        break
            else:
                self._keys[table, fields] = keys
                for _, values in keys:
                    self._tables_with[values[-1]][table] = None

    def _shown_target(self, site: Site) -> Target:
        """The one record that a reply shows, by the arguments that pick it if there are any."""
        table = site.table
        rows = [(sighting, site.row(sighting)) for sighting in site.sightings]
        echoed = {shown_as(argument, rows): argument for argument in usual_arguments(site.outcome.calls)}
        echoed |= {(name,): argument for name, argument in site.bound.items()}
        for other, fields in self._keys:
            if other is table and all(path in echoed for path in fields):
                return Target(table, {path: echoed[path] for path in fields}, site)
        return Target(table, {}, site)

    def _unshown_targets(self, outcome: Outcome) -> list[Target]:
        """The records whose keys are among the arguments, or are all that the reply holds."""
        handles = usual_arguments(outcome.calls)
        if all(site.is_list for site in outcome.sites):
            data = outcome.calls[0].data
            found_in = [((), data), *fields_of(data)]
            # A number beside a list counts its items.
            handles += [
                ("reply", *path)
                for path, v in found_in
                if type(v) is str or (type(v) is int and not _counts_items(outcome, path))
            ]
        used = {list(target.by.values())[-1] for target in outcome.targets if tuple(target.by) == target.table.key}
        options: list[tuple[float, Target, KeyPath]] = []
        # A batch's result names the item's record. The arguments can only complete its key.
        for handle in (h for h in handles if h not in used and (outcome.item_results is None or h[0] == "reply")):
            values = [value for call in outcome.calls if type(value := call.at(handle)) in (str, int)]
            tables = {table: None for value in values for table in self._tables_with.get(value, ())}
            if handle[0] == "reply" and (filled := self._filled_table(outcome, values)):
                options.append((_CERTAIN, Target(filled, {filled.key[0]: handle}), handle))
            for (table, fields), keys in self._keys.items():
                if table in tables and (by := self._completed(outcome, fields, keys, handle, handles)):
                    target = Target(table, by)
                    options.append((self._evidence(outcome, target, handle), target, handle))
        found: list[Target] = []
        for evidence, target, handle in sorted(options, key=lambda option: -option[0]):
            others = [other for other in (*outcome.targets, *found) if other.table is target.table]
            # A call may name two records of a table, as a transfer does, but only by their keys.
            is_second = tuple(target.by) == target.table.key and not any(self._same(outcome, target, o) for o in others)
            # One text may be the key in two tables, as a product's is in a cart. Numbers are so by chance.
            is_text = handle[0] == "args" and not str(outcome.calls[0].at(handle)).isdigit()
            is_free = handle not in used or (is_second and not others and evidence > _CERTAIN_KEY and is_text)
            if evidence and is_free and (not others or is_second):
                used.add(handle)
                found.append(target)
        return found

    def _filled_table(self, outcome: Outcome, ids: Sequence[Json]) -> Table | None:
        """The given table whose columns the arguments fill, and for which these would be new keys.

        A record that is never read back leaves no other trace.
        """
        names = {name for call in outcome.calls for name in call.args}
        for table, rows in self._given.items():
            if rows and len(table.key) == 1 and 2 * len(names & set(table.columns)) > max(len(names), 2):
                keys = {key[0] for _, key in rows if key}
                forms = {re.sub(r"\d+", "9", repr(value)) for value in (*ids, next(iter(keys), None))}
                if len(forms) == 1 and table.key[0][0] not in names and keys.isdisjoint(ids):
                    return table
        return None

    def _same(self, outcome: Outcome, target: Target, other: Target) -> bool:
        same = sum(self.key_named(target, call) == self._key(other, call) for call in outcome.calls)
        return 2 * same > len(outcome.calls) or tuple(other.by) not in ((), other.table.key)

    def _completed(
        self,
        outcome: Outcome,
        fields: tuple[KeyPath, ...],
        keys: dict[tuple[Timeline | None, Key], Key],
        handle: KeyPath,
        handles: Sequence[KeyPath],
    ) -> dict[KeyPath, KeyPath] | None:
        """With `handle` as the last of the fields, the arguments that give the others."""
        by = {}
        for position, path in enumerate(fields[:-1]):
            known = {values[position] for _, values in keys}
            hits = {
                other: sum(type(value := call.at(other)) in (str, int) and value in known for call in outcome.calls)
                for other in handles
                if other != handle
            }
            if not any(hits.values()):
                return None
            by[path] = max(hits, key=lambda other: hits[other])
        return by | {fields[-1]: handle}

    def _evidence(self, outcome: Outcome, target: Target, handle: KeyPath) -> float:
        """How strongly the calls seem to name these records; 0 if they do not."""
        table, calls = target.table, outcome.calls
        keys = self._keys[table, tuple(target.by)]
        picked = [(call, key) for call in calls if (key := self.key_named(target, call))]
        if tuple(target.by) == table.key:
            picked = [(call, key) for call, key in picked if (call.timeline, key) in keys or (None, key) in keys]
        known = len(picked) / len(calls)
        nearby = sum(call.episode in self._episodes.get((table, key), ()) for call, key in picked) / len(calls)
        name = words(str(handle[-1]))
        is_usual_name = (table, handle) in self._usual_names or table.noun in name
        is_usual_name = is_usual_name or (
            name == words(str(list(target.by)[-1][0])) and table.noun in outcome.tool.lower()
        )
        is_number = re.fullmatch(r"\d{1,4}", str(calls[0].at(handle))) is not None or type(calls[0].at(handle)) is int
        # A small number is the key of something in most tables, so it takes more than being one.
        if is_number and not is_usual_name and (nearby < 0.5 or len({key for _, key in picked}) < 3):
            return 0
        if known < _LEAST_KNOWN and not (is_usual_name and known > _LEAST_KNOWN / 3 * (tuple(target.by) != table.key)):
            return 0
        # Of two tables that fit, a tool belongs with the one whose tools are named most like it.
        said = set(words(outcome.tool))
        alike = max(
            (len(said & (other := set(words(site.outcome.tool)))) / len(said | other or "?") for site in table.sites),
            default=0,
        )
        return (
            alike / 2
            + known
            + nearby
            + is_usual_name
            + (handle[0] == "args") / 10
            + 2 * (tuple(target.by) == table.key)
        )

    def _key(self, target: Target, call: Call) -> Key | None:
        if target.site is None:
            return self.key_named(target, call)
        return next((key for site, key, _ in self._shown[call] if site is target.site), None)

    def _add_events(self, call: Call) -> None:
        shown = {(site.table, key): row for site, key, row in reversed(self._shown[call])}
        for target in call.outcome.targets:
            if (key := self._key(target, call)) is not None:
                history = self.of_target[target][call] = self._history(target.table, call.timeline, key)
                history.events.append(Event(call, target, shown.pop((target.table, key), None)))
        for (table, key), row in reversed(shown.items()):
            self._history(table, call.timeline, key).events.append(Event(call, None, row))

    def _history(self, table: Table, timeline: Timeline, key: Key) -> History:
        if (table, timeline, key) not in self.records:
            given = self._given[table].get((id(timeline.state), key))
            self.records[table, timeline, key] = History(table, timeline, key, given)
            self.of_table[table].append(self.records[table, timeline, key])
        return self.records[table, timeline, key]


def _counts_items(outcome: Outcome, path: KeyPath) -> bool:
    counted = sum(get_in(call.data, path) == site.counts[call] for site in outcome.sites[:1] for call in outcome.calls)
    return 2 * counted > len(outcome.calls)


def _given_rows(table: Table) -> dict[tuple[int, Key | None], JsonObject]:
    return {(id(row.timeline.state), table.key_of(row.value)): row.value for row in table.given}
