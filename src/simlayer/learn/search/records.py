"""The record that a write stores, as later replies show it."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import leaves
from simlayer.learn.search.calls import RecordedCall
from simlayer.learn.search.costs import FEW, HALF
from simlayer.learn.search.hypothesis import Hypothesis
from simlayer.learn.search.synthesis.search import synthesize
from simlayer.learn.search.synthesis.terms import TermBank
from simlayer.world.dependence import is_key_name

_HORIZON = 30
_RECORD_EFFORT = 0.06  # of a whole reply's: a stored record has plain fields


class _Sighting(NamedTuple):
    record: JsonObject
    shared: float  # how many of the write's values it has, as a share of those that it could have
    untouched: bool  # no other write had named it by then


def objects_in(value: Json, depth: int = 3) -> Iterator[JsonObject]:
    if isinstance(value, dict):
        yield value
    if depth and isinstance(value, dict | list):
        for item in islice(value.values() if isinstance(value, dict) else value, 200):
            yield from objects_in(item, depth - 1)


def sighted_records(hypothesis: Hypothesis, pool: TermBank, calls: Sequence[RecordedCall]) -> list[str]:
    """Expressions for the record, likeliest first, with the fields that the write fills in without saying so."""
    shapes: dict[frozenset[str], dict[int, _Sighting]] = {}
    for row, call in enumerate(calls):
        for sighting in _sightings(hypothesis, call):
            seen = shapes.setdefault(frozenset(sighting.record), {})
            if row not in seen or sighting.shared > seen[row].shared:
                seen[row] = sighting

    def promise(seen: dict[int, _Sighting]) -> float:
        # Some tools show only a summary, so a record that has more of the write beats one that is seen more often.
        return float(sum(sighting.shared**4 * len(sighting.record) for sighting in seen.values()) / len(seen) ** 0.5)

    sources = []
    for seen in sorted(shapes.values(), key=promise, reverse=True)[:2]:
        if len(seen) >= max(1, FEW * len(calls)):
            untouched = {row: sighting for row, sighting in seen.items() if sighting.untouched}
            seen = untouched if len(untouched) >= 3 else seen
            wanted = [sighting.record for sighting in seen.values()]
            fit = synthesize(pool.select(list(seen)), wanted, "record", choices=0, effort=_RECORD_EFFORT)
            if sum(fit.marks) >= HALF * len(wanted):
                sources.append(fit.source)
    return sources


def _sightings(hypothesis: Hypothesis, call: RecordedCall) -> Iterator[_Sighting]:
    """The later objects that have much in common with the call."""
    given = {leaf for _, leaf in leaves([call.args, call.made]) if type(leaf) in (str, int, float) and leaf != ""}
    ids = {value for name, value in call.args.items() if is_key_name(name) and type(value) in (str, int)}
    touched = False
    for later in hypothesis.later(call)[:_HORIZON]:
        if later.outcome.failed or later.tool == call.tool:
            continue
        touched = touched or (later.writes and not later.argument_words.isdisjoint(map(str, given)))
        for record in objects_in(later.value):
            shared = given & {value for value in record.values() if type(value) in (str, int, float)}
            by_id = any(
                is_key_name(name) and record.get(name) in ids for name in record if type(record[name]) in (str, int)
            )
            by_content = len(shared) >= min(2, len(given)) and any(isinstance(value, str) for value in shared)
            if len(record) > 1 and shared and (by_id or by_content):
                yield _Sighting(record, len(shared) / len(given), not touched)
