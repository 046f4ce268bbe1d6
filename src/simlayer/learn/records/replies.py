"""An outcome's reply as an expression: records and lists of records from the tables, and values around them."""

import dataclasses
from collections.abc import Iterator, Sequence

from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import ABSENT, KeyPath, get_in
from simlayer.learn.records.batches import item_source
from simlayer.learn.records.coverage import Coverage
from simlayer.learn.records.effects import Effects
from simlayer.learn.records.model import EACH, Call, Outcome, Sighting, Site, Table, Target
from simlayer.learn.records.page_links import fit_page_links, is_page_links
from simlayer.learn.records.plain_reads import doubts, fit_plain_read
from simlayer.learn.records.queries import Listing, Query, fit_query
from simlayer.learn.records.references import PARENTS, with_parents
from simlayer.learn.records.values import Case, Value, object_source
from simlayer.learn.records.views import spread
from simlayer.learn.sources import fields_of, hole, path_source, run, same, substituted
from simlayer.rules.spec import ChangeSpec

_JOIN_GAIN = 0.08  # the share of a list's replies that a join must set right; less is put down to chance
_RELIABLE = 0.9  # the share of replies in which a stored column must be right, or something better is looked for


class Reply:
    """
    Attributes:
        source: The expression for the reply's data.
        sure_if: The tests that must hold for it to be more than likely.
        observe: Changes by which a real reply corrects a column that it shows alone.
    """

    def __init__(self, outcome: Outcome, effects: Effects, coverage: Coverage) -> None:
        self._coverage = coverage
        self._outcome, self._effects, self._fitter = outcome, effects, effects.fitter
        self._sites = {site.path: site for site in outcome.sites if not site.embedded}
        self._main = next((target for target in outcome.targets if target.is_given or target is outcome.inserted), None)
        self._hints = list(self._found_and_missing())
        self._listed: Query | None = None
        self.sure_if: list[str | None] = []
        self.observe: list[ChangeSpec] = []
        self.matching: list[str] = []  # the selections that it makes
        self.source = self._part((), outcome.calls).source

    def _found_and_missing(self) -> Iterator[str]:
        """A reply to a batch may say which of its items were there."""
        if (items := self._outcome.items) is not None:
            given = path_source("args", (str(items.item_of),))
            for target in (target for target in items.targets if target.is_named):
                exists = item_source(items, target.table.has_source(target.sources, "before"))
                for test in (exists, f"not ({exists})"):
                    yield from (f"[x for x in {given} if {test}]", f"len([x for x in {given} if {test}])")

    def _batch_rows(self, site: Site, calls: Sequence[Call]) -> str | None:
        """The record of each item of a batch, if those are what the site shows."""
        items, table = self._outcome.items, site.table
        if items and items.new_records and items.item_results == site.path[:-1]:
            return items.new_records.variable
        for target in (
            (target for target in items.targets if target.table is table and target.is_named) if items else ()
        ):
            assert items is not None
            root = "before" if target is items.deleted else "state"
            row, exists = (
                item_source(items, each(target.sources, root)) for each in (table.row_source, table.has_source)
            )
            source = f"[{row} for x in {path_source('args', (str(items.item_of),))} if {exists}]"
            shown: dict[Call | None, list[Json]] = {call: [] for call in calls}
            for sighting in site.sightings:
                shown[sighting.call].append(table.key_of(site.row(sighting)))
            found = {call: run(source, call.scope) for call in calls}
            right = sum(
                isinstance(found[call], list) and list(map(table.key_of, found[call])) == shown[call] for call in calls
            )
            if right >= _RELIABLE * len(calls):
                self.sure_if += (
                    [] if table.complete else [f"len({source}) == len({path_source('args', (str(items.item_of),))})"]
                )
                return source
        return None

    def _part(self, path: KeyPath, calls: Sequence[Call]) -> Value:
        values = [get_in(call.data, path) for call in calls]
        showing = [call for call, value in zip(calls, values, strict=True) if value is not ABSENT and value is not None]
        below = [site for at, site in self._sites.items() if at[: len(path)] == path]
        chosen = self._outcome.chosen
        if self._listed and is_page_links(path):
            scopes, total = [call.scope for call in calls], f"len({self.matching[-1]})"
            return fit_page_links(path, scopes, values, self._listed, total)
        if chosen and chosen.path == path and self._main:
            source = substituted(chosen.source, "row", self._after(self._main))
        elif site := self._sites.get(path):
            source = self._record(site)
        elif site := self._sites.get((*path, EACH)) or _wrapped_site(path, below):
            blanks = [value for value in values if value is ABSENT or value is None]
            if blanks and [] not in values:  # an empty list is left out, or is null
                source = self._records(site, calls)
                return Value([Case(f"not {source}", "" if blanks[0] is ABSENT else "null"), Case(None, source)], [True])
            source = self._records(site, showing)
        elif all(isinstance(get_in(call.data, path), dict) for call in showing) and (
            below or self._goes_by_field(path, showing)
        ):
            names = list(dict.fromkeys(name for call in showing for name in get_in(call.data, path)))
            # Lists come first, since other fields may count their items.
            in_turn = sorted(names, key=lambda name: not isinstance(get_in(showing[0].data, (*path, name)), list))
            in_turn.sort(key=lambda name: name == "headers")  # they too, wherever in the body the list is
            fields = {name: self._part((*path, name), showing) for name in in_turn}
            source = object_source({name: fields[name] for name in names})
        else:
            return self._plain(path, calls, values)
        if len(showing) == len(calls):
            return Value([Case(None, source)], [True])
        return self._fitter.fit_presence([call.scope for call in calls], values, source)

    def _goes_by_field(self, path: KeyPath, calls: Sequence[Call]) -> bool:
        """Whether an object with no record inside has fields that draw on the tables all the same."""
        chosen = self._outcome.chosen
        if self.matching or self._outcome.shown_lets or (chosen and chosen.path[: len(path)] == path != chosen.path):
            return True
        objects = [get_in(call.data, path) for call in calls]
        values = [value for each in objects for value in each.values()]
        is_fixed = not self._outcome.change and len(set(map(frozenset, objects))) == 1
        if is_fixed and len(path) < 2 and any(type(value) in (int, float) for value in values):
            return fit_plain_read(calls, objects, self._effects) is None  # totals, unless each is that of a group
        return len(path) < 2 and any(isinstance(value, list) for value in values)

    def _after(self, target: Target) -> str:
        """The record as the call leaves it, or if the call deletes it, as it was."""
        changes = [change for change in self._outcome.change if change.place.startswith(target.place)]
        if target is self._outcome.inserted:
            changes = [change for change in changes if change.when or change.value != hole(target.variable)]
        return target.place if changes and target is not self._outcome.deleted else target.variable

    def _plain(self, path: KeyPath, calls: Sequence[Call], values: Sequence[Json]) -> Value:
        """A part that shows no record. It may show a field of the one that the call names, or a column of a table."""
        for stamp in (each for each in self._effects.stamps if (each.outcome, each.path) == (self._outcome, path)):
            return Value([Case(None, stamp.place)], [True])
        scopes = [call.scope for call in calls]
        after = self._after(self._main) if self._main else None
        if self._main is not None and after is not None and after != self._main.variable:
            scopes = [scope | ({"row": row} if isinstance(row := run(after, scope), dict) else {}) for scope in scopes]
        name = str(path[-1]) if path else ""
        made_up = [let for let, at in self._outcome.shown_lets.items() if at == hole(path_source("reply", path))]
        value = self._fitter.fit(scopes, values, name, [*made_up, *self._hints])
        is_explained = value.accuracy == 1 and len(value.cases) == 1
        read = None if is_explained else fit_plain_read(calls, values, self._effects)
        if read is not None and read.accuracy >= value.accuracy:
            self.sure_if += read.sure_if
            self._hints += read.hints
            return Value([Case(None, read.source)], [True])
        if value.accuracy < _RELIABLE:
            value = self._fitter.search_further(scopes, values, name, value)
        return value._replace(
            cases=[
                Case(when and substituted(when, "row", after), substituted(source, "row", after))
                for when, source in value.cases
            ]
        )

    def _record(self, site: Site) -> str:
        target = next(target for target in self._outcome.targets if target.site is site)
        if target.is_given or target is self._outcome.inserted:
            row = self._after(target)
        else:
            row = self._referred_to(site) or f"{self._selected(self._query(site, self._outcome.calls), site.table)}[0]"
        if (column := _telling_column(site)) and target is not self._outcome.inserted and target.is_given:
            self.sure_if.append(f"{column!r} in {target.variable}")
        return substituted(self._effects.projections.of(site), "row", row)

    def _referred_to(self, site: Site) -> str | None:
        """The record whose key the named one holds, as a reply may show an order and beside it its customer."""
        if self._main is None or len(site.table.key) > 1:
            return None
        keys = [(each.call.scope, get_in(site.row(each), site.table.key[0])) for each in site.sightings if each.call]
        for column in self._main.table.columns:
            source = path_source(self._after(self._main), (column,))
            if sum(same(run(source, scope), key) for scope, key in keys) >= _RELIABLE * len(keys):
                return site.table.row_source({site.table.key[0]: source})
        return None

    def _records(self, site: Site, calls: Sequence[Call]) -> str:
        projection = self._effects.projections.of(site)
        if site.path[-1] != EACH:
            return f"[{self._wrapper(site, projection, calls)} for row in {self._queried(site, calls)}]"
        if column := self._own_list(site, calls):
            return column
        items = self._batch_rows(site, calls) or self._queried(site, calls)
        return items if projection == "row" else f"[{projection} for row in {items}]"

    def _wrapper(self, site: Site, projection: str, calls: Sequence[Call]) -> str:
        """An item that holds `row` under a name, beside fields that follow from it."""
        *path, _, name = site.path
        scopes, items = [], []
        for call in spread(calls, 60):
            rows = {site.table.key_of(row): row for row in site.table.rows(call.scope["state"])}
            for item in (get_in(call.data, path, None) or [])[:5]:
                shown = get_in(item, (name,))
                if isinstance(shown, dict) and (
                    row := rows.get(site.table.key_of(site.row(Sighting(call.timeline, call, shown))))
                ):
                    scopes.append(call.scope | {"row": row})
                    items.append(item)
        fields = {str(name): Value([Case(None, projection)], [True])}
        for other in dict.fromkeys(other for item in items for other in item if other != name):
            fields[other] = self._fitter.fit(scopes, [item.get(other, ABSENT) for item in items], other)
        return object_source(fields)

    def _queried(self, site: Site, calls: Sequence[Call]) -> str:
        table = site.table
        query, joined = self._query(site, calls), with_parents(table, self._effects.references)
        least = query.accuracy + _JOIN_GAIN
        if least <= 1 and joined and (better := self._query(site, calls, joined)).accuracy >= least:
            return f"[omit(x, {PARENTS!r}) for x in {self._selected(better, table, joined)}]"
        return self._selected(query, table)

    def _own_list(self, site: Site, calls: Sequence[Call]) -> str | None:
        """The column of the named record that holds just these records, as an issue holds its labels."""
        if self._main is None or self._main.table is site.table:
            return None
        after = self._after(self._main)
        filled = [call for call in calls if get_in(call.data, site.path[:-1])]
        for column in self._main.table.columns:
            source = path_source(after, (column,))
            if 2 * sum(same(run(source, call.scope), get_in(call.data, site.path[:-1])) for call in filled) > len(
                filled
            ):
                place = path_source(self._main.place, (column,))
                self.observe.append(ChangeSpec(set=place, value=hole(path_source("reply", site.path[:-1]))))
                return source
        return None

    def _query(self, site: Site, calls: Sequence[Call], joined: str | None = None) -> Query:
        table = site.table
        shown: dict[Call | None, list[JsonObject]] = {call: [] for call in calls}
        for sighting in site.sightings:
            shown[sighting.call].append(site.row(sighting))
        listings = []
        positions: dict[int, tuple[list[JsonObject], dict[Json, int]]] = {}  # by `id` of a version of the table
        for call in spread(calls, 240):
            if (version := id(get_in(call.scope["state"], table.place))) not in positions:
                rows = table.rows(call.scope["state"])
                positions[version] = rows, {table.key_of(row): at for at, row in enumerate(rows)}
            rows, by_key = positions[version]
            rows = run(joined, call.scope) if joined else rows
            listings.append(
                Listing(
                    call.args,
                    rows if isinstance(rows, list) else [],
                    [by_key.get(table.key_of(row)) for row in shown[call]],
                )
            )
        return fit_query(listings, self._outcome.input_schema)

    def _selected(self, query: Query, table: Table, joined: str | None = None) -> str:
        if self._outcome.change and query.accuracy == 1 and not query.filters:  # a write's arguments select nothing
            query = dataclasses.replace(query, understood=None)
        matching = query.matching(joined or table.rows_source())
        self.matching.append(matching)
        self._listed = query
        self._hints += [*query.extras(matching), f"len({table.source()})"]
        for size in _stated_sizes(self._outcome) if query.paging.size == "None" else ():
            self._hints += [pages := f"-(-len({matching}) // {size})", f"max(1, {pages})"]
        self.sure_if += [*doubts(query, matching, is_complete=True), self._coverage.knows_all(table, self._outcome)]
        return query.page(matching)


def _stated_sizes(outcome: Outcome) -> list[int]:
    """The numbers that all replies have beside their list. One may be the size of a page that no list filled."""
    numbers = [(path, value) for path, value in fields_of(outcome.calls[0].data) if type(value) is int and value > 1]
    return [value for path, value in numbers if all(get_in(call.data, path) == value for call in outcome.calls)]


def _telling_column(site: Site) -> str | None:
    """A column that the site always shows and another does not. A row that lacks it was only seen in part."""
    for column in site.usual_columns if not site.table.given else ():
        if any(column not in other.columns.values() for other in site.table.sites):
            return column
    return None


def _wrapped_site(path: KeyPath, sites: Sequence[Site]) -> Site | None:
    """The record inside each item of the list at `path`, as in `{"node": {...}, "score": 1}`."""
    inside = (site for site in sites if site.path[len(path) : -1] == (EACH,) and site.path[-1] != EACH)
    return max(inside, key=lambda site: len(site.columns), default=None)
