"""Writing what was found about a record's fields as a rule's changes."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from simlayer.core.jsontext import JsonObject
from simlayer.core.state import ABSENT, KeyPath
from simlayer.learn.records.model import Outcome, Table, Target
from simlayer.learn.records.proposals import is_namesake
from simlayer.learn.records.values import Case
from simlayer.learn.search.writing import template
from simlayer.learn.sources import FAILED, fields_of, hole, names_source, optional_source, path_source, run, same
from simlayer.rules.expression import Scope
from simlayer.rules.spec import ChangeSpec
from simlayer.rules.template import escape


def spread_argument(examples: Sequence[tuple[JsonObject, JsonObject]]) -> KeyPath | None:
    """The object among the arguments whose fields all become the record's, from pairs of arguments and a later row."""
    kept: Counter[KeyPath] = Counter()
    lost: Counter[KeyPath] = Counter()
    for arguments, row in examples:
        for path, value in fields_of(arguments, depth=2):
            if isinstance(value, dict) and (names := [name for name in value if name in row]):
                (kept if all(same(value[name], row[name]) for name in names) else lost)[path] += 1
    return next((path for path, count in kept.most_common() if count > 4 * lost[path]), None)


def namesake_cases(
    outcome: Outcome, table: Table, fitted: Collection[str], unrecorded_only: bool
) -> dict[str, list[Case]]:
    """An argument with the name of a column sets it, where no recording can tell."""
    recorded = {name for call in outcome.calls for name, value in call.args.items() if value is not None}
    cases = {}
    for name in dict.fromkeys([*(outcome.input_schema.get("properties") or ()), *sorted(recorded)]):
        for column in (column for column in table.columns if is_namesake(name, column) and (column,) not in table.key):
            if name not in recorded or not (unrecorded_only or column in fitted):
                cases[column] = [Case(f"{optional_source('args', (name,))} != null", path_source("args", (name,)))]
    return cases


def needed_arguments(case: Case, scopes: Sequence[Scope]) -> str | None:
    """A test for the arguments that a case uses and some calls lack. The examples that it came from all had them."""
    failing = [s for s in scopes if run(case.when or "true", s) not in (False, None) and run(case.source, s) is FAILED]
    used = dict.fromkeys(re.findall(r"\bargs\.(\w+)", case.source))
    lacking = [name for name in used if any(name not in scope["args"] for scope in failing)]
    return " and ".join(f"{optional_source('args', (name,))} != null" for name in lacking) or None


def field_changes(
    outcome: Outcome, target: Target, cases: dict[str, list[Case]], argument: KeyPath | None
) -> list[ChangeSpec]:
    """`argument` is an object to lay over the record."""
    picked: list[str] = []
    # Of a column's cases the first that holds applies, so it is made last.
    layers: dict[tuple[int, str | None], JsonObject] = defaultdict(dict)
    for column, own in cases.items():
        if own[-1:] == [Case(None, "")] and target.variable:
            own = own[:-1]
        if own == [Case(f"{optional_source('args', (column,))} != null", path_source("args", (column,)))]:
            picked.append(column)
            continue
        for depth, (when, source) in enumerate(reversed(own)):
            layers[depth, when][column] = template(source) if source else ABSENT
    changes = (
        [ChangeSpec(merge=target.place, value=hole(f"given(pick(args, {names_source(picked)}))"))] if picked else []
    )
    if argument:
        source = f"{optional_source('args', argument)} or {{}}"
        objects = (call.at(("args", *argument)) for call in outcome.calls)
        given = Counter(name for fields in objects if isinstance(fields, dict) for name in fields)
        # The server keeps a field that is always given and never shown under another name, or to itself.
        unshown = [name for name in given if given[name] == len(outcome.calls) > 4 and name not in target.table.columns]
        source = f"omit({source}, {names_source(unshown)})" if unshown else source
        changes.append(ChangeSpec(merge=target.place, value=hole(source)))
    # A change that depends on whether the others did anything comes last.
    for (_, when), fields in sorted(
        layers.items(), key=lambda layer: (target.place in (layer[0][1] or ""), layer[0][0])
    ):
        if value := {escape(column): item for column, item in fields.items() if item is not ABSENT}:
            changes.append(ChangeSpec(when=when, merge=target.place, value=value))
        changes += [
            ChangeSpec(when=when, delete=path_source(target.place, (column,)))
            for column in fields
            if fields[column] is ABSENT
        ]
    return changes
