"""The record that a write stores, as later replies show it."""

from collections.abc import Iterator, Sequence
from itertools import islice

from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import leaves
from simlayer.learn.calls import Call
from simlayer.learn.synthesis.search import synthesize
from simlayer.learn.synthesis.terms import Pool
from simlayer.learn.theory import Theory


def objects_in(value: Json, depth: int = 3) -> Iterator[JsonObject]:
    if isinstance(value, dict):
        yield value
    if depth and isinstance(value, dict | list):
        for item in islice(value.values() if isinstance(value, dict) else value, 200):
            yield from objects_in(item, depth - 1)


def sighted_record(theory: Theory, pool: Pool, calls: Sequence[Call]) -> str | None:
    """An expression for the record, with the fields that the write fills in without saying so."""
    sightings = [_sighting(theory, call) for call in calls]
    seen = [(row, *found) for row, found in enumerate(sightings) if found is not None]
    if len(seen) < max(1, 0.15 * len(calls)):
        return None
    # Some tools show only a summary, and a later write may have changed what others show.
    widest = max(len(record) for _, record, _ in seen)
    seen = [entry for entry in seen if len(entry[1]) >= widest - 1]
    untouched = [entry for entry in seen if entry[2]]
    seen = untouched if len(untouched) >= 3 else seen
    return synthesize(pool.select([row for row, _, _ in seen]), [record for _, record, _ in seen], "record").source


def _sighting(theory: Theory, call: Call) -> tuple[JsonObject, bool] | None:
    """The later object that has most in common with the call, and whether no other write had named it by then."""
    given = {leaf for _, leaf in leaves([call.args, call.made]) if type(leaf) in (str, int, float) and leaf != ""}
    needed = min(2, len(given))
    best, most, touched = None, (needed - 1, 1000), False
    for later in theory.later(call)[:30]:
        if later.outcome.failed or later.tool == call.tool:
            continue
        for record in objects_in(later.value):
            shared = given & {v for v in record.values() if type(v) in (str, int, float)}
            if len(record) > 1 and any(isinstance(v, str) for v in shared) and (len(shared), len(record)) > most:
                best, most = (record, not touched and not theory.effects.get(later.outcome)), (len(shared), len(record))
        touched = touched or (later.writes and not later.argument_words.isdisjoint(map(str, given)))
    return best
