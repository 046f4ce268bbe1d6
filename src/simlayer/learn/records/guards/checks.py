"""The checks that a server may make before it acts.

Only what a programmer would write is offered, so a guard cannot rest on an accident such as the length of an id. A name
or an id is never compared with a constant, and a limit must be 0, or stated by the schema or the refusal. Costs are in
recorded calls: a check is believed if it explains more calls than it costs.
"""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from itertools import permutations
from typing import NamedTuple

from simlayer.core import jsontext
from simlayer.core.jsontext import Json, JsonObject
from simlayer.learn.records.queries.arguments import Argument, arguments_of
from simlayer.learn.records.queries.filters import name_match
from simlayer.learn.records.queries.sample import NUMBER, TIME, kind_of
from simlayer.learn.sources import bits, literal, negation_of, value_of
from simlayer.rules.expression import Scope
from simlayer.rules.rows import cells

# The order in which a server makes its checks, where the recordings do not show it.
# That an argument is given at all may choose between successes, but is seldom the real reason for a refusal.
FORM, EXISTENCE, STATE, MODE, PRESENCE = range(5)
CATEGORY = -1  # no check, but a reason for doubt: the argument has one of the few values that its column has

_USUAL = 0.4  # a missing argument or record: one call is enough
_LIKELY = 0.9
_UNUSUAL = 1.8
_MOST_VALUES = 8  # of a field such as a status
_ROWS_PER_VALUE = 20  # from which a column's few values are taken to be all that it may have
_MOST_FIELDS = 40
_MOST_PARENTS = 2  # columns within which a value may be unique
_MOST_ROWS = 2000  # that are looked at to find the columns that hold an argument's values
_DATE = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]*"


class Case(NamedTuple):
    """One recorded call.

    Attributes:
        scope: `args`, and the state as the call found it under `before`.
        failed: Whether its outcome is a refusal.
        text: Its reply. A refusal often names the argument, the limit or the values allowed.
    """

    scope: Scope
    outcome: Hashable
    failed: bool
    text: str = ""


class Subject(NamedTuple):
    """A record that a call names: an expression that gives it, and one that says whether it exists."""

    source: str
    exists: str


class Check(NamedTuple):
    """A test, and the cases for which it is true, as the bits of an integer.

    Attributes:
        about: The argument or value that a refusal would name.
        keys: The arguments that pick the record which it finds missing or there.
        finds_value: It holds if some row has the value of the argument, as it does for a name that is taken.
    """

    source: str
    holds: int
    cost: float
    stage: int
    about: str = ""
    keys: tuple[Argument, ...] = ()
    finds_value: bool = False


class Checks:
    """Proposes the checks for one tool's cases."""

    def __init__(
        self, cases: Sequence[Case], subjects: Sequence[Subject], tables: Sequence[str], schema: JsonObject | None
    ) -> None:
        self.cases, self.subjects, self.tables = cases, subjects, tables
        self.arguments = arguments_of([case.scope["args"] for case in cases], schema)
        self.scalars = [argument for argument in self.arguments if argument.kind in (str, int, float)]

    @cached_property
    def keys(self) -> list[Argument]:
        """The arguments that name records."""
        return self._used_in(" ".join(subject.source for subject in self.subjects))

    def _used_in(self, source: str) -> list[Argument]:
        names = set(re.findall(r"\w+", " ".join(re.findall(r"args, '[^']*'|args\b[^ ]*", source))))
        return [argument for argument in self.arguments if set(re.findall(r"\w+", argument.name)) <= names]

    def all(self) -> list[Check]:
        """Every check that tells some cases from the others."""
        found = [check for argument in self.arguments if argument.given for check in self._of_argument(argument)]
        found += self._between_arguments()
        found += self.existence
        for subject in self.subjects:
            found += self._of_subject(subject)
        found += self.lookups
        every = (1 << len(self.cases)) - 1
        return [check for check in found if check.holds not in (0, every) and check.stage != CATEGORY]

    def _check(self, source: str, cost: float, stage: int, about: str = "") -> Check:
        return Check(source, bits(self._values(source)), cost, stage, about)

    def _both(self, source: str, opposite: str, cost: float, stage: int, about: str = "") -> list[Check]:
        return [self._check(source, cost, stage, about), self._check(opposite, cost + 0.05, stage, about)]

    def _values(self, source: str) -> list[Json]:
        return [value_of(source, case.scope) for case in self.cases]

    def _of_argument(self, argument: Argument) -> Iterator[Check]:
        source, name = argument.source, argument.name
        if argument.kind is bool:
            yield from self._both(f"not {source}", source, _USUAL, MODE, name)
            yield self._check(f"{source} == False", _LIKELY, MODE, name)
            return
        if argument.is_optional:
            is_required = name in self._stated(argument) or 2 * len(argument.given) > len(argument.values)
            cost = _USUAL if is_required else _UNUSUAL
            yield self._check(f"{source} is None", cost + 0.02, FORM, name)
            yield self._check(f"{source} is not None", _UNUSUAL, PRESENCE, name)
            if argument.kind not in (int, float):
                yield self._check(f"not {source}", cost, FORM, name)
                yield self._check(f"{source} in ['', []]", _LIKELY, FORM, name)
        if argument.is_choice and argument not in self.keys:
            for value in argument.counts:
                is_mode = bool(argument.enum) or argument.counts[value] > 1
                if is_mode:
                    cost = _USUAL / 2 if argument.is_formula else _LIKELY if argument.enum else _UNUSUAL
                    yield from self._both(
                        f"{source} == {literal(value)}", f"{source} != {literal(value)}", cost, MODE, name
                    )
        if argument.enum:
            yield self._check(negation_of(argument.is_one_of(argument.enum)), _USUAL, FORM, name)
        if argument.kind is str:
            yield from self._of_text(argument)
        if argument.kind in (int, float):
            yield from self._limits(argument, source, ("minimum", "maximum"))
            yield self._check(f"{source} <= 0", _LIKELY - 0.1, FORM, name)
            yield self._check(f"{source} < 0", _LIKELY, FORM, name)
        elif argument.kind in (str, list):
            yield from self._limits(argument, f"len({source})", ("minLength", "maxLength", "minItems", "maxItems"))

    def _stated(self, argument: Argument) -> str:
        """What the refusals of calls without the argument said."""
        return " ".join(case.text for case, v in zip(self.cases, argument.values, strict=True) if case.failed and not v)

    @cached_property
    def _by_outcome(self) -> list[list[int]]:
        groups: dict[Hashable, list[int]] = {}
        for at, case in enumerate(self.cases):
            groups.setdefault(case.outcome, []).append(at)
        return list(groups.values())

    def _of_text(self, argument: Argument) -> Iterator[Check]:
        """For each outcome, what the values that met it have that the others lack, or the reverse."""
        source, name, values = argument.source, argument.name, argument.values
        for group in self._by_outcome:
            refused = {v for at in group if isinstance(v := values[at], str) and v}
            inside = set(group)
            taken = Counter(
                v
                for at, v in enumerate(values)
                if isinstance(v, str) and v and at not in inside and not self.cases[at].failed
            )
            if not refused - set(taken) or not taken:
                continue
            yield from self._allowed_values(argument, taken, self.cases[group[0]].text)
            marks = [{mark for mark in value if not mark.isalnum()} for value in taken]
            # A record that is not found explains a strange name better than its punctuation does.
            cost = _UNUSUAL + (argument in self.keys)
            for mark in sorted({m for value in refused for m in value if not m.isalnum()}.difference(*marks))[:3]:
                yield self._check(f"{mark!r} in {source}", cost, FORM, name)
            if all("@" in found for found in marks):
                yield self._check(f"'@' not in {source}", _LIKELY, FORM, name)
            if all(kind_of(value) == TIME for value in taken):
                yield self._check(f"not glob({source}, {_DATE!r})", _LIKELY, FORM, name)
            if any(value.isspace() for value in refused):
                yield self._check(f"not ({source} or '').strip()", _LIKELY, FORM, name)

    def _allowed_values(self, argument: Argument, taken: Counter[str], refusal: str) -> Iterator[Check]:
        """That the argument is outside an enum that no schema gives: the refusal's list, or the values taken."""
        if (listed := _listed(refusal, taken)) or (len(taken) > 1 and all(value in refusal for value in taken)):
            allowed, cost = listed or list(taken), _USUAL
        elif argument not in self.keys and 1 < len(taken) <= _MOST_VALUES and min(taken.values()) > 2:
            allowed, cost = list(taken), _UNUSUAL + 1
        else:
            return
        blanks = [None] * argument.is_optional
        yield self._check(f"{argument.source} not in {literal([*allowed, *blanks])}", cost, FORM, argument.name)

    def _limits(self, argument: Argument, measure: str, keywords: tuple[str, ...]) -> Iterator[Check]:
        stated = {argument.schema[word] for word in keywords if type(argument.schema.get(word)) in (int, float)}
        for group in self._by_outcome:
            if self.cases[group[0]].failed:
                said = [set(re.findall(r"(?<![\w.])\d{1,9}(?![\w.]\w)", self.cases[at].text)) for at in group]
                given = set(re.findall(r"\d+", jsontext.canonical(self.cases[group[0]].scope["args"])))
                stated |= {
                    int(number)
                    for number in set.intersection(*said) - given
                    if _is_limit(self.cases[group[0]].text, number)
                }
        for limit in sorted(stated)[:6]:
            yield self._check(f"{measure} > {limit}", _LIKELY, FORM, argument.name)
            yield self._check(f"{measure} < {limit}", _LIKELY, FORM, argument.name)

    def _between_arguments(self) -> Iterator[Check]:
        for a, b in permutations(self.scalars[:12], 2):
            if _kind(a.given) == _kind(b.given) == TIME:
                yield self._check(f"seconds({a.source}) > seconds({b.source})", _LIKELY + 0.02, FORM, a.name)
                yield self._check(f"seconds({a.source}) >= seconds({b.source})", _LIKELY, FORM, a.name)
            elif a.path < b.path and any(x == y and x for x, y in zip(a.values, b.values, strict=True)):
                yield self._check(f"{a.source} == {b.source}", _LIKELY, FORM, a.name)

    @cached_property
    def existence(self) -> list[Check]:
        """That each subject is missing, and that it is there."""
        checks = []
        for depth, (_, exists) in enumerate(self.subjects):
            cost = _USUAL + 0.01 * depth  # a missing parent is the narrower claim, and the first that a server checks
            both = self._check(negation_of(exists), cost, EXISTENCE), self._check(exists, cost + 0.05, STATE)
            checks += [check._replace(keys=tuple(self._used_in(exists))) for check in both]
        return checks

    @cached_property
    def lookups(self) -> list[Check]:
        return [check for table in self.tables for check in self._against_table(table)]

    def _of_subject(self, subject: Subject) -> Iterator[Check]:
        records = self._values(subject.source)
        names = Counter(name for record in records if isinstance(record, dict) for name in record)
        for name, _ in names.most_common(_MOST_FIELDS):
            values = [record.get(name) if isinstance(record, dict) else None for record in records]
            yield from self._of_field(f"{subject.source}.get({name!r})", name, values)

    def _of_field(self, source: str, name: str, values: list[Json]) -> Iterator[Check]:
        present = [value for value in values if value is not None]
        is_copy = any(
            a.values == values or all(v is None or v == x for v, x in zip(values, a.values, strict=True))
            for a in self.keys
        )
        if not present or is_copy:
            return
        is_flag = all(isinstance(value, bool) for value in present)
        yield from self._both(source, f"not {source}", _LIKELY - 0.1 if is_flag else _UNUSUAL, STATE, name)
        counts = Counter(value for value in present if isinstance(value, str))
        if len(counts) <= min(_MOST_VALUES, counts.total() / 2) and not any(
            re.search(r"\d\d|@", value) for value in counts
        ):
            for value in counts:
                yield from self._both(f"{source} == {value!r}", f"{source} != {value!r}", _LIKELY + 0.3, STATE, value)
        for argument in self.scalars:
            pairs = [(v, x) for v, x in zip(values, argument.values, strict=True) if v is not None and x is not None]
            cost = _UNUSUAL - name_match(argument.name, name)
            if any(isinstance(v, list | dict) and not isinstance(x, list | dict) and x in v for v, x in pairs):
                yield from self._both(
                    f"{argument.source} in {source}", f"{argument.source} not in {source}", _LIKELY, STATE, name
                )
            elif any(v == x for v, x in pairs):
                yield from self._both(
                    f"{source} == {argument.source}", f"{source} != {argument.source}", cost, STATE, name
                )
            if argument.kind is str and argument not in self.keys and all(isinstance(v, list) for v in present):
                yield self._check(f"not mentions({source}, {argument.source})", _LIKELY + 0.3, STATE)
            if argument.kind is int and argument not in self.keys and all(isinstance(v, list) for v in present):
                for sign in (">=", ">"):  # a position past the end, counted from 0 or from 1
                    yield self._check(f"{argument.source} {sign} len({source})", _LIKELY + 0.1 * (sign == ">"), STATE)
            if argument not in self.keys and pairs and all(type(n) in (int, float) for pair in pairs for n in pair):
                yield from self._both(
                    f"{argument.source} > {source}", f"{argument.source} < {source}", cost - 0.3, STATE, name
                )

    def _against_table(self, table: str) -> Iterator[Check]:
        """That some row has, or no row has, an argument's value: a name that is taken, or a reference to nothing."""
        rows = [
            row for case in (self.cases[0], self.cases[-1]) for row in (value_of(table, case.scope) or [])[:_MOST_ROWS]
        ]
        names = dict.fromkeys(name for row in rows for name in (row if isinstance(row, dict) else [""]))
        parents = [
            (argument, name)
            for argument in self.scalars
            for name in names
            if not argument.is_optional and name_match(argument.name, name) == 1
            if 0
            < 2 * len({cell for row in rows for cell in cells(row, name) if isinstance(cell, str | int)})
            <= len(rows)
        ][:_MOST_PARENTS]
        for name in list(names)[:_MOST_FIELDS]:
            column = {cell for row in rows for cell in cells(row, name) if isinstance(cell, str | int)}
            for argument in self.arguments:
                if argument.kind is list and any(
                    item in column for v in argument.given if isinstance(v, list) for item in v if isinstance(item, str)
                ):
                    source = f"any(not {table}.where({name!r}, '==', item) for item in {argument.source})"
                    yield self._check(source, _LIKELY, EXISTENCE, argument.name)
            for argument in self.scalars:
                match = name_match(argument.name, name)
                if (argument.kind is not str and not match) or column.isdisjoint(argument.counts):
                    continue
                found = f"{table}.where({name!r}, '==', {argument.source})"
                given = f"{argument.source} and " * argument.is_optional
                if (
                    match == 1
                    and not argument.enum
                    and _ROWS_PER_VALUE * len(column) <= min(len(rows), _ROWS_PER_VALUE * _MOST_VALUES)
                ):
                    # Ids come and go, so where the table can say which there are, they are not listed.
                    is_id = (argument in self.keys or name.startswith("_")) and all(self._values(found))
                    usual = found if is_id else argument.is_one_of(sorted(column, key=str))
                    yield self._check(usual, _LIKELY if is_id else _UNUSUAL, CATEGORY, argument.name)
                scopes = [f".where({own!r}, '==', {a.source})" for a, own in parents if match and own != name]
                for scope in ("", *scopes):  # a value may be unique only within its parent
                    cost = _UNUSUAL - match + 0.1 * bool(scope)
                    check = self._check(given + found + scope, cost, STATE, argument.name)
                    yield check._replace(finds_value=match == 1)
                yield self._check(f"{given}not {found}", _UNUSUAL - match, EXISTENCE, argument.name)


def _listed(refusal: str, taken: Counter[str]) -> list[str]:
    """The quoted words of the list in `refusal` that has the values taken."""
    for listing in re.findall(
        r"""(?:(?:'[^']+'|"[^"]+"|`[^`]+`)(?:, or |, | or |,)?){2,}""", refusal.replace('\\"', '"')
    ):
        found = [word[1:-1] for word in re.findall(r"""'[^']+'|"[^"]+"|`[^`]+`""", listing)]
        if set(taken) <= set(found):
            return found
    return []


def _is_limit(refusal: str, number: str) -> bool:
    """Whether the number stands among words, as a limit does and a status code in a field of its own does not."""
    return bool(re.search(rf"[a-z=<>] {number}\b|\b{number} [a-z]", refusal))


def _kind(values: list[Json]) -> int:
    return Counter(kind_of(value) if isinstance(value, str) else NUMBER for value in values).most_common(1)[0][0]
