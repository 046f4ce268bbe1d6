"""Changes to a single value: set, count, add, toggle or edit."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from itertools import permutations

from simlayer.core.jsontext import Json
from simlayer.learn.search import costs
from simlayer.learn.search.changes.site import Site
from simlayer.learn.search.costs import HALF, MOST
from simlayer.learn.search.hypothesis import StateEffect
from simlayer.learn.search.synthesis.atoms import combine_atoms
from simlayer.learn.search.synthesis.likeness import affinity, tokens
from simlayer.learn.search.synthesis.source import state_keys, tree_of
from simlayer.learn.search.synthesis.terms import Term, Uses
from simlayer.learn.sources import field, literal, same
from simlayer.world.dependence import is_key_name, words

_COUNTER_WORDS = frozenset(("counter", "count", "next", "last", "seq", "sequence", "serial"))


def on_scalar(site: Site, place: Term) -> Iterator[StateEffect]:
    if _is_own_key(site, place):
        return
    seen = {value for value in place.values if isinstance(value, str | int | float)}
    numeric, suspect = place.kind in (int, float), _is_suspect(site, place)
    for term in site.scalars:
        if not suspect and affinity(term.name, place.name) < 1:
            continue
        if term.kind is not place.kind and place.kind is not type(None) and not (numeric and term.kind in (int, float)):
            continue
        if all(map(same, term.values, place.values)):
            continue
        related = affinity(term.name, place.name)
        familiar = term.kind is str and not seen.isdisjoint(v for v in term.values if isinstance(v, str))
        if related or familiar or place.kind in (bool, type(None)) or site.shows_later(term.values, place.values):
            # A reply field with the place's own name says what the place now holds, unless it merely repeats it.
            differs = sum(not same(a, b) for a, b in zip(term.values, place.values, strict=True))
            named = related == 1 and term.uses == Uses.REPLY and not is_key_name(place.name) and place.hops < 2
            own = not place.uses & (Uses.REPLY | Uses.ITEM) and term.source == field("result", term.name)
            evident = named and own and differs > 1 and _is_sentence(term) == _is_sentence(place)
            evident = evident and (term.kind is not str or familiar or not _is_only_a_report(site, term))
            yield site.effect(
                "set",
                place,
                term.source,
                costs.INDIRECT_CHANGE - costs.INDIRECT_CHANGE * related,
                term,
                evident=evident,
            )
    if numeric and _numbers_replies(site, place):
        yield site.effect("set", place, f"{place.source} + 1", costs.INDIRECT_CHANGE, evident=True)
    if not suspect or (place.hops and is_key_name(place.name)):
        return
    stems = tuple(word[:5] for word in words(site.calls[0].tool) if len(word) > 3)
    for constant in _constants(site, place, seen):
        # `close` is likely to leave something "closed".
        yield site.effect(
            "set",
            place,
            literal(constant),
            0 if str(constant).lower().startswith(stems) else costs.GUESSED_CHANGE - costs.TIE,
        )
    if place.kind is bool:
        yield site.effect("set", place, f"not {place.source}", costs.GUESSED_CHANGE)
    elif numeric:
        yield from _arithmetic(site, place)
    elif place.kind is str:
        yield from _text_edits(site, place)


def _is_own_key(site: Site, place: Term) -> bool:
    """Whether it is the field in which a map's record repeats its key. Only moving the record may change that."""
    match tree_of(place.source):
        case ast.Attribute(value=ast.Subscript(value=table)):
            source = ast.unparse(table)
            return any(term.source == source and term.key_field() == place.name for term in site.pool.of_kind(dict))
    return False


def _is_only_a_report(site: Site, term: Term) -> bool:
    """Whether a reply's word, as in `status: preview`, is missing from the reads that show a field of that name."""
    reads = (call.value for call in site.hypothesis.calls if not call.writes and isinstance(call.value, dict))
    shown = {value for read in reads if isinstance(value := read.get(term.name), str)}
    return len(set(term.present())) == 1 and bool(shown) and shown.isdisjoint(term.present())


def _is_suspect(site: Site, place: Term) -> bool:
    """Whether a wrong prediction could come from this scalar: a rule names it, or its old value was predicted."""
    if not site.is_read:
        return False
    if place.kind in (bool, type(None)) or place.name in site.fields_read or place.source in site.paths_read:
        return True
    return any(
        v in (0, "") or not unmet.isdisjoint(tokens(v)) for v, unmet in zip(place.values, site.unmet, strict=True)
    )


def _constants(site: Site, place: Term, seen: set[Json]) -> list[Json]:
    if place.kind is bool:
        return [True, False]
    shown = [value for (name, value), _ in site.fields if affinity(name, place.name) >= HALF][:3]
    usual = Counter(word for found in site.unexpected for word in found)
    given = frozenset().union(*[call.argument_words for call in site.calls])
    shown_words = [
        w for w, n in sorted(usual.items(), key=lambda e: (-e[1], e[0])) if n > 1 and w not in given and w.isalpha()
    ]
    few = sorted(seen, key=str) if len(seen) <= 3 else []
    reset = [0] if place.kind in (int, float) else [] if place.hops else [None]
    return list(
        dict.fromkeys([*shown, *few, *(shown_words[:3] if place.kind is str and len(seen) <= 6 else []), *reset])
    )


def _arithmetic(site: Site, place: Term) -> Iterator[StateEffect]:
    for sign in "+-":
        yield site.effect("set", place, f"{place.source} {sign} 1", costs.INDIRECT_CHANGE)
    numbers = [
        t for t in site.pool.of_kind(int, float) if t.uses & Uses.INPUT and t is not place and not is_key_name(t.name)
    ][:10]
    given = [term for term in numbers if not term.uses & Uses.STATE]
    amounts = numbers + [combine_atoms(a, "*", b) for a in given for b in numbers if a is not b]
    for amount, sign in ((amount, sign) for amount in amounts for sign in "+-"):
        total = combine_atoms(place, sign, amount)
        rounded = [round(v, 2) if isinstance(v, float) else v for v in total.values]
        exact, near = site.shows_later(total.values, place.values), site.shows_later(rounded, place.values)
        if exact or amount in given:
            yield site.effect("set", place, total.source, costs.PLAIN_CHANGE + amount.cost / 2, amount)
        if near > exact:
            yield site.effect(
                "set", place, f"round({total.source}, 2)", costs.INDIRECT_CHANGE + amount.cost / 2, amount
            )


def _numbers_replies(site: Site, counter: Term) -> bool:
    """Whether a part of the reply counts on from where `counter` stood when the episode began."""
    if counter.hops or counter.kind is not int or site.each is not None:
        return False
    if _COUNTER_WORDS.isdisjoint(words(counter.name)) and len(set(counter.present())) < 3:
        return False
    key = min(state_keys(counter.source))
    rows = [row for row, call in enumerate(site.calls) if key in site.hypothesis.starts[call.episode]]
    for term in (t for t in site.keys if t.uses == Uses.REPLY):
        found = ((re.search(r"\d{1,18}$", str(term.values[row])), counter.values[row], row) for row in rows)
        gaps = Counter(int(d[0]) - start - site.calls[row].nth for d, start, row in found if d and type(start) is int)
        if max(gaps[0], gaps[1]) >= MOST * len(rows) > 0:
            return True
    return False


def _text_edits(site: Site, place: Term) -> Iterator[StateEffect]:
    texts = [term for term in site.keys if term.kind is str and not term.uses & Uses.REPLY]
    for term in texts:
        if site.shows_later(term.values, place.values):
            for gap in ("", " + '\\n'", " + ' '"):
                yield site.effect("set", place, f"{place.source}{gap} + {term.source}", costs.TEXT_EDIT, term)
    for old, new in permutations(texts, 2):
        pairs = zip(old.values, place.values, strict=True)
        if sum(isinstance(a, str) and isinstance(b, str) and a in b for a, b in pairs) > len(site.pool) / 2:
            for count in (", 1", ""):
                source = f"{place.source}.replace({old.source}, {new.source}{count})"
                yield site.effect("set", place, source, costs.TEXT_EDIT, old, new)


def _is_sentence(term: Term) -> bool:
    return any(isinstance(value, str) and value.count(" ") > 2 for value in term.values)
