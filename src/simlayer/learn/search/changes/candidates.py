"""Every change worth testing for one outcome."""

from collections.abc import Iterator

from simlayer.learn.search.calls import RecordedCall, ReplyCluster
from simlayer.learn.search.changes.collections import on_list, on_map
from simlayer.learn.search.changes.fields import on_record
from simlayer.learn.search.changes.scalars import on_scalar
from simlayer.learn.search.changes.site import SCALARS, Site
from simlayer.learn.search.hypothesis import Hypothesis, StateEffect
from simlayer.learn.search.residuals import Residuals
from simlayer.learn.search.synthesis.loops import loops
from simlayer.learn.search.synthesis.source import state_keys
from simlayer.learn.search.synthesis.terms import Term, TermBank, Uses
from simlayer.rules.footprint import ANY_KEY

_MOST_EXAMPLES = 60
_MOST_PLACES = 80


def pool_of(hypothesis: Hypothesis, outcome: ReplyCluster) -> tuple[TermBank, list[RecordedCall]]:
    """Terms over the arguments, the state and the reply, for some of the outcome's calls."""
    calls = outcome.calls[:: len(outcome.calls) // _MOST_EXAMPLES + 1]
    roots = {"args": Uses.ARGS} | dict.fromkeys(calls[0].made, Uses.REPLY) | {"before": Uses.STATE}
    return TermBank.over([hypothesis.scope(call) | call.made for call in calls], roots), calls


def candidates(hypothesis: Hypothesis, outcome: ReplyCluster, surprises: Residuals) -> list[StateEffect]:
    """Cheapest first."""
    pool, calls = pool_of(hypothesis, outcome)
    sites = [Site(hypothesis, surprises, pool, calls, None)]
    for loop in loops(pool) if hypothesis.clauses else ():
        if loop.term.uses in (Uses.ARGS, Uses.REPLY) and loop.term.kind is list and not loop.prefix:
            if (whole := loop.whole(pool, 600)) is not None:
                each = f"{loop.names[0]} in {loop.iterable}"
                sites.append(Site(hypothesis, surprises, whole[0], [calls[row] for row in whole[1]], each))
    found = sorted((e for site in sites[:4] for e in _effects(site)), key=lambda e: (not e.evident, e.cost))
    hypothesis.budget.spent += pool.meter.work + sum(len(site.pool) * len(site.pool.terms) for site in sites) * 10
    distinct: dict[tuple[str, ...], StateEffect] = {}
    for effect in found:
        distinct.setdefault(tuple(effect.sources), effect)
    return list(distinct.values())


def _effects(site: Site) -> Iterator[StateEffect]:
    places = [term for term in site.pool.terms if term.is_place and term.source != "before"]
    for place in sorted(places, key=lambda term: term.cost)[:_MOST_PLACES]:
        site.is_read = ANY_KEY in site.read or bool(state_keys(place.source) & site.read)
        for effect in _on(site, place):
            if (site.is_read or effect.evident) and (site.each is None or effect.uses("x", skip_each=True)):
                yield effect


def _on(site: Site, place: Term) -> Iterator[StateEffect]:
    if place.kind in SCALARS:
        yield from on_scalar(site, place)
    elif place.kind is list:
        yield from on_list(site, place)
    else:
        if not place.hops or place.is_map():
            yield from on_map(site, place)
        if place.hops or not place.is_map():
            yield from on_record(site, place)
