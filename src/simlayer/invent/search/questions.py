"""A plan in words, and the plans that some words could mean."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from random import Random

from simlayer.core.english import capitalize
from simlayer.invent.search.plans import (
    Bound,
    ExtremeRow,
    Lookup,
    NamedRow,
    ParentRow,
    Plan,
    Subject,
    TableQuery,
    cells_of,
    heading_of,
    table_of,
)
from simlayer.invent.search.styles import load_styles
from simlayer.invent.search.templates import fill, pattern
from simlayer.invent.search.theme import Column, Table, Theme

# By whether the column is a year, and whether the limit is a lower one.
_LIMITS = {(True, True): "or later", (True, False): "or earlier", (False, True): "or more", (False, False): "or less"}


def word(plan: Plan, rng: Random) -> str:
    """One link fits inside a question. More are given a sentence each, as nobody can read them nested."""
    frames = load_styles().questions
    if isinstance(plan, Lookup):
        subject = plan.subject
        if isinstance(subject, ParentRow) and isinstance(subject.child, NamedRow) and rng.random() < 0.8:
            lead, mention = "", _describe(subject, _staged(subject.child, rng)[1], rng)
        else:
            lead, mention = _staged(subject, rng)
        asked = _around(plan.column.asks, mention, rng)
        opens_with_code = isinstance(subject, NamedRow) and subject.table.code and asked.startswith(subject.name)
        return _around(frames.lookup, lead + (asked if opens_with_code else capitalize(asked)), rng)
    table, (lead, mention) = plan.reference.table, _staged(plan.parent, rng)
    slots = {"noun": table.noun, "nouns": table.nouns, "which": _around(plan.reference.which, mention, rng)}
    slots |= {"columns": ", ".join(plan.headings), "limit": ""}
    if bound := plan.bound:
        limit = {"label": bound.column.label, "": f"{bound.value} {_LIMITS[bool(bound.column.year), bound.lower]}"}
        slots["limit"] = " " + fill(rng.choice(frames.limit), rng, limit.__getitem__)
    return lead + fill(rng.choice(frames.listing), rng, slots.__getitem__)


def _around(templates: list[str], inner: str, rng: Random) -> str:
    return fill(rng.choice(templates), rng, lambda _: inner)


def _staged(subject: Subject, rng: Random) -> tuple[str, str]:
    """The sentences that lead to the subject, and what to call it after them."""
    if isinstance(subject, NamedRow):
        return "", subject.table.called(subject.name)
    frames = load_styles().questions
    lead, mention = _staged(subject.child if isinstance(subject, ParentRow) else subject.parent, rng)
    sentence = _around(frames.further if lead else frames.first, _describe(subject, mention, rng), rng)
    return f"{lead}{sentence} ", f"this {table_of(subject).noun}"


def _describe(subject: ParentRow | ExtremeRow, mention: str, rng: Random) -> str:
    if isinstance(subject, ParentRow):
        return _around(subject.reference.of, mention, rng)
    start, end = _superlative(subject.column, subject.largest)
    return start + _around(subject.reference.which, mention, rng) + end


def _superlative(column: Column, largest: bool) -> tuple[str, str]:
    start = f"the {column.most if largest else column.least} {column.table.noun} "
    return start, f" (by {column.topic})" if column.number else ""


def interpret(question: str, themes: Sequence[Theme]) -> Iterator[Plan]:
    """Two tables may share a wording, so there can be several plans. Only the pages can tell which was meant."""
    columns = [column for theme in themes for table in theme.tables.values() for column in table.columns.values()]
    for asked in _inside(load_styles().questions.lookup, question.strip()):
        stages, rest = _stages(asked)
        for column in columns:
            for text in _inside(column.asks, rest):
                yield from (Lookup(subject, column) for subject in _subjects(text, column.table, stages))
    stages, rest = _stages(question.strip())
    for reference in columns:
        if reference.ref and reference.table.label in rest:
            yield from _listings(rest, reference, stages)


def _stages(question: str) -> tuple[list[str], str]:
    """What each of the leading sentences points to, and the rest."""
    frames, stages = load_styles().questions, []
    sentence, _, rest = question.partition(". ")
    while rest and (found := _inside(frames.first + frames.further, f"{sentence}.")):
        stages.append(found[0])
        question = rest
        sentence, _, rest = question.partition(". ")
    return stages, question


def _listings(question: str, reference: Column, stages: list[str]) -> Iterator[TableQuery]:
    table, frames = reference.table, load_styles().questions
    limits = "|".join(pattern(template, {}) for template in frames.limit)
    slots = {"noun": re.escape(table.noun), "nouns": re.escape(table.nouns), "which": "(?P<which>.+?)"}
    slots |= {"columns": f"{re.escape(table.label)}, (?P<columns>.+?)", "limit": f"(?P<limit> (?:{limits}))?"}
    known = {heading_of(cell): cell for cell in cells_of(reference)}
    for frame in frames.listing:
        found = re.fullmatch(pattern(frame, slots), question)
        if found and all(name in known for name in found["columns"].split(", ")):
            cells = tuple(known[name] for name in found["columns"].split(", "))
            bound = _bound(found["limit"] or "", table)
            for parent in _parents(found["which"], reference, stages):
                yield TableQuery(parent, reference, cells, bound)


def _bound(text: str, table: Table) -> Bound | None:
    for column in table.attributes:
        if found := re.search(rf'"{re.escape(column.label)}" \D*([\d.]+) (or \w+)', text):
            return Bound(column, float(found[1]), found[2] == _LIMITS[bool(column.year), True])
    return None


def _subjects(text: str, table: Table, stages: list[str]) -> Iterator[Subject]:
    if stages and text == f"this {table.noun}":
        yield from _subjects(stages[-1], table, stages[:-1])
    for reference in table.children:
        for inner in _inside(reference.of, text):
            yield from (ParentRow(child, reference) for child in _subjects(inner, reference.table, stages))
    for column, largest, reference in product(table.attributes, (True, False), table.references):
        start, end = _superlative(column, largest)
        if text.startswith(start) and text.endswith(end):
            for parent in _parents(text.removeprefix(start).removesuffix(end), reference, stages):
                yield ExtremeRow(parent, reference, column, largest)
    name = text.removeprefix("the ") if table.the else text
    if not stages and table.called(name) == text and not name.startswith("the "):
        yield NamedRow(table, name)


def _parents(which: str, reference: Column, stages: list[str]) -> Iterator[Subject]:
    for text in _inside(reference.which, which):
        yield from _subjects(text, reference.parent, stages)


def _inside(templates: list[str], text: str) -> list[str]:
    """What stands in the one slot of each template that fits."""
    return list(dict.fromkeys(found[1] for template in templates if (found := _compiled(template).fullmatch(text))))


@cache
def _compiled(template: str) -> re.Pattern[str]:
    return re.compile(pattern(template, {}, "(.+?)"), re.IGNORECASE)
