"""Changes to a record: replace it, lay fields over it, add a field, or delete it."""

from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from simlayer.core.jsontext import Json
from simlayer.learn.search import costs
from simlayer.learn.search.changes.site import Site
from simlayer.learn.search.costs import MOST, SOME
from simlayer.learn.search.hypothesis import StateEffect
from simlayer.learn.search.synthesis.source import is_built_on, is_inside, spread_record
from simlayer.learn.search.synthesis.terms import Term, Uses
from simlayer.learn.sources import field, literal


def on_record(site: Site, place: Term) -> Iterator[StateEffect]:
    names = {key for record in place.containers() for key in record}
    used_as_key = [
        t.name for t in site.keys if is_built_on(place.source, t.source) and t.uses & (Uses.ARGS | Uses.ITEM)
    ]
    for term in (t for t in site.inputs if t.kind is dict):
        given = {key for value in term.containers() for key in value}
        if term.uses & Uses.REPLY:
            kept = sum(k in new and new[k] == v for old, new in _pairs(place, term) for k, v in old.items())
            size = sum(len(old) for old, _ in _pairs(place, term))
            if (
                place.hops == 1
                and place.uses == Uses.ARGS | Uses.STATE
                and len(names & given) >= MOST * len(names)
                and SOME * size < kept
            ):
                if any(old != new for old, new in _pairs(place, term)):
                    yield site.effect("set", place, term.source, 0, term, evident=True)
        elif given - set(used_as_key) and (place.hops or names & given) and not _names_a_part(site, place):
            left_out = ", ".join(repr(name) for name in dict.fromkeys(used_as_key) if name in given)
            source = f"omit({term.source}, {left_out})" if left_out else term.source
            optional = len({frozenset(value) for value in term.containers()}) > 1
            yield site.effect("merge", place, source, 0 if optional else costs.GUESSED_CHANGE, term)
            if any(None in value.values() for value in term.containers()):
                yield site.effect("merge", place, f"given({source})", 0, term)
    if not place.hops or not site.is_read:
        return
    yield site.effect("delete", place, None, costs.TIE)
    # Fields that change together mend a later reply only together.
    for source in site.sighted():
        base, changed = spread_record(source)
        if base != source and is_inside(base, place.source) and is_inside(place.source, base):
            yield site.effect("merge", place, changed, costs.PLAIN_CHANGE)
    for (name, value), count in islice((e for e in site.fields if e[0][0] not in names), 4):
        if count > 1:
            yield site.effect(
                "set", replace(place, source=field(place.source, name)), literal(value), costs.GUESSED_CHANGE
            )
    for term in (term for term in site.scalars if term.uses != Uses.REPLY):
        for name in dict.fromkeys(n for (n, v), _ in site.fields if n not in names and v in term.values):
            yield site.effect(
                "set", replace(place, source=field(place.source, name)), term.source, costs.GUESSED_CHANGE, term
            )


def _pairs(place: Term, term: Term) -> list[tuple[Json, Json]]:
    pairs = zip(place.values, term.values, strict=True)
    return [(old, new) for old, new in pairs if isinstance(old, dict) and isinstance(new, dict)]


def _names_a_part(site: Site, place: Term) -> bool:
    """Whether the arguments go on to pick out a record inside this one, which is then the one that they change."""
    inner = (term for term in site.pool.of_kind(dict) if term.is_place and term.hops > place.hops > 0)
    return any(is_inside(term.source, place.source) for term in inner)
