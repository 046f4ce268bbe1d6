"""The records learner from end to end."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Episode
from simlayer.learn.records.batches import split_batches
from simlayer.learn.records.calls import read_calls
from simlayer.learn.records.coverage import Coverage
from simlayer.learn.records.effects import Effects
from simlayer.learn.records.keys import CallsByValue
from simlayer.learn.records.model import Outcome, Table
from simlayer.learn.records.naming import name_tables
from simlayer.learn.records.parts import add_parts
from simlayer.learn.records.plain_reads import is_plain_read
from simlayer.learn.records.refusals import add_missing_refusals
from simlayer.learn.records.rules import tool_rules
from simlayer.learn.records.tables import find_tables
from simlayer.learn.records.views import group_views
from simlayer.learn.sources import substituted
from simlayer.rules.spec import RuleSpec
from simlayer.runtime.world import World


class RecordRules(NamedTuple):
    """
    Attributes:
        rules: By tool. A tool that has to do with no table has none.
        state: The records that were there before the first call, unless a state was given.
        defaults: Counters, empty tables, and the records that a given state lacks.
        sure_if: By tool, a test for any other rule that answers it from these tables.
    """

    rules: dict[str, list[RuleSpec]]
    state: JsonObject
    defaults: JsonObject
    sure_if: dict[str, str]


def learn_records(
    world: World, episodes: Sequence[Episode], prefix: str = "", reads: Collection[str] = ()
) -> RecordRules:
    """Find the tables behind one server's replies, and rules over them.

    Args:
        prefix: Begins the name of each new table.
        reads: Tools that are known to change nothing.
    """
    shared = world.spec.backend == "shared"
    timelines, outcomes = read_calls(world, episodes, shared)
    for outcome in outcomes:
        outcome.read_only |= outcome.tool in reads
    index = CallsByValue(timelines)
    tables = find_tables(group_views(timelines, outcomes, index.calls), index)
    add_parts(tables, outcomes, index)
    name_tables(tables, {name for timeline in timelines for name in timeline.state}, prefix)
    effects = Effects(timelines, [*split_batches(outcomes), *outcomes], tables, index)
    coverage = Coverage(effects, shared)
    by_tool: dict[str, list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        by_tool[outcome.tool].append(outcome)
    found = {
        tool: tool_rules(own, effects, coverage)
        for tool, own in by_tool.items()
        if any(o.sites or o.targets or (o.items and o.items.targets) for o in own)
        or any(is_plain_read(o, effects) for o in own)
    }
    rules = {tool: own.rules for tool, own in found.items()}
    add_missing_refusals(rules, by_tool)
    rules = {tool: list(map(_plainly, own)) for tool, own in rules.items()}
    unused = _unused_tables(tables, rules)
    for rule in (rule for own in rules.values() for rule in own if rule.observe):
        assert rule.observe is not None
        rule.observe = replace(rule.observe, change=[c for c in rule.observe.change if not unused & _names_in(c.place)])
    seeds = {name: rows for name, rows in effects.origins.seeds.items() if name not in unused}
    state = (
        {} if any(timeline.state for timeline in timelines) else {name: rows for name, rows in seeds.items() if rows}
    )
    defaults: JsonObject = {name: {} if name in state else rows for name, rows in seeds.items()} | effects.defaults
    defaults |= coverage.listed | {stamp.name: stamp.first for stamp in effects.stamps}
    sure_if = {tool: substituted(own.sure_if, "before", "state") for tool, own in found.items() if own.sure_if}
    return RecordRules(rules, jsontext.copy(state), jsontext.copy(defaults), sure_if)


def _plainly(rule: RuleSpec) -> RuleSpec:
    """Conditions are tested before any change, so `state` is `before` in them."""
    when, sure_if = (test and substituted(test, "before", "state") for test in (rule.when, rule.sure_if))
    return replace(rule, when=when, sure_if=sure_if)


def _unused_tables(tables: Sequence[Table], rules: dict[str, list[RuleSpec]]) -> set[str]:
    """The tables that replies would only fill, as those of objects that are always part of another record."""
    spelled = msgspec.json.encode([replace(rule, observe=None) for own in rules.values() for rule in own]).decode()
    return {table.name for table in tables if not table.given} - _names_in(spelled)


def _names_in(source: str) -> set[str]:
    return set(re.findall(r"\b(?:state|before)(?:\.|\[')(\w+)", source))
