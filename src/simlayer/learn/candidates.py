"""The changes that a write might make to the state as it is known so far. `climb.py` tests them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, permutations

from msgspec.structs import replace

from simlayer.core.jsontext import Json
from simlayer.core.state import ABSENT
from simlayer.learn.calls import Call, Outcome
from simlayer.learn.records import sighted_record
from simlayer.learn.surprises import Surprises
from simlayer.learn.synthesis.atoms import combined
from simlayer.learn.synthesis.likeness import affinity, same, tokens, usual_kind
from simlayer.learn.synthesis.loops import loops
from simlayer.learn.synthesis.source import all_of, field, literal, renamed, state_keys
from simlayer.learn.synthesis.terms import Pool, Term, Uses
from simlayer.learn.theory import Effect, Theory
from simlayer.rules.spec import ChangeSpec
from simlayer.world.dependence import is_key_name

_MOST_EXAMPLES = 60
_SCALARS = (str, int, float, bool, type(None))


def pool_of(theory: Theory, outcome: Outcome) -> tuple[Pool, list[Call]]:
    """Terms over the arguments, the state and the reply, for some of the outcome's calls."""
    calls = outcome.calls[:: len(outcome.calls) // _MOST_EXAMPLES + 1]
    roots = {"args": Uses.ARGS} | dict.fromkeys(calls[0].made, Uses.REPLY) | {"before": Uses.STATE}
    return Pool.over([theory.scope(call) | call.made for call in calls], roots), calls


def candidates(theory: Theory, outcome: Outcome, surprises: Surprises) -> list[Effect]:
    """Cheapest first."""
    pool, calls = pool_of(theory, outcome)
    sites = [_Site(theory, surprises, pool, calls, None)]
    for loop in loops(pool):
        if loop.term.uses in (Uses.ARGS, Uses.REPLY) and loop.term.kind is list and not loop.prefix:
            if (whole := loop.whole(pool, 600)) is not None:
                each = f"{loop.names[0]} in {loop.iterable}"
                sites.append(_Site(theory, surprises, whole[0], [calls[row] for row in whole[1]], each))
    found = {tuple(effect.sources): effect for site in sites[:4] for effect in site.effects()}
    return sorted(found.values(), key=lambda effect: (not effect.evident, effect.cost))


class _Site:
    """Where changes are proposed: once a call, or once for `each` item of a batch."""

    def __init__(self, theory: Theory, surprises: Surprises, pool: Pool, calls: Sequence[Call], each: str | None):
        self.theory, self.pool, self.calls, self.each = theory, pool, calls, each
        words = {call: surprises.words_after(call) for call in set(calls)}
        self.unexpected = [words[call] for call in calls]
        self.fields = Counter(pair for call in words for pair in surprises.fields_after(call))
        self.inputs = [t for t in pool.terms if not t.uses & Uses.STATE and t.uses & Uses.INPUT]
        self.scalars = [t for t in self.inputs if t.kind in _SCALARS]
        self.keys = [
            t for t in self.scalars if t.kind in (str, int) and not t.source.startswith(("basename", "dirname"))
        ]
        self.read = {key for clauses in theory.clauses.values() for clause in clauses for key in clause.keys}

    def effects(self) -> Iterator[Effect]:
        for place in self.pool.terms:
            if not place.is_place or place.source == "before":
                continue
            if place.kind in _SCALARS:
                found = self._on_scalar(place)
            elif place.kind is list:
                found = self._on_list(place)
            else:
                found = self._on_map(place) if not place.hops or place.is_map() else iter(())
                if not place.is_map() or place.hops:
                    yield from self._wanted(place, self._on_record(place))
            yield from self._wanted(place, found)

    def _wanted(self, place: Term, effects: Iterator[Effect]) -> Iterator[Effect]:
        """Those that some reply could confirm, or that need no confirming."""
        is_read = "*" in self.read or bool(state_keys(place.source) & self.read)
        for effect in effects:
            if (is_read or effect.evident) and (self.each is None or effect.uses("x", skip_each=True)):
                yield effect

    def _effect(self, verb: str, place: Term, value: str | None, cost: float, *used: Term, **more: Json) -> Effect:
        """One change to `place`, or to the part of it that `key` names. It is skipped where a term used would fail."""
        evident, key = more.pop("evident", False), more.pop("key", None)
        needs = [need for term in (place, *used) if ABSENT in term.values for need in term.needs]
        target = renamed(place.source if key is None else f"{place.source}[{key}]", "before", "state")
        fields = {verb: target, "when": all_of([*needs, *filter(None, [more.pop("when", None)])]) or None, **more}
        spec = (
            ChangeSpec(each=self.each, **fields) if value is None else ChangeSpec(each=self.each, value=value, **fields)
        )
        if self.each is not None:  # each item sees what the earlier ones did
            spec = replace(
                spec,
                **{
                    n: renamed(s, "before", "state")
                    for n in ("when", "value")
                    if isinstance(s := getattr(spec, n), str)
                },
            )
        return Effect((spec,), 0.15 + cost + place.cost / 4 + 0.05 * (self.each is not None), evident)

    def _shows_later(self, values: Sequence[Json], old: Sequence[Json]) -> int:
        """In how many examples a new value is among the words that later replies had unexpectedly."""
        return sum(
            value is not ABSENT and not same(value, was) and not unexpected.isdisjoint(tokens(value) - tokens(was))
            for value, was, unexpected in zip(values, old, self.unexpected, strict=True)
        )

    def _on_scalar(self, place: Term) -> Iterator[Effect]:
        seen = {value for value in place.values if isinstance(value, str | int | float)}
        numeric = place.kind in (int, float)
        for term in self.scalars:
            if (
                term.kind is not place.kind
                and place.kind is not type(None)
                and not (numeric and term.kind in (int, float))
            ):
                continue
            if all(map(same, term.values, place.values)):
                continue
            related = affinity(term.name, place.name)
            familiar = term.kind is str and not seen.isdisjoint(v for v in term.values if isinstance(v, str))
            if related or familiar or place.kind in (bool, type(None)) or self._shows_later(term.values, place.values):
                # A reply field with the place's own name says what the place now holds, unless it merely repeats it.
                differs = sum(not same(a, b) for a, b in zip(term.values, place.values, strict=True))
                named = related == 1 and term.uses == Uses.REPLY and not is_key_name(place.name) and place.hops < 2
                evident = named and differs > 1 and _is_sentence(term) == _is_sentence(place)
                yield self._effect("set", place, term.source, 0.2 - 0.2 * related, term, evident=evident)
        for constant in self._constants(place, seen):
            yield self._effect("set", place, literal(constant), 0.25)
        if place.kind is bool:
            yield self._effect("set", place, f"not {place.source}", 0.3)
        elif numeric:
            yield from self._arithmetic(place)
        elif place.kind is str:
            yield from self._text_edits(place)

    def _constants(self, place: Term, seen: set[Json]) -> list[Json]:
        if place.kind is bool:
            return [True, False]
        shown = [value for (name, value), _ in self._commonest_fields() if affinity(name, place.name) >= 0.5][:3]
        usual = Counter(word for words in self.unexpected for word in words)
        given = frozenset().union(*[call.argument_words for call in self.calls])
        words = [
            w for w, n in sorted(usual.items(), key=lambda e: (-e[1], e[0])) if n > 1 and w not in given and w.isalpha()
        ]
        few = sorted(seen, key=str) if len(seen) <= 3 else []
        reset = [0] if place.kind in (int, float) else [] if place.hops else [None]
        return list(dict.fromkeys([*shown, *few, *(words[:3] if place.kind is str and len(seen) <= 6 else []), *reset]))

    def _commonest_fields(self) -> list[tuple[tuple[str, Json], int]]:
        return sorted(self.fields.items(), key=lambda entry: (-entry[1], str(entry[0])))

    def _arithmetic(self, place: Term) -> Iterator[Effect]:
        if is_key_name(place.name) and place.hops:
            return
        for sign in "+-":
            yield self._effect("set", place, f"{place.source} {sign} 1", 0.2)
        numbers = [
            t
            for t in self.pool.of_kind(int, float)
            if t.uses & Uses.INPUT and t is not place and not is_key_name(t.name)
        ][:10]
        given = [term for term in numbers if not term.uses & Uses.STATE]
        amounts = numbers + [combined(a, "*", b) for a in given for b in numbers if a is not b]
        for amount, sign in ((amount, sign) for amount in amounts for sign in "+-"):
            total = combined(place, sign, amount)
            rounded = [round(v, 2) if isinstance(v, float) else v for v in total.values]
            exact, near = self._shows_later(total.values, place.values), self._shows_later(rounded, place.values)
            if exact or amount in given:
                yield self._effect("set", place, total.source, 0.15 + amount.cost / 2, amount)
            if near > exact:
                yield self._effect("set", place, f"round({total.source}, 2)", 0.25 + amount.cost / 2, amount)

    def _text_edits(self, place: Term) -> Iterator[Effect]:
        texts = [term for term in self.keys if term.kind is str and not term.uses & Uses.REPLY]
        for term in texts:
            if self._shows_later(term.values, place.values):
                for gap in ("", " + '\\n'", " + ' '"):
                    yield self._effect("set", place, f"{place.source}{gap} + {term.source}", 0.4, term)
        for old, new in permutations(texts, 2):
            pairs = zip(old.values, place.values, strict=True)
            if sum(isinstance(a, str) and isinstance(b, str) and a in b for a, b in pairs) > len(self.pool) / 2:
                for count in (", 1", ""):
                    source = f"{place.source}.replace({old.source}, {new.source}{count})"
                    yield self._effect("set", place, source, 0.4, old, new)

    def _on_record(self, place: Term) -> Iterator[Effect]:
        names = {key for record in place.containers() for key in record}
        used_as_key = [t.name for t in self.keys if t.source in place.source and t.uses & (Uses.ARGS | Uses.ITEM)]
        for term in (t for t in self.inputs if t.kind is dict):
            given = {key for value in term.containers() for key in value}
            if term.uses & Uses.REPLY:
                kept = sum(k in new and new[k] == v for old, new in self._pairs(place, term) for k, v in old.items())
                size = sum(len(old) for old, _ in self._pairs(place, term))
                if place.hops and len(names & given) >= 0.8 * len(names) and 0.3 * size < kept:
                    if any(old != new for old, new in self._pairs(place, term)):
                        yield self._effect("set", place, term.source, 0.0, term, evident=True)
                elif shared := sorted(names & given - set(used_as_key)):
                    yield self._effect(
                        "merge", place, f"pick({term.source}, {', '.join(map(repr, shared))})", 0.15, term
                    )
            elif given - set(used_as_key) and (place.hops or names & given):
                left_out = ", ".join(repr(name) for name in dict.fromkeys(used_as_key) if name in given)
                source = f"omit({term.source}, {left_out})" if left_out else term.source
                optional = len({frozenset(value) for value in term.containers()}) > 1
                yield self._effect("merge", place, source, 0.0 if optional else 0.3, term)
        if not place.hops:
            return
        yield self._effect("delete", place, None, 0.05)
        for (name, value), count in islice((e for e in self._commonest_fields() if e[0][0] not in names), 4):
            if count > 1:
                yield self._effect("set", replace(place, source=field(place.source, name)), literal(value), 0.3)
        for term in self.scalars:
            for name in dict.fromkeys(
                n for (n, v), _ in self._commonest_fields() if n not in names and v in term.values
            ):
                yield self._effect("set", replace(place, source=field(place.source, name)), term.source, 0.3, term)

    @staticmethod
    def _pairs(place: Term, term: Term) -> list[tuple[Json, Json]]:
        pairs = zip(place.values, term.values, strict=True)
        return [(old, new) for old, new in pairs if isinstance(old, dict) and isinstance(new, dict)]

    def _new_items(self, place: Term) -> Iterator[tuple[Term, bool]]:
        """What could be added to a collection, and whether it plainly belongs there."""
        samples = place.sample_items()
        kind = usual_kind(samples) if samples else None
        names = set(place.item_fields())
        for term in self.inputs:
            if term.kind is dict and kind in (dict, None):
                given = {
                    key for value in term.containers() for key, part in value.items() if isinstance(part, str | int)
                }
                if kind is None or 2 * len(names & given) > min(len(names), len(given)):
                    yield (
                        term,
                        term.uses == Uses.REPLY and len(names) > 2 and len(names & given) >= 0.75 * len(names | given),
                    )
            elif term.kind in (str, int, float) and kind in (term.kind, None):
                yield term, False
        if place.holds_entries():
            for key, value in permutations([t for t in self.keys if t.uses == Uses.ARGS], 2):
                yield self._term(f"{{{key.source}: {value.source}}}"), False
        elif kind in (dict, None) and self.each is None:
            if "sighted" not in self.pool.cache:
                self.pool.cache["sighted"] = sighted_record(self.theory, self.pool, self.calls)
            if (source := self.pool.cache["sighted"]) is not None:
                yield self._term(source), False

    def _term(self, source: str) -> Term:
        return Term(source, self.pool.evaluate(source), "", Uses.ARGS)

    def _on_list(self, place: Term) -> Iterator[Effect]:
        for item, evident in self._new_items(place):
            fresh = all(
                isinstance(old, list) and new not in old for old, new in zip(place.values, item.values, strict=True)
            )
            yield self._effect("append", place, item.source, 0.1, item, evident=evident and fresh)
            if not fresh:
                yield self._effect("append", place, item.source, 0.2, item, when=f"{item.source} not in {place.source}")
        for batch in (term for term in self.inputs if term.kind is list):
            yield self._effect("extend", place, batch.source, 0.1, batch)
            yield self._effect("extend", place, f"[e for e in {batch.source} if e not in {place.source}]", 0.2, batch)
            yield self._effect("set", place, batch.source, 0.2, batch)
        yield self._effect("set", place, "[]", 0.2)
        for end in ("0", "-1"):
            yield self._effect("delete", place, None, 0.3, key=end)
        for index in (term for term in self.keys if term.kind is int and term.uses == Uses.ARGS):
            yield self._effect("delete", place, None, 0.3, index, key=index.source)
        for test, term in self._selections(place):
            yield self._effect("delete", place, None, 0.1, term, where=test)
            if term.kind is not list and not is_key_name(test.partition(" ")[0]):
                for end in ("0", "-1"):
                    key = f"[i for i, item in enumerate({renamed(place.source, 'before', 'state')}) if {test}][{end}]"
                    yield self._effect("delete", place, None, 0.2, term, key=key)

    def _selections(self, place: Term) -> Iterator[tuple[str, Term]]:
        """Tests on `item` that pick something out of the collection in some example."""
        samples = [item for items in place.containers()[:60] for item in islice(_items(items), 40)]
        records = [item for item in samples if isinstance(item, dict)]
        views = {"item": samples} | {field("item", n): [r.get(n) for r in records] for n in place.item_fields()}
        for term in self.inputs:
            given = term.sample_items() if term.kind is list else term.present()
            if term.uses & Uses.REPLY or (term.source == "args" and not records):
                continue
            for view, held in views.items():
                known = {value for value in held if isinstance(value, str | int)}
                if any(v in known if isinstance(v, str | int) else view == "item" and v in held for v in given[:40]):
                    optional = any(value is None for value in held) and view != "item"
                    subject = f"get(item, {view.removeprefix('item.')!r})" if optional and "." in view else view
                    yield f"{subject} {'in' if term.kind is list else '=='} {term.source}", term
            if term.kind is str and any(
                value in record
                for record in records
                if len(record) == 1
                for value in given[:20]
                if isinstance(value, str)
            ):
                yield f"{term.source} in item", term
        if records and self.each is None:
            shared = [t for t in self.keys if t.uses == Uses.ARGS and all(t.name in record for record in records)]
            if len(shared) > 1:
                yield all_of(f"{field('item', t.name)} == {t.source}" for t in shared), shared[0]

    def _on_map(self, place: Term) -> Iterator[Effect]:
        known = {key for table in place.containers()[:60] for key in islice(table, 3000)}
        forms = {_form(key) for key in islice(sorted(known), 200)}
        keys = [t for t in self.keys if not known or any(_form(str(value)) in forms for value in t.present())]
        if not place.is_map() and not any(str(value) in known for term in keys for value in term.present()):
            return
        lists = usual_kind(place.sample_items()) is list
        for key in keys[:8]:
            new = sum(isinstance(t, dict) and str(k) not in t for t, k in zip(place.values, key.values, strict=True))
            named = 0.0 if is_key_name(key.name) else 0.1
            if new < len(self.pool):
                yield self._effect("delete", place, None, named, key, key=key.source)
            if not new:
                continue
            for item, evident in self._new_items(place):
                if item is not key:
                    own = all(
                        isinstance(v, dict) and k in v.values() for k, v in zip(key.values, item.values, strict=True)
                    )
                    sure = evident and own and new == len(self.pool) and key.uses == Uses.REPLY and not named
                    yield self._effect("set", place, item.source, 0.1 + named, key, item, key=key.source, evident=sure)
            for item in self.inputs if lists else ():
                if item is not key and item.kind is not list:
                    yield self._effect("append", place, item.source, 0.15 + named, key, item, key=key.source)
            for amount in (
                t for t in self.scalars if t.kind in (int, float) and t is not key and not place.item_fields()
            ):
                source = f"get({place.source}, {key.source}, 0) + {amount.source}"
                yield self._effect("set", place, source, 0.2 + named, key, amount, key=key.source)
            yield from self._moves(place, key, keys)
        yield self._effect("set", place, "{}", 0.2)
        for test, term in self._selections(place):
            yield self._effect("delete", place, None, 0.2, term, where=test)
        for path in (t for t in keys if t.kind is str and any("/" in str(value) for value in t.present())):
            yield self._effect("delete", place, None, 0.3, path, where=f"key.startswith({path.source} + '/')")

    def _moves(self, place: Term, to: Term, keys: list[Term]) -> Iterator[Effect]:
        """An entry copied or moved to a new key."""
        for origin in keys:
            pairs = zip(place.values, origin.values, strict=True)
            entries = [(table[str(k)], k) for table, k in pairs if isinstance(table, dict) and str(k) in table]
            if origin is to or 3 * len(entries) < len(self.pool):
                continue
            value = f"{place.source}[{origin.source}]"
            own = [
                name
                for name in place.item_fields()
                if all(isinstance(e, dict) and e.get(name) == k for e, k in entries)
            ]
            if own:
                value = f"{{**{value}, {own[0]!r}: {to.source}}}"
            copy = self._effect("set", place, value, 0.2, to, origin, key=to.source)
            yield copy
            yield Effect(copy.changes + self._effect("delete", place, None, 0, key=origin.source).changes, copy.cost)


def _is_sentence(term: Term) -> bool:
    return any(isinstance(value, str) and value.count(" ") > 2 for value in term.values)


def _items(collection: Json) -> Iterator[Json]:
    return iter(collection.values() if isinstance(collection, dict) else collection)


def _form(key: str) -> tuple[bool, bool, bool]:
    """Roughly what a key looks like, so that a message or a date is not tried as an id."""
    return key.isdigit(), key.count(" ") > 2, "/" in key
