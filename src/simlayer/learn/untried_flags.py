"""A tool that was only ever recorded with a flag set, such as a login, may answer otherwise without it."""

from collections import defaultdict
from collections.abc import Sequence

from simlayer.core.overlay import read_in
from simlayer.learn.measuring import Firing, Tally
from simlayer.learn.sources import all_of, optional_source
from simlayer.rules.footprint import keys_in, keys_read
from simlayer.rules.rule import Rule
from simlayer.rules.spec import RuleSpec


def doubt_untried_flags(rules: Sequence[RuleSpec], counts: Tally) -> None:
    """Add to each rule's `sure_if` the flags that were set whenever it applied, and that its tool does not test.

    A flag is a top-level key of the state that is sometimes null or false, and that the rule reads or a guard tests.
    """
    compiled = [Rule(rule) for rule in rules]
    tested: dict[str, set[str]] = defaultdict(set)
    for rule in compiled:
        tested[rule.spec.tool].update(keys_in(rule.when.tree) if rule.when else ())
    firings = [firing for own in counts.firings.values() for firing in own]
    flags = {key for key in keys_read(compiled) if _was_unset(key, firings)}
    gates = set[str]().union(*tested.values())
    for rule in (rule for rule in compiled if flags and counts.firings[id(rule.spec)]):
        relevant = flags & (gates | keys_read([rule])) - tested[rule.spec.tool]
        if untried := [key for key in sorted(relevant) if not _was_unset(key, counts.firings[id(rule.spec)])]:
            tests = (f"{optional_source('state', (key,), True)} not in [null, false]" for key in untried)
            rule.spec.sure_if = all_of([rule.spec.sure_if, *tests])


def _was_unset(key: str, firings: Sequence[Firing]) -> bool:
    return any((value := read_in(firing.state, (key,))) is None or value is False for firing in firings)
