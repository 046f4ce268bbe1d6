"""Every change worth testing for one outcome."""

from collections.abc import Iterator

from simlayer.learn.search.calls import Call, ReplyCluster
from simlayer.learn.search.changes.collections import on_list, on_map
from simlayer.learn.search.changes.fields import on_record
from simlayer.learn.search.changes.scalars import on_scalar
from simlayer.learn.search.changes.site import SCALARS, Site
from simlayer.learn.search.hypothesis import Effect, Hypothesis
from simlayer.learn.search.residuals import Residuals
from simlayer.learn.search.synthesis.loops import loops
from simlayer.learn.search.synthesis.source import state_keys
from simlayer.learn.search.synthesis.terms import Term, TermBank, Uses

_MOST_EXAMPLES = 60
_MOST_PLACES = 80


def pool_of(theory: Hypothesis, outcome: ReplyCluster) -> tuple[TermBank, list[Call]]:
    """Terms over the arguments, the state and the reply, for some of the outcome's calls."""
    calls = outcome.calls[:: len(outcome.calls) // _MOST_EXAMPLES + 1]
    roots = {"args": Uses.ARGS} | dict.fromkeys(calls[0].made, Uses.REPLY) | {"before": Uses.STATE}
    return TermBank.over([theory.scope(call) | call.made for call in calls], roots), calls


def candidates(theory: Hypothesis, outcome: ReplyCluster, surprises: Residuals) -> list[Effect]:
    """Cheapest first."""
    pool, calls = pool_of(theory, outcome)
    sites = [Site(theory, surprises, pool, calls, None)]
    for loop in loops(pool) if theory.clauses else ():
        if loop.term.uses in (Uses.ARGS, Uses.REPLY) and loop.term.kind is list and not loop.prefix:
            if (whole := loop.whole(pool, 600)) is not None:
                each = f"{loop.names[0]} in {loop.iterable}"
                sites.append(Site(theory, surprises, whole[0], [calls[row] for row in whole[1]], each))
    found = sorted((e for site in sites[:4] for e in _effects(site)), key=lambda e: (not e.evident, e.cost))
    theory.budget.spent += pool.meter.work + sum(len(site.pool) * len(site.pool.terms) for site in sites) * 10
    distinct: dict[tuple[str, ...], Effect] = {}
    for effect in found:
        distinct.setdefault(tuple(effect.sources), effect)
    return list(distinct.values())


def _effects(site: Site) -> Iterator[Effect]:
    places = [term for term in site.pool.terms if term.is_place and term.source != "before"]
    for place in sorted(places, key=lambda term: term.cost)[:_MOST_PLACES]:
        site.is_read = "*" in site.read or bool(state_keys(place.source) & site.read)
        for effect in _on(site, place):
            if (site.is_read or effect.evident) and (site.each is None or effect.uses("x", skip_each=True)):
                yield effect


def _on(site: Site, place: Term) -> Iterator[Effect]:
    if place.kind in SCALARS:
        yield from on_scalar(site, place)
    elif place.kind is list:
        yield from on_list(site, place)
    else:
        if not place.hops or place.is_map():
            yield from on_map(site, place)
        if place.hops or not place.is_map():
            yield from on_record(site, place)
