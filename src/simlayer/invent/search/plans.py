"""What a question asks for. A plan becomes SQL for the answer, and can be carried out one fact at a time."""

from collections.abc import Sequence
from typing import Any, Protocol

from msgspec import Struct

from simlayer.core.english import uncapitalize
from simlayer.invent.search.rows import sql_name
from simlayer.invent.search.theme import Column, Table, Value


class NamedRow(Struct, frozen=True):
    """The row of `table` that has this name."""

    table: Table
    name: str


class ParentRow(Struct, frozen=True):
    """The row that `child` refers to."""

    child: "Subject"
    reference: Column


class ExtremeRow(Struct, frozen=True):
    """Of the rows that refer to `parent`, the one with the largest or smallest `column`."""

    parent: "Subject"
    reference: Column
    column: Column
    largest: bool


Subject = NamedRow | ParentRow | ExtremeRow
Cell = tuple[Column, ...]  # a column of the row itself, or a reference and a column of its parent


class Bound(Struct, frozen=True):
    """An inclusive limit."""

    column: Column
    value: float
    lower: bool


class Lookup(Struct, frozen=True):
    subject: Subject
    column: Column


class TableQuery(Struct, frozen=True):
    """A table of the rows that refer to `parent`."""

    parent: Subject
    reference: Column
    cells: tuple[Cell, ...]
    bound: Bound | None = None

    @property
    def headings(self) -> list[str]:
        return [self.reference.table.label, *map(heading_of, self.cells)]


Plan = Lookup | TableQuery
Answer = list[list[Value | None]]  # a lookup's is one row of one value


def heading_of(cell: Cell) -> str:
    return cell[0].label if len(cell) == 1 else f"{cell[0].label}'s {uncapitalize(cell[1].label)}"


def cells_of(reference: Column) -> list[Cell]:
    """The columns that a listing by this reference may have."""
    own = [column for column in reference.table.columns.values() if column is not reference]
    return [(c,) for c in own] + [(c, far) for c in own if c.ref for far in c.parent.attributes]


def table_of(subject: Subject) -> Table:
    if isinstance(subject, NamedRow):
        return subject.table
    return subject.reference.parent if isinstance(subject, ParentRow) else subject.reference.table


class Knowledge(Protocol):
    def value(self, name: str, column: Column) -> Value | None: ...

    def members(self, parent: str, reference: Column) -> Sequence[str]: ...


def carry_out(plan: Plan, knowledge: Knowledge) -> Answer:
    """What is not known is `None`, or is left out."""
    if isinstance(plan, Lookup):
        value = _follow(identify(plan.subject, knowledge), (plan.column,), knowledge)
        return [] if value is None else [[value]]
    parent = identify(plan.parent, knowledge)
    names = [] if parent is None else sorted(knowledge.members(parent, plan.reference))
    if bound := plan.bound:
        names = [name for name in names if _within(knowledge.value(name, bound.column), bound)]
    return [[name, *(_follow(name, cell, knowledge) for cell in plan.cells)] for name in names]


def identify(subject: Subject, knowledge: Knowledge) -> str | None:
    """The subject's name. A tie for an extreme identifies nobody."""
    if isinstance(subject, NamedRow):
        return subject.name
    if isinstance(subject, ParentRow):
        found = _follow(identify(subject.child, knowledge), (subject.reference,), knowledge)
        return None if found is None else str(found)
    if (parent := identify(subject.parent, knowledge)) is None:
        return None
    values = {name: knowledge.value(name, subject.column) for name in knowledge.members(parent, subject.reference)}
    known: list[Any] = [value for value in values.values() if value is not None]
    best = (max if subject.largest else min)(known, default=None)
    return next(name for name in values if values[name] == best) if known.count(best) == 1 else None


def _follow(start: Value | None, cell: Cell, knowledge: Knowledge) -> Value | None:
    for column in cell:
        start = None if start is None else knowledge.value(str(start), column)
    return start


def _within(value: Value | None, bound: Bound) -> bool:
    return value is None or (float(value) >= bound.value if bound.lower else float(value) <= bound.value)


def sql(plan: Plan) -> str:
    if isinstance(plan, Lookup):
        return f'SELECT {sql_name(plan.column)} FROM "{plan.column.table.id}" WHERE {_condition(plan.subject)}'
    selected, joins = ["t.name"], {}
    for first, *rest in plan.cells:
        if first.ref:
            alias = f"{first.id}_row"
            joins[alias] = f' JOIN "{first.ref}" {alias} ON {alias}.id = t.{sql_name(first)}'
            selected.append(f"{alias}.{sql_name(rest[0]) if rest else 'name'}")
        else:
            selected.append(f"t.{sql_name(first)}")
    where = f"t.{sql_name(plan.reference)} = {_id(plan.parent)}"
    if bound := plan.bound:
        where += f" AND t.{sql_name(bound.column)} {'>=' if bound.lower else '<='} {bound.value}"
    source = f'"{plan.reference.table.id}" t{"".join(joins.values())}'
    return f"SELECT {', '.join(selected)} FROM {source} WHERE {where} ORDER BY t.name"


def _condition(subject: Subject) -> str:
    if isinstance(subject, NamedRow):
        return "name = '{}'".format(subject.name.replace("'", "''"))
    return f"id = {_id(subject)}"


def _id(subject: Subject) -> str:
    if isinstance(subject, NamedRow):
        return f'(SELECT id FROM "{subject.table.id}" WHERE {_condition(subject)})'
    reference, table = sql_name(subject.reference), subject.reference.table.id
    if isinstance(subject, ParentRow):
        return f'(SELECT {reference} FROM "{table}" WHERE {_condition(subject.child)})'
    order = f"{sql_name(subject.column)} {'DESC' if subject.largest else 'ASC'}"
    return f'(SELECT id FROM "{table}" WHERE {reference} = {_id(subject.parent)} ORDER BY {order} LIMIT 1)'
