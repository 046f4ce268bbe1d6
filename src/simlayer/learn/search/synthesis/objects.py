"""Objects: field by field, a record with some fields changed, or a map built from a collection."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from simlayer.core.jsontext import Json
from simlayer.core.state import ABSENT
from simlayer.learn.search import costs
from simlayer.learn.search.costs import FEW, MOST, SOME
from simlayer.learn.search.synthesis.goal import Fit, Goal
from simlayer.learn.search.synthesis.source import has_loop, is_inside
from simlayer.learn.search.synthesis.terms import Term, TermBank, Uses
from simlayer.learn.sources import same

_MOST_FIELDS = 80
_NOISE = 0.02  # the share of examples in which a field may differ from its record's and still be taken from it


def build(goal: Goal) -> Iterator[Fit]:
    objects = [value if isinstance(value, dict) else {} for value in goal.wanted]
    counts = Counter(key for value in objects for key in value)
    usual = [key for key, count in counts.items() if 2 * count >= len(objects)]
    fixed_keys = sum(counts[key] for key in usual) >= MOST * counts.total()
    if len(usual) <= _MOST_FIELDS:
        yield from _from_records(goal, objects, usual)
    if len(usual) < len(counts):
        yield from _from_pairs(goal, objects)
    if fixed_keys and len(usual) <= _MOST_FIELDS:
        entries, parts = _fields(goal, goal.pool, objects, usual)
        yield goal.judge(f"{{{', '.join(entries + _passed_on(goal, objects, usual))}}}", 0, parts=parts)
    elif all(len(value) == 1 for value in objects):
        key = goal.solve(goal.pool, [next(iter(value)) for value in objects])
        item = goal.solve(goal.pool, [next(iter(value.values())) for value in objects])
        yield goal.judge(f"{{{key.source}: {item.source}}}", costs.FUNCTION, parts=[key, item])


def _fields(goal: Goal, pool: TermBank, objects: list[Json], names: list[str]) -> tuple[list[str], list[Fit]]:
    """Each field's source. Lists are solved first, since other fields may count them or refer to their items."""
    fits = {}
    columns = {name: [value.get(name, ABSENT) for value in objects] for name in names}
    for name in sorted(names, key=lambda name: not any(isinstance(value, list) for value in columns[name])):
        fit = fits[name] = goal.solve(pool, columns[name], name)
        if any(isinstance(value, list) for value in columns[name]) and has_loop(fit.source):
            pool = pool.plus([Term(fit.source, columns[name], name, Uses.ARGS | Uses.STATE)])
    return [f"{name!r}: {fits[name].source}" for name in names], list(fits.values())


def _passed_on(goal: Goal, objects: list[Json], usual: list[str]) -> list[str]:
    """Optional arguments that show in the reply exactly when they were given."""
    rare = dict.fromkeys(key for value in objects for key in value if key not in usual)
    given = [scope.get("args", {}) for scope in goal.pool.scopes]
    echoed = [key for key in rare if all(o.get(key) == a.get(key) for o, a in zip(objects, given, strict=True))]
    return [f"**pick(args, {', '.join(map(repr, echoed))})"] if echoed else []


def _from_records(goal: Goal, objects: list[Json], usual: list[str]) -> Iterator[Fit]:
    size = sum(map(len, objects))
    records = [term for term in goal.pool.of_kind(dict) if term.uses & Uses.INPUT and term.uses != Uses.ARGS]
    shared = [(_shared(term.values, objects), term) for term in records]
    count, base = max(shared, key=lambda entry: entry[0] - entry[1].cost, default=(0, None))
    if base is None or count < SOME * size or count <= sum(isinstance(v, dict) for v in base.values):
        return
    pairs = [(old, new) for old, new in zip(base.values, objects, strict=True) if isinstance(old, dict)]
    held = Counter(key for old, _ in pairs for key in old)
    lost = Counter(key for old, new in pairs for key in old if key not in new)
    dropped = [key for key in lost if 2 * lost[key] > held[key]]
    if 2 * len(dropped) > len(held):
        return
    kept = f"omit({base.source}, {', '.join(map(repr, dropped))})" if dropped else base.source
    cost = base.cost + costs.TIE * len(dropped)
    # The record is paid for, so its own fields are the cheapest explanation of the others.
    terms = [replace(t, cost=t.cost - base.cost) if is_inside(t.source, base.source) else t for t in goal.pool.terms]
    pool = TermBank(goal.pool.scopes, terms, goal.pool.depth, goal.pool.meter)
    changed = Counter(key for old, new in pairs for key in new if not same(old.get(key, ABSENT), new[key]))
    names = [key for key in usual if changed[key] > (FEW if goal.exploratory else _NOISE) * len(pairs)]
    entries, parts = _fields(goal, pool, objects, names)
    source = f"{{**{kept}, {', '.join(entries)}}}" if entries else kept
    yield goal.judge(source, cost + costs.CONVERSION * (1 + len(entries)), parts=parts)


def _shared(records: list[Json], objects: list[Json]) -> int:
    pairs = ((old, new) for old, new in zip(records, objects, strict=True) if isinstance(old, dict))
    return sum(old.get(key, ABSENT) == value for old, new in pairs for key, value in new.items())


def _from_pairs(goal: Goal, objects: list[Json]) -> Iterator[Fit]:
    """A map whose keys are data is a list of pairs; one whose values are lists may be pairs grouped by key."""
    if all(isinstance(item, list) and item for value in objects for item in value.values()):
        flat = [[[key, item] for key, items in value.items() for item in items] for value in objects]
        pairs = goal.solve(goal.pool, flat, choices=0)
        yield goal.judge(f"group({pairs.source})", costs.FUNCTION, parts=[pairs])
    pairs = goal.solve(goal.pool, [[list(pair) for pair in value.items()] for value in objects], choices=0)
    yield goal.judge(f"dict({pairs.source})", costs.FUNCTION, parts=[pairs])
