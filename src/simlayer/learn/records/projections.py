"""What a site shows of a row: its columns, and fields that are better worked out than stored.

Those are joined records and names, counts of children, and totals over a list.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import ABSENT, get_in
from simlayer.learn.generated import is_time
from simlayer.learn.records.model import EACH, WHOLE, Site, Table
from simlayer.learn.records.naming import variable_name
from simlayer.learn.records.proposals import is_hidden, visible
from simlayer.learn.records.values import Case, Fitter, Value, object_source
from simlayer.learn.records.views import spread
from simlayer.learn.sources import FAILED, names_source, optional_source, path_source, run, same, substituted
from simlayer.rules.expression import Scope
from simlayer.rules.styles import PYTHON_STYLES

_RELIABLE = 0.9  # the share of sightings that a simple expression must explain, or formulas are searched for
_DEEPEST_JOIN = 3
_MOST_SIGHTINGS = 60  # of one site


class Example(NamedTuple):
    scope: Scope
    row: JsonObject  # as the rules would have it
    shown: JsonObject


class Projections:
    """Each is an expression over `row`."""

    def __init__(self, fitter: Fitter) -> None:
        self._fitter = fitter
        self._examples: dict[Site, list[Example]] = {}
        self._columns: dict[tuple[Table, str], Value | None] = {}

    def of(self, site: Site) -> str:
        table, shape = site.table, site.outcome.shape
        if site.wrappers:
            groups = {name: f"pick(row, {names_source(own)})" if own else "{}" for name, own in site.wrappers.items()}
            return "{" + ", ".join(f"{name!r}: {source}" for name, source in groups.items()) + "}"
        fullest_first = sorted(site.sightings, key=lambda each: -len(each.value))
        names = list(dict.fromkeys(name for each in fullest_first for name in each.value))
        fields = {name: value for name in names if (value := self._joined(site, name) or self._computed(site, name))}
        for name, argument in site.on_request.items():
            fields[name] = Value([Case(optional_source("args", (argument,)), fields[name].source), Case(None, "")], [])
        if site.is_whole_reply:
            return fields[WHOLE].source if fields else path_source("row", (site.columns[WHOLE],))
        kept = [name for name in names if site.columns.get(name) == name and name not in fields]
        is_ordered = shape.style is not None and shape.style[0] in PYTHON_STYLES  # the text is compared, not the data
        is_whole = all(column in kept or column in fields or is_hidden(column, table) for column in table.columns)
        own = (
            visible("row", table)
            if is_whole and (table.given or not is_ordered)
            else f"pick(row, {names_source(kept)})"
        )
        if shape.layout is not None and shape.style is None:  # a layout takes the fields that it needs
            own = "row"
        if len(kept) == len(names):
            return own
        kept = [] if is_ordered else kept
        # A field that only some calls ask for keeps its place among the others.
        at = min(map(names.index, site.on_request), default=len(names))
        after = [name for name in names[at:] if name in kept]
        for name in (name for name in names if name not in fields and name not in kept):
            is_optional = site.columns[name] not in site.usual_columns
            source = (optional_source if is_optional else path_source)("row", (site.columns[name],))
            fields[name] = Value([Case(None, source)] + [Case(None, "")] * is_optional, [True])
        others = object_source({name: fields[name] for name in names if name in fields})
        if after:
            return f"{{**omit({own}, {names_source(after)}), {others[1:-1]}, **pick(row, {names_source(after)})}}"
        return f"{{**{own}, {others[1:]}" if kept else others

    def _joined(self, site: Site, name: str) -> Value | None:
        """The records of another table that a field shows, if a column of the one holds the key of the other."""
        paths = (*site.path, name), (*site.path, name, EACH)
        inner = next((other for other in site.outcome.sites if other.path in paths), None)
        if inner is None or len(site.path) > _DEEPEST_JOIN or not (examples := self._examples_with(site, name)):
            return None
        table, rows = inner.table, inner.table.rows_source()
        if inner.path[-1] == EACH:
            selections = [
                f"{rows}.where({column!r}, '==', {path_source('row', site.table.key[-1])})" for column in table.columns
            ]
            selections += [
                f"[{table.row_source({table.key[0]: 'x'})} for x in {path_source('row', (column,))}]"
                for column in site.table.columns
                if len(table.key) == 1
            ]
        else:
            selections = [
                table.row_source({table.key[0]: path_source("row", (column,))})
                for column in site.table.columns
                if len(table.key) == 1
            ]

        def keys(value: Json, is_shown: bool) -> Json:
            rows = value if isinstance(value, list) else [value]
            named = [
                {inner.columns.get(k): v for k, v in row.items()} if is_shown else row
                for row in rows
                if isinstance(row, dict)
            ]
            return [get_in(row, table.key[-1], None) for row in named] if value is not FAILED else FAILED

        wanted = [keys(shown.get(name), is_shown=True) for _, _, shown in examples]
        stored = [keys(row.get(site.columns.get(name, "")), is_shown=True) for _, row, _ in examples]
        best, hits = "", max(len(examples) / 2, sum(map(same, stored, wanted)))
        for source in selections if any(wanted) else ():
            found = [keys(run(source, scope | {"row": row}), is_shown=False) for scope, row, _ in examples]
            if (count := sum(map(same, found, wanted))) > hits:
                best, hits = source, count
        if not (best := best or self._refreshed(site, name, inner)):
            return None
        if inner.path[-1] != EACH:
            return Value([Case(None, substituted(self.of(inner), "row", best))], [True])
        variable = variable_name(f"one_{table.noun}", ())
        item = substituted(self.of(inner), "row", variable)
        return Value([Case(None, best if item == variable else f"[{item} for {variable} in {best}]")], [True])

    def _refreshed(self, site: Site, name: str, inner: Site) -> str:
        """The records of which a column holds copies, if replies show them as they are now and not as they were."""
        table, column = inner.table, site.columns.get(name)
        if column is None or len(table.key) > 1 or inner.path[-1] != EACH:
            return ""
        copies, by = path_source("row", (column,)), table.key_in("x")
        source = f"[{table.row_source(by)} if {table.has_source(by)} else x for x in {copies}]"
        projected = f"[{self.of(inner)} for row in {source}]"
        gain = sum(
            same(run(projected, scope | {"row": row}), shown.get(name)) - same(row.get(column), shown.get(name))
            for scope, row, shown in self._examples_of(site)
        )
        return source if gain > 0 else ""

    def _computed(self, site: Site, name: str) -> Value | None:
        """`None` where the stored column is best."""
        if (column := site.columns.get(name)) is None:
            examples = self._examples_with(site, name)
            scopes = [scope | {"row": row} for scope, row, _ in examples]
            wanted = [shown.get(name, ABSENT) for _, _, shown in examples]
            value = self._fitter.fit(scopes, wanted, name) if examples else Value([Case(None, "")], [])
            return self._fitter.search_further(scopes, wanted, name, value) if value.accuracy < _RELIABLE else value
        if (site.table, column) not in self._columns:
            self._columns[site.table, column] = self._column(site.table, column)
        return self._columns[site.table, column]

    def _column(self, table: Table, column: str) -> Value | None:
        sites = {site: name for site in table.sites for name, own in site.columns.items() if own == column}
        found: list[tuple[Scope, JsonObject, Json]] = [
            (scope, row, shown.get(name, ABSENT))
            for site, name in sites.items()
            if not site.embedded
            for scope, row, shown in self._examples_of(site)
        ]
        # A column that only a lesser view shows, such as a count in a list, is likely to follow from the fullest view.
        fullest = table.sites[0]
        is_extra = fullest not in sites and not table.given
        lesser = {own for site in sites for own in site.columns.values()}
        needed = next((own for own in fullest.usual_columns if own not in lesser), None) if is_extra else None
        found = [each for each in found if needed in each[1]] or found
        right = sum(same(stored := row.get(column, ABSENT), value) or is_time(stored) for _, row, value in found)
        if right == len(found):
            return None
        # A copy of another record says which that is.
        left_out = (
            set() if any(isinstance(value, dict | list) for _, _, value in found) and not is_extra else {column}
        ) | (lesser - set(fullest.columns.values()) - {path[0] for path in table.key} if is_extra else set())
        scopes = [
            {
                "args": {},
                "state": scope["state"],
                "before": scope["state"],
                "row": {k: v for k, v in row.items() if k not in left_out},
            }
            for scope, row, _ in found
        ]
        value = self._fitter.fit(scopes, [value for _, _, value in found], column)
        if value.accuracy <= right / len(found) + (0 if is_extra else (1 - right / len(found)) / 2) or not re.search(
            r"\brow\b", value.source
        ):
            return None
        is_partial = needed is not None and not table.complete
        cases = [Case(f"{needed!r} not in row", optional_source("row", (column,)))] * is_partial + value.cases
        return value._replace(cases=[Case(when, re.sub(r"\bbefore\.", "state.", source)) for when, source in cases])

    def _examples_with(self, site: Site, name: str) -> Sequence[Example]:
        return [each for each in self._examples_of(site) if name in each.shown or name not in site.on_request]

    def _examples_of(self, site: Site) -> Sequence[Example]:
        if site not in self._examples:
            self._examples[site] = []
            for sighting in spread(site.sightings, _MOST_SIGHTINGS):
                assert sighting.call is not None
                scope = {name: sighting.call.scope[name] for name in ("args", "state", "before", "now", "noise")}
                key = site.table.key_of(site.row(sighting))
                if row := site.table.row_in(scope["state"], key) or site.table.row_in(scope["before"], key):
                    self._examples[site].append(Example(scope, row, sighting.value))
        return self._examples[site]
