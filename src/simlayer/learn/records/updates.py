"""Calls that change a record: a difference between two sightings is put down to a call between them that names it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from simlayer.core.compare.times import to_seconds
from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import ABSENT, get_in, leaves
from simlayer.learn.records.changes import field_changes, namesake_cases, spread_argument
from simlayer.learn.records.histories import Event, Histories, History
from simlayer.learn.records.keys import is_time, usual_arguments
from simlayer.learn.records.model import UNSHOWN_TIME, Call, Outcome, Target
from simlayer.learn.records.proposals import is_namesake
from simlayer.learn.records.queries.arguments import all_of
from simlayer.learn.records.sources import fields_of, hole, path_source, run, same
from simlayer.learn.records.values import MOST_EXAMPLES, Case, Condition, Fitter, Value
from simlayer.learn.records.views import spread
from simlayer.rules.spec import ChangeSpec
from simlayer.world.dependence import has_write_verb, words


class Difference(NamedTuple):
    call: Call
    old: JsonObject
    new: JsonObject  # the columns whose value after the call is known
    is_sole_cause: bool = True  # no other call may have written to the record between the two sightings


def fit_update(
    outcome: Outcome, target: Target, histories: Histories, fitter: Fitter, is_first_pass: bool
) -> list[ChangeSpec]:
    """In the first pass nothing is known of other writes, so only differences with no other suspect count."""
    table = target.table
    records = histories.of_target[target].items()
    differences = [found for call, history in records if (found := _difference(call, target, history, is_first_pass))]
    changed = [each for each in differences if any(not same(each.old.get(c, ABSENT), v) for c, v in each.new.items())]
    argument = spread_argument([(each.call.args, each.new) for each in changed])
    if (
        argument
        and any(path[1 : len(argument) + 1] == argument for path in target.by.values())
        and not _gives_more(changed, argument, target)
    ):
        argument = None
    chosen = None if outcome.inserted else _chosen_column(outcome, target, differences)
    cases: dict[str, list[Case]] = {}
    is_partial = not table.given and not all(history.is_made for history in histories.of_table[table])
    for column in (column for column in table.columns if all(path[0] != column for path in table.key)):
        known = [each for each in differences if column in each.new]
        known = [each for each in known if not (argument and column in get_in(each.call.args, argument, {}))]
        known = [each for each in known if not (chosen and each.call.args.get(chosen[0]) == column)]
        if found := _fit_column(
            column, known + _appendings(column, target, known, histories), target, fitter, is_partial
        ):
            cases[column] = found
    stores_namesake = any(
        is_namesake(case.source.removeprefix("args."), column) for column in cases for case in cases[column]
    )
    is_main = (
        outcome.inserted is None
        and target is outcome.targets[0]
        and not any(site.is_list and not site.embedded for site in outcome.sites)
    )
    if is_main and (stores_namesake or has_write_verb({"name": outcome.tool})):
        picking = {path[-1] for each in outcome.targets for path in each.by.values()}
        untested = namesake_cases(
            outcome, table, (*cases, *_tested(differences), *map(str, picking)), unrecorded_only=False
        )
        cases |= {
            column: own + cases.get(column, [])
            for column, own in untested.items()
            if not any(is_namesake(column, name) for name in picking)
        }
    changes = field_changes(target, cases, argument)
    if chosen:
        name, value = (path_source("args", (each,)) for each in chosen)
        changes.append(ChangeSpec(merge=target.place, value={hole(name): hole(value)}))
    return changes


def _fit_column(
    column: str, known: Sequence[Difference], target: Target, fitter: Fitter, is_partial: bool
) -> list[Case]:
    scopes = [each.call.scope | {target.variable: each.old} for each in known]
    old, new = [each.old.get(column, ABSENT) for each in known], [each.new[column] for each in known]
    # Some servers note the time only if the call changed something.
    effective = Condition(f"{target.place} != {target.variable}", 0.5, [_changes_data(each) for each in known], column)
    value = fitter.fit_change(scopes, old, new, column, [effective] * any(map(is_time, new)))
    if not value.cases or not _is_convincing(value, spread(known, MOST_EXAMPLES), column):
        return []
    cases = value.cases
    own = path_source(target.variable, (column,))
    if all(value == [] for value in old):
        cases = [
            Case(when, f"{own} + {source}" if _says_append(known[0].call, source) else source) for when, source in cases
        ]
    if is_partial and any(column not in site.columns.values() for site in target.table.sites):
        # A record that was only seen in part may lack the column.
        has = f"{column!r} in {target.variable}"
        cases = [Case(all_of([has, when]) if own in source else when, source) for when, source in cases]
    return cases


def _is_convincing(value: Value, known: Sequence[Difference], column: str) -> bool:
    """Some formula fits a few of any changes, and other calls may have made those. An argument is better evidence."""
    changed = [
        (each, right)
        for each, right in zip(known, value.right, strict=True)
        if not same(each.old.get(column, ABSENT), each.new[column])
    ]
    explained = [each for each, right in changed if right]
    if all(re.search(r"\bargs\b", case.source) for case in value.cases) and len(explained) > 1:
        return True
    return 2 * len(explained) > len(changed) and (
        len(explained) > 2
        or (value.accuracy == 1 and any(each.is_sole_cause or "args" in value.cases[0].source for each in explained))
    )


def _changes_data(difference: Difference) -> bool:
    return any(
        not (same(difference.old.get(column, ABSENT), value) or is_time(value))
        for column, value in difference.new.items()
    )


def _says_append(call: Call, source: str) -> bool:
    """Where a list was only ever seen to fill up from empty, names decide between replacing it and adding to it."""
    return not {"add", "append", "attach", "push"}.isdisjoint(words(f"{call.outcome.tool} {source}"))


def _appendings(column: str, target: Target, known: Sequence[Difference], histories: Histories) -> list[Difference]:
    """Where several calls added to a list between two sightings, each one's item is the one that holds its text."""
    for _, old, new, _ in known:
        if (
            not isinstance(items := old.get(column), list)
            or not isinstance(new[column], list)
            or new[column][: len(items)] != items
        ):
            return []
    found, told = [], {each.call for each in known}
    for call, history in histories.of_target[target].items():
        row = call.scope.get(target.variable)
        later = history.next_seen(call, column)
        if call in told or not isinstance(row, dict) or not isinstance(later, list) or history.events_from(call)[0].row:
            continue
        texts = {
            value
            for path, value in fields_of(call.args)
            if type(value) is str and ("args", *path) not in target.by.values()
        }
        holders = [at for at, item in enumerate(later) if any(leaf in texts for _, leaf in leaves(item))]
        earlier = [event.row[column] for event in history.events_before(call) if event.row and column in event.row]
        if len(holders) == 1 and not any(isinstance(items, list) and later[holders[0]] in items for items in earlier):
            found.append(Difference(call, row | {column: later[: holders[0]]}, {column: later[: holders[0] + 1]}))
    return found if 4 * len(found) > len(histories.of_target[target]) - len(told) else []


def _difference(call: Call, target: Target, history: History, is_first_pass: bool) -> Difference | None:
    old = call.scope.get(target.variable)
    if not isinstance(old, dict) or not history.is_known_before(call):
        return None
    is_sole_cause = not any(event.may_write for event in history.unconfirmed_before(call))
    if is_first_pass and not is_sole_cause:
        return None
    new: JsonObject = {}
    disturbed: set[str] = set()
    for event in history.events_from(call):
        if event.call is not call and event.target is not None:
            if event.target in (event.call.outcome.inserted, event.call.outcome.deleted) or (
                is_first_pass and event.may_write
            ):
                break
            disturbed.update(_written(event))
            is_sole_cause = is_sole_cause and not (event.may_write and not new)
        new = {column: value for column, value in (event.row or {}).items() if column not in disturbed} | new
        if len(new) + len(disturbed) >= len(history.table.columns):
            break
    new = {column: value for column, value in new.items() if not _is_unshown_time(old.get(column))}
    return Difference(call, old, new, is_sole_cause) if new else None


def _is_unshown_time(value: Json) -> bool:
    return is_time(value) and (to_seconds(str(value)) or 0) >= UNSHOWN_TIME - 86400


def _written(event: Event) -> Iterator[str]:
    """The columns that a call changed by the rules so far, or that its arguments are named after."""
    assert event.target is not None
    scope = event.call.scope
    if event.may_write and event.row is not None:
        yield from (column for column, value in event.row.items() if is_time(value))
    old, new = scope.get(event.target.variable), run(event.target.place, scope)
    if isinstance(old, dict) and isinstance(new, dict):
        yield from (column for column in old | new if not same(old.get(column, ABSENT), new.get(column, ABSENT)))
    yield from (
        str(path[-1])
        for path, value in fields_of(event.call.args)
        if value is not None and ("args", *path) not in event.target.by.values()
    )


def _gives_more(changed: Sequence[Difference], argument: tuple[str | int, ...], target: Target) -> bool:
    """Whether an object argument that holds the key holds other fields too."""
    key = {path[0] for path in target.table.key}
    return any(get_in(each.call.args, argument, {}).keys() - key for each in changed)


def _tested(differences: Sequence[Difference]) -> Iterator[str]:
    """The columns that were seen not to take the value of the argument with their name."""
    for call, _, new, _ in differences:
        for name, value in call.args.items():
            yield from (
                column
                for column in new
                if value is not None and is_namesake(name, column) and not same(new[column], value)
            )


def _chosen_column(outcome: Outcome, target: Target, differences: Sequence[Difference]) -> tuple[str, str] | None:
    """The arguments that say which column to set, and to what, as in `update(id, field, value)`."""
    calls, columns = outcome.calls, target.table.columns
    others = [str(path[1]) for path in usual_arguments(calls) if len(path) == 2 and path not in target.by.values()]
    for name in (name for name in others if all(call.args.get(name) in columns for call in calls)):
        rest: list[str] = [
            other for other in calls[0].args if other != name and ("args", other) not in target.by.values()
        ]
        seen: list[tuple[Call, Json]] = [
            (call, new[call.args[name]]) for call, _, new, _ in differences if call.args[name] in new
        ]
        hits = Counter({other: sum(same(call.args.get(other), value) for call, value in seen) for other in rest})
        for other, count in hits.most_common(1):
            if 2 * count > len(seen) or (not seen and len(rest) == 1 and not outcome.sites):
                return name, other
    return None
