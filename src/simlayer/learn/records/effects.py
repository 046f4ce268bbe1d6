"""What each outcome does to the tables: inserts first, then deletes, then updates.

Each finding lets the timeline be pieced together better, and so the next be read from cleaner differences.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from simlayer.core.jsontext import Json, JsonObject
from simlayer.learn.generated import is_time
from simlayer.learn.records.batches import batch_changes
from simlayer.learn.records.counters import IdCounter
from simlayer.learn.records.deletes import Deletions
from simlayer.learn.records.histories import Histories
from simlayer.learn.records.inserts import fit_insert, keeps_old_record, may_insert
from simlayer.learn.records.keys import CallsByValue
from simlayer.learn.records.model import Outcome, Table, Target, Timeline
from simlayer.learn.records.projections import Projections
from simlayer.learn.records.proposals import Lookups
from simlayer.learn.records.references import Reference, add_parents, cascades, find_references, passed_on
from simlayer.learn.records.stamps import find_stamps
from simlayer.learn.records.timeline import Origins, run_timelines
from simlayer.learn.records.updates import fit_update
from simlayer.learn.records.values import Fitter
from simlayer.learn.sources import all_of, hole, run
from simlayer.rules.spec import ChangeSpec

_MOST_STATES = 6


class Effects:
    """Building it sets the variables and changes of each outcome, and the scope of each call."""

    def __init__(
        self, timelines: Sequence[Timeline], outcomes: Sequence[Outcome], tables: Sequence[Table], index: CallsByValue
    ) -> None:
        self._timelines, self.outcomes, self.tables, self._index = timelines, outcomes, tables, index
        self.histories = Histories(tables, timelines, outcomes)
        self.counters: dict[Table, list[IdCounter]] = defaultdict(list)
        self.references: list[Reference] = []
        self.unique_columns = self.histories.unique_columns()
        self.fitter = Fitter(Lookups(self.unique_columns))
        self.projections = Projections(self.fitter)
        self.plain_reads: dict[object, Json] = {}  # those fitted so far, which several passes ask for
        self._states: dict[Table, dict[str, list[Json]]] = {}
        self._inserts: dict[Outcome, list[ChangeSpec]] = {}
        self._existing: dict[Outcome, Target] = {}  # the record that an insert may find in its place
        self._updates: dict[Target, list[ChangeSpec]] = {}
        for outcome in outcomes:
            outcome.inserted = next((t for t in outcome.targets if may_insert(outcome, t, self.histories)), None)
            self._name_targets(outcome)
        self._run()
        self._find_inserts()
        for outcome in outcomes:
            self._write_changes(outcome)
        self._run()
        self.references = find_references(outcomes)
        self.fitter.lookups.references = [
            (child, parent, column)
            for child, parent, columns in self.references
            for column in columns.values()
            if len(columns) == 1
        ]
        self._find_deletes()
        self._find_upserts()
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
        self.stamps = list(find_stamps(outcomes))

    @property
    def defaults(self) -> JsonObject:
        return {
            name: value for own in self.counters.values() for counter in own for name, value in counter.defaults.items()
        }

    def related_tables(self, outcomes: Sequence[Outcome]) -> list[Table]:
        """The tables that these outcomes show or name, and those whose unique values their arguments hold.

        Those that refer to a record which they delete count too, since that may be refused.
        """
        tables = [site.table for outcome in outcomes for site in outcome.sites]
        tables += [target.table for outcome in outcomes for target in outcome.targets]
        deleted = [outcome.deleted.table for outcome in outcomes if outcome.deleted]
        tables += [child for child, parent, _ in self.references if parent in deleted]
        values = [value for outcome in outcomes for call in outcome.calls for value in self._index.values.get(call, ())]
        holders = Counter(
            table for value in values if type(value) is str for table, _ in self.unique_columns.get(value, ())
        )
        return list(dict.fromkeys([*tables, *(table for table, _ in holders.most_common(3))]))

    def states_of(self, table: Table) -> dict[str, list[Json]]:
        """The columns that calls move between a few values, such as a status, with those values."""
        if table not in self._states:
            self._states[table] = {}
            rows = [
                [history.given, *(event.row for event in history.events)] for history in self.histories.of_table[table]
            ]
            for column in table.columns:
                runs = [{row[column] for row in own if row and type(row.get(column)) in (str, bool)} for own in rows]
                values = Counter(value for own in runs for value in own)
                if any(len(own) > 1 for own in runs) and len(values) <= min(_MOST_STATES, values.total() / 3):
                    self._states[table][column] = sorted(
                        (v for v in values if not (is_time(v) or v in self.unique_columns)), key=str
                    )
        return self._states[table]

    def _run(self) -> None:
        self.origins = Origins(self.tables, self.histories, self.counters, self._index)
        run_timelines(self._timelines, self.outcomes, self.origins, self.defaults, self.counters)

    def _name_targets(self, outcome: Outcome) -> None:
        """Set a variable for each record that the call names. One that only a record refers to may be unknown."""
        named: dict[str, Json] = {}
        for target in (target for target in outcome.targets if target is not outcome.inserted and target.is_given):
            row = target.table.row_source(target.sources)
            exists = target.table.has_source(target.sources)
            named[target.variable] = hole(f"{row} if {exists} else null" if target.is_optional else row)
        outcome.let = named | {name: value for name, value in outcome.let.items() if name not in named}

    def _find_inserts(self) -> None:
        self.counters.clear()
        taken = {table.name for table in self.tables} | {
            name for timeline in self._timelines for name in timeline.state
        }
        for outcome in self.outcomes:
            if (target := outcome.inserted) is None:
                continue
            insert = fit_insert(outcome, target, self.histories, self.fitter, taken)
            variables = set(outcome.let)
            outcome.inserted, outcome.let = target if insert else None, {}
            self._name_targets(outcome)
            self._inserts[outcome], outcome.shown_lets = [], {}
            outcome.new_records = insert and insert.new_records
            if insert:
                if tuple(target.by) != target.table.key:  # a value that only happens to be new each time
                    target.by = {}
                outcome.let |= insert.let
                self._inserts[outcome], outcome.shown_lets = insert.change, insert.shown_lets
                known = {counter.column for counter in self.counters[target.table]}
                self.counters[target.table] += [counter for counter in insert.counters if counter.column not in known]
            if not outcome.let.keys() >= variables:  # the updates so far may use a variable that is gone
                self._updates = {each: own for each, own in self._updates.items() if each not in outcome.targets}
                for call in outcome.calls:
                    call.scope = {
                        name: value
                        for name, value in call.scope.items()
                        if name in outcome.let or name not in variables
                    }
            self._write_changes(outcome)

    def _find_deletes(self) -> None:
        deletions = Deletions(self.histories, self.outcomes)
        for outcome in (outcome for outcome in self.outcomes if outcome.inserted is None):
            outcome.deleted = next((target for target in outcome.targets if deletions.deletes(outcome, target)), None)
            if (gone := outcome.deleted) and any(
                gone.variable not in call.scope or self.histories.of_target[gone][call].is_gone_before(call)
                for call in self.histories.of_target[gone]
            ):
                gone.is_optional = True  # deleting what is not there succeeds too
                self._name_targets(outcome)

    def _find_upserts(self) -> None:
        for outcome in self.outcomes:
            if (new := outcome.inserted) and new.is_named and keeps_old_record(new, self.histories):
                old = self._existing[outcome] = Target(new.table, new.by, None, f"old_{new.variable}", is_optional=True)
                outcome.targets.append(old)
                self.histories.split_off_existing(new, old)
                self._name_targets(outcome)
                for call in outcome.calls:
                    call.scope[old.variable] = run(
                        outcome.let[old.variable][2:-1], call.scope | {"state": call.scope["before"]}
                    )

    def _find_updates(self, is_first_pass: bool) -> None:
        for outcome in (outcome for outcome in self.outcomes if not outcome.read_only):
            for target in outcome.targets:
                if target.is_given and target not in (outcome.inserted, outcome.deleted):
                    self._updates[target] = fit_update(outcome, target, self.histories, self.fitter, is_first_pass)
        for outcome in self.outcomes:
            self._write_changes(outcome)

    def _write_changes(self, outcome: Outcome) -> None:
        is_new = f"not {self._existing[outcome].variable}" if outcome in self._existing else None
        outcome.change = [replace(each, when=all_of([is_new, each.when])) for each in self._inserts.get(outcome, ())]
        for target in outcome.targets:
            exists = target.variable if target.is_optional else None
            outcome.change += [
                replace(each, when=all_of([exists, each.when])) for each in self._updates.get(target, ())
            ]
        outcome.change += list(passed_on(outcome, self.references, self.histories))
        outcome.change += batch_changes(outcome.items) if outcome.items else ()
        if outcome.items and (made := outcome.items.new_records):
            outcome.let |= made.let
            outcome.shown_lets = outcome.shown_lets | made.shown_lets
        if (gone := outcome.deleted) is not None:
            deletions = [ChangeSpec(delete=gone.place), *cascades(outcome, gone, self.references, self.histories)]
            outcome.change += [replace(each, when=gone.variable if gone.is_optional else None) for each in deletions]
