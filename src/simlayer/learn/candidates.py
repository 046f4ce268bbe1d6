"""The changes that a write might make to the state as it is known so far. `climb.py` tests them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, permutations

from msgspec.structs import replace

from simlayer.core.jsontext import Json
from simlayer.core.state import ABSENT, get_in
from simlayer.learn.calls import Call, Outcome
from simlayer.learn.records import sighted_records
from simlayer.learn.surprises import Surprises
from simlayer.learn.synthesis.atoms import combined
from simlayer.learn.synthesis.likeness import affinity, same, tokens, usual_kind
from simlayer.learn.synthesis.loops import loops
from simlayer.learn.synthesis.source import all_of, field, literal, renamed, state_keys
from simlayer.learn.synthesis.terms import Pool, Term, Uses
from simlayer.learn.theory import Effect, Theory
from simlayer.rules.spec import ChangeSpec
from simlayer.world.dependence import is_key_name, removes, words

_MOST_EXAMPLES = 60
_COUNTER_WORDS = frozenset(("counter", "count", "next", "last", "seq", "sequence", "serial"))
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
    for loop in loops(pool) if theory.clauses else ():
        if loop.term.uses in (Uses.ARGS, Uses.REPLY) and loop.term.kind is list and not loop.prefix:
            if (whole := loop.whole(pool, 600)) is not None:
                each = f"{loop.names[0]} in {loop.iterable}"
                sites.append(_Site(theory, surprises, whole[0], [calls[row] for row in whole[1]], each))
    found = sorted((e for site in sites[:4] for e in site.effects()), key=lambda e: (not e.evident, e.cost))
    distinct: dict[tuple[str, ...], Effect] = {}
    for effect in found:
        distinct.setdefault(tuple(effect.sources), effect)
    return list(distinct.values())


class _Site:
    """Where changes are proposed: once a call, or once for `each` item of a batch."""

    def __init__(self, theory: Theory, surprises: Surprises, pool: Pool, calls: Sequence[Call], each: str | None):
        self.theory, self.pool, self.calls, self.each = theory, pool, calls, each
        later = {call: surprises.words_after(call) for call in dict.fromkeys(calls)}
        self.unexpected = [later[call] for call in calls]
        unmet = {call: surprises.unmet_after(call) for call in later}
        self.unmet = [unmet[call] for call in calls]
        fields = Counter(pair for call in later for pair in surprises.fields_after(call))
        self.fields = sorted(fields.items(), key=lambda entry: (-entry[1], str(entry[0])))[:200]
        self.inputs = [t for t in pool.terms if not t.uses & Uses.STATE and t.uses & Uses.INPUT]
        self.scalars = [t for t in self.inputs if t.kind in _SCALARS]
        self.keys = [
            t for t in self.scalars if t.kind in (str, int) and not t.source.startswith(("basename", "dirname"))
        ]
        self.is_read = False  # whether any rule reads the place in hand
        self.read = {key for clauses in theory.clauses.values() for clause in clauses for key in clause.keys}
        clauses = [clause for found in theory.clauses.values() for clause in found]
        self.sources = " ".join(f"{clause.when} {clause.reply} {clause.lets}" for clause in clauses)

    def effects(self) -> Iterator[Effect]:
        for place in self.pool.terms:
            if not place.is_place or place.source == "before":
                continue
            self.is_read = "*" in self.read or bool(state_keys(place.source) & self.read)
            for effect in self._on(place):
                if (self.is_read or effect.evident) and (self.each is None or effect.uses("x", skip_each=True)):
                    yield effect

    def _on(self, place: Term) -> Iterator[Effect]:
        if place.kind in _SCALARS:
            yield from self._on_scalar(place)
        elif place.kind is list:
            yield from self._on_list(place)
        else:
            if not place.hops or place.is_map():
                yield from self._on_map(place)
            if place.hops or not place.is_map():
                yield from self._on_record(place)

    def _is_suspect(self, place: Term) -> bool:
        """Whether a wrong prediction could come from this scalar: a rule names it, or its old value was predicted."""
        if not self.is_read:
            return False
        if place.kind in (bool, type(None)) or field("", place.name) in self.sources or place.source in self.sources:
            return True
        return any(
            v in (0, "") or not unmet.isdisjoint(tokens(v)) for v, unmet in zip(place.values, self.unmet, strict=True)
        )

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
        if verb == "delete" and not removes(self.calls[0].tool):
            cost += 0.4
        return Effect((spec,), 0.15 + cost + place.cost / 4 + 0.05 * (self.each is not None), evident)

    def _shows_later(self, values: Sequence[Json], old: Sequence[Json]) -> int:
        """In how many examples a new value is among the words that later replies had unexpectedly."""
        return sum(
            value is not ABSENT and not same(value, was) and not unexpected.isdisjoint(tokens(value) - tokens(was))
            for value, was, unexpected in zip(values, old, self.unexpected, strict=True)
        )

    def _on_scalar(self, place: Term) -> Iterator[Effect]:
        seen = {value for value in place.values if isinstance(value, str | int | float)}
        numeric, suspect = place.kind in (int, float), self._is_suspect(place)
        for term in self.scalars:
            if not suspect and affinity(term.name, place.name) < 1:
                continue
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
                own = not place.uses & (Uses.REPLY | Uses.ITEM) and term.source.count(".") == 1
                evident = named and own and differs > 1 and _is_sentence(term) == _is_sentence(place)
                yield self._effect("set", place, term.source, 0.2 - 0.2 * related, term, evident=evident)
        if numeric and self._numbers_replies(place):
            yield self._effect("set", place, f"{place.source} + 1", 0.2, evident=True)
        if not suspect or (place.hops and is_key_name(place.name)):
            return
        stems = tuple(word[:5] for word in words(self.calls[0].tool) if len(word) > 3)
        for constant in self._constants(place, seen):
            # `close` is likely to leave something "closed".
            yield self._effect("set", place, literal(constant), 0 if str(constant).lower().startswith(stems) else 0.25)
        if place.kind is bool:
            yield self._effect("set", place, f"not {place.source}", 0.3)
        elif numeric:
            yield from self._arithmetic(place)
        elif place.kind is str:
            yield from self._text_edits(place)

    def _constants(self, place: Term, seen: set[Json]) -> list[Json]:
        if place.kind is bool:
            return [True, False]
        shown = [value for (name, value), _ in self.fields if affinity(name, place.name) >= 0.5][:3]
        usual = Counter(word for found in self.unexpected for word in found)
        given = frozenset().union(*[call.argument_words for call in self.calls])
        shown_words = [
            w for w, n in sorted(usual.items(), key=lambda e: (-e[1], e[0])) if n > 1 and w not in given and w.isalpha()
        ]
        few = sorted(seen, key=str) if len(seen) <= 3 else []
        reset = [0] if place.kind in (int, float) else [] if place.hops else [None]
        return list(
            dict.fromkeys([*shown, *few, *(shown_words[:3] if place.kind is str and len(seen) <= 6 else []), *reset])
        )

    def _arithmetic(self, place: Term) -> Iterator[Effect]:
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

    def _numbers_replies(self, counter: Term) -> bool:
        """Whether a part of the reply counts on from where `counter` stood when the episode began."""
        if counter.hops or counter.kind is not int or self.each is not None:
            return False
        if _COUNTER_WORDS.isdisjoint(words(counter.name)) and len(set(counter.present())) < 3:
            return False
        for term in (t for t in self.keys if t.uses == Uses.REPLY):
            digits = [re.search(r"\d{1,18}$", str(value)) for value in term.values]
            rows = zip(digits, counter.values, self.calls, strict=True)
            gaps = Counter(int(d[0]) - start - call.nth for d, start, call in rows if d and isinstance(start, int))
            if max(gaps[0], gaps[1]) >= 0.8 * sum(value is not ABSENT for value in counter.values):
                return True
        return False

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
                if (
                    place.hops == 1
                    and place.uses == Uses.ARGS | Uses.STATE
                    and len(names & given) >= 0.8 * len(names)
                    and 0.3 * size < kept
                ):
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
        if not place.hops or not self.is_read:
            return
        yield self._effect("delete", place, None, 0.05)
        # Fields that change together mend a later reply only together.
        for source in self._sighted():
            if source.startswith(f"{{**{place.source}, "):
                yield self._effect("merge", place, "{" + source.removeprefix(f"{{**{place.source}, "), 0.15)
        for (name, value), count in islice((e for e in self.fields if e[0][0] not in names), 4):
            if count > 1:
                yield self._effect("set", replace(place, source=field(place.source, name)), literal(value), 0.3)
        for term in (term for term in self.scalars if term.uses != Uses.REPLY):
            for name in dict.fromkeys(n for (n, v), _ in self.fields if n not in names and v in term.values):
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
        elif kind in (dict, None):
            for source in self._sighted():
                yield self._term(source), False

    def _sighted(self) -> list[str]:
        if not self.is_read:
            return []
        if "sighted" not in self.pool.cache:
            self.pool.cache["sighted"] = [] if self.each else sighted_records(self.theory, self.pool, self.calls)
        found: list[str] = self.pool.cache["sighted"]
        return found

    def _term(self, source: str) -> Term:
        return Term(source, self.pool.evaluate(source), "", Uses.ARGS)

    def _on_list(self, place: Term) -> Iterator[Effect]:
        for item, evident in self._new_items(place):
            fresh = all(
                isinstance(old, list) and new not in old for old, new in zip(place.values, item.values, strict=True)
            )
            if self._is_there_already(place, item):
                continue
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
            if term.kind is not list and not test.startswith("item.id "):
                for end in ("-1", "0"):
                    key = f"[i for i, item in enumerate({renamed(place.source, 'before', 'state')}) if {test}][{end}]"
                    yield self._effect("delete", place, None, 0.15, term, key=key)

    def _is_there_already(self, place: Term, item: Term) -> bool:
        """Whether the record mostly has the id of one in the list, so that the write is an update."""
        if "id" not in place.item_fields():
            return False
        rows = [(old, new) for old, new in zip(place.values, item.values, strict=True) if isinstance(old, list)]
        known = sum(any(get_in(x, ["id"], 0) == get_in(new, ["id"]) for x in old) for old, new in rows)
        return 2 * known > len(rows)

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
        looked_up = any(form.format(place.source) in self.sources for form in ("{}[", "values({})", "items({})"))
        if (
            not place.is_map()
            and not looked_up
            and not any(str(value) in known for term in keys for value in term.present())
        ):
            return
        lists = usual_kind(place.sample_items()) is list
        own = place.key_field()
        for key in keys[:8]:
            new = sum(isinstance(t, dict) and str(k) not in t for t, k in zip(place.values, key.values, strict=True))
            named = 0.0 if is_key_name(key.name) else 0.1
            if new < len(self.pool):
                yield self._effect("delete", place, None, named, key, key=key.source)
            if not new:
                continue
            for item, evident in self._new_items(place):
                if item is not key:
                    rows = [(k, v) for k, v in zip(key.values, item.values, strict=True) if isinstance(v, dict)]
                    if own and any(str(v.get(own, k)) != str(k) for k, v in rows):
                        continue
                    sure = evident and (own or named == 0) and new == len(self.pool) and key.uses == Uses.REPLY
                    yield self._effect(
                        "set", place, item.source, 0.1 + named, key, item, key=key.source, evident=bool(sure)
                    )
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
            if own := place.key_field():
                value = f"{{**{value}, {own!r}: {to.source}}}"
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
