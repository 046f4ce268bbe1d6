"""Tests that the records which a call names are like those that the tool's recorded calls named."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from simlayer.core.jsontext import JsonObject
from simlayer.core.state import KeyPath
from simlayer.learn.records.effects import Effects
from simlayer.learn.records.model import EACH, HIDDEN, Call, Outcome, Table, Target
from simlayer.learn.records.proposals import is_namesake
from simlayer.learn.records.queries.arguments import Argument, arguments_of
from simlayer.learn.records.views import spread
from simlayer.learn.sources import FAILED, all_of, literal, optional_source, path_source, run, same
from simlayer.world.dependence import removes

_ENOUGH_RECORDS = 5  # for a column and an argument to be equal by more than chance
_MOST_CALLS = 300


class _Named(NamedTuple):
    """The record that an argument names, or with `items`, the one that each item `x` of that list names."""

    table: Table
    row: str
    exists: str
    items: str | None = None

    def rows(self, call: Call) -> list[JsonObject]:
        source = f"[{self.row} for x in {self.items} if {self.exists}]" if self.items else f"[{self.row}]"
        return rows if isinstance(rows := run(source, call.scope), list) else []


class Familiar:
    """`outcomes` are those of one tool, and `targets` the records that its calls name."""

    def __init__(self, outcomes: Sequence[Outcome], targets: Sequence[Target], effects: Effects) -> None:
        self._outcomes, self._effects = outcomes, effects
        self._accepted = spread([c for o in outcomes if not o.shape.failed for c in o.calls], _MOST_CALLS)
        self._arguments = arguments_of([call.args for call in self._accepted], outcomes[0].input_schema)
        self._keys = {path[1:] for target in targets for path in target.by.values()}
        self._lists = [named for each in self._arguments if each.kind is list for named in self._named_by_items(each)]
        self.parents = [
            f"not ({named.exists}) or {test}"
            for target in targets
            if (test := all_of(self._same_parent(named := _named(target), target)))
        ]

    def is_parent(self, target: Target) -> bool:
        """Whether the arguments that name it also say where the records of another table belong."""
        others = (table for table in self._effects.related_tables(self._outcomes) if table is not target.table)
        return set(target.by.values()) <= {path for table in others for s in table.sites for path in s.bound.values()}

    def tests(self, outcome: Outcome) -> Iterator[str | None]:
        if outcome.shape.failed:
            return
        yield from self.parents
        for target in (target for target in outcome.targets if outcome.change and target.is_named):
            if target is not outcome.inserted and not target.is_optional:
                named = _named(target)
                tests = *self._tried_states(named), *self._tried_moves(named)
                yield from (f"{named.exists} and {test}" for test in tests)
        yield from self.removals(outcome).values()
        for named in self._lists:
            states = self._tried_states(named) if outcome.change else ()
            yield f"all({all_of([named.exists, *self._same_parent(named), *states])} for x in {named.items})"

    def removals(self, outcome: Outcome) -> dict[Target, str]:
        """For the record that it deletes or deactivates, a test that it is in use as the recorded ones were."""
        removed = [outcome.deleted] if outcome.deleted else []
        if not removed and outcome.change and removes(outcome.tool):
            removed = [t for t in outcome.targets if t.is_named and t is not outcome.inserted and not self.is_parent(t)]
        return {target: test for target in removed if not target.is_optional and (test := self._tried_use(target))}

    def _named_by_items(self, argument: Argument) -> list[_Named]:
        """The table that had a record for every item of a list, in each call that was accepted."""
        items, found = f"({argument.source} or [])", []
        for table in self._effects.related_tables(self._outcomes):
            bound: dict[KeyPath, str] = {
                (c,): path_source("args", at[1:]) for site in table.sites for c, at in site.bound.items()
            }
            if not table.key or not bound.keys() >= set(table.key[:-1]):
                continue
            by = {path: bound[path] for path in table.key[:-1]} | {table.key[-1]: "x"}
            named = _Named(table, table.row_source(by, "before"), table.has_source(by, "before"), items)
            if all(run(f"all({named.exists} for x in {items})", call.scope) is True for call in self._accepted):
                found.append(named)
        # Small numbers are keys in many tables, and least by chance in the smallest.
        return sorted(found, key=lambda named: len(named.table.known_keys))[:1]

    def _same_parent(self, named: _Named, target: Target | None = None) -> Iterator[str]:
        """A record was always named with its own parent, as a member is with its project. Another may be refused."""
        own = [path[1:] for path in target.by.values()] if target else []
        rows = [named.rows(call) for call in self._accepted]
        for argument in (each for each in self._arguments if each.kind in (str, int) and each.path not in own):
            given = [(row, v) for found, v in zip(rows, argument.values, strict=True) if v is not None for row in found]
            for column in named.table.columns:
                pairs = [(row[column], value) for row, value in given if column in row]
                if not pairs or not all(same(*pair) for pair in pairs):
                    continue
                is_parent = argument.path in self._keys or column.startswith(HIDDEN)
                is_varied = len(pairs) >= _ENOUGH_RECORDS and len({value for _, value in pairs}) > 1
                if is_varied or (is_parent and (argument.kind is str or is_namesake(column, argument.name))):
                    stored = optional_source(named.row, (column,))
                    yield argument.source + (f" in [null, {stored}]" if argument.is_optional else f" == {stored}")

    def _tried_states(self, named: _Named) -> Iterator[str]:
        """A write may be refused in a state in which it was never tried, as a comment on a closed ticket may be."""
        rows = [row for outcome in self._outcomes for call in outcome.calls for row in named.rows(call)]
        for column, states in self._effects.states_of(named.table).items():
            if rows and (untried := [state for state in states if all(row.get(column) != state for row in rows)]):
                yield f"{optional_source(named.row, (column,))} not in {literal(untried)}"

    def _tried_moves(self, named: _Named) -> Iterator[str]:
        """Leaving a state that no call left may be refused, or undo more, as reopening a closed ticket may."""
        rows = [named.rows(call) for call in self._accepted]
        for column, states in self._effects.states_of(named.table).items():
            for argument in (each for each in self._arguments if is_namesake(column, each.name)):
                calls = zip(rows, argument.values, strict=True)
                left = [row.get(column) for found, new in calls for row in found if new not in (None, row.get(column))]
                if final := [state for state in states if state not in left]:
                    stored = optional_source(named.row, (column,))
                    yield f"({stored} not in {literal(final)} or {argument.source} in [null, {stored}])"

    def _tried_use(self, target: Target) -> str | None:
        """A record that others refer to is often refused deletion, or only deactivated. Both cases must be recorded."""
        named = _named(target)
        uses = [
            f"{child.rows_source('before')}.where({column!r}, '==', {path_source(named.row, path)})"
            for child, column, path in self._references_to(target.table)
        ]
        if not uses:
            return None
        in_use, records = " or ".join(dict.fromkeys(uses)), self._effects.histories
        seen = {
            bool(value)
            for call in self._accepted
            if (value := run(in_use, call.scope)) is not FAILED and (history := records.named_by(target, call))
            if value or history.is_made or target.table.given  # unseen records may refer to an older one
        }
        return f"not ({named.exists}) or {'' if True in seen else 'not '}({in_use})" if len(seen) == 1 else None

    def _references_to(self, table: Table) -> Iterator[tuple[Table, str, KeyPath]]:
        """The tables that refer to this one, with the column that does, and the field whose value it holds."""
        for child, parent, columns in self._effects.references:
            if parent is table and len(columns) == 1:
                yield from ((child, column, path) for path, column in columns.items())
        for inner in (site for site in table.sites if site.embedded and len(table.key) == 1):
            holder = inner.path[:-1] if inner.path[-1] == EACH else inner.path
            for outer in (site for site in inner.outcome.sites if site.path == holder[:-1] and holder):
                is_parent = any(r.child is table and r.parent is outer.table for r in self._effects.references)
                if (column := outer.columns.get(str(holder[-1]))) and not is_parent:
                    yield outer.table, f"{column}.{table.key[0][0]}", table.key[0]


def _named(target: Target) -> _Named:
    table = target.table
    return _Named(table, table.row_source(target.sources, "before"), table.has_source(target.sources, "before"))
