"""Fields that are better worked out than stored: a joined name, a count of children, a total over a list."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import ABSENT
from simlayer.learn.records.keys import is_time
from simlayer.learn.records.model import Site, Table
from simlayer.learn.records.sources import optional_source, same
from simlayer.learn.records.values import Case, Fitter, Value
from simlayer.learn.records.views import spread
from simlayer.rules.expression import Scope

_RELIABLE = 0.9  # the share of sightings that a simple expression must explain, or formulas are searched for
_MOST_SIGHTINGS = 60  # of one site


class Example(NamedTuple):
    scope: Scope
    row: JsonObject  # as the rules would have it
    shown: JsonObject


class ComputedFields:
    """Each is an expression over `row`."""

    def __init__(self, fitter: Fitter) -> None:
        self._fitter = fitter
        self._examples: dict[Site, list[Example]] = {}
        self._columns: dict[tuple[Table, str], Value | None] = {}

    def of(self, site: Site, name: str) -> Value | None:
        """`None` where the stored column is best."""
        if (column := site.columns.get(name)) is None:
            examples = self._examples_of(site)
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
