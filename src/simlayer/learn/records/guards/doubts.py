"""Where a guard's outcome is only the likeliest: it was seen to be wrong there, or no recording went there."""

import math
from collections.abc import Iterator, Sequence

from simlayer.learn.records.guards.checks import CATEGORY, EXISTENCE, FORM, MODE, PRESENCE, STATE, Check, Checks
from simlayer.learn.records.queries.arguments import only_seen
from simlayer.learn.sources import all_of
from simlayer.world.dependence import is_key_name

_RELIABLE = 0.93  # the share of its cases that a sure guard gets right; the others are put down to unseen writers
_CHANCE = 0.001
_EVIDENCE = 2  # the logarithm of the odds, beyond its cost, that a check excludes a guard's mistakes for a reason
_ODDS_PER_COST = 3


class Doubts:
    """`checks` are those of `proposer` that tell some cases from the others."""

    def __init__(self, proposer: Checks, checks: Sequence[Check]) -> None:
        self._proposer, self._checks = proposer, checks
        self._familiar = [*only_seen(proposer.arguments), *self._seen_instructions(), *self._unused_names()]

    def sure_if(self, guard: Sequence[Check], taken: int, own: int, failed: bool) -> str | None:
        """`taken` are the cases that a guard takes, and `own` those that had its outcome."""
        stage = max((check.stage for check in guard), default=None)
        if failed and stage == PRESENCE:
            return "false"
        tests = [self._without_mistakes(taken, own)]
        if stage in (EXISTENCE, STATE):
            tests += self._usual_mode(guard, taken)
        for wide in (check for check in guard if check.finds_value):  # it may be unique only within its parent
            narrow = (c for c in self._proposer.lookups if c.source.startswith(f"{wide.source}."))
            tests += [check.source for check in narrow if not taken & ~check.holds]
        if stage != FORM:  # a record that was always there, or never: nothing shows what happens otherwise
            every = (1 << len(self._proposer.cases)) - 1
            tests += [check.source for check in self._proposer.existence if check.holds == every]
        if stage is None:  # a column with few values may allow no others
            usual = [c for c in self._proposer.lookups if c.stage == CATEGORY and not taken & ~c.holds]
            tests += {c.about: c.source for c in sorted(usual, key=lambda c: -c.cost)}.values()  # the cheapest of each
        return all_of(tests if failed else [*tests, *self._familiar])

    def _unused_names(self) -> Iterator[str]:
        """That a name is free, if no call ever gave one that was taken. It may have to be unique."""
        keys = {argument.name for argument in self._proposer.keys}
        free = [c for c in self._proposer.lookups if c.finds_value and not c.holds and c.about not in keys]
        widest = {check.about: check.source for check in reversed(free) if is_key_name(check.about)}
        return (f"not ({source})" for source in widest.values())

    def _seen_instructions(self) -> Iterator[str]:
        """That a formula or a mode is one that was seen. Replies do not show these, as they do what is stored."""
        proposer = self._proposer
        replies = " ".join(case.text[:2000] for case in proposer.cases if not case.failed)
        in_columns = {check.about for check in proposer.lookups}
        for argument in proposer.arguments:
            if len(argument.path) > 1 or argument in proposer.keys or argument.name in in_columns:
                continue
            repeated = [value for value, count in argument.counts.items() if count > 1]
            is_mode = argument.is_choice and argument.kind is str and len(repeated) >= len(argument.counts) - 1
            is_mode = is_mode and not any(str(value)[0].isdigit() for value in argument.counts)  # an amount or a date
            shown = [str(value)[:20] in replies for value in list(argument.counts)[:20]]
            if (is_mode or argument.is_formula) and 2 * sum(shown) < len(shown):
                known = list(argument.counts) if argument.is_choice else repeated
                yield argument.is_one_of(known) if known or argument.is_optional else "false"

    def _without_mistakes(self, taken: int, own: int) -> str | None:
        """A test that leaves out the cases that a guard takes wrongly, for a reason that no check can see."""
        if not (mistakes := taken & ~own):
            return None

        def evidence(check: Check) -> float:
            share = (check.holds & taken).bit_count() / taken.bit_count()
            return -mistakes.bit_count() * math.log(1 - share) - _ODDS_PER_COST * check.cost

        best = max((check for check in self._checks if not check.holds & mistakes), key=evidence, default=None)
        if best is not None and evidence(best) > _EVIDENCE:
            return best.source
        return None if mistakes.bit_count() <= (1 - _RELIABLE) * taken.bit_count() else "false"

    def _usual_mode(self, guard: Sequence[Check], taken: int) -> Iterator[str]:
        """A mode that every case of a guard was in, too often for chance. It may be part of the real check."""
        modes = [check for check in self._checks if check.stage in (MODE, PRESENCE) and not taken & ~check.holds]
        if rarest := min(modes, key=lambda check: (check.holds.bit_count(), check.cost), default=None):
            share = rarest.holds.bit_count() / len(self._proposer.cases)
            if rarest not in guard and share ** taken.bit_count() < _CHANCE:
                yield rarest.source
