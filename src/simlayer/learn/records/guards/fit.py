"""Putting a tool's outcomes in order, each behind the check that leads to it.

The guard that makes the fewest mistakes goes first, and the cases that it takes trouble the later ones no more. Where a
call fails two checks, only the one that the server makes first is never wrong, so this finds the server's order.
"""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from simlayer.core.jsontext import JsonObject
from simlayer.learn.records.guards.checks import EXISTENCE, STATE, Case, Check, Checks, Subject
from simlayer.learn.records.guards.doubts import Doubts
from simlayer.learn.sources import all_of, value_of
from simlayer.world.dependence import words

_MOST_CASES = 300
_BEAM = 8
_MOST_CHECKS = 3  # in one guard
_MISTAKE = 2  # what a case that a guard takes wrongly costs, against 1 gained for a case that it takes rightly
_NAMED = 0.6  # the share of its cost that a check keeps if the reply names what it is about
_OTHER_RECORD = 1.5  # for a check of one record, where the refusal quotes the key of another
_FURTHER_GUARD = 0.5  # for an outcome that has a guard already


class Guard(NamedTuple):
    """An outcome, and the test that leads to it when no earlier guard's does.

    Attributes:
        when: `None` for the last guard.
        sure_if: Where this test fails, the outcome is only the likeliest. `None` if it is always sure.
    """

    outcome: Hashable
    when: str | None
    sure_if: str | None = None


class _Branch(NamedTuple):
    outcome: Hashable
    checks: tuple[Check, ...]
    taken: int  # the cases that reach it and pass its checks
    gain: float

    @property
    def when(self) -> str | None:
        return all_of(check.source for check in sorted(self.checks, key=lambda check: check.stage))


def fit_guards(
    cases: Sequence[Case],
    subjects: Sequence[Subject] = (),
    tables: Sequence[str] = (),
    schema: JsonObject | None = None,
) -> list[Guard]:
    """A tool's guards, in order. An outcome that no honest check leads to has none, and makes others unsure.

    Args:
        subjects: The records that a call names, parents first. That includes the key that an insert would take.
        tables: Expressions for lists of rows, in whose columns an argument's value may be looked up.
        schema: The tool's input schema.
    """
    cases = _sampled(cases)
    proposer = Checks(cases, subjects, tables, schema)
    members: dict[Hashable, int] = {}
    for at, case in enumerate(cases):
        members[case.outcome] = members.get(case.outcome, 0) | 1 << at
    failures = {case.outcome for case in cases if case.failed}
    checks = proposer.all() if len(members) > 1 else []
    offered = {outcome: _priced(checks, proposer, outcome) for outcome in members}
    waiting, branches = (1 << len(cases)) - 1, list[_Branch]()
    while True:
        usual = max(
            members, key=lambda o: (bool(members[o] & waiting), o not in failures, (members[o] & waiting).bit_count())
        )
        found = [
            branch
            for outcome, own in members.items()
            if outcome != usual and own & waiting
            for branch in _best_branch(
                outcome, offered[outcome], own, waiting, any(b.outcome == outcome for b in branches)
            )
        ]
        if not found:
            break
        branches.append(min(found, key=lambda b: (_wrong_share(b.taken, members[b.outcome]), _stage(b), -b.gain)))
        waiting &= ~branches[-1].taken
    branches.append(_Branch(usual, (), waiting, 0))
    doubts = Doubts(proposer, checks)
    guards = []
    for at, branch in enumerate(branches):
        tests = [doubts.sure_if(branch.checks, branch.taken, members[branch.outcome], branch.outcome in failures)]
        if branch.outcome in failures:
            tests += _unranked(branch, [later for later in branches[at:] if later.outcome in failures], cases)
        guards.append(Guard(branch.outcome, branch.when, all_of(tests)))
    return _merged(guards)


def _unranked(refusal: _Branch, later: Sequence[_Branch], cases: Sequence[Case]) -> Iterator[str]:
    """That a call passes the later checks of its arguments, if none failed both. The server's order is then unknown."""
    own = [case for at, case in enumerate(cases) if refusal.taken >> at & 1]
    for other in later:
        stages = {_stage(refusal), _stage(other)}
        is_plain = other.checks and all(check.stage != STATE for check in other.checks) and stages != {EXISTENCE}
        if is_plain and other.outcome != refusal.outcome:
            if all(value_of(test := f"not ({other.when})", case.scope) is True for case in own):
                yield test


def _sampled(cases: Sequence[Case]) -> list[Case]:
    """All the cases of rare outcomes, and an even spread of the common ones."""
    groups: dict[Hashable, list[Case]] = {}
    for case in cases:
        groups.setdefault(case.outcome, []).append(case)
    room = max(30, _MOST_CASES // len(groups))
    return [case for group in groups.values() for case in group[:: (len(group) - 1) // room + 1]]


def _priced(checks: Sequence[Check], proposer: Checks, outcome: Hashable) -> list[Check]:
    """The cheapest check for each set of cases, given what the replies of one outcome say."""
    own = {at: case for at, case in enumerate(proposer.cases) if case.outcome == outcome}
    cases = list(own.values())
    quoted = {
        key
        for key in proposer.keys
        if all(
            c.failed and re.search(rf"(?<!\w){re.escape(str(key.values[at]))}(?!\w)", c.text) for at, c in own.items()
        )
    }
    said = Counter(
        word for case in cases for word in set(words(case.text[:400])) if case.failed or len(case.text) < 200
    )
    cheapest: dict[int, Check] = {}
    for check in checks:
        named = words(check.about)
        if named and all(2 * said[word] > len(cases) for word in named):
            check = check._replace(cost=check.cost * _NAMED)
        if quoted and check.keys and quoted.isdisjoint(check.keys):
            check = check._replace(cost=check.cost + _OTHER_RECORD)
        if check.holds not in cheapest or check.cost < cheapest[check.holds].cost:
            cheapest[check.holds] = check
    return list(cheapest.values())


def _best_branch(outcome: Hashable, checks: list[Check], own: int, waiting: int, again: bool) -> Iterator[_Branch]:
    """The checks that together best pick an outcome's cases from those waiting, if they pay for themselves."""

    def grown(branch: _Branch, check: Check) -> _Branch:
        taken, chosen = branch.taken & check.holds, (*branch.checks, check)
        cost = sum(one.cost for one in chosen) + _FURTHER_GUARD * again
        return _Branch(outcome, chosen, taken, (taken & own).bit_count() - _MISTAKE * (taken & ~own).bit_count() - cost)

    beam = [best := _Branch(outcome, (), waiting, 0)]
    for _ in range(_MOST_CHECKS):
        longer = [grown(b, c) for b in beam for c in checks if b.taken & c.holds & own and b.taken & ~own & ~c.holds]
        best = max([best, *longer], key=lambda branch: branch.gain)
        # A further check can only drop cases, so keep the branches that have most of the outcome's.
        impure = [branch for branch in longer if branch.taken & ~own]
        beam = sorted(impure, key=lambda b: (-(b.taken & own).bit_count(), -b.gain))[:_BEAM]
        beam += sorted(impure, key=lambda b: -b.gain)[:_BEAM]
    if best.checks:
        yield best


def _wrong_share(taken: int, own: int) -> float:
    return (taken & ~own).bit_count() / max(1, taken.bit_count())


def _stage(branch: _Branch) -> int:
    return max((check.stage for check in branch.checks), default=0)


def _merged(guards: list[Guard]) -> list[Guard]:
    """With neighbours that differ only in their test made one."""
    merged = guards[:1]
    for guard in guards[1:]:
        last = merged[-1]
        if (last.outcome, last.sure_if) == (guard.outcome, guard.sure_if):
            merged[-1] = guard._replace(when=guard.when and f"{last.when} or {guard.when}")
        else:
            merged.append(guard)
    return merged
