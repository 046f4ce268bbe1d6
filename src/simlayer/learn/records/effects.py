"""What each outcome does to the tables: inserts first, then deletes, then updates.

Each finding lets the timeline be pieced together better, and so the next be read from cleaner differences.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

from simlayer.core.jsontext import Json, JsonObject
from simlayer.learn.records.counters import IdCounter
from simlayer.learn.records.deletes import Deletions
from simlayer.learn.records.histories import Histories
from simlayer.learn.records.inserts import fit_insert, may_insert
from simlayer.learn.records.keys import CallsByValue
from simlayer.learn.records.model import Outcome, Table, Target, Timeline
from simlayer.learn.records.proposals import Lookups
from simlayer.learn.records.references import Reference, add_parents, cascades, find_references
from simlayer.learn.records.sources import hole
from simlayer.learn.records.timeline import Origins, run_timelines
from simlayer.learn.records.updates import fit_update
from simlayer.learn.records.values import Fitter
from simlayer.rules.spec import ChangeSpec


class Effects:
    """Building it sets the variables and changes of each outcome, and the scope of each call."""

    def __init__(
        self, timelines: Sequence[Timeline], outcomes: Sequence[Outcome], tables: Sequence[Table], index: CallsByValue
    ) -> None:
        self._timelines, self._outcomes, self.tables, self._index = timelines, outcomes, tables, index
        self.histories = Histories(tables, timelines, outcomes)
        self.counters: dict[Table, list[IdCounter]] = defaultdict(list)
        self.references: list[Reference] = []
        self.unique_columns = self.histories.unique_columns()
        self.fitter = Fitter(Lookups(self.unique_columns, {}))
        self._inserts: dict[Outcome, list[ChangeSpec]] = {}
        self._updates: dict[Target, list[ChangeSpec]] = {}
        for outcome in outcomes:
            outcome.inserted = next((t for t in outcome.targets if may_insert(outcome, t, self.histories)), None)
            self._name_targets(outcome)
        self._run()
        self._find_inserts()
        self._run()
        self.references = find_references(outcomes)
        self._find_deletes()
        self._find_updates(is_first_pass=True)
        parents = add_parents(outcomes, self.references)
        for outcome, _ in parents:
            self._name_targets(outcome)
        self._run()
        for outcome, target in parents:
            self.histories.add_target(outcome, target)
        self._find_inserts()
        for _ in range(2):
            self._find_updates(is_first_pass=False)
            self._run()

    @property
    def defaults(self) -> JsonObject:
        return {
            name: value for own in self.counters.values() for counter in own for name, value in counter.defaults.items()
        }

    def related_tables(self, outcomes: Sequence[Outcome]) -> list[Table]:
        """The tables that these outcomes show or name, and those whose unique values their arguments hold."""
        tables = [site.table for outcome in outcomes for site in outcome.sites]
        tables += [target.table for outcome in outcomes for target in outcome.targets]
        values = [value for outcome in outcomes for call in outcome.calls for value in self._index.values.get(call, ())]
        holders = Counter(
            table for value in values if type(value) is str for table, _ in self.unique_columns.get(value, ())
        )
        return list(dict.fromkeys([*tables, *(table for table, _ in holders.most_common(3))]))

    def _run(self) -> None:
        self.origins = Origins(self.tables, self.histories, self.counters, self._index)
        run_timelines(self._timelines, self._outcomes, self.origins, self.defaults, self.counters)

    def _name_targets(self, outcome: Outcome) -> None:
        """Set a variable for each record that the call names. One that only a record refers to may be unknown."""
        named: dict[str, Json] = {}
        for target in (target for target in outcome.targets if target is not outcome.inserted and target.is_given):
            row = target.table.row_source(target.sources)
            named[target.variable] = hole(
                row if target.is_named else f"{row} if {target.table.has_source(target.sources)} else null"
            )
        outcome.let = named

    def _find_inserts(self) -> None:
        self.counters.clear()
        taken = {table.name for table in self.tables} | {
            name for timeline in self._timelines for name in timeline.state
        }
        for outcome in self._outcomes:
            if (target := outcome.inserted) is None:
                continue
            insert = fit_insert(outcome, target, self.histories, self.fitter, taken)
            outcome.inserted = target if insert else None
            self._name_targets(outcome)
            self._inserts[outcome], outcome.shown_lets = [], {}
            if insert:
                if tuple(target.by) != target.table.key:  # a value that only happens to be new each time
                    target.by = {}
                outcome.let |= insert.let
                self._inserts[outcome], outcome.shown_lets = insert.change, insert.shown_lets
                known = {counter.column for counter in self.counters[target.table]}
                self.counters[target.table] += [counter for counter in insert.counters if counter.column not in known]
            self._write_changes(outcome)

    def _find_deletes(self) -> None:
        deletions = Deletions(self.histories, self._outcomes)
        for outcome in (outcome for outcome in self._outcomes if outcome.inserted is None):
            outcome.deleted = next((target for target in outcome.targets if deletions.deletes(outcome, target)), None)

    def _find_updates(self, is_first_pass: bool) -> None:
        for outcome in (outcome for outcome in self._outcomes if not outcome.read_only):
            for target in outcome.targets:
                if target.is_given and target not in (outcome.inserted, outcome.deleted):
                    self._updates[target] = fit_update(outcome, target, self.histories, self.fitter, is_first_pass)
        for outcome in self._outcomes:
            self._write_changes(outcome)

    def _write_changes(self, outcome: Outcome) -> None:
        outcome.change = list(self._inserts.get(outcome, ()))
        for target in outcome.targets:
            for change in self._updates.get(target, ()):
                if not target.is_named and not (change.when or "").startswith(target.variable):
                    change.when = f"{target.variable} and {change.when}" if change.when else target.variable
                outcome.change.append(change)
        if outcome.deleted is not None:
            outcome.change += [
                ChangeSpec(delete=outcome.deleted.place),
                *cascades(outcome, outcome.deleted, self.references, self.histories),
            ]
