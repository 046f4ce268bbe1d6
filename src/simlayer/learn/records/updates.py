"""Calls that change a record: a difference between two sightings is put down to a call between them that names it."""

import re
from collections import Counter
from collections.abc import Sequence

from simlayer.core.state import ABSENT, KeyPath, get_in
from simlayer.learn.generated import is_time
from simlayer.learn.records.changes import field_changes, namesake_cases, needed_arguments, spread_argument
from simlayer.learn.records.differences import Difference, appendings, difference
from simlayer.learn.records.histories import Histories
from simlayer.learn.records.keys import usual_arguments
from simlayer.learn.records.model import Call, Outcome, Target
from simlayer.learn.records.proposals import is_namesake
from simlayer.learn.records.queries.arguments import arguments_of
from simlayer.learn.records.values import MOST_EXAMPLES, Case, Condition, Fitter, Value
from simlayer.learn.records.views import spread
from simlayer.learn.sources import all_of, hole, optional_source, path_source, run, same
from simlayer.rules.spec import ChangeSpec
from simlayer.world.dependence import has_write_verb, words


def fit_update(
    outcome: Outcome, target: Target, histories: Histories, fitter: Fitter, is_first_pass: bool
) -> list[ChangeSpec]:
    """In the first pass nothing is known of other writes, so only differences with no other suspect count."""
    table, records = target.table, histories.of_target[target]
    evidence = [
        (own, *record) for own in _alike(outcome, target, histories) for record in histories.of_target[own].items()
    ]
    found = (difference(call, own, history, is_first_pass) for own, call, history in evidence)
    differences = sorted((each for each in found if each is not None), key=lambda each: each.call.number)
    argument = _merged_argument(target, differences)
    chosen = None if outcome.inserted else _chosen_column(outcome, target, differences)
    is_partial = not table.given and not all(history.is_made for history in histories.of_table[table])
    cases: dict[str, list[Case]] = {}
    for column in (column for column in table.columns if all(path[0] != column for path in table.key)):
        known = [each for each in differences if column in each.new]
        known = [each for each in known if not (argument and column in get_in(each.call.args, argument, {}))]
        known = [each for each in known if not (chosen and each.call.args.get(chosen[0]) == column)]
        if added := appendings(column, target, known, records):
            known = [each for each in known if column in each.certain] + added
        if own := _fit_column(column, known, target, fitter):
            if is_partial and any(column not in site.columns.values() for site in table.sites):
                # A record that was only seen in part may lack the column.
                has, value = f"{column!r} in {target.variable}", path_source(target.variable, (column,))
                own = [Case(all_of([has, when]) if value in source else when, source) for when, source in own]
            scopes = [call.scope for call in outcome.calls]
            cases[column] = [case._replace(when=all_of([needed_arguments(case, scopes), case.when])) for case in own]
    for column, own in _untested(outcome, target, cases, differences).items():
        cases[column] = own + cases.get(column, [])
    changes = field_changes(outcome, target, cases, argument)
    if chosen:
        name, value = (path_source("args", (each,)) for each in chosen)
        changes.append(ChangeSpec(merge=target.place, value={hole(name): hole(value)}))
    return changes


def _fit_column(column: str, known: Sequence[Difference], target: Target, fitter: Fitter) -> list[Case]:
    if not any(each.changes(column) for each in known):
        return []
    known = spread(known, MOST_EXAMPLES)
    # An empty list may be left out, or be null.
    may_lack = any(
        isinstance(each.new[column], list) and each.call.scope[target.variable].get(column) is None for each in known
    )
    rows = [each.old | {column: each.old.get(column) or []} if may_lack else each.old for each in known]
    scopes = [each.call.scope | {target.variable: row} for each, row in zip(known, rows, strict=True)]
    old, new = [each.old.get(column, ABSENT) for each in known], [each.new[column] for each in known]
    # Some servers note the time only if the call changed something.
    effective = [any(each.changes(name) and not is_time(each.new[name]) for name in each.new) for each in known]
    conditions = [Condition(f"{target.place} != {target.variable}", 0.5, effective)] * any(map(is_time, new))
    value, own = fitter.fit_change(scopes, old, new, column, conditions), path_source(target.variable, (column,))
    if not value.cases or not _is_convincing(value, known, column, own):
        return []
    if _looks_like_read(known[0].call, target) and not _is_plain_action(value, known, column):
        return []
    cases = [_only_on_arrival(case, column, known, target) for case in value.cases]
    if all(row.get(column) == [] for row in rows):
        cases = [
            Case(w, f"{own} + {source}" if _says_append(known[0].call, source, own) else source) for w, source in cases
        ]
    either = f"({optional_source(target.variable, (column,))} or [])" if may_lack else own
    return [Case(when, re.sub(rf"{re.escape(own)}(?!\w)", lambda _: either, source)) for when, source in cases]


def _only_on_arrival(case: Case, column: str, known: Sequence[Difference], target: Target) -> Case:
    """The time at which a record reached a state stays, unless a recording shows it set again in that state."""
    found = re.fullmatch(r"get\(.*, ('\w+')\) == (.+)", case.when or "")
    if not found or "now" not in case.source or found[1][1:-1] not in target.table.columns:
        return case
    arrives = f"get({target.variable}, {found[1]}) != {found[2]}"
    again = (each for each in known if run(f"{case.when} and not {arrives}", each.call.scope) is True)
    return case if any(each.changes(column) for each in again) else Case(f"{case.when} and {arrives}", case.source)


def _is_convincing(value: Value, known: Sequence[Difference], column: str, own: str) -> bool:
    """Some formula fits a few of any changes, and other calls may have made those. An argument is better evidence."""
    judged = list(zip(known, value.right, strict=True))
    changed = [(each, right) for each, right in judged if each.changes(column)]
    certain = [(each.changes(column), right) for each, right in judged if column in each.certain]
    if certain.count((False, False)) > 1 and (True, True) not in certain:
        return False  # it never happened where no other call came between, so the change is that of one that follows
    explained = [each for each, right in changed if right]
    is_natural = all(
        re.search(r"\bargs\b", source) or source in (f"{own} + 1", f"{own} - 1") for _, source in value.cases
    )
    if is_natural and len(explained) > max(1, len(changed) / 2 * ("args" not in value.cases[0].source)):
        return True
    is_exact = value.accuracy == 1 and (is_natural or any(column in each.certain for each in explained))
    return 2 * len(explained) > len(changed) and (len(explained) > 2 or is_exact)


def _looks_like_read(call: Call, target: Target) -> bool:
    """Whether a call has nothing but keys, and shows records."""
    outcome = call.outcome
    return (
        bool(outcome.sites) and not (outcome.inserted or outcome.deleted) and target.uses_all_of(call, outcome.targets)
    )


def _is_plain_action(value: Value, known: Sequence[Difference], column: str) -> bool:
    """A read shows what others changed. An action such as closing does the same each time, with no other record."""
    changed = [each for each in known if each.changes(column)]
    evidence = (
        len(changed)
        + sum(column in each.certain for each in changed)
        + 2 * has_write_verb({"name": known[0].call.outcome.tool})
    )
    return (
        evidence > min(2, len(known))
        and value.accuracy >= 0.9
        and not any("before" in case.source for case in value.cases)
    )


def _says_append(call: Call, source: str, own: str) -> bool:
    """Where a list was only ever seen to fill up from empty, names decide between replacing it and adding to it."""
    return own not in source and not {"add", "append", "attach", "push"}.isdisjoint(
        words(f"{call.outcome.tool} {source}")
    )


def _alike(outcome: Outcome, target: Target, histories: Histories) -> list[Target]:
    """The target, and where a formula says what changes, the same one in the outcomes that only reply otherwise."""
    if not any(argument.is_formula for argument in arguments_of([call.args for call in outcome.calls], None)):
        return [target]
    return [
        other
        for other, records in histories.of_target.items()
        if (other.table, other.by, other.variable) == (target.table, target.by, target.variable)
        if all(call.outcome.tool == outcome.tool for call in records)
    ]


def _merged_argument(target: Target, differences: Sequence[Difference]) -> KeyPath | None:
    """The object argument that is laid over the record. One that holds just the key is not."""
    changed = [each for each in differences if any(map(each.changes, each.new))]
    argument = spread_argument([(each.call.args, each.new) for each in changed])
    key = {path[0] for path in target.table.key}
    return argument if argument and any(get_in(each.call.args, argument, {}).keys() - key for each in changed) else None


def _untested(
    outcome: Outcome, target: Target, cases: dict[str, list[Case]], differences: Sequence[Difference]
) -> dict[str, list[Case]]:
    """A call that updates a record sets the column of each argument's name, unless a recording shows otherwise."""
    lists = any(site.is_list and not site.embedded for site in outcome.sites)
    is_main = target.is_optional if outcome.inserted else target is outcome.targets[0] and not lists
    stores_namesake = any(is_namesake(case.source.removeprefix("args."), c) for c in cases for case in cases[c])
    if not is_main or not target.is_named or not (stores_namesake or has_write_verb({"name": outcome.tool})):
        return {}
    refuted = [
        column
        for call, _, new, certain in differences
        for name, value in call.args.items()
        for column in certain.intersection(new)
        if value is not None and is_namesake(name, column) and not same(new[column], value)
    ]
    picking = {path[-1] for each in outcome.targets if each.is_named for path in each.by.values()}
    found = namesake_cases(outcome, target.table, (*cases, *refuted), unrecorded_only=False)
    return {column: own for column, own in found.items() if not any(is_namesake(column, name) for name in picking)}


def _chosen_column(outcome: Outcome, target: Target, differences: Sequence[Difference]) -> tuple[str, str] | None:
    """The arguments that say which column to set, and to what, as in `update(id, field, value)`."""
    calls, picking = outcome.calls, target.by.values()
    others = [str(path[1]) for path in usual_arguments(calls) if len(path) == 2 and path not in picking]
    for name in (name for name in others if all(call.args.get(name) in target.table.columns for call in calls)):
        rest = [other for other in calls[0].args if other != name and ("args", other) not in picking]
        seen = [(call, new[call.args[name]]) for call, _, new, _ in differences if call.args[name] in new]
        hits = Counter({other: sum(same(call.args.get(other), value) for call, value in seen) for other in rest})
        for other, count in hits.most_common(1):
            if 2 * count > len(seen) or (not seen and len(rest) == 1 and not outcome.sites):
                return name, other
    return None
