"""Calls that act on several records at once. Each item is learned from as a call of its own."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from simlayer.core.jsontext import Json
from simlayer.core.state import FrozenDict, KeyPath, get_in, leaves
from simlayer.learn.records.counters import IdCounter
from simlayer.learn.records.model import EACH, Call, NewRecords, Outcome, Table, Target
from simlayer.learn.records.naming import variable_name
from simlayer.learn.sources import all_of, fields_of, hole, optional_source, path_source, scalar_at, substituted
from simlayer.rules.spec import ChangeSpec

_MOST_ITEMS = 50  # of one call
_NEW_KEYS = 0.9  # the share of results whose key no other result has; a server may use an id again


class MadeUp(NamedTuple):
    """A value that the server chooses: its expression, its counter if it has one, and where an item's data has it."""

    source: str
    counter: IdCounter | None
    shown: KeyPath | None


def split_batches(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """For each outcome whose calls all have a list, an outcome for the list's items.

    One that shows a single record is a write to that record, unless it also has a result for each item.
    """
    found = []
    for outcome in outcomes:
        lists = (
            name for name in outcome.calls[0].args if all(isinstance(c.args.get(name), list) for c in outcome.calls)
        )
        if outcome.shape.failed or (name := next(lists, None)) is None:
            continue
        results, key = _results(outcome, name)
        if results is None and not all(site.is_list for site in outcome.sites):
            continue
        items = Outcome(outcome.shape, {}, outcome.read_only, item_of=name, item_results=results)
        for call in outcome.calls:
            for at, item in enumerate(call.args[name][:_MOST_ITEMS]):
                args, data = FrozenDict(call.args | {name: item}), None
                if results is not None:
                    data = get_in(call.data, (*results, at))
                    data = {key: data[key]} if key else data
                call.items.append(Call(call.timeline, call.episode, call.number, args, call.text, data, items))
            items.calls += call.items
        if items.calls:
            outcome.items = items
            found.append(items)
    return found


def _results(outcome: Outcome, name: str) -> tuple[KeyPath | None, str | None]:
    """The reply's list with a key for each item that the call did not give, and the key's field if it has objects."""
    calls = [call for call in outcome.calls if call.args[name]]
    fields = {site.path[:-1]: site for site in outcome.sites if site.path[-1:] == (EACH,)}
    for path, _ in [((), None), *fields_of(calls[0].data, depth=2)] if calls else ():
        lists = [get_in(call.data, path, None) or [] for call in outcome.calls]
        if [isinstance(each, list) and len(each) for each in lists] != [len(c.args[name]) for c in outcome.calls]:
            continue
        site, key = fields.get(path), None
        if site is not None and not site.embedded:
            key = next((field for field, column in site.columns.items() if (column,) == site.table.key[-1]), None)
        keys = [
            (call, scalar_at(result, (key,) if key else ()))
            for call, results in zip(outcome.calls, lists, strict=True)
            for result in results
        ]
        is_new = all(key is not None and key not in (leaf for _, leaf in leaves(call.args[name])) for call, key in keys)
        if is_new and len({(call.timeline, key) for call, key in keys}) > _NEW_KEYS * len(keys):
            return path, key
    return None, None


def new_records(items: Outcome, table: Table, row: str, made_up: Mapping[str, MadeUp]) -> NewRecords:
    """`row` is the record of one item, over the variables that are `made_up`. Each becomes a list."""
    loop = f"for n, x in enumerate({path_source('args', (str(items.item_of),))})"
    let, shown_lets, moves = dict[str, Json](), dict[str, Json](), list[ChangeSpec]()
    for name, (source, counter, shown) in made_up.items():
        source = counter.next_source(table, "n") if counter else substituted(source, "noise", "noise + str(n)")
        let[f"{name}s"], row = hole(f"[{item_source(items, source)} {loop}]"), substituted(row, name, f"{name}s[n]")
        moves += counter.moved("x", each=f"x in {name}s") if counter else ()
        if shown is not None:
            results = path_source("reply", items.item_results or ())
            shown_lets[f"{name}s"] = hole(f"pluck({results}, {shown[-1]!r})" if shown[1:] else results)
    row = item_source(items, substituted(substituted(row, "x", "one"), "noise", "noise + str(n)"))
    variable = variable_name(f"new_{table.noun}_records", let)
    let[variable] = hole(f"[{row} {loop}]")
    place = ChangeSpec(append=table.source()) if table.is_list else ChangeSpec(set=table.row_source(table.key_in("x")))
    return NewRecords(variable, let, shown_lets, [replace(place, each=f"x in {variable}", value=hole("x")), *moves])


def batch_changes(items: Outcome) -> Iterator[ChangeSpec]:
    """The changes for one item, each made for all items. A change has no variables, so theirs are written out."""
    if items.new_records is not None:
        yield from items.new_records.change
        return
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
