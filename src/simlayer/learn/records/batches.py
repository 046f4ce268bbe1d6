"""Calls that act on several records at once. Each item is learned from as a call of its own."""

import re
from collections.abc import Iterator, Sequence

import msgspec

from simlayer.core.jsontext import Json
from simlayer.core.state import FrozenDict
from simlayer.learn.records.model import Call, Outcome, Target
from simlayer.learn.records.queries.arguments import all_of
from simlayer.learn.records.sources import hole, optional_source, path_source, substituted
from simlayer.rules.spec import ChangeSpec

_MOST_ITEMS = 50  # of one call


def split_batches(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """For each outcome whose calls all have a list, and show no single record, an outcome for the list's items."""
    found = []
    for outcome in outcomes:
        if outcome.shape.failed or not all(site.is_list for site in outcome.sites):
            continue
        lists = (
            name for name in outcome.calls[0].args if all(isinstance(c.args.get(name), list) for c in outcome.calls)
        )
        if (name := next(lists, None)) is None:
            continue
        items = Outcome(outcome.shape, {}, outcome.read_only, item_of=name)
        for call in outcome.calls:
            for item in call.args[name][:_MOST_ITEMS]:
                args = FrozenDict(call.args | {name: item})
                call.items.append(Call(call.timeline, call.episode, call.number, args, call.text, None, items))
            items.calls += call.items
        if items.calls:
            outcome.items = items
            found.append(items)
    return found


def batch_changes(items: Outcome) -> Iterator[ChangeSpec]:
    """The changes for one item, each made for all items. A change has no variables, so theirs are written out."""
    if not all(t.is_named and tuple(t.by) == t.table.key for t in items.targets) or items.let.keys() - {
        target.variable for target in items.targets
    }:
        return
    for change in items.change:
        spec = msgspec.to_builtins(change)
        tests = []
        for target in reversed(items.targets):
            row, exists = target.table.row_source(target.sources), target.table.has_source(target.sources)
            if change.value == hole(target.variable):
                spec["value"] = items.let[target.variable]
            elif target is not items.inserted and not target.is_optional and change.place.startswith(target.place):
                tests.append(exists)
            spec = _rewritten(spec, target, row, exists)
        found = msgspec.convert(_with_item(spec | {"when": all_of([*tests, spec.get("when")])}, items), ChangeSpec)
        found.each = f"x in {path_source('args', (str(items.item_of),))}"
        yield found


def item_source(items: Outcome, source: str) -> str:
    """An expression about the call of one item, as one about the item `x`."""
    name = (str(items.item_of),)
    either = f"{re.escape(optional_source('args', name))}|{re.escape(path_source('args', name))}(?!\\w)"
    return re.sub(either, "x", source)


def _with_item(spec: Json, items: Outcome) -> Json:
    if isinstance(spec, dict):
        return {name: _with_item(value, items) for name, value in spec.items()}
    if isinstance(spec, list):
        return [_with_item(value, items) for value in spec]
    return (
        item_source(items, substituted(spec, "x", "one") if "for x in" in spec or ", x in" in spec else spec)
        if isinstance(spec, str)
        else spec
    )


def _rewritten(spec: Json, target: Target, row: str, exists: str, is_template: bool = False) -> Json:
    """With the record itself in place of its variable."""
    if isinstance(spec, dict):
        return {
            name: _rewritten(value, target, row, exists, is_template or name == "value") for name, value in spec.items()
        }
    if isinstance(spec, list):
        return [_rewritten(value, target, row, exists, is_template) for value in spec]
    if not isinstance(spec, str) or (is_template and "${" not in spec):
        return spec
    spec = re.sub(
        rf"^(not )?{target.variable}(?= and |$)", lambda found: f"not ({exists})" if found[1] else exists, spec
    )
    return substituted(spec.replace(target.place, row), target.variable, row)
