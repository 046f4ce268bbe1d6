"""Expressions that would give one example's value. `values.py` tries them on the other examples."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

from simlayer.core.compare.times import to_seconds
from simlayer.core.jsontext import Json
from simlayer.core.state import ABSENT, KeyPath, leaves
from simlayer.learn.generated import is_time, time_layout
from simlayer.learn.records.model import HIDDEN, Table
from simlayer.learn.sources import fields_of, literal, names_source, path_source, run, same
from simlayer.rules.expression import Scope
from simlayer.rules.rule import GIVEN

# Costs are in examples: an expression must set right more examples than it costs.
NAMESAKE = 0.1  # a value under the same name
ARGUMENT = 0.2  # an argument's text, which is seldom equal by chance
CONSTANT = 0.3
GENERATED = 0.4
COINCIDENCE = 0.5  # any other value at hand; small numbers and flags are often equal by chance
ARITHMETIC = 1.2

ITEM = "[]"  # in a term's path, the item of a list at the position that an argument gives

_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,18}")
_RECORD_FIELD = re.compile(r"(?<![\w.])(?!args\b|x\b)\w+\.|\[0\]")
_RESPELLINGS = ("lower({})", "upper({})", "title({})", "strip({})", "replace(lower({}), ' ', '-')")


class Term(NamedTuple):
    """A value in an example's scope."""

    source: str
    value: Json
    path: KeyPath  # from the variable on

    @property
    def is_argument(self) -> bool:
        return self.path[0] in ("args", "x")

    @property
    def cost(self) -> float:
        """What using it adds to an expression's cost: a little for a record's field, or for a list's first item."""
        return 0.04 * (isinstance(self.path[-1], int) or (len(self.path) > 1 and not self.is_argument))


class Proposal(NamedTuple):
    source: str  # empty for "there is no such field"
    cost: float
    form: re.Pattern[str] | None = None  # for a generated value, which is right if it has this form


def terms_of(scope: Scope) -> list[Term]:
    terms = []
    for name in (name for name in scope if name == "args" or name not in (*GIVEN, "reply")):
        for path, value in [((), scope[name]), *fields_of(scope[name], depth=3 if name == "args" else 2)]:
            terms.append(Term(path_source(name, path), value, (name, *path)))
            if name == "args" and isinstance(value, list) and value:
                terms.append(Term(path_source(name, (*path, 0)), value[0], (name, *path, 0)))
    positions = [term for term in terms if term.path[0] == "args" and type(term.value) is int]
    for items in [term for term in terms if isinstance(term.value, list) and not term.is_argument]:
        for at in (at for at in positions if 0 <= at.value < len(items.value)):
            source = f"{items.source}[{at.source}]"
            for path, value in [((), items.value[at.value]), *fields_of(items.value[at.value], depth=1)]:
                terms.append(Term(path_source(source, path), value, (*items.path, ITEM, *path)))
    return terms


def is_namesake(a: Json, b: Json) -> bool:
    return re.sub(r"[\W_]", "", str(a)).lower() == re.sub(r"[\W_]", "", str(b)).lower()


def propose(scope: Scope, wanted: Json, name: str, lookups: "Lookups") -> Iterator[Proposal]:
    if wanted is ABSENT:
        yield Proposal("", CONSTANT)
        return
    terms = terms_of(scope)
    is_text = isinstance(wanted, str) and wanted != ""
    equal = [term for term in terms if same(term.value, wanted)]
    for term in equal:
        is_telling = term.is_argument and (is_text or (isinstance(wanted, list | dict) and bool(wanted)))
        cost = ARGUMENT if is_telling else COINCIDENCE
        if is_namesake(term.path[-1], name):
            cost = NAMESAKE if term.is_argument or len(term.path) == 1 else CONSTANT + 0.05
        yield Proposal(term.source, cost + term.cost)
    # A constant must not be an argument remembered.
    given = {term.value for term in terms if term.is_argument and type(term.value) is str and term.value}
    is_remembered = any(type(leaf) is str and leaf in given for _, leaf in leaves(wanted))
    yield Proposal(literal(wanted), CONSTANT + ARITHMETIC * is_remembered)
    if type(wanted) in (int, float):
        yield from _numbers(terms, wanted, name)
    elif type(wanted) is bool:
        opposite = (term for term in terms if term.value is (not wanted) and is_namesake(term.path[-1], name))
        yield from (Proposal(f"not {term.source}", CONSTANT + 0.05) for term in opposite)
    elif is_text:
        yield from _texts(scope, terms, wanted, name)
        yield from _spelled_sums(terms, wanted)
    for term in terms if isinstance(wanted, list | str) and wanted else ():
        if (
            isinstance(term.value, list if isinstance(wanted, list) else str)
            and term.value[: len(wanted)] == wanted != term.value
        ):
            yield Proposal(f"{term.source}[:{len(wanted)}]", ARITHMETIC)
    yield from lookups.propose(scope, terms, wanted)


def _numbers(terms: Sequence[Term], wanted: float, name: str) -> Iterator[Proposal]:
    numbers = [term for term in terms if type(term.value) in (int, float)]
    for term in terms:
        if isinstance(term.value, list) and len(term.value) == wanted:
            yield Proposal(f"len({term.source})", COINCIDENCE)
        elif isinstance(term.value, list) and len(term.value) == wanted + 1:
            yield Proposal(f"len({term.source}) - 1", ARITHMETIC)
        if isinstance(term.value, list) and term.value and all(isinstance(item, dict) for item in term.value):
            for field, value in term.value[0].items():
                values = [item.get(field) for item in term.value]
                if all(type(each) is bool for each in values) and values.count(False) == wanted:
                    yield Proposal(
                        f"len([x for x in {term.source} if not {path_source('x', (field,))}])", ARITHMETIC - 0.3
                    )
                if all(isinstance(each, int | float) for each in values) and abs(sum(values) - wanted) < 1e-6:
                    total = f"sum(pluck({term.source}, {field!r}))"
                    yield Proposal(total if isinstance(value, int) else f"round({total}, 2)", ARITHMETIC - 0.3)
        elif isinstance(term.value, str) and term.value == str(wanted):
            yield Proposal(f"{type(wanted).__name__}({term.source})", ARGUMENT)
    for a in numbers:
        is_own = is_namesake(a.path[-1], name) or len(a.path) == 1
        if type(a.value) is not type(wanted) and a.value == wanted:
            yield Proposal(f"{type(wanted).__name__}({a.source})", COINCIDENCE)
        if abs(wanted - a.value) == 1:
            yield Proposal(
                f"{a.source} {'+' if wanted > a.value else '-'} 1", COINCIDENCE - 0.25 if is_own else ARITHMETIC
            )
        for b in (b for b in numbers if b is not a and b.value and (a.is_argument or b.is_argument)):
            for sign, value in (("+", a.value + b.value), ("-", a.value - b.value), ("*", a.value * b.value)):
                if abs(value - wanted) < 1e-6:
                    yield Proposal(f"{a.source} {sign} {b.source}", ARITHMETIC - 0.6 * is_own)
                    yield Proposal(f"round({a.source} {sign} {b.source}, 2)", ARITHMETIC + 0.1 - 0.6 * is_own)


def _spelled_sums(terms: Sequence[Term], wanted: str) -> Iterator[Proposal]:
    """A stored number plus or minus a given one, where the server keeps whole numbers as text."""
    numbers = (
        [term for term in terms if _WHOLE_NUMBER.fullmatch(str(term.value))] if _WHOLE_NUMBER.fullmatch(wanted) else []
    )
    for a, b in ((a, b) for a in numbers for b in numbers if b.is_argument and not a.is_argument):
        for sign, value in (("+", int(a.value) + int(b.value)), ("-", int(a.value) - int(b.value))):
            if value == int(wanted):
                yield Proposal(f"str(int({a.source}) {sign} int({b.source}))", COINCIDENCE)


def _texts(scope: Scope, terms: Sequence[Term], wanted: str, name: str) -> Iterator[Proposal]:
    pieces: dict[str, list[str]] = defaultdict(list)  # the expressions for each text that is part of the wanted one
    lower = wanted.lower()
    # Variables before arguments before records' fields, and namesakes first.
    for term in sorted(
        terms, key=lambda term: (not is_namesake(term.path[-1], name), not term.is_argument, len(term.path))
    ):
        value = term.value
        if type(value) in (int, float) and str(value) in wanted:
            pieces[str(value)].append(f"str({term.source})")
        elif isinstance(value, list) and value and all(isinstance(item, str) for item in value):
            for separator in (", ", ",", "\n", " ")[: 4 if len(value) > 1 else 1]:
                if (joined := separator.join(value)) in wanted:
                    pieces[joined].append(f"join({separator!r}, {term.source})")
        elif isinstance(value, str) and value:
            if value in wanted:
                pieces[value].append(term.source)
            elif value.strip().lower()[:3] in lower:
                for source in (respelling.format(term.source) for respelling in _RESPELLINGS):
                    if (text := run(source, scope)) and text in wanted:
                        pieces[text].append(source)
            if (
                value != wanted
                and is_time(value)
                and (layout := time_layout(wanted))
                and to_seconds(value) == to_seconds(wanted)
            ):
                yield Proposal(f"time(seconds({term.source}), {layout!r})", ARGUMENT)
    arguments = [term for term in terms if term.path[0] == "args" and isinstance(term.value, str) and term.value]
    for text in (
        term for term in terms if term.path[0] != "args" and isinstance(term.value, str) and term.value != wanted
    ):
        for old, new in permutations(arguments, 2) if len(arguments) < 6 else ():
            if (
                old.value != text.value
                and old.value in text.value
                and text.value.replace(old.value, new.value) == wanted
            ):
                yield Proposal(f"replace({text.source}, {old.source}, {new.source})", ARGUMENT - 0.05)
    if pieces and not is_time(wanted):
        yield from _templates(wanted, pieces)


def _templates(wanted: str, pieces: dict[str, list[str]]) -> Iterator[Proposal]:
    """The text with its known pieces put in holes. Each piece in turn is also left alone, or given another source."""

    def template(chosen: dict[str, str]) -> Proposal:
        texts = "|".join(map(re.escape, sorted(chosen, key=len, reverse=True)))
        edge = r"(?:(?<![^\W_])|(?![^\W_])|(?<=\D)(?=\d)|(?<=\d)(?=\D))"
        parts = re.split(rf"{edge}({texts}){edge}", wanted)
        sources = [chosen[part] if at % 2 else repr(part) for at, part in enumerate(parts) if part]
        holes = len(parts) // 2
        # Of two templates that are both right, the one with less fixed text will hold for more calls.
        cost = ARGUMENT + 0.09 * len("".join(parts[::2])) / len(wanted) if holes else ARITHMETIC
        from_records = sum(_RECORD_FIELD.search(chosen[part]) is not None for part in parts[1::2])
        return Proposal(" + ".join(sources), cost + 0.001 * holes + 0.1 * from_records)

    first = {text: sources[0] for text, sources in pieces.items()}
    yield template(first)
    if plain := {
        text: source
        for text, sources in pieces.items()
        for source in reversed(sources)
        if not _RECORD_FIELD.search(source)
    }:
        yield template(plain)
    for text, sources in list(pieces.items())[:12]:
        if len(first) > 1:
            yield template({other: source for other, source in first.items() if other != text})
        for source in sources[1:4]:
            yield template(first | {text: source})


def visible(row: str, table: Table) -> str:
    """A row without the columns that no reply shows."""
    hidden = [column for column in table.columns if is_hidden(column, table)]
    return f"omit({row}, {names_source(hidden)})" if hidden else row


def is_hidden(column: str, table: Table) -> bool:
    return (
        column.startswith(HIDDEN)
        and not table.given
        and all(column not in site.columns.values() for site in table.sites)
    )


def _is_moment(value: Json) -> bool:
    return isinstance(value, str) and ":" in value and is_time(value)


def _may_hold(table: Table, wanted: Json) -> bool:
    return not isinstance(wanted, dict) or 2 * sum(name in table.columns for name in wanted) > len(wanted)


class Lookups:
    """Proposes records, fields of records and counts of records, picked by a value at hand."""

    def __init__(self, unique: dict[Json, list[tuple[Table, str]]]) -> None:
        self._unique = unique  # the unique columns in which each value occurs
        self.references: list[
            tuple[Table, Table, str]
        ] = []  # a child, its parent, and its column with the parent's key

    def is_key(self, value: Json) -> bool:
        return any(((column,),) == table.key[-1:] for table, column in self._unique.get(value, ()))

    def propose(self, scope: Scope, terms: Sequence[Term], wanted: Json) -> Iterator[Proposal]:
        if wanted in (None, "", [], {}) or "before" not in scope:
            return
        # A time is often unique, but nothing refers to a record by it.
        keys = (term for term in terms if type(term.value) in (str, int) and len(term.path) <= 3 + term.is_argument)
        for term in (term for term in keys if term.value in self._unique and not _is_moment(term.value)):
            for table, column in [each for each in self._unique.get(term.value, ()) if _may_hold(each[0], wanted)][:6]:
                source = table.row_source({(column,): term.source}, "before")
                if not isinstance(row := run(source, scope), dict):
                    continue
                cost = (
                    COINCIDENCE
                    + 0.2
                    + 0.05 * (table.key != ((column,),))
                    + term.cost
                    - 0.55 * (term.is_argument and isinstance(wanted, dict))
                )
                if (
                    isinstance(wanted, dict)
                    and len(wanted) > 1
                    and all(same(row.get(f, ABSENT), wanted[f]) for f in wanted)
                ):
                    is_whole = all(name in wanted or is_hidden(name, table) for name in table.columns)
                    yield Proposal(
                        visible(source, table) if is_whole else f"pick({source}, {names_source(list(wanted))})", cost
                    )
                for name in (name for name in row if name != column and same(row[name], wanted)):
                    yield Proposal(path_source(source, (name,)), cost + (type(wanted) is not str))
        if type(wanted) is int:
            yield from self._counts(scope, wanted)

    def _counts(self, scope: Scope, wanted: int) -> Iterator[Proposal]:
        """The number of records that refer to `row`."""
        for child, parent, column in self.references if "row" in scope else ():
            source = f"len({child.rows_source()}.where({column!r}, '==', {path_source('row', parent.key[-1])}))"
            if parent.complete and child.complete and run(source, scope) == wanted:
                yield Proposal(source, ARITHMETIC)
