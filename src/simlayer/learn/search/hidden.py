"""Proposals for state that no recording gave: places where writes may keep what later replies show.

Proposals are generous. The search for replies uses the ones that help, and pruning drops the rest.
"""

import ast
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from simlayer.core.english import plural, singular
from simlayer.core.jsontext import Json
from simlayer.core.state import ABSENT
from simlayer.learn.search import costs
from simlayer.learn.search.calls import RecordedCall, ReplyCluster
from simlayer.learn.search.changes.candidates import pool_of
from simlayer.learn.search.costs import HALF, MOST
from simlayer.learn.search.hypothesis import Hypothesis, StateEffect
from simlayer.learn.search.records import objects_in, sighted_records
from simlayer.learn.search.residuals import Residuals
from simlayer.learn.search.synthesis.likeness import affinity, tokens, usual_kind
from simlayer.learn.search.synthesis.loops import loops
from simlayer.learn.search.synthesis.source import spread_record, state_keys, tree_of
from simlayer.learn.search.synthesis.terms import Term, TermBank, Uses
from simlayer.learn.sources import field
from simlayer.rules.spec import ChangeSpec
from simlayer.world.dependence import is_key_name, noun_of, removes, words


class Store(NamedTuple):
    """A collection that an outcome adds to: a map if there is a `key`, else a list."""

    outcome: ReplyCluster
    record: str
    key: Term | None
    each: str | None


def new_stores(hypothesis: Hypothesis, writes: Sequence[ReplyCluster], tried: set[ReplyCluster]) -> list[Store]:
    """Stores for the writes whose values turn up later unexplained. Those that build on another's wait their turn."""
    blame = Residuals(hypothesis).blame()
    blamed = [o for o in writes if o not in tried and blame[o] >= 2 and not _inserts(hypothesis, o)]
    blamed = [outcome for outcome in blamed if not removes(outcome.tool)]
    ready = [
        o
        for o in blamed
        if _shown_whole(hypothesis, o)
        or not any(_builds_on(hypothesis, o, other) for other in blamed if other.tool != o.tool)
    ]
    return [store for outcome in ready or blamed[:1] if (store := _store(hypothesis, outcome)) is not None]


def add_stores(stores: Sequence[Store], shared: bool, hypothesis: Hypothesis) -> bool:
    """With `shared`, maps whose keys are the same argument become one. Returns whether there is anything to try."""
    names: dict[object, str] = {}
    joined = False
    for store in stores:
        outcome, record, key, each = store
        if (home := _home(hypothesis, store)) is not None and isinstance(hypothesis.starts[0][home], list):
            key = None
        by_key = key.name if shared and key is not None and not key.uses & Uses.REPLY else None
        alike = {store.outcome.tool for store in stores if by_key and store.key and store.key.name == by_key}
        noun = "entry" if len(alike) > 1 else singular(noun_of(outcome.tool))
        by_tool = outcome.tool, key is None
        if by_tool not in names and by_key in names:
            record, joined = f"{{**{record}, 'kind': {noun_of(outcome.tool)!r}}}", True
        name = names.get(by_tool) or names.get(by_key) or home or declare(hypothesis, plural(noun), {} if key else [])
        names[by_tool] = name
        if by_key is not None:
            names.setdefault(by_key, name)
        place = field("state", name)
        change = (
            ChangeSpec(each=each, append=place, value=record)
            if key is None
            else ChangeSpec(each=each, set=f"{place}[{key.source}]", value=record)
        )
        hypothesis.effects.setdefault(outcome, []).append(StateEffect((change,)))
    hypothesis.refresh()
    return joined or not shared


def add_marks(hypothesis: Hypothesis, writes: Sequence[ReplyCluster]) -> bool:
    """Let each write that misses follow leave a trace: a flag, its last arguments, a count or a total."""
    surprises = Residuals(hypothesis)
    found = {
        outcome: list(_marks(hypothesis, outcome))
        for outcome in writes
        if sum(bool(surprises.misses_after(call)) for call in outcome.calls) >= 2
    }
    for outcome, changes in found.items():
        hypothesis.effects[outcome] = [
            *(StateEffect((change,), costs.NEW_STATE) for change in changes),
            *hypothesis.effects.get(outcome, ()),
        ]
    hypothesis.refresh()
    return any(found.values())


def _marks(hypothesis: Hypothesis, outcome: ReplyCluster) -> Iterator[ChangeSpec]:
    pool, _ = pool_of(hypothesis, outcome)
    name = "_".join(words(outcome.tool.rpartition("/")[2])) or "call"
    arguments = [t for t in pool.terms if t.is_argument]
    names_record = any(t.is_place and t.hops and t.uses & Uses.ARGS for t in pool.of_kind(dict))
    if not arguments or not _inserts(hypothesis, outcome):
        last = field("state", declare(hypothesis, f"last_{name}", None))
        yield ChangeSpec(set=last, value="args" if arguments else "True")
    for batch in [term for term in arguments if term.kind is list and not term.needs][:1]:
        # Tools that take the same kind of batch number its items from one counter.
        if (counter := f"{hypothesis.prefix}{batch.name}_so_far") not in hypothesis.hidden:
            counter = declare(hypothesis, f"{batch.name}_so_far", 0)
        yield ChangeSpec(set=field("state", counter), value=f"{field('state', counter)} + len({batch.source})")
    for amount in [t for t in arguments if t.kind in (int, float) and not is_key_name(t.name) and not t.needs][:1]:
        for key in [term for term in arguments if term.kind is str and not term.needs and not names_record][:1]:
            totals = field("state", declare(hypothesis, f"{name}_totals", {}))
            yield ChangeSpec(set=f"{totals}[{key.source}]", value=f"get({totals}, {key.source}, 0) + {amount.source}")
        total = field("state", declare(hypothesis, f"{name}_total", 0))
        yield ChangeSpec(set=total, value=f"{total} + {amount.source}")


def _home(hypothesis: Hypothesis, store: Store) -> str | None:
    """An empty collection of the given state that the tool, or the key of its records, is named for."""
    written = {key for effects in hypothesis.effects.values() for effect in effects for key in effect.keys}
    names = [noun_of(store.outcome.tool), *([store.key.name] if store.key else [])]
    for key, value in hypothesis.starts[0].items():
        fits = isinstance(value, list) or (isinstance(value, dict) and store.key is not None)
        if fits and key not in written and not any(start.get(key) for start in hypothesis.starts):
            if any(affinity(key, name) for name in names):
                return key
    return None


def declare(hypothesis: Hypothesis, name: str, initial: Json) -> str:
    name = hypothesis.prefix + name
    taken = {*hypothesis.hidden, *hypothesis.taken, *(key for start in hypothesis.starts for key in start)}
    name = next(option for n in range(1, 1000) if (option := name if n == 1 else f"{name}_{n}") not in taken)
    hypothesis.hidden[name] = initial
    return name


def _inserts(hypothesis: Hypothesis, outcome: ReplyCluster) -> bool:
    """Whether its effects so far make some collection grow."""

    def size(state: Json) -> int:
        return sum(len(value) for value in state.values() if isinstance(value, dict | list))

    states = (hypothesis.states[call.number] for call in outcome.calls)
    return 3 * sum(size(after) > size(before) for before, after in states) > len(outcome.calls)


def _earlier_words(hypothesis: Hypothesis, call: RecordedCall, tool: str | None = None) -> frozenset[str]:
    """The words that other tools' successful writes, or those of `tool`, had before this call."""
    earlier = (
        c for c in hypothesis.episodes[call.episode] if c.number < call.number and c.writes and not c.outcome.failed
    )
    chosen = [c for c in earlier if (c.tool != call.tool if tool is None else c.tool == tool)]
    return frozenset().union(*[c.argument_words | tokens(c.made) for c in chosen])


def _shown_whole(hypothesis: Hypothesis, outcome: ReplyCluster) -> bool:
    """Whether reads give back the very objects that it was given."""

    def shown(call: RecordedCall) -> bool:
        given = [record for record in objects_in(call.args) if len(record) > 1]
        return any(
            record in given
            for later in hypothesis.later(call)
            if not later.writes
            for record in objects_in(later.value)
        )

    calls = outcome.calls[:30]
    return 4 * sum(map(shown, calls)) >= len(calls)


def _builds_on(hypothesis: Hypothesis, outcome: ReplyCluster, other: ReplyCluster) -> bool:
    """Whether one of its arguments nearly always names something that the other outcome made."""
    named: Counter[str] = Counter()
    for call in outcome.calls:
        made = _earlier_words(hypothesis, call, other.tool)
        for name, value in call.args.items():
            found = tokens(value)
            whole = not isinstance(value, dict | list)
            named[name] += bool(found) and (found <= made if whole else not found.isdisjoint(made))
    if max(named.values(), default=0) < HALF * len(outcome.calls):
        return False
    # Two tools that draw on the same few words each seem to follow the other; the one that comes first leads.
    first = {call.episode: call.number for call in reversed(other.calls)}
    mine = {call.episode: call.number for call in reversed(outcome.calls)}
    return sum(first.get(episode, number + 1) < number for episode, number in mine.items()) > len(mine) / 2


def _store(hypothesis: Hypothesis, outcome: ReplyCluster) -> Store | None:
    pool, calls = pool_of(hypothesis, outcome)
    inputs = [t for t in pool.terms if t.uses in (Uses.ARGS, Uses.REPLY)]
    batches = [loop for loop in loops(pool) if loop.term in inputs and loop.term.kind is list and not loop.prefix]
    if batches and not any(t.kind in (str, int) and is_key_name(t.name) for t in inputs):
        # The reply lists what was really added, where a request may repeat what is there.
        given = max((len(tokens(loop.term.present())) for loop in batches if loop.term.uses == Uses.ARGS), default=0)
        loop = max(batches, key=lambda b: len(tokens(b.term.present())) * (2 if b.term.uses == Uses.REPLY else 1))
        alone = len({key for call in calls for key in call.args}) == 1
        if given and (alone or usual_kind(loop.term.sample_items()) is dict) and (whole := loop.whole(pool)):
            fields = [t for t in whole[0].terms if t.uses == Uses.ITEM and t.source != "x"]
            key = _key(hypothesis, fields, [calls[row] for row in whole[1]], whole[0].evaluate("x"))
            return Store(outcome, "x", key, f"x in {loop.iterable}")
    if (record := _record(hypothesis, pool, calls, inputs)) is None:
        return None
    return Store(outcome, record, _key(hypothesis, inputs, calls, pool.evaluate(record)), None)


def _record(hypothesis: Hypothesis, pool: TermBank, calls: Sequence[RecordedCall], inputs: list[Term]) -> str | None:
    """The record as later replies show it, or else as this one does, with whatever else the call was given."""
    arguments = [term for term in inputs if term.is_argument]

    def holds(records: list[Json], term: Term) -> bool:
        pairs = [(r, v) for r, v in zip(records, term.values, strict=True) if v is not ABSENT]
        return 2 * sum(isinstance(record, dict) and value in record.values() for record, value in pairs) > len(pairs)

    shown = [t for t in inputs if t.kind is dict and t.uses == Uses.REPLY]
    echo = max(shown, key=lambda t: sum(holds(t.values, argument) for argument in arguments), default=None)
    # A record that is built on one from the state is what the write refers to, not what it makes.
    own = (source for source in sighted_records(hypothesis, pool, calls) if not _is_stored_record(source))
    base = next(own, None)
    if base is None and echo is not None and 2 * sum(holds(echo.values, a) for a in arguments) > len(arguments):
        base = echo.source
    made = [t for t in inputs if t.uses == Uses.REPLY and t.kind in (str, int, float) and not t.needs]
    made = [t for t in made if t.is_variable or is_key_name(t.name)]
    if base is None:
        entries = [f"{t.name.removeprefix('new_')!r}: {t.source}" for t in made if t.name not in calls[0].args]
        # A batch comes back with more in it, such as the ids of its items.
        filled = [t for t in inputs if t.uses == Uses.REPLY and t.kind is list and t.name in calls[0].args]
        entries += ["**args", *(f"{term.name!r}: {term.source}" for term in filled if not term.needs)]
        return f"{{{', '.join(entries)}}}" if len(entries) > 1 else "args" if arguments else None
    records = pool.evaluate(base)
    names = {key for record in records if isinstance(record, dict) for key in record}
    extra = [
        repr(t.name) for t in arguments if t.kind is not type(None) and not holds(records, t) and t.name not in names
    ]
    return f"{{**{base}, **pick(args, {', '.join(extra)})}}" if extra else base


def _is_stored_record(source: str) -> bool:
    base = spread_record(source)[0]
    return not isinstance(tree_of(base), ast.Dict) and bool(state_keys(base))


def _key(hypothesis: Hypothesis, terms: list[Term], calls: Sequence[RecordedCall], records: list[Json]) -> Term | None:
    """The term that identifies a record: other calls refer to it, it is the write's own, and reusing it replaces."""
    others = {name for call in hypothesis.calls if call.tool != calls[0].tool for name in call.args}
    best, most = None, 0.0
    for term in terms:
        if term.kind not in (str, int) or ABSENT in term.values or term.is_part_of_path:
            continue
        if not is_key_name(term.name) and term.name not in others:
            continue
        rows = list(zip(calls, term.values, strict=True))
        made_here = term.uses == Uses.REPLY and not all(tokens(v) <= c.argument_words for c, v in rows)
        borrowed = sum(tokens(value) <= _earlier_words(hypothesis, call) for call, value in rows)
        if (not made_here and borrowed > MOST * len(rows)) or _outlives_reuse(hypothesis, rows, records):
            continue
        referred = sum(any(tokens(v) <= later.argument_words for later in hypothesis.later(c)) for c, v in rows)
        unique = len({(call.episode, value) for call, value in rows}) / len(rows)
        if (objective := referred / len(rows) + 2 * unique + is_key_name(term.name) + made_here - term.cost) > most:
            best, most = term, objective
    return best


def _outlives_reuse(hypothesis: Hypothesis, rows: list[tuple[RecordedCall, Json]], records: list[Json]) -> bool:
    """Whether a record still shows after another was stored with the same value, so that the value is no key."""
    last: dict[tuple[int, Json], frozenset[str]] = {}
    verdicts = []
    for (call, value), record in zip(rows, records, strict=True):
        old, new = last.get((call.episode, value)), tokens(record)
        last[call.episode, value] = new
        if old is not None and old - new and new - old:
            for later in hypothesis.later(call):
                if new - old <= later.reply_words and not later.writes:
                    verdicts.append(old - new <= later.reply_words)
                    break
    return 2 * sum(verdicts) > len(verdicts)
