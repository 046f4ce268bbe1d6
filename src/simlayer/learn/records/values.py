"""Finding how a value comes from the arguments and the records at hand.

A few examples propose expressions, and all examples judge them. What the best one leaves unexplained is covered case by
case, by whether an argument is given or has a certain value, so that optional arguments combine freely. Objects are
fitted field by field, and lists by their items.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

from simlayer.core.compare.times import is_precise, to_seconds
from simlayer.core.jsontext import Json
from simlayer.core.state import ABSENT
from simlayer.learn.generated import clock_proposal, random_proposal
from simlayer.learn.records import proposals
from simlayer.learn.records.lists import list_proposals
from simlayer.learn.records.proposals import (
    ARITHMETIC,
    CONSTANT,
    GENERATED,
    ITEM,
    Lookups,
    Proposal,
    is_namesake,
    terms_of,
)
from simlayer.learn.records.queries.arguments import is_formula
from simlayer.learn.records.views import spread
from simlayer.learn.search.examples import find_expression
from simlayer.learn.sources import FAILED, literal, optional_source, run, same
from simlayer.rules.expression import Scope

MOST_EXAMPLES = 150
_MOST_PROPOSALS = 200  # from one example; in a large state, a common value such as 0 stands in thousands of places
_PROPOSERS = 4  # examples that propose expressions, in each round
_PROBES = 16  # examples, of which a slow expression must get one right before it is tried on all
_MOST_CASES = 8
_MOST_CHOICES = 8  # different values of an argument or field that is taken for a choice
_IF_GIVEN, _IF_EQUAL = 0.1, 0.9  # the cost of a condition
_LEAST_TOUCHED = 0.15  # share of calls that must move a time; within a second of each other they do not


class Case(NamedTuple):
    when: str | None
    source: str  # empty for "there is no such field"


class Value(NamedTuple):
    """Cases, of which the first that holds applies, and for each example whether they are right."""

    cases: list[Case]
    right: list[bool]

    @property
    def accuracy(self) -> float:
        return sum(self.right) / max(len(self.right), 1)

    @property
    def is_optional(self) -> bool:
        return any(not case.source for case in self.cases)

    @property
    def source(self) -> str:
        """One expression, which is null where there is no such field."""
        text = ""
        for when, source in self.cases:
            if when is None:
                return text + (source or "null")
            text += f"({source or 'null'}) if {when} else "
        raise ValueError("no case holds always")


class Condition(NamedTuple):
    source: str | None
    cost: float
    holds: list[bool]
    subject: str = ""


class Fitter:
    def __init__(self, lookups: Lookups) -> None:
        self.lookups = lookups

    def fit(self, scopes: Sequence[Scope], wanted: Sequence[Json], name: str = "", hints: Sequence[str] = ()) -> Value:
        """The value for each scope; `ABSENT` where there is no such field. Many examples are sampled."""
        scopes, wanted = spread(scopes, MOST_EXAMPLES), spread(wanted, MOST_EXAMPLES)
        judged = self._judged(scopes, wanted, name, range(len(wanted)), {})
        for hint in hints:
            judged[Proposal(hint, CONSTANT - 0.05)] = [
                same(run(hint, scope), value) for scope, value in zip(scopes, wanted, strict=True)
            ]
        best = max(judged, key=lambda proposal: sum(judged[proposal]) - proposal.cost)
        first = Value([Case(None, best.source)], judged[best])
        if sum(first.right) == 1 and len(wanted) > 2 and _is_constant(best.source):
            first = Value([Case(None, blank_like(wanted[first.right.index(True)]))], [False] * len(wanted))
        value = self._with_cases(scopes, wanted, name, first, judged)
        match value.cases:
            case [*others, Case(str(when), default), Case(None, given)] if when.endswith(" == null"):
                cases = [*others, Case(when.replace(" == null", " != null"), given), Case(None, default)]
                return value._replace(cases=cases)
        return value

    def fit_change(
        self,
        scopes: Sequence[Scope],
        old: Sequence[Json],
        new: Sequence[Json],
        name: str,
        conditions: Sequence[Condition] = (),
    ) -> Value:
        """The cases in which a field changes. `conditions` are further ones to try."""
        scopes, old, new = (spread(each, MOST_EXAMPLES) for each in (scopes, old, new))
        further = [each._replace(holds=list(spread(each.holds, MOST_EXAMPLES))) for each in conditions]
        value = self._with_cases(scopes, new, name, Value([], list(map(same, old, new))), {}, further)
        # A time that is finer than a second cannot be set and stay the same.
        for when, source in (case for case in value.cases if "now" in case.source):
            touched = [
                same(a, b)
                for scope, a, b in zip(scopes, old, new, strict=True)
                if is_precise(str(b)) and run(when or "true", scope)
            ]
            if 2 * sum(touched) > len(touched):
                value.cases.remove(Case(when, source))
        return value

    def fit_presence(self, scopes: Sequence[Scope], values: Sequence[Json], source: str) -> Value:
        """`source`, and the cases in which there is null or no such field instead."""
        blank = next(value for value in values if value is ABSENT or value is None)
        is_blank = [value is ABSENT or value is None for value in values]
        shown, hidden = source, "" if blank is ABSENT else "null"
        best = max(
            _conditions(self.lookups, scopes, "", is_change=False),
            key=lambda c: abs(2 * sum(map(bool.__eq__, c.holds, is_blank)) - len(values)) - c.cost,
        )
        right = list(map(bool.__eq__, best.holds, is_blank))
        if best.source is None:
            return Value([Case(None, shown)], [not each for each in is_blank])
        if 2 * sum(right) > len(right):
            return Value([Case(best.source, hidden), Case(None, shown)], right)
        return Value([Case(best.source, shown), Case(None, hidden)], [not each for each in right])

    def search_further(self, scopes: Sequence[Scope], wanted: Sequence[Json], name: str, value: Value) -> Value:
        """`value`, unless the slower search for formulas explains much more."""
        if len(wanted) < 4 or any(each is ABSENT for each in wanted) or len({tuple(scope) for scope in scopes}) > 1:
            return value
        found = find_expression(spread(scopes, 40), spread(wanted, 40), name, effort=0.1)
        better = Value([Case(None, found.source)], found.right)
        return better if better.accuracy > (1 + value.accuracy) / 2 else value

    def _with_cases(
        self,
        scopes: Sequence[Scope],
        wanted: Sequence[Json],
        name: str,
        value: Value,
        judged: dict[Proposal, list[bool]],
        further: Sequence[Condition] = (),
    ) -> Value:
        conditions = (
            [] if all(value.right) else [*_conditions(self.lookups, scopes, name, is_change=not value.cases), *further]
        )
        while not all(value.right) and len(value.cases) < _MOST_CASES:
            missed = [at for at, right in enumerate(value.right) if not right]
            best: tuple[float, Proposal, Condition] | None = None
            for proposal, hits in self._judged(scopes, wanted, name, missed, judged).items():
                if not (gained := [at for at in missed if hits[at]]):
                    continue
                lost = [at for at, right in enumerate(value.right) if right and not hits[at]]
                # One example cannot tell a constant from a value that is merely remembered.
                least = 1 + (
                    _has_long_text(proposal.source)
                    or ((len(wanted) > 3 or proposal.source[:1] in "[{") and _is_constant(proposal.source))
                )
                for condition in conditions if len(gained) >= least else ():
                    gain = sum(condition.holds[at] for at in gained)
                    if gain < least or (proposal.form and gain < _LEAST_TOUCHED * sum(condition.holds)):
                        continue
                    # A value that comes from the very argument whose presence is tested needs no more evidence.
                    sources = (proposal.source, *(case.source for case in value.cases))
                    is_own = condition in further or (
                        condition.subject and any(condition.subject in source for source in sources)
                    )
                    score = gain - sum(condition.holds[at] for at in lost) - proposal.cost - condition.cost
                    score -= 0 if is_own or condition.source is None else CONSTANT + (len(wanted) > 20) / 2
                    if score > (best[0] if best else 0):
                        best = score, proposal, condition
            if best is None:
                break
            _, proposal, condition = best
            right = [
                hit if holds else old
                for hit, holds, old in zip(judged[proposal], condition.holds, value.right, strict=True)
            ]
            value = Value([Case(condition.source, proposal.source), *(value.cases if condition.source else [])], right)
        return value

    def _judged(
        self,
        scopes: Sequence[Scope],
        wanted: Sequence[Json],
        name: str,
        missed: Sequence[int],
        judged: dict[Proposal, list[bool]],
    ) -> dict[Proposal, list[bool]]:
        """`judged`, with the proposals for the missed examples added."""

        def add(found: Iterator[Proposal]) -> bool:
            for proposal in sorted(dict.fromkeys(found), key=lambda proposal: proposal.cost)[:_MOST_PROPOSALS]:
                if proposal not in judged and not _is_stray_lookup(proposal, scopes, wanted):
                    judged[proposal] = [_is_right(proposal, *example) for example in zip(scopes, wanted, strict=True)]
                    if all(judged[proposal]) and proposal.cost < ARITHMETIC:
                        return True
            return False

        by_arguments = {(frozenset(scopes[at].get("args", ())), type(wanted[at])): at for at in missed}
        proposers = dict.fromkeys([*spread(missed, _PROPOSERS), *list(by_arguments.values())[: 3 * _PROPOSERS]])
        clock = _clock(scopes, wanted, missed)
        for at in proposers:
            found = proposals.propose(scopes[at], wanted[at], name, self.lookups)
            # A clock that shows minutes may show the same time throughout a recording.
            if add(each for each in found if not (clock and each.source == literal(wanted[at]))):
                return judged
        if clock and add(iter([clock])):
            return judged
        unexplained = [at for at in missed if not any(hits[at] for p, hits in judged.items() if p.cost < CONSTANT)]
        add(self._composed([scopes[at] for at in unexplained], [wanted[at] for at in unexplained], name))
        return judged

    def _composed(self, scopes: Sequence[Scope], wanted: Sequence[Json], name: str) -> Iterator[Proposal]:
        """Proposals that take several examples: random ids, objects and lists."""
        if (random := random_proposal([value for value in wanted if type(value) in (str, int)], name)) is not None:
            yield Proposal(random.source, GENERATED, random.form)
        objects = [
            (scope, value) for scope, value in zip(scopes, wanted, strict=True) if isinstance(value, dict) and value
        ]
        if objects and len(names := dict.fromkeys(name for _, value in objects for name in value)) <= 60:
            fields = {
                name: self.fit([s for s, _ in objects], [value.get(name, ABSENT) for _, value in objects], name)
                for name in names
            }
            yield Proposal(object_source(fields), GENERATED)
        lists = [(scope, value) for scope, value in zip(scopes, wanted, strict=True) if isinstance(value, list)]
        if lists:
            yield from list_proposals(lists, lambda s, values: self.fit(s, values, name).source)


def blank_like(value: Json) -> str:
    """What stands in for a value that nothing explains."""
    blanks = ((bool, "false"), (int | float, "0"), (str, "''"), (list, "[]"), (dict, "{}"))
    return next((source for kind, source in blanks if isinstance(value, kind)), "null")


def object_source(fields: dict[str, Value]) -> str:
    parts = [
        f"**given({{{name!r}: {value.source}}})" if value.is_optional else f"{name!r}: {value.source}"
        for name, value in fields.items()
        if value.cases != [Case(None, "")]
    ]
    return "{" + ", ".join(parts).replace("}), **given({", ", ") + "}"


@lru_cache(maxsize=16_384)
def _is_constant(source: str) -> bool:
    return run(source, {}) not in (FAILED, None, True, False, [], "", ABSENT)


def _has_long_text(source: str) -> bool:
    return any(text.count(" ") > 1 for text in re.findall(r"'((?:[^'\\]|\\.)*)'", source) if "%" not in text)


def _is_stray_lookup(proposal: Proposal, scopes: Sequence[Scope], wanted: Sequence[Json]) -> bool:
    """A look-up is slow to judge, and in a large table most are right for their own example alone."""
    if len(wanted) < 2 * _PROBES or "find(" not in proposal.source:
        return False
    return not any(map(partial(_is_right, proposal), spread(scopes, _PROBES), spread(wanted, _PROBES)))


def _is_right(proposal: Proposal, scope: Scope, wanted: Json) -> bool:
    if proposal.form is not None:
        is_given = any(same(term.value, wanted) for term in terms_of({"args": scope.get("args")}))
        return not is_given and proposal.form.fullmatch(str(wanted)) is not None
    value = run(proposal.source, scope)
    if "now" in proposal.source or "noise" in proposal.source:
        return value is not FAILED and _matches(value, wanted)
    return same(value, wanted)


def _matches(value: Json, wanted: Json) -> bool:
    """Equality of objects and lists, apart from the times and random ids in them."""
    if isinstance(value, dict) and isinstance(wanted, dict):
        return value.keys() == wanted.keys() and all(_matches(value[name], wanted[name]) for name in value)
    if isinstance(value, list) and isinstance(wanted, list):
        return len(value) == len(wanted) and all(map(_matches, value, wanted))
    generated = [clock_proposal(each) or random_proposal([each], "") for each in (value, wanted)]
    return same(value, wanted) or None not in generated


def _clock(scopes: Sequence[Scope], wanted: Sequence[Json], missed: Sequence[int]) -> Proposal | None:
    """The present time, if the missed times go on from call to call as a clock does."""
    times = [wanted[at] for at in missed if type(wanted[at]) in (str, int, float) and clock_proposal(wanted[at])]
    if not times:
        return None
    seconds = [to_seconds(str(time)) or 0 for time in times]
    if len(set(times)) == 1 and len(times) > 2 and str(times[0]).count(":") != 1:
        return None
    if sum(later < earlier for earlier, later in pairwise(seconds)) > len(times) / 4:
        return None
    clock = clock_proposal(max(times, key=lambda time: len(str(time))))
    return Proposal(clock.source, GENERATED, clock.form) if clock else None


def _conditions(lookups: Lookups, scopes: Sequence[Scope], name: str, is_change: bool) -> Iterator[Condition]:
    """Always; if an argument is given; if it is one of a few choices. Except for a change, fields count too."""
    yield Condition(None, 0, [True] * len(scopes))
    terms = {term.path: term for scope in spread(scopes, 40) for term in terms_of(scope) if len(term.path) > 1}
    for path, term in terms.items():
        if (path[0] != "args" and (is_change or len(path) > 2 + (ITEM in path) * 2)) or isinstance(path[-1], int):
            continue
        source = term.source if ITEM in path else optional_source(str(path[0]), path[1:])
        values = [None if (value := run(source, scope)) is FAILED else value for scope in scopes]
        if None in values and ITEM not in path:
            cost = _IF_GIVEN if path[0] == "args" else _IF_EQUAL
            yield Condition(f"{source} != null", cost, [value is not None for value in values], term.source)
            if not is_change:
                yield Condition(f"{source} == null", cost, [value is None for value in values], term.source)
        if ITEM not in path and any(value in ([], "") for value in values if value is not None):
            yield Condition(source, _IF_GIVEN + 0.05, list(map(bool, values)), term.source)
            yield Condition(f"{source} == []", _IF_GIVEN + 0.05, [value == [] for value in values])
        choices = Counter(value for value in values if type(value) in (str, bool))
        if any(lookups.is_key(choice) for choice in choices):
            continue  # a case for one record would only remember it
        if len(choices) <= _MOST_CHOICES and len(choices) < choices.total() / 2:
            for choice in (choice for choice, count in choices.items() if count < len(values)):
                cost = _IF_EQUAL - 0.5 * is_namesake(path[-1], name) + (path[0] != "args") + 0.02 * len(choices)
                cost += 0.3 * (" " in str(choice) and path[0] != "args")  # a name, rather than a state
                cost = _IF_GIVEN / 2 if path[0] == "args" and is_formula(choice) else cost  # it says what to do
                yield Condition(f"{source} == {literal(choice)}", cost, [same(value, choice) for value in values])
                if None not in values and 2 * choices[choice] > len(values):  # as a schema's default is
                    holds = [not same(value, choice) for value in values]
                    yield Condition(f"{source} != {literal(choice)}", cost, holds, term.source)
