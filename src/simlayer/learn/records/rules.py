"""A tool's outcomes as rules, in the order of their guards."""

import re
from collections.abc import Iterator, Sequence
from typing import cast

import msgspec
from msgspec.structs import replace

from simlayer.core.jsontext import JsonObject
from simlayer.learn.records.coverage import Coverage
from simlayer.learn.records.effects import Effects
from simlayer.learn.records.guards import Case, Subject, fit_guards
from simlayer.learn.records.model import Outcome, Target
from simlayer.learn.records.observing import observe_spec
from simlayer.learn.records.queries.arguments import all_of
from simlayer.learn.records.replies import Reply
from simlayer.learn.records.sources import FAILED, hole, literal, optional_source, run
from simlayer.learn.search.writing import template
from simlayer.rules.spec import Evidence, ObserveSpec, RuleSpec


def tool_rules(outcomes: Sequence[Outcome], effects: Effects, coverage: Coverage) -> list[RuleSpec]:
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
    rules = {outcome: _rule(outcome, effects, coverage) for outcome in outcomes}
    guarded = []
    for chosen, when, sure_if in fit_guards(cases, subjects, tables, outcomes[0].input_schema):
        outcome = cast(Outcome, chosen)
        doubts = [sure_if, rules[outcome].sure_if, *_familiar_states(outcome, outcomes, effects)]
        doubts += [coverage.knows_missing(target) for target in targets if _finds_missing(outcome, target)]
        guarded.append(_without_unused(replace(rules[outcome], when=when, sure_if=all_of(doubts))))
    return guarded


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


def _rule(outcome: Outcome, effects: Effects, coverage: Coverage) -> RuleSpec:
    reply = Reply(outcome, effects, coverage)
    let, source, sure_if, change = dict(outcome.let), reply.source, all_of(reply.sure_if), list(outcome.change)
    if len(reply.matching) == 1 and not change and f"{source} {sure_if}".count(matching := reply.matching[0]) > 1:
        let["matches"] = hole(matching)
        source, sure_if = source.replace(matching, "matches"), sure_if and sure_if.replace(matching, "matches")
    change += [*coverage.changes(outcome), *(each for stamp in effects.stamps for each in stamp.changes(outcome))]
    rule = RuleSpec(tool=outcome.tool, let=let, sure_if=sure_if, change=change)
    if isinstance(data := template(source), dict):  # a hole of a message that was always empty is not in the data
        data = dict.fromkeys((outcome.shape.wording or ())[1::2], "") | data
    rule = outcome.shape.fill(rule, data, readable=bool(outcome.sites))
    rule.learned = Evidence(support=0, accuracy=0, confidence=1)
    observe = observe_spec(outcome, effects.counters)
    observe.change += [each for stamp in effects.stamps for each in stamp.observed(outcome)]
    observe = ObserveSpec(let=observe.let, change=[*observe.change, *reply.observe, *coverage.observed(outcome)])
    if rule.text is None and (observe.let or observe.change or outcome.sites):
        rule.observe = observe
    return rule


def _finds_missing(outcome: Outcome, target: Target) -> bool:
    """Whether this is what comes of naming a record that is not there, other than making it."""
    exists = target.table.has_source(target.sources, "before")
    missing = sum(run(exists, call.scope) is False for call in outcome.calls)
    return 2 * missing > len(outcome.calls) and not (outcome.inserted and outcome.inserted.table is target.table)


def _familiar_states(outcome: Outcome, outcomes: Sequence[Outcome], effects: Effects) -> Iterator[str]:
    """A write may be refused in a state in which it was never tried, as a comment on a closed ticket may be."""
    for target in (target for target in outcome.targets if outcome.change and target.is_named):
        if target is outcome.inserted or target.is_optional:
            continue
        source = target.table.row_source(target.sources, "before")
        rows = [row for other in outcomes for call in other.calls if isinstance(row := run(source, call.scope), dict)]
        for column, states in effects.states_of(target.table).items():
            if rows and (untried := [state for state in states if all(row.get(column) != state for row in rows)]):
                yield f"{optional_source(source, (column,))} not in {literal(untried)}"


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
