"""A tool's outcomes as rules, in the order of their guards."""

from collections.abc import Sequence
from typing import NamedTuple, cast

from msgspec.structs import replace

from simlayer.core.jsontext import JsonObject
from simlayer.learn.records.coverage import Coverage
from simlayer.learn.records.effects import Effects
from simlayer.learn.records.familiar import Familiar
from simlayer.learn.records.guards import Case, Subject, fit_guards
from simlayer.learn.records.model import Outcome, Target
from simlayer.learn.records.observing import observe_spec
from simlayer.learn.records.replies import Reply
from simlayer.learn.records.running import uses, without_failures
from simlayer.learn.search.writing import template
from simlayer.learn.sources import FAILED, all_of, hole, run
from simlayer.rules.spec import Evidence, ObserveSpec, RuleSpec


class ToolRules(NamedTuple):
    rules: list[RuleSpec]
    sure_if: str | None  # for any other rule that answers the tool from these tables


def tool_rules(outcomes: Sequence[Outcome], effects: Effects, coverage: Coverage) -> ToolRules:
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
    rules = {outcome: without_failures(_rule(outcome, effects, coverage), outcome) for outcome in outcomes}
    familiar, guarded = Familiar(outcomes, targets, effects), []
    for outcome in (outcome for outcome in outcomes if not (outcome.deleted or outcome.sites)):
        # What it only deactivated so far may be deleted for good in another case, and even a real reply does not say.
        for target, is_tried in familiar.removals(outcome).items():
            rules[outcome].change += coverage.unlisted(target, f"not ({is_tried})")
    accepted = [case.scope for case in cases if not case.failed]
    # A parent that no reply showed is not missing: its children say that it is there.
    unshown = [
        target
        for target, subject in zip(targets, subjects, strict=True)
        if familiar.is_parent(target) and any(run(subject.exists, scope) is False for scope in accepted)
    ]
    needed = [target for target in targets if target not in unshown]
    for chosen, when, sure_if in fit_guards(cases, subjects, tables, outcomes[0].input_schema):
        outcome = cast(Outcome, chosen)
        doubts = [sure_if, rules[outcome].sure_if, *familiar.tests(outcome)]
        doubts += [coverage.knows_missing(target) for target in needed if _finds_missing(outcome, target)]
        guarded.append(_without_unused(replace(rules[outcome], when=when, sure_if=all_of(doubts))))
    known = [test for target in needed if (test := coverage.knows_missing(target))]
    known = [test for test in known if sum(run(test, scope) is True for scope in accepted) >= 0.9 * len(accepted)]
    return ToolRules(guarded, all_of([*known, *familiar.parents]))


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


def _without_unused(rule: RuleSpec) -> RuleSpec:
    let: JsonObject = {}
    parts = [rule.when, rule.sure_if, rule.change, rule.text, rule.observe, rule.json or None]
    for name, value in reversed(rule.let.items()):
        if uses([parts, let], name) or (rule.observe and name in rule.observe.let):
            let[name] = value
    return replace(rule, let=dict(reversed(let.items())))
