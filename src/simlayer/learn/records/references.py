"""References from one table to another, and what follows from them: a parent's counts and times, and cascades."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from simlayer.core.state import KeyPath
from simlayer.learn.records.histories import UNSEEN, Histories, History
from simlayer.learn.records.model import Call, Outcome, Table, Target
from simlayer.learn.records.naming import variable_name
from simlayer.learn.records.views import spread
from simlayer.learn.sources import optional_source, path_source, run, same
from simlayer.rules.spec import ChangeSpec

PARENTS = "_of"  # the field that holds a row's parents, while a query runs


class Reference(NamedTuple):
    child: Table
    parent: Table
    columns: dict[KeyPath, str]  # for each field that picks the parent, the child's column that holds it


def find_references(outcomes: Sequence[Outcome]) -> list[Reference]:
    """A call that makes a record and names another, whose key the new record keeps."""
    found = {}
    for outcome in outcomes:
        if (child := outcome.inserted) is None:
            continue
        rows = [
            (call, row) for call in spread(outcome.calls, 20) if isinstance(row := run(child.place, call.scope), dict)
        ]
        for parent in (target for target in outcome.targets if target is not child and target.is_named and rows):
            columns = {
                path: column
                for path, argument in parent.by.items()
                for column in reversed(child.table.columns)
                if all(same(row.get(column), call.at(argument)) for call, row in rows)
            }
            if len(columns) == len(parent.by):
                found[child.table, parent.table] = Reference(child.table, parent.table, columns)
    return list(found.values())


def with_parents(table: Table, references: Sequence[Reference]) -> str | None:
    """The table's rows, each with the records that it refers to, so that a query can select and order by those."""
    parents = []
    for _, parent, columns in (reference for reference in references if reference.child is table):
        by = {path: optional_source("x", (column,)) for path, column in columns.items()}
        parents.append(f"{parent.noun!r}: {parent.row_source(by)} if {parent.has_source(by)} else null")
    return f"[{{**x, {PARENTS!r}: {{{', '.join(parents)}}}}} for x in {table.rows_source()}]" if parents else None


def add_parents(outcomes: Sequence[Outcome], references: Sequence[Reference]) -> list[tuple[Outcome, Target]]:
    """Give each write to a record the record's parent as a further target. Returns the new targets."""
    added = []
    by_child: dict[Table, list[Reference]] = defaultdict(list)
    for reference in references:
        by_child[reference.child].append(reference)
    for outcome in (outcome for outcome in outcomes if outcome.change and outcome.inserted is None):
        for child in [target for target in outcome.targets if target.is_named]:
            for _, parent, columns in by_child[child.table]:
                if all(target.table is not parent for target in outcome.targets):
                    by: dict[KeyPath, KeyPath] = {path: (child.variable, column) for path, column in columns.items()}
                    name = variable_name(parent.noun, [target.variable for target in outcome.targets])
                    outcome.targets.append(Target(parent, by, None, name, is_optional=True))
                    added.append((outcome, outcome.targets[-1]))
    return added


def passed_on(outcome: Outcome, references: Sequence[Reference], histories: Histories) -> Iterator[ChangeSpec]:
    """A state that a call gives a record, such as "archived", goes to its children if they show it later."""
    for target in (target for target in outcome.targets if target.is_named and target is not outcome.inserted):
        values = [each.value for each in outcome.change if each.merge == target.place and not each.when]
        fixed = [pair for value in values if isinstance(value, dict) for pair in value.items() if "${" not in str(pair)]
        for child, _, columns in (each for each in references if each.parent is target.table and fixed):
            where = _belongs_to(target, columns)
            children = _children(outcome, child, where, histories)
            for column, value in (pair for pair in fixed if pair[0] in child.columns):
                seen = [v for call, history in children if (v := history.next_seen(call, column)) is not UNSEEN]
                if 2 * seen.count(value) > len(seen):
                    yield ChangeSpec(merge=child.source(), where=where, value={column: value})


def _belongs_to(target: Target, columns: dict[KeyPath, str]) -> str:
    tests = (f"{optional_source('item', (c,))} == {path_source(target.variable, path)}" for path, c in columns.items())
    return " and ".join(tests)


def _children(outcome: Outcome, child: Table, where: str, histories: Histories) -> list[tuple[Call, History]]:
    return [
        (call, history)
        for call in outcome.calls
        for row in child.rows(call.scope["before"])
        if run(where, call.scope | {"item": row}) is True
        if (history := histories.records.get((child, call.timeline, child.key_of(row) or ())))
    ]


def cascades(
    outcome: Outcome, target: Target, references: Sequence[Reference], histories: Histories
) -> list[ChangeSpec]:
    """Deleting a record deletes those that belong to it, unless one of them was seen afterwards."""
    changes = []
    for child, _, columns in (reference for reference in references if reference.parent is target.table):
        where = _belongs_to(target, columns)
        if not any(history.is_seen_after(call) for call, history in _children(outcome, child, where, histories)):
            changes.append(ChangeSpec(delete=child.source(), where=where))
    return changes
