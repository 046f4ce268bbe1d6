"""Finding a table's key.

The key is the set of fields under which sightings agree with each other and by which calls name records. A candidate
with no such key, such as the envelope around a list, is no table.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import ABSENT, KeyPath, get_in
from simlayer.learn.generated import is_time
from simlayer.learn.records.model import EACH, HIDDEN, Call, Key, Outcome, Sighting, Site, Table, Timeline
from simlayer.learn.records.views import spread
from simlayer.learn.sources import fields_of, same, scalar_at
from simlayer.world.dependence import words

_MOST_SIGHTINGS = 1500
_MOST_PARTS = 6  # fields among which to look for a key of two
_NEARLY_ALL = 0.95


class CallsByValue:
    """The successful calls whose arguments hold each value."""

    def __init__(self, timelines: Sequence[Timeline]) -> None:
        self.calls: dict[Json, list[Call]] = defaultdict(list)
        self.values: dict[Call, set[Json]] = {}
        for call in (call for timeline in timelines for call in timeline.calls if not call.outcome.shape.failed):
            found = [
                item for _, value in fields_of(call.args) for item in (value if isinstance(value, list) else [value])
            ]
            self.values[call] = {value for value in found if type(value) in (str, int)}
            for value in self.values[call]:
                self.calls[value].append(call)


def usual_arguments(calls: Sequence[Call]) -> list[KeyPath]:
    """The paths at which nearly all these calls have a text or a whole number."""
    counts = Counter(path for call in calls for path, value in fields_of(call.args) if type(value) in (str, int))
    return [("args", *path) for path, count in counts.items() if count >= _NEARLY_ALL * len(calls)]


def hidden_name(argument: KeyPath) -> str:
    return HIDDEN + "_".join(map(str, argument[1:]))


class KeySearch:
    def __init__(self, table: Table, index: CallsByValue, keyed: dict[Outcome, list[KeyPath]]) -> None:
        """`keyed` has the paths of the records that were found so far."""
        self.table, self.index, self.keyed = table, index, keyed
        seen = [(sighting, site) for site in table.sites for sighting in site.sightings]
        seen.sort(key=lambda each: each[0].call.number if each[0].call else 0)
        self.seen = [(sighting, site, site.row(sighting)) for sighting, site in seen[:_MOST_SIGHTINGS]]
        self.rows = [row for _, _, row in self.seen] + [row.value for row in spread(table.given, _MOST_SIGHTINGS)]
        self.ranked: list[tuple[float, tuple[KeyPath, ...], tuple[KeyPath, ...]]] = []  # a score, fields and arguments
        first = self.rows[0]
        self.varying = {name for row in self.rows for name in row if not same(row[name], first.get(name))}
        self.varying -= {name for row in spread(self.rows, 20) for name in row if is_time(row[name])}
        texts = {name: {row[name] for row in self.rows if type(row.get(name)) is str} for name in self.varying}
        most = max(map(len, texts.values()), default=0)
        self.telling = {name for name in texts if 2 * len(texts[name]) > most}  # texts that few records share

    def choose(self) -> bool:
        """Returns whether the table has a key."""
        fields = self._fields()
        scopes = [] if self.table.given else self._scopes()
        named = sorted(fields, key=lambda path: -sum(scalar_at(row, path) in self.index.calls for row in self.rows))
        options: list[tuple[KeyPath, ...]] = [(path,) for path in fields]
        options += [] if self.table.given else combinations(sorted(named[:_MOST_PARTS], key=fields.index), 2)
        scored = [self._with_scope(option, scopes) for option in options]
        self.ranked = sorted((each for each in scored if each[0] > 0), key=lambda each: -each[0])
        return bool(self.ranked)

    def key_values(self) -> set[Json]:
        return {scalar_at(row, self.ranked[0][1][-1]) for row in self.rows} - {None}

    def choose_again(self) -> None:
        """Prefer an id of its own, which the server made up, to one that another table has too."""
        taken = self.ranked[0][1][-1]
        own = [
            each
            for each in self.ranked
            if taken not in each[1] and self._is_made_up(each[1]) and type(get_in(self.rows[0], each[1][0])) is str
        ]
        first = {scalar_at(row, taken): sighting.call for sighting, _, row in reversed(self.seen)}
        if own and all(call and value in self.index.values[call] for value, call in first.items() if value is not None):
            self.ranked = own

    def apply(self) -> None:
        _, parts, scope = self.ranked[0]
        for site in self.table.sites:
            site.bound = {hidden_name(argument): argument for argument in scope}
        self.table.columns += map(hidden_name, scope)
        self.table.key = (*((hidden_name(argument),) for argument in scope), *parts)

    def _fields(self) -> list[KeyPath]:
        """The fields that may be part of a key: texts and whole numbers, perhaps in a wrapper such as `{"S": ...}`."""
        own = [row.value for row in spread(self.table.given, 200)]
        own = own or [row for _, site, row in self.seen if site is self.table.sites[0]] or self.rows
        counts = Counter(
            path
            for row in own
            for path, value in fields_of(row, depth=2)
            if type(value) in (str, int) and value != "" and not is_time(value)
            if len(path) == 1 or (len(row[str(path[0])]) == 1 and not self.table.given)
        )
        fields = [path for path, count in counts.items() if count == len(own) and not self._is_position(path)]
        return [
            path
            for path in fields
            if type(get_in(own[0], path)) is str or path[0] in self.varying or _is_called_key(path)
        ]

    def _is_position(self, path: KeyPath) -> bool:
        """Whether a field only numbers the items of its list from 0."""
        numbers: dict[tuple[Call | None, Site], list[Json]] = defaultdict(list)
        for sighting, site, row in self.seen:
            if site.is_list and get_in(row, path) is not ABSENT:
                numbers[sighting.call, site].append(get_in(row, path))
        return bool(numbers) and all(found == list(range(len(found))) for found in numbers.values())

    def _scopes(self) -> list[KeyPath]:
        """The arguments that all calls that show these records have, and that are not simply one of their fields."""
        if all(self._is_inside_another(site) for site in self.table.sites):
            return []
        usual = [usual_arguments([s.call for s in site.sightings if s.call]) for site in self.table.sites]
        shared = [path for path in usual[0] if all(path in others for others in usual)] if usual else []
        return [path for path in shared if not shown_as(path, [(s, row) for s, _, row in self.seen])]

    def _is_inside_another(self, site: Site) -> bool:
        return any(site.path[: len(path)] == path != site.path for path in self.keyed[site.outcome])

    def _with_scope(
        self, parts: tuple[KeyPath, ...], scopes: Sequence[KeyPath]
    ) -> tuple[float, tuple[KeyPath, ...], tuple[KeyPath, ...]]:
        """An argument joins the key unless that explains less: a record is then not found under another parent."""
        scope: tuple[KeyPath, ...] = ()
        best, _ = self._score(parts, scope)
        for argument in scopes if best > float("-inf") else ():
            score, named = self._score(parts, (*scope, argument))
            if score > best or (score == best and named and not any(map(self._is_inside_another, self.table.sites))):
                best, scope = score, (*scope, argument)
        return best, parts, scope

    def _score(self, parts: tuple[KeyPath, ...], scope: tuple[KeyPath, ...]) -> tuple[float, int]:
        """How well these fields and arguments identify a record, and how many calls name one by them."""
        last: dict[tuple[Timeline, Key], tuple[JsonObject, Call | None, Site | None]] = {}
        first_seen: dict[tuple[Timeline | None, Key], int] = {}
        verdicts, is_looked_up, showing_another = [], False, set[Call]()
        for given in self.table.given:
            if (given.timeline, key := tuple(scalar_at(given.value, path) for path in parts)) in last:
                return float("-inf"), 0
            last[given.timeline, key], first_seen[None, key] = (given.value, None, None), -1
            if (
                not self.table.is_list
                and get_in(given.timeline.state, (*self.table.place, str(key[0]))) is not given.value
            ):
                return float("-inf"), 0
        for (timeline, call, _), site, row in self.seen:
            assert call is not None
            key = (*map(call.at, scope), *(get_in(row, path) for path in parts))
            if not all(type(part) in (str, int) for part in key):
                continue
            if earlier := last.get((timeline, key)):
                if earlier[1:] == (call, site) and site.path.count(EACH) == 1 and site.path[-1] == EACH:
                    return float("-inf"), 0
                verdicts.append(self._agreement(earlier[0], earlier[1], row, call, parts))
                if not (site.is_list or self._is_inside_another(site) or self.index.values[call].issuperset(key)):
                    showing_another.add(call)
            last[timeline, key] = row, call, site
            first_seen.setdefault((timeline, key), call.number)
            is_looked_up = is_looked_up or (not site.is_list and self.index.values[call] == set(key))
        # Where the arguments alone pick the one record that a call shows, its fields add nothing to the key.
        if scope and all(
            not site.is_list and self.index.values[s.call] <= set(s.call.key_at(scope))
            for s, site, _ in self.seen
            if s.call
        ):
            return float("-inf"), 0
        # A number may be another record's id by chance. Then the call shows a record that it does not name.
        named = len(set(self._naming_calls(first_seen, scope)) - showing_another)
        named *= named > len(first_seen) / 10 or bool(self.table.given)  # any text recurs now and then
        is_number = type(get_in(self.rows[0], parts[-1])) is int and not _is_called_key(parts[-1])
        if is_number and not self._is_told_apart(parts[-1]):
            return -1, 0
        if sum(verdict < 0 for verdict in verdicts) > len(verdicts) / 5 and not (is_looked_up or self.table.given):
            return -1, 0
        # What nothing names or lists is a record only if each reply has a new one, and else a number in an envelope.
        is_shown_once = len(last) > 0.9 * len(self.seen) or any(site.is_list or site.path for site in self.table.sites)
        is_made_up = is_shown_once and self._is_made_up(parts)
        if not (named or is_looked_up or self.table.given or is_made_up):
            return -1, 0
        # These only break ties, and each is worth less than one sighting.
        hints = 0.3 * _is_called_key(parts[0]) + 0.3 * is_made_up + 0.2 * is_looked_up + 0.1
        return sum(verdicts) + named + hints - (len(parts) - 1), named

    def _naming_calls(
        self, first_seen: dict[tuple[Timeline | None, Key], int], scope: Sequence[KeyPath]
    ) -> Iterator[Call]:
        for (timeline, key), number in first_seen.items():
            for call in min((self.index.calls.get(part, []) for part in key), key=len):
                if (
                    timeline in (None, call.timeline)
                    and call.number > number
                    and self.index.values[call].issuperset(key)
                ):
                    if call.key_at(scope) == key[: len(scope)]:
                        yield call

    def _agreement(
        self, earlier: JsonObject, since: Call | None, row: JsonObject, call: Call, parts: Sequence[KeyPath]
    ) -> float:
        """1 for two sightings that are alike, less if the record changed, and a loss if they show two records."""
        names = [name for name in row if name in self.varying and name in earlier and (name,) not in parts]
        differing = [name for name in names if not same(row[name], earlier[name])]
        if not differing:
            return 1

        key = {scalar_at(row, path) for path in parts}

        def was_given(value: Json) -> bool:
            calls = self.index.calls.get(value, ()) if type(value) in (str, int) else ()
            between = (other for other in calls[-50:] if (since.number if since else -1) < other.number <= call.number)
            # Any number is given now and then, so the call must also name the record.
            return any(type(value) is str or (value not in key and key <= self.index.values[o]) for o in between)

        telling = [name for name in names if name in self.telling]
        unexplained = [name for name in differing if not was_given(row[name])]
        is_other = (
            2 * len(set(telling).intersection(unexplained)) > len(telling) or 3 * len(unexplained) > len(names) + 1
        )
        return -2 if is_other or "id" in unexplained else 0.3

    def _is_told_apart(self, path: KeyPath) -> bool:
        """Whether a number does more than any count would: calls give it, lists have it once, or it goes up and up."""
        given = [
            sighting.call and get_in(row, path) in self.index.values[sighting.call]
            for sighting, site, row in self.seen
            if type(get_in(row, path)) is int
        ]
        if self.table.given:
            return not any(_is_called_key((column,)) for column in self.table.columns)
        if any(site.is_list for site in self.table.sites) or 3 * sum(map(bool, given)) > len(given):
            return True
        firsts = dict.fromkeys((sighting.timeline, scalar_at(row, path)) for sighting, _, row in self.seen)
        steps = [b[1] - a[1] for a, b in pairwise(firsts) if a[0] is b[0] and type(a[1]) is type(b[1]) is int]
        return 2 * steps.count(1) > max(len(steps), 4) or sum(step > 0 for step in steps) > max(4, 0.9 * len(steps))

    def _is_made_up(self, parts: Sequence[KeyPath]) -> bool:
        """Whether the values look like ids: one word with a digit in it."""
        values = [get_in(row, parts[0], 1) for row in spread(self.rows, 20)]
        return len(parts) == 1 and 2 * sum(
            re.fullmatch(r"[\w-]*\d[\w-]*", str(value)) is not None for value in values
        ) > len(values)


def _is_called_key(path: KeyPath) -> bool:
    return not {"id", "uid", "uuid", "key"}.isdisjoint(words(str(path[0])))


def shown_as(argument: KeyPath, rows: Sequence[tuple[Sighting, JsonObject]]) -> KeyPath | None:
    """The field that nearly always has the argument's value."""
    rows = spread(rows, 100)
    hits = Counter(
        path
        for sighting, row in rows
        for path, value in fields_of(row, depth=2)
        if sighting.call and same(value, sighting.call.at(argument)) and (len(path) == 1 or len(row[str(path[0])]) == 1)
    )
    return next((path for path, count in hits.most_common(1) if count >= _NEARLY_ALL * len(rows)), None)
