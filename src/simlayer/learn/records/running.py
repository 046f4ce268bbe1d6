"""Running a finished rule's changes over its own calls. One that fails would take the whole rule down."""

import re
from collections import Counter

from msgspec.structs import replace

from simlayer.core.jsontext import dumps
from simlayer.learn.records.model import Outcome
from simlayer.learn.records.views import spread
from simlayer.learn.sources import all_of, hole
from simlayer.rules.expression import MISMATCH
from simlayer.rules.limits import LimitExceeded
from simlayer.rules.rule import Rule
from simlayer.rules.spec import RuleSpec

_MOST_CALLS = 60
_MOST_FAILURES = 0.25  # the share of calls in which a change may fail, on records that are known only in part


def without_failures(rule: RuleSpec, outcome: Outcome) -> RuleSpec:
    """Less the changes that often fail. Those to a further record, which was not always known, wait for it."""
    calls = spread(outcome.calls, _MOST_CALLS)
    if not rule.change:
        return rule
    changes, failures = Rule(rule).changes, Counter[int]()
    for call in calls:
        scope = call.scope | {"state": call.scope["before"]}
        for at, change in enumerate(changes):
            try:
                change.apply(scope)
            except (*MISMATCH, LimitExceeded):
                failures[at] += not any(uses(rule.change[at], name) for name in rule.let.keys() - scope.keys())
    kept = [change for at, change in enumerate(rule.change) if failures[at] <= _MOST_FAILURES * len(calls)]
    let = dict(rule.let)
    for target in (target for target in outcome.targets if target.is_named and target is not outcome.inserted):
        name, table = target.variable, target.table
        others = [value for other, value in let.items() if other != name]
        is_needed = uses([others, rule.text, rule.json or None], name) or all(uses(each, name) for each in kept)
        if not is_needed and any(name not in call.scope for call in calls):
            let[name] = hole(f"{table.row_source(target.sources)} if {table.has_source(target.sources)} else null")
            kept = [replace(each, when=all_of([name, each.when])) if uses(each, name) else each for each in kept]
    return replace(rule, let=let, change=kept)


def uses(part: object, variable: str) -> bool:
    """Whether a part of a rule mentions the variable, and not just a field of that name."""
    return re.search(rf"""(?<![\w.']){variable}\b(?!":)""", dumps(part).decode()) is not None
