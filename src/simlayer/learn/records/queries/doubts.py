"""Which calls of a read are like those that its query was seen to get right."""

from collections.abc import Sequence

from simlayer.learn.records.queries.arguments import Argument, only_seen
from simlayer.learn.records.queries.filters import Filter
from simlayer.learn.records.queries.sample import Sample
from simlayer.learn.sources import all_of, literal

RELIABLE = 0.8  # the share of calls that must come out right; the others are put down to rows that changed unseen
_MOST_VALUES = 20
# Where no recording shows what these do in a search, they may be the operators of a query language.
_OPERATORS = (" ", ":", '"', "*", "%", "=", "|", " OR ", " AND ", " -")


def understood_calls(
    sample: Sample, filters: Sequence[Filter], used: Sequence[Argument], right: Sequence[bool]
) -> str | None:
    """A test of the arguments. `used` are those that order or page the rows, and `right` has a verdict on each call."""
    tests = only_seen(sample.arguments)
    by_argument = {one.argument: one for one in filters}

    def verdicts(*more: str) -> list[bool]:
        passing = sample.values(all_of([*tests, *more]) or "true")
        return [verdict for verdict, passes in zip(right, passing, strict=True) if passes]

    def is_shown(test: str) -> bool:
        return bool(found := verdicts(test)) and _is_reliable(found)

    for argument in sample.arguments:
        if not argument.given or argument.kind is dict:
            continue
        one = by_argument.get(argument)
        # Values with more than one word or item have meanings that those with one do not show.
        if one is not None and argument.kind is list:
            tests += [f"len({argument.source} or []) < 2"] * (not is_shown(f"len({argument.source}) > 1"))
        elif one is not None and (marks := [m for m in _marks(one) if not is_shown(f"{m!r} in {argument.source}")]):
            tests.append(f"not any(mark in str({argument.source}) for mark in {literal(marks)})")
        given, others = verdicts(f"{argument.source} not in [None, '', []]"), verdicts(f"not {argument.source}")
        if argument.is_optional and not _is_reliable(given, spare=one is not None) and _is_reliable(others):
            tests.append(f"not {argument.source}")
        elif one is not None and one.known is not None:
            tests.append(argument.is_one_of(one.known))
        elif one is None and argument not in used and (argument.is_optional or argument.is_formula):
            tests.append(argument.is_one_of(list(argument.counts)[:_MOST_VALUES]))
    return all_of(tests) if _is_reliable(verdicts()) else "false"


def _marks(one: Filter) -> tuple[str, ...]:
    if one.test in ("in", "has all", "not in"):
        return (",",) * (one.known is None)
    return _OPERATORS if one.test.startswith(("contains", "has a")) else ()


def _is_reliable(verdicts: Sequence[bool], spare: int = 0) -> bool:
    return verdicts.count(False) <= max(spare, (1 - RELIABLE) * len(verdicts))
