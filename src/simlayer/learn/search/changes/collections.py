"""Changes to a list or a map: add, remove, move or clear."""

from collections.abc import Iterator
from itertools import islice, permutations

from simlayer.core.jsontext import Json
from simlayer.learn.search import costs
from simlayer.learn.search.changes.site import Site
from simlayer.learn.search.costs import MOST
from simlayer.learn.search.hypothesis import StateEffect
from simlayer.learn.search.synthesis.likeness import affinity, usual_kind
from simlayer.learn.search.synthesis.source import paths_in, rename_variable
from simlayer.learn.search.synthesis.terms import Term, Uses
from simlayer.learn.sources import field
from simlayer.world.dependence import is_key_name


def on_list(site: Site, place: Term) -> Iterator[StateEffect]:
    for item, evident in _new_items(site, place):
        fresh = all(
            isinstance(old, list) and new not in old for old, new in zip(place.values, item.values, strict=True)
        )
        yield site.effect("append", place, item.source, costs.PLAIN_CHANGE, item, evident=evident and fresh)
        if not fresh:
            yield site.effect(
                "append", place, item.source, costs.INDIRECT_CHANGE, item, when=f"{item.source} not in {place.source}"
            )
    for batch in (term for term in site.inputs if term.kind is list):
        yield site.effect("extend", place, batch.source, costs.PLAIN_CHANGE, batch)
        yield site.effect(
            "extend", place, f"[e for e in {batch.source} if e not in {place.source}]", costs.INDIRECT_CHANGE, batch
        )
        # A reply that shows a list under the place's own name shows what the place now holds.
        named = batch.uses == Uses.REPLY and affinity(batch.name, place.name) == 1 and batch.values != place.values
        yield site.effect(
            "set", place, batch.source, costs.INDIRECT_CHANGE, batch, evident=named and not place.uses & Uses.REPLY
        )
    yield site.effect("set", place, "[]", costs.INDIRECT_CHANGE)
    for end in ("0", "-1"):
        yield site.effect("delete", place, None, costs.GUESSED_CHANGE, key=end)
    for test, term in _selections(site, place):
        yield site.effect("delete", place, None, costs.PLAIN_CHANGE, term, where=test)
        if term.kind is not list and "item.id" not in paths_in(test):
            for end in ("-1", "0"):
                key = (
                    f"[i for i, item in enumerate({rename_variable(place.source, 'before', 'state')}) if {test}][{end}]"
                )
                yield site.effect("delete", place, None, costs.PLAIN_CHANGE + costs.TIE, term, key=key)


def on_map(site: Site, place: Term) -> Iterator[StateEffect]:
    known = {key for table in place.containers()[:60] for key in islice(table, 3000)}
    forms = {_form(key) for key in islice(sorted(known), 200)}
    keys = [t for t in site.keys if not known or any(_form(str(value)) in forms for value in t.present())]
    if (
        not place.is_map()
        and place.source not in site.maps_read
        and not any(str(value) in known for term in keys for value in term.present())
    ):
        return
    lists = usual_kind(place.sample_items()) is list
    own = place.key_field()
    for key in keys[:8]:
        new = sum(isinstance(t, dict) and str(k) not in t for t, k in zip(place.values, key.values, strict=True))
        named = 0 if is_key_name(key.name) else costs.NAME_HINT
        if new < len(site.pool):
            yield site.effect("delete", place, None, named, key, key=key.source)
        if not new:
            continue
        for item, evident in _new_items(site, place):
            if item is not key:
                rows = [(k, v) for k, v in zip(key.values, item.values, strict=True) if isinstance(v, dict)]
                if own and any(str(v.get(own, k)) != str(k) for k, v in rows):
                    continue
                sure = evident and (own or named == 0) and new == len(site.pool) and key.uses == Uses.REPLY
                yield site.effect(
                    "set", place, item.source, costs.PLAIN_CHANGE + named, key, item, key=key.source, evident=bool(sure)
                )
        for item in site.inputs if lists else ():
            if item is not key and item.kind is not list:
                yield site.effect(
                    "append", place, item.source, costs.PLAIN_CHANGE + costs.TIE + named, key, item, key=key.source
                )
        yield from _moves(site, place, key, keys)
    yield site.effect("set", place, "{}", costs.INDIRECT_CHANGE)
    for test, term in _selections(site, place):
        yield site.effect("delete", place, None, costs.INDIRECT_CHANGE, term, where=test)
    for path in (t for t in keys if t.kind is str and any("/" in str(value) for value in t.present())):
        yield site.effect(
            "delete", place, None, costs.GUESSED_CHANGE, path, where=f"key.startswith({path.source} + '/')"
        )


def _new_items(site: Site, place: Term) -> Iterator[tuple[Term, bool]]:
    """What could be added to a collection, and whether it plainly belongs there."""
    samples = place.sample_items()
    kind = usual_kind(samples) if samples else None
    names = set(place.item_fields())
    for term in site.inputs:
        if term.kind is dict and kind in (dict, None):
            given = {key for value in term.containers() for key, part in value.items() if isinstance(part, str | int)}
            if kind is None or 2 * len(names & given) > min(len(names), len(given)):
                yield (
                    term,
                    term.uses == Uses.REPLY and len(names) > 1 and len(names & given) >= MOST * len(names | given),
                )
        elif term.kind in (str, int, float) and kind in (term.kind, None):
            yield term, False
    if place.holds_entries():
        for key, value in permutations([t for t in site.keys if t.uses == Uses.ARGS], 2):
            yield _term(site, f"{{{key.source}: {value.source}}}"), False
    elif kind in (dict, None):
        for source in site.sighted():
            yield _term(site, source), False


def _term(site: Site, source: str) -> Term:
    return Term(source, site.pool.evaluate(source), "", Uses.ARGS)


def _selections(site: Site, place: Term) -> Iterator[tuple[str, Term]]:
    """Tests on `item` that pick something out of the collection in some example."""
    samples = [item for items in place.containers()[:60] for item in islice(_items(items), 40)]
    records = [item for item in samples if isinstance(item, dict)]
    views = {None: samples} | {name: [record.get(name) for record in records] for name in place.item_fields()}
    # With their types, since `False == 0`.
    known = {name: {(type(v), v) for v in held if isinstance(v, str | int)} for name, held in views.items()}
    for term in site.inputs:
        given = term.sample_items() if term.kind is list else term.present()
        if term.uses & Uses.REPLY or (term.source == "args" and not records):
            continue
        for name, held in views.items():
            scalars, items = known[name], held if name is None else ()
            if any((type(v), v) in scalars if isinstance(v, str | int) else v in items for v in given[:40]):
                subject = "item" if name is None else f"get(item, {name!r})" if None in held else field("item", name)
                yield f"{subject} {'in' if term.kind is list else '=='} {term.source}", term
        if term.kind is str and any(
            value in record for record in records if len(record) == 1 for value in given[:20] if isinstance(value, str)
        ):
            yield f"{term.source} in item", term
    if records and site.each is None:
        shared = [t for t in site.keys if t.uses == Uses.ARGS and all(t.name in record for record in records)]
        if len(shared) > 1:
            yield " and ".join(f"{field('item', t.name)} == {t.source}" for t in shared), shared[0]


def _moves(site: Site, place: Term, to: Term, keys: list[Term]) -> Iterator[StateEffect]:
    """An entry copied or moved to a new key."""
    for origin in keys:
        pairs = zip(place.values, origin.values, strict=True)
        entries = [(table[str(k)], k) for table, k in pairs if isinstance(table, dict) and str(k) in table]
        if origin is to or 3 * len(entries) < len(site.pool):
            continue
        value = f"{place.source}[{origin.source}]"
        if own := place.key_field():
            value = f"{{**{value}, {own!r}: {to.source}}}"
        copy = site.effect("set", place, value, costs.INDIRECT_CHANGE, to, origin, key=to.source)
        yield copy
        yield StateEffect(copy.changes + site.effect("delete", place, None, 0, key=origin.source).changes, copy.cost)


def _items(collection: Json) -> Iterator[Json]:
    return iter(collection.values() if isinstance(collection, dict) else collection)


def _form(key: str) -> tuple[bool, bool, bool]:
    """Roughly what a key looks like, so that a message or a date is not tried as an id."""
    return key.isdigit(), key.count(" ") > 2, "/" in key
