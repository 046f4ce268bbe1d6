"""Calls that make a record: it was never seen before them, and its fields come from the call."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from simlayer.core.compare.times import is_precise
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import ABSENT, KeyPath, get_in
from simlayer.learn.generated import is_time, random_proposal
from simlayer.learn.records.batches import MadeUp, new_records
from simlayer.learn.records.changes import field_changes, namesake_cases, needed_arguments, spread_argument
from simlayer.learn.records.counters import Appearance, IdCounter, fit_counter
from simlayer.learn.records.histories import UNSEEN, Event, Histories, History
from simlayer.learn.records.keys import usual_arguments
from simlayer.learn.records.model import Call, NewRecords, Outcome, Table, Target
from simlayer.learn.records.naming import unused, variable_name
from simlayer.learn.records.values import Case, Fitter, Value, blank_like, object_source
from simlayer.learn.search.writing import template
from simlayer.learn.sources import fields_of, hole, optional_source, path_source, run, same, scalar_at
from simlayer.rules.expression import Scope
from simlayer.rules.spec import ChangeSpec
from simlayer.rules.template import escape
from simlayer.world.dependence import has_write_verb

_EXPLAINED = 0.7  # of a new record's varying fields, the share that the call must explain
_FEW = 3
_REGULAR = 0.9  # the share of ids that a counter of their own must get right, or they may share one with others


class Insert(NamedTuple):
    let: JsonObject
    shown_lets: JsonObject
    change: list[ChangeSpec]
    counters: list[IdCounter]
    new_records: NewRecords | None  # the same for all the items of a batch


def may_insert(outcome: Outcome, target: Target, histories: Histories) -> bool:
    """Whether its records are new. A caller that chooses the key may also replace a record."""
    records, others = histories.of_target[target], histories.of_table[target.table]
    if outcome.read_only or not records:
        return False
    if target.is_named and target.site is None and not any(Event(call, target, None).may_write for call in records):
        return False  # it only lists what belongs to the record, though it may be the first call to name it
    if target.is_named and target.site is None and _only_finds_missing(outcome, target, histories):
        return False
    if not (target.is_named and tuple(target.by) == target.table.key):
        return sum(history.is_new_at(call) for call, history in records.items()) > 0.8 * len(records)
    # A key that other episodes begin with, in the calls of other tools, is that of a record that is always there.
    firsts = Counter((history.key, history.events[0].call.outcome.tool == outcome.tool) for history in others)
    new = sum(h.is_new_at(call) and firsts[h.key, True] > 4 * firsts[h.key, False] for call, h in records.items())
    server_chooses = any((first := each.events[0].target) and tuple(first.by) != first.table.key for each in others)
    return new > (0.8 if server_chooses else 0.25) * len(records) or (2 * new > len(others) and not server_chooses)


def _only_finds_missing(outcome: Outcome, target: Target, histories: Histories) -> bool:
    """Whether it says "not found" and is not marked as an error: only its tool's other outcomes name real records."""
    siblings = (
        records
        for other, records in histories.of_target.items()
        if other.table is target.table and (call := next(iter(records), None)) and call.outcome is not outcome
        if call.outcome.tool == outcome.tool
    )
    records = histories.of_target[target]
    is_unseen = not any(history.is_seen_after(call) for call, history in records.items())
    return is_unseen and any(2 * sum(h.is_known_before(call) for call, h in own.items()) > len(own) for own in siblings)


def fit_insert(
    outcome: Outcome, target: Target, histories: Histories, fitter: Fitter, taken: set[str]
) -> Insert | None:
    """`None` if the calls do not explain the records, which must then have been there before."""
    table, records = target.table, histories.of_target[target]
    rows = {call: _first_row(history, call) for call, history in records.items() if history.is_new_at(call)}
    if not rows:
        return None
    let, shown_lets, counters = _made_up_values(outcome, target, rows, histories, taken)
    scopes = {call: {k: v for k, v in call.scope.items() if k not in (target.variable, *let)} for call in rows}
    for call, row in rows.items():
        scopes[call] |= {name: row[column] for name, (column, _) in let.items() if column in row}
    argument = spread_argument([(call.args, row) for call, row in rows.items()])
    values: dict[str, Value] = {}
    varying = []
    for column in table.columns:
        calls = [call for call, row in rows.items() if column in row]
        is_key = any(path[0] == column for path in table.key)
        if argument and not is_key:
            calls = [call for call in calls if column not in get_in(call.args, argument, {})]
        if made_up := [name for name in let if let[name][0] == column]:
            values[column] = Value([Case(None, made_up[0])], [True])
        elif calls:
            wanted = [rows[call][column] for call in calls]
            values[column] = fitter.fit([scopes[call] for call in calls], wanted, column)
            varying += [values[column]] * any(not same(value, wanted[0]) for value in wanted)
    # A call that gives nothing but a record of the same table and a new key makes a copy.
    originals = [each for each in outcome.targets if each.table is table and each is not target]
    originals = [each for each in originals if each.uses_all_of(outcome.calls[0], [target])]
    made_up_columns = {column for column, _ in let.values()}
    seldom = [c for c in table.columns if c not in made_up_columns and (c not in values or len(values[c].right) < _FEW)]
    for column in (column for column in seldom if all(path[0] != column for path in table.key)):
        if value := _from_later_sightings(column, values.get(column), scopes, records, fitter):
            values[column] = value
        if originals and (column not in values or "args" not in values[column].source):
            values[column] = Value([Case(None, optional_source(originals[0].variable, (column,)))], [True])
    if any(values[str(path[0])].accuracy < _EXPLAINED or values[str(path[0])].is_optional for path in table.key):
        return None
    if sum(value.accuracy for value in varying) < _EXPLAINED * len(varying):
        return None
    # Records that begin with a call have ids that count up, or are all named first by a call that shows nothing.
    begins = bool(counters) or (
        len(rows) == len(records)
        and not outcome.sites
        and any(history.is_seen_after(call) for call, history in records.items())
        and target.is_named
        and target.uses_all_of(outcome.calls[0])
        and not isinstance(outcome.calls[0].data, list)
    )
    is_shared = any(
        each.by.values() and set(each.by.values()) == set(target.by.values())
        for each in outcome.targets
        if each.table is not table
    )
    if is_shared and target.site is None and not _stores_argument(target, values):
        return None  # the argument is there to name the other table's record
    if not argument and not _is_write(outcome, target, values, begins and len(rows) >= _FEW):
        return None
    for column, value in values.items():
        if not value.is_optional and (test := needed_arguments(Case(None, value.source), list(scopes.values()))):
            example = next((row[column] for row in rows.values() if column in row), "")
            values[column] = value._replace(cases=[Case(test, value.source), Case(None, blank_like(example))])
    cases = {column: value.cases for column, value in values.items() if value.is_optional}
    cases |= namesake_cases(outcome, table, values, unrecorded_only=not table.given)
    row = {escape(column): template(value.source) for column, value in values.items() if not value.is_optional}
    place = ChangeSpec(append=table.source()) if table.is_list else ChangeSpec(set=target.place)
    place.value = hole(target.variable)
    change = [place, *field_changes(outcome, target, cases, argument)]
    change += [
        moved for counter in counters for name in let if let[name][0] == counter.column for moved in counter.moved(name)
    ]
    batch = None
    if outcome.item_results is not None:
        by_column = {counter.column: counter for counter in counters}
        chosen = {name: MadeUp(source, by_column.get(c), _shown_at(target, c)) for name, (c, source) in let.items()}
        given = f"**{path_source('args', argument)}, " if argument else ""
        batch = new_records(outcome, table, "{" + given + object_source(values)[1:], chosen)
    return Insert(
        {name: template(source) for name, (_, source) in let.items()} | {target.variable: row},
        shown_lets,
        change,
        counters,
        batch,
    )


def keeps_old_record(target: Target, histories: Histories) -> bool:
    """Whether a call that names an existing record leaves parts of it as they were, where an insert would not."""
    verdicts = []
    for call, history in histories.of_target[target].items():
        made = run(target.place, call.scope)
        old = run(target.table.row_source(target.sources, "before"), call.scope)
        if (
            isinstance(made, dict)
            and isinstance(old, dict)
            and history.is_known_before(call)
            and not history.is_new_at(call)
        ):
            shown = {
                column: value
                for column, value in _first_row(history, call).items()
                if (column,) not in target.table.key
            }
            differing = [column for column, value in shown.items() if not same(made.get(column, ABSENT), value)]
            verdicts += [
                any(not is_time(shown[c]) or (is_precise(str(shown[c])) and shown[c] == old.get(c)) for c in differing)
            ] * bool(shown)
    return 4 * sum(verdicts) > len(verdicts)


def _first_row(history: History, call: Call) -> JsonObject:
    """What is known of a record as a call made it: all that was shown before another call could have changed it."""
    row: JsonObject = {}
    for path, part in zip(history.table.key, history.key, strict=True):
        row[str(path[0])] = part if len(path) == 1 else {path[1]: part}
    for event in history.events_from(call):
        if event.call is not call and (event.may_write or event.inserts):
            break
        row = (event.row or {}) | row
    return row


def _from_later_sightings(
    column: str, known: Value | None, scopes: dict[Call, Scope], records: dict[Call, History], fitter: Fitter
) -> Value | None:
    """A column that is seldom or never seen before other calls write to the record. A list then starts empty."""
    later = {}
    for call in scopes:
        if (value := records[call].next_seen(call, column)) is not UNSEEN:
            later[call] = value
    if len(later) <= (len(known.right) if known else 0):
        return None
    value = fitter.fit([scopes[call] for call in later], list(later.values()), column)
    if value.accuracy >= _EXPLAINED and (known is None or "args" in value.source):
        return value
    example = next(iter(later.values()))
    return Value([Case(None, blank_like(example))], [True]) if known is None and example is not ABSENT else None


def _stores_argument(target: Target, values: dict[str, Value]) -> bool:
    picking = {path[0] for path in target.by}
    return any("args" in value.source and value.accuracy > 0.5 for c, value in values.items() if c not in picking)


def _is_write(outcome: Outcome, target: Target, values: dict[str, Value], begins: bool) -> bool:
    """Whether more speaks for an insert than that a few records were new. Failing that, the tool's name decides."""
    is_timed = any("now" in value.source and len(value.right) >= _FEW for value in values.values())
    return _stores_argument(target, values) or begins or is_timed or has_write_verb({"name": outcome.tool})


def _made_up_values(
    outcome: Outcome, target: Target, rows: dict[Call, JsonObject], histories: Histories, taken: set[str]
) -> tuple[dict[str, tuple[str, str]], JsonObject, list[IdCounter]]:
    """The column and expression of each id that the server chooses, where the reply shows them, and their counters."""
    table = target.table
    let: dict[str, tuple[str, str]] = {}
    shown_lets, counters = {}, []
    appearances = _appearances(target, rows, histories)
    parents = _parents(outcome, target, rows)
    found: list[list[str]] = []
    lengths = {column: max(len(str(row.get(column))) for row in rows.values()) for column in table.columns}
    for column in sorted(
        table.columns, key=lambda column: (all(path[0] != column for path in table.key), lengths[column])
    ):
        shown = {call: row[column] for call, row in rows.items() if type(row.get(column)) in (str, int)}
        chosen = Counter(
            path for call, value in shown.items() for path, given in fields_of(call.args) if same(given, value)
        )
        argument = next(
            (path for path, count in chosen.most_common(1) if path[-1] == column or _nearly_always(path, count, shown)),
            None,
        )
        own = {
            call: value
            for call, value in shown.items()
            if argument is None or get_in(call.args, argument, None) is None
        }
        texts = list(map(str, own.values()))
        is_key = (column,) in table.key
        if not own or (not is_key and (not _differ_on_a_timeline(own) or len(own) < len(rows))):
            continue
        if any(
            len(texts) == len(other) and all(part in text for part, text in zip(other, texts, strict=True))
            for other in found
        ):
            continue  # it only contains an id, as a link does
        made = [
            each._replace(is_made=each.is_made and (each.call not in rows or each.call in own)) for each in appearances
        ]
        name = unused(f"last_{table.noun}_{column}", taken)
        if counter := fit_counter(table, column, made, parents, name):
            if counter.accuracy < _REGULAR:
                noun, all_made = _taking_turns(column, made, histories, table)
                joint = fit_counter(table, column, all_made, (), unused(f"last_{noun}_{column}", taken))
                counter = joint if joint and joint.name and joint.accuracy > counter.accuracy else counter
            source = counter.next_source(table)
            counters.append(counter)
        elif not (is_key or len(own) > _FEW) or not (source := _random_source(own, column)):
            continue
        found.append(texts)
        variable = variable_name(f"new_{column}", let)
        let[variable] = column, f"{optional_source('args', argument)} or {source}" if argument else source
        if path := _shown_at(target, column):
            shown_lets[variable] = hole(path_source("reply", path[1:]))
    return let, shown_lets, counters


def _taking_turns(
    column: str, own: list[Appearance], histories: Histories, table: Table
) -> tuple[str, list[Appearance]]:
    """A name, and these with those of the tables whose ids never clash with them, as if one counter gave all."""
    found, nouns = list(own), [table.noun]
    for other, records in histories.of_table.items():
        if other is not table and column in other.columns:
            made = [each for each in records if each.is_made]
            theirs = [Appearance(each.events[0].call, _first_row(each, each.events[0].call), True) for each in made]
            ids = [
                {(each.call.timeline, scalar_at(each.row, (column,))) for each in side if each.row}
                for side in (found, theirs)
            ]
            if theirs and ids[0].isdisjoint(ids[1]):
                found += theirs
                nouns.append(other.noun)
    return "_or_".join(sorted(nouns)[:2]), sorted(found, key=lambda each: each.call.number)


def _differ_on_a_timeline(values: dict[Call, Json]) -> bool:
    """Whether new records of one back end mostly get different values, as they do of an id."""
    timelines = {call.timeline for call in values}
    further = len({(call.timeline, value) for call, value in values.items()}) - len(timelines)
    return len(set(values.values())) > 1 and (
        3 * further > len(values) - len(timelines) or len(set(values.values())) == len(values)
    )


def _random_source(values: dict[Call, Json], column: str) -> str:
    """A random id, perhaps after an argument, as in `name-x7Kq2`. Empty if the values are no such thing."""
    for argument in usual_arguments(list(values)):
        parts = [str(value).partition(str(call.at(argument))) for call, value in values.items()]
        if all(given and len(given) > 2 for _, given, _ in parts):
            tail = random_proposal([tail for _, _, tail in parts], column)
            is_alike = tail is not None and len({head for head, _, _ in parts}) == 1
            return (
                f"{parts[0][0]!r} + str({path_source('args', argument[1:])}) + {tail.source}"
                if tail and is_alike
                else ""
            )
    random = random_proposal(list(values.values()), column)
    return random.source if random else ""


def _nearly_always(argument: KeyPath, count: int, calls: Collection[Call]) -> bool:
    """Whether so many calls are most, and nearly all of those that have the argument."""
    return 2 * count > len(calls) and count > 0.9 * sum(get_in(call.args, argument, None) is not None for call in calls)


def _shown_at(target: Target, column: str) -> KeyPath | None:
    if target.site is not None:
        return next(
            (
                ("reply", *target.site.path, *target.site.path_of(name))
                for name, own in target.site.columns.items()
                if own == column
            ),
            None,
        )
    return path if (path := target.by.get((column,))) and path[0] == "reply" else None


def _appearances(target: Target, rows: dict[Call, JsonObject], histories: Histories) -> list[Appearance]:
    found = [Appearance(call, row, True) for call, row in rows.items()]
    for history in histories.of_table[target.table]:
        first = history.events[0]
        if first.call not in rows or first.target is not target:
            is_made = first.inserts
            found.append(Appearance(first.call, _first_row(history, first.call), is_made))
    calls = next(iter(rows)).outcome.calls
    found += [Appearance(call, {}, True) for call in calls if call not in histories.of_target[target]]
    return sorted(found, key=lambda each: each.call.number)


def _parents(outcome: Outcome, target: Target, rows: dict[Call, JsonObject]) -> Sequence[dict[str, KeyPath]]:
    """Sets of columns that hold an argument: the rest of the key, and each that has few values."""
    given: dict[str, KeyPath] = {}
    for column in target.table.columns:
        values: list[tuple[Call, Json]] = [
            (call, row[column]) for call, row in rows.items() if row.get(column, ABSENT) is not ABSENT
        ]
        for argument in usual_arguments(outcome.calls) if values else ():
            if all(same(call.at(argument), value) for call, value in values):
                given[column] = argument
    in_key = {column: argument for column, argument in given.items() if (column,) in target.table.key}
    few = [
        {column: given[column]} for column in given if 2 * len({row.get(column) for row in rows.values()}) <= len(rows)
    ]
    return [in_key, *few] if in_key else few
