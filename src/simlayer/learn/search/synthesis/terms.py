"""The raw material of a search: simple expressions, each with its value in every example."""

import ast
import operator
import posixpath
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core.jsontext import Json
from simlayer.core.state import ABSENT, get_in, leaves
from simlayer.learn.search import costs
from simlayer.learn.search.costs import FEW, HALF, SOME
from simlayer.learn.search.synthesis.likeness import affinity, usual_kind
from simlayer.learn.search.synthesis.source import compile_source, is_built_on, is_call_of, tree_of
from simlayer.learn.sources import field
from simlayer.rules.expression import MISMATCH, BadExpression, Scope, loops_run
from simlayer.rules.limits import LimitExceeded
from simlayer.world.dependence import is_key_name

_MOST_TERMS = 240
_MOST_FIELDS = 48
_MOST_HOPS = 2
_DEEPEST = 5
_OTHER_KINDS: dict[type, tuple[type, ...]] = {dict: (list, str, int, float), list: (dict, str, int, float)}


class Uses:
    """What a term depends on, as bits. They are plain integers because enum flags are slow to combine."""

    NOTHING = 0
    ARGS = 1
    STATE = 2
    AFTER = 4  # the state once the call has changed it
    REPLY = 8
    ITEM = 16  # the variable of the innermost loop
    OUTER = 32  # that of a loop around it
    INPUT = ARGS | REPLY | ITEM | OUTER


class Term(Struct, eq=False):
    source: str
    values: list[Json]  # one an example; `ABSENT` where the expression fails
    name: str
    uses: int
    cost: float = costs.VARIABLE
    needs: tuple[str, ...] = ()  # the conditions under which it does not fail
    hops: int = 0  # how many look-ups lead to it
    is_place: bool = False  # whether a change could write to it
    kind: type = object
    facts: dict[str, Json] = {}  # worked out from its values once, and shared with its subsets

    def __post_init__(self) -> None:
        if self.kind is object:
            self.kind = usual_kind(self.values)
            # A value of quite another kind counts as missing, so that no strategy has to expect one.
            others = _OTHER_KINDS.get(self.kind, (dict, list))
            if any(issubclass(kind, others) for kind in set(map(type, self.values))):
                self.values = [ABSENT if isinstance(value, others) else value for value in self.values]

    def derive(self, source: str, function: Callable[[Json], Json], cost: float = costs.FUNCTION) -> "Term":
        """This term passed through a function, which `source` spells."""
        values = [function(v) if isinstance(v, self.kind) else ABSENT for v in self.values]
        return Term(source, values, self.name, self.uses, self.cost + cost, self.needs, self.hops)

    @property
    def is_variable(self) -> bool:
        return isinstance(tree_of(self.source), ast.Name)

    @property
    def is_argument(self) -> bool:
        return self.source == field("args", self.name)

    @property
    def is_part_of_path(self) -> bool:
        return is_call_of(self.source, "basename", "dirname")

    def present(self) -> list[Json]:
        return [value for value in self.values if value is not ABSENT]

    def containers(self) -> list[Json]:
        """Each different list or object that it is; examples often share them."""
        distinct = dict(zip(map(id, self.values), self.values, strict=True))
        return [value for value in distinct.values() if isinstance(value, self.kind)]

    def sample_items(self) -> list[Json]:
        """Some of the items inside the lists or objects that it is."""
        inside = (c.values() if isinstance(c, dict) else c for c in self.containers()[:60])
        return [item for items in inside for item in islice(items, 6)]

    def item_fields(self) -> list[str]:
        """The scalar fields of the records inside it."""
        if "fields" not in self.facts:
            self.facts["fields"] = self._item_fields()
        fields: list[str] = self.facts["fields"]
        return fields

    def _item_fields(self) -> list[str]:
        records = [item for item in self.sample_items() if isinstance(item, dict)]
        counts = Counter(k for item in records for k, v in islice(item.items(), 40) if isinstance(v, str | int))
        return [name for name, count in counts.items() if count >= SOME * len(records)]

    def index(self, items: list[Json], name: str) -> dict[Json, Json]:
        """The first record with each value of a field, in one of the lists that it is."""
        known: dict[int, tuple[list[Json], dict[Json, Json]]] = self.facts.setdefault(f"by {name}", {})
        if id(items) not in known:
            records = (item for item in reversed(items) if isinstance(item, dict))
            known[id(items)] = items, {item[name]: item for item in records if isinstance(item.get(name), str | int)}
        return known[id(items)][1]

    def key_field(self) -> str | None:
        """The field in which each record of a map repeats its own key."""
        entries = [entry for fields in self.containers()[:60] for entry in islice(fields.items(), 3)]
        fits = (name for name in self.item_fields() if all(str(get_in(v, [name])) == k for k, v in entries))
        return next(fits, None)

    def holds_entries(self) -> bool:
        """Whether its items are objects of one key each, such as `{"alice": "hello"}`."""
        items = self.sample_items()
        return sum(isinstance(item, dict) and len(item) == 1 for item in items) > HALF * len(items) > 0

    def is_map(self) -> bool:
        """Whether its keys are data, such as ids, rather than the names of fields."""
        if "is_map" not in self.facts:
            self.facts["is_map"] = self._is_map()
        return bool(self.facts["is_map"])

    def _is_map(self) -> bool:
        objects = self.containers()
        if self.kind is not dict or any(len(value) > _MOST_FIELDS for value in objects):
            return self.kind is dict
        counts = Counter(key for value in objects for key in value)
        shapes = [set(item) if isinstance(item, dict) else set() for item in self.sample_items()]
        alike_records = len(counts) > 1 and all(2 * len(shape & shapes[0]) > len(shapes[0]) for shape in shapes)
        rare_keys = max(counts.values(), default=0) < HALF * sum(map(bool, objects))
        numbered = 2 * sum(any(map(str.isdigit, key[-2:])) for key in counts) > max(len(counts), 2)
        is_table = alike_records or self.key_field() is not None
        return not counts or len(counts) > _MOST_FIELDS or is_table or rare_keys or numbered


class Meter:
    """Work done, in rough microseconds. It is counted, not timed, so that a search gives the same result anywhere."""

    def __init__(self) -> None:
        self.work = 0.0


class TermBank:
    """Examples, as the variables that an expression sees in each, and the terms over them."""

    def __init__(self, scopes: list[Scope], terms: list[Term], depth: int, meter: Meter) -> None:
        self.scopes, self.terms, self.depth, self.meter = scopes, terms, depth, meter
        meter.work += len(terms) * (1 + 0.05 * len(scopes))
        self.cache: dict[str, Json] = {}

    @classmethod
    def over(cls, scopes: list[Scope], roots: Mapping[str, int]) -> "TermBank":
        pool = cls(scopes, [], 0, Meter())
        for name, uses in roots.items():
            values = [scope.get(name, ABSENT) for scope in scopes]
            pool._expand(Term(name, values, name, uses, is_place=uses == Uses.STATE), 0)
        pool._link(0)
        return pool

    def __len__(self) -> int:
        return len(self.scopes)

    def select(self, rows: Sequence[int]) -> "TermBank":
        """The pool over some of its examples."""
        if len(rows) == len(self):
            return self
        return TermBank([self.scopes[row] for row in rows], list(self._gathered(rows)), self.depth, self.meter)

    def loop(self, names: Sequence[str], items: Sequence[tuple[int, Sequence[Json]]], outer: Term) -> "TermBank":
        """The pool inside a loop over `outer`. Each of `items` is an example's row and its loop variables' values."""
        rows = [row for row, _ in items]
        scopes = [self.scopes[row] | dict(zip(names, bound, strict=True)) for row, bound in items]
        pool = TermBank(scopes, [], self.depth + 1, self.meter)
        # Inside the loop, far corners of the state matter less than what its items lead to.
        nearest = set(sorted(self.terms, key=lambda term: term.cost)[: _MOST_TERMS // 2])
        for term in self._gathered(rows, nearest):
            uses = term.uses & ~Uses.ITEM | Uses.OUTER if term.uses & Uses.ITEM else term.uses
            pool.terms.append(replace(term, uses=uses, hops=min(term.hops, 1)))
        known = len(pool.terms)
        for index, name in enumerate(names):
            uses = Uses.ITEM | outer.uses & (Uses.STATE | Uses.AFTER)
            pool._expand(Term(name, [bound[index] for _, bound in items], outer.name, uses, costs.TIE), 0)
        pool._link(known, looping_over=outer.source)
        self.meter.work += len(pool.terms) * (50 + 0.7 * len(rows))
        return pool

    def plus(self, terms: Sequence[Term]) -> "TermBank":
        return TermBank(self.scopes, [*self.terms, *terms], self.depth, self.meter) if terms else self

    def evaluate(self, source: str) -> list[Json]:
        try:
            expression = compile_source(source)
        except BadExpression:  # data that has no literal, such as an infinite number
            return [ABSENT] * len(self)
        values = []
        for scope in self.scopes:
            try:
                values.append(expression(scope))
            except (*MISMATCH, LimitExceeded):
                values.append(ABSENT)
            self.meter.work += 10 + len(source) / 5 + 3 * loops_run()
        return values

    def of_kind(self, *kinds: type) -> list[Term]:
        return [term for term in self.terms if term.kind in kinds]

    def _gathered(self, rows: Sequence[int], only: set[Term] | None = None) -> Iterator[Term]:
        for term in self.terms:
            if only is None or term in only:
                yield replace(term, values=list(map(term.values.__getitem__, rows)))

    @cached_property
    def _given(self) -> set[str]:
        """The texts among the examples' arguments."""
        given = {id(args): args for scope in self.scopes if (args := scope.get("args"))}
        return {leaf for args in given.values() for _, leaf in leaves(args) if isinstance(leaf, str)}

    def _is_full(self) -> bool:
        return len(self.terms) >= _MOST_TERMS

    def _expand(self, term: Term, depth: int) -> None:
        """Add a term and its fields."""
        if self._is_full():
            return
        self.terms.append(term)
        if term.kind is str and term.uses & Uses.INPUT and any("/" in v for v in term.values if isinstance(v, str)):
            self.terms.append(term.derive(f"basename({term.source})", posixpath.basename))
            self.terms.append(term.derive(f"dirname({term.source})", posixpath.dirname))
        is_root = depth == 0 and term.hops == 0 and not term.uses & Uses.ITEM
        if term.kind is not dict or depth >= _DEEPEST or (not is_root and term.is_map()):
            return
        names = dict.fromkeys(key for value in term.containers() for key in islice(value, 2 * _MOST_FIELDS))
        if not is_root and term.uses & Uses.STATE and 2 * len(names.keys() & self._given) > len(names):
            return  # its keys were arguments, and to name one would be to remember it
        for name in islice(names, 2 * _MOST_FIELDS):
            values = [v.get(name, ABSENT) if isinstance(v, dict) else ABSENT for v in term.values]
            optional = any(v is ABSENT and isinstance(p, dict) for v, p in zip(values, term.values, strict=True))
            needs = (*term.needs, f"{name!r} in {term.source}") if optional else term.needs
            source, cost = field(term.source, name), term.cost + costs.FIELD
            self._expand(Term(source, values, name, term.uses, cost, needs, term.hops, term.is_place), depth + 1)

    def _link(self, known: int, looping_over: str = "") -> None:
        """Add look-ups of one term in another, where at least one of the two came after the first `known`."""
        seen = {tuple(map(id, term.values)) for term in self.of_kind(dict, list)}
        for _ in range(_MOST_HOPS + 1):
            terms = list(enumerate(self.terms))
            keys = [(i, t) for i, t in terms if t.kind in (str, int) and t.hops < _MOST_HOPS and t.source != "nth"]
            for index, collection in terms:
                if self._is_full():
                    return
                if collection.kind not in (dict, list) or not collection.uses & (Uses.STATE | Uses.AFTER):
                    continue
                usable = [key for at, key in keys if (at >= known or index >= known) and _may_index(key, collection)]
                for found in _lookups(collection, usable):
                    if collection.source == looping_over and self._is_the_item(found):
                        continue
                    identity = tuple(map(id, found.values))
                    if found.kind not in (dict, list) or identity not in seen:
                        seen.add(identity)
                        self._expand(found, 1)
            known = len(terms)

    def _is_the_item(self, found: Term) -> bool:
        """Whether a look-up in the collection being looped over mostly leads back to the loop's own item."""
        items = [t for t in self.terms if t.uses & Uses.ITEM and t.is_variable][-1]
        return 2 * sum(map(operator.is_, found.values, items.values)) > len(found.present())


def _may_index(key: Term, collection: Term) -> bool:
    same_state = not (key.uses | collection.uses) & Uses.AFTER or not (key.uses | collection.uses) & Uses.STATE
    if not same_state or collection.hops > _MOST_HOPS or is_built_on(key.source, collection.source):
        return False
    # Small numbers, and the fields of records, match some key by chance all the time; a name must vouch for them.
    vouched = is_key_name(key.name) or affinity(key.name, collection.name) > 0
    if key.uses & Uses.STATE and not key.uses & Uses.INPUT:
        return key.kind is str or vouched
    return vouched or (not key.hops and (key.kind is str or (key.uses == Uses.ARGS and collection.kind is list)))


def _lookups(collection: Term, keys: list[Term]) -> Iterator[Term]:
    if not keys:
        return
    if collection.kind is dict and collection.hops and not collection.is_map():
        keys = [key for key in keys if key.uses == Uses.ARGS]
    if collection.kind is dict:
        tables = [value if isinstance(value, dict) else {} for value in collection.values]
        # Most pairs have nothing in common, which a few examples show.
        rows = range(0, len(tables), len(tables) // 60 + 1)
        for key in keys:
            tried = ((str(key.values[row]), tables[row]) for row in rows)
            if not any(k in table or k.lower() in table or k.upper() in table for k, table in tried):
                continue
            for spelled in _spellings(key, tables):
                values = [table.get(str(k), ABSENT) for table, k in zip(tables, spelled.values, strict=True)]
                source, needs = f"{collection.source}[{spelled.source}]", f"{spelled.source} in {collection.source}"
                yield from _if_found(collection, spelled, source, needs, values, costs.LOOKUP)
        return
    lists = collection.containers()
    for name in collection.item_fields():
        is_id = is_key_name(name)
        for key in keys:
            related = affinity(key.name, name)
            by_name = is_id and (key.kind is str or related or is_key_name(key.name))
            if not by_name and (related < 1 or key.uses & (Uses.STATE | Uses.REPLY)):
                continue
            indexes = {id(items): collection.index(items, name) for items in lists}
            if not by_name and any(len(indexes[id(items)]) < len(items) for items in lists):
                continue
            pairs = zip(map(indexes.get, map(id, collection.values)), key.values, strict=True)
            values = [index.get(k, ABSENT) if index and type(k) is key.kind else ABSENT for index, k in pairs]
            source = f"find({collection.source}, {name!r}, {key.source})"
            needs = f"{key.source} in pluck({collection.source}, {name!r})"
            cost = costs.SEARCH - costs.NAME_HINT * bool(related) - costs.NAME_HINT * is_id
            yield from _if_found(collection, key, source, needs, values, cost)


def _spellings(key: Term, tables: list[dict[str, Json]]) -> Iterator[Term]:
    """The key as it is, and in one case if the collection's keys are found more often so."""
    yield key
    if key.kind is str and key.uses == Uses.ARGS:
        missed = [(k, t) for k, t in zip(key.values, tables, strict=True) if isinstance(k, str) and k not in t]
        for change in (str.lower, str.upper):
            if any(change(k) in table for k, table in missed):
                yield key.derive(f"{change.__name__}({key.source})", change)


def _if_found(collection: Term, key: Term, source: str, needs: str, values: list[Json], cost: float) -> Iterator[Term]:
    found = sum(value is not ABSENT for value in values)
    if found and found >= (FEW / 2 if key.uses & Uses.INPUT else SOME) * len(values):
        yield Term(
            source,
            values,
            collection.name,
            collection.uses | key.uses,
            collection.cost + key.cost / 2 + cost,
            tuple(dict.fromkeys((*collection.needs, *key.needs, needs))),
            max(collection.hops, key.hops) + 1,
            collection.is_place,
        )
