"""A tool's outcomes as rules, in the order of their guards."""

import re
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from simlayer.core.jsontext import JsonObject
from simlayer.learn.records.changes import template
from simlayer.learn.records.effects import Effects
from simlayer.learn.records.guards import Case, Subject, fit_guards
from simlayer.learn.records.model import Outcome, Table, Target
from simlayer.learn.records.observing import observe_spec
from simlayer.learn.records.queries.arguments import all_of
from simlayer.learn.records.replies import Reply
from simlayer.learn.records.sources import FAILED, hole, path_source, run
from simlayer.rules.spec import ChangeSpec, Evidence, ObserveSpec, RuleSpec


def tool_rules(outcomes: Sequence[Outcome], effects: Effects) -> list[RuleSpec]:
    """`outcomes` are those of one tool."""
    targets = named_targets(outcomes)
    for outcome in outcomes:
        _add_variables(outcome, targets)
    subjects = [
        Subject(t.table.row_source(t.sources, "before"), t.table.has_source(t.sources, "before")) for t in targets
    ]
    cases = [
        Case(call.scope, outcome, outcome.shape.failed, call.text) for outcome in outcomes for call in outcome.calls
    ]
    cases = [case._replace(scope={"args": case.scope["args"], "before": case.scope["before"]}) for case in cases]
    tables = [table.rows_source("before") for table in effects.related_tables(outcomes)]
    rules = {outcome: _rule(outcome, effects) for outcome in outcomes}
    guarded = []
    for outcome, when, sure_if in fit_guards(cases, subjects, tables, outcomes[0].input_schema):
        assert isinstance(outcome, Outcome)
        doubts = [sure_if, rules[outcome].sure_if, *(_surely_missing(outcome, target) for target in targets)]
        guarded.append(_without_unused(replace(rules[outcome], when=when, sure_if=all_of(doubts))))
    return guarded


def deleted_keys(table: Table) -> str:
    """Where the state notes the deleted records of a table that is known only in part."""
    return f"deleted_{table.name}"


def named_targets(outcomes: Sequence[Outcome]) -> list[Target]:
    """The records that the tool's calls name, parents first."""
    found: dict[str, Target] = {}
    for outcome in sorted(outcomes, key=lambda outcome: -len(outcome.calls)):
        for target in (target for target in outcome.targets if target.is_named):
            found.setdefault(target.table.row_source(target.sources), target)
    return sorted(found.values(), key=lambda target: (len(target.by), target.site is not None))


def _add_variables(outcome: Outcome, targets: Sequence[Target]) -> None:
    """A refusal may speak of the record that a successful call would have shown."""
    for target in (target for target in targets if not outcome.targets and target.variable not in outcome.let):
        source = target.table.row_source(target.sources)
        rows = [run(source, call.scope) for call in outcome.calls]
        if all(row is not FAILED for row in rows):
            outcome.let[target.variable] = hole(source)
            for call, row in zip(outcome.calls, rows, strict=True):
                call.scope[target.variable] = row


def _rule(outcome: Outcome, effects: Effects) -> RuleSpec:
    reply = Reply(outcome, effects)
    let, source, sure_if, change = dict(outcome.let), reply.source, all_of(reply.sure_if), list(outcome.change)
    if len(reply.matching) == 1 and not change and f"{source} {sure_if}".count(matching := reply.matching[0]) > 1:
        let["matches"] = hole(matching)
        source, sure_if = source.replace(matching, "matches"), sure_if and sure_if.replace(matching, "matches")
    if (gone := outcome.deleted) is not None and not gone.table.complete:
        key = gone.table.key_source(gone.table.key_in(gone.variable))
        change.append(ChangeSpec(set=f"{path_source('state', (deleted_keys(gone.table),))}[{key}]", value=True))
    rule = RuleSpec(tool=outcome.tool, let=let, sure_if=sure_if, change=change)
    rule = outcome.shape.fill(rule, template(source), readable=bool(outcome.sites))
    rule.learned = Evidence(support=0, accuracy=0, confidence=1)
    observe = observe_spec(outcome, effects.counters)
    observe = ObserveSpec(let=observe.let, change=observe.change + reply.observe)
    if rule.text is None and (observe.let or observe.change or outcome.sites):
        rule.observe = observe
    return rule


def _surely_missing(outcome: Outcome, target: Target) -> str | None:
    """For the outcome of a missing record in a table that is known only in part: whether it is known to be gone."""
    table = target.table
    if table.complete or (outcome.inserted and outcome.inserted.table is table):
        return None
    exists = table.has_source(target.sources, "before")
    if 2 * sum(run(exists, call.scope) is False for call in outcome.calls) <= len(outcome.calls):
        return None
    if tuple(target.by) != table.key:
        return exists
    return f"{exists} or {table.key_source(target.sources)} in get(before, {deleted_keys(table)!r}, [])"


def _without_unused(rule: RuleSpec) -> RuleSpec:
    let: JsonObject = {}
    text = msgspec.json.encode(
        [rule.when, rule.sure_if, rule.change, rule.text, rule.observe, rule.json or None]
    ).decode()
    for name, value in reversed(rule.let.items()):
        if re.search(rf"(?<![\w.]){name}\b", text):
            let[name] = value
            text += msgspec.json.encode(value).decode()
    return replace(rule, let=dict(reversed(let.items())))
