"""Calls that say which fields to show, as in `fields=name,price` or `view=brief`.

They get outcomes of their own, since a record does not lack the fields that they leave out.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import permutations

from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import KeyPath, leaves
from simlayer.learn.records.model import EACH, Call, ChosenFields, Outcome
from simlayer.learn.records.queries.arguments import arguments_of
from simlayer.learn.sources import literal, path_source

_DEEPEST = 3
_MOST_ALWAYS_SHOWN = 2  # fields, such as the id, that come without being asked for


def set_apart_chosen_fields(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """The outcomes, with each tool's calls that choose their fields moved to one of their own."""
    by_tool: dict[str, list[Call]] = defaultdict(list)
    for outcome in outcomes:
        if outcome.shape.style is not None and not outcome.shape.failed:
            by_tool[outcome.tool] += outcome.calls
    # An object whose keys are values of the records, such as a count by status, has no chosen fields.
    replies = (call.data for outcome in outcomes for call in outcome.calls[:20] if not outcome.shape.failed)
    stored = {leaf for data in replies for _, leaf in leaves(data) if isinstance(leaf, str)}
    added = []
    for calls in by_tool.values():
        for name in dict.fromkeys(name for call in calls for name in call.args):
            choosing = sorted((call for call in calls if _names(call.args.get(name))), key=lambda call: call.number)
            asked = {field for call in choosing for field in _names(call.args[name])}
            if not asked <= stored and (chosen := _chosen(name, choosing)):
                added.append(_moved(choosing, chosen))
                break
    for outcome in outcomes:
        outcome.calls = [call for call in outcome.calls if call.outcome is outcome]
        for calls in _views(outcome.calls, stored)[1:] if not outcome.shape.failed else ():
            added.append(_moved(calls))
            outcome.calls = [call for call in outcome.calls if call.outcome is outcome]
    return [outcome for outcome in (*outcomes, *added) if outcome.calls]


def _moved(calls: list[Call], chosen: ChosenFields | None = None) -> Outcome:
    first = calls[0].outcome
    outcome = Outcome(first.shape, first.input_schema, first.read_only, calls, chosen=chosen)
    for call in calls:
        call.outcome = outcome
    return outcome


def _views(calls: Sequence[Call], stored: set[str]) -> list[list[Call]]:
    """The calls by the value of an argument that decides how much a reply shows, if there is one. Commonest first."""
    for argument in arguments_of([call.args for call in calls], None) if calls else ():
        if (
            not argument.is_choice
            or argument.is_formula
            or len(argument.path) > 1
            or not stored.isdisjoint(argument.counts)
        ):
            continue
        groups: dict[str, list[Call]] = defaultdict(list)
        for call, value in zip(calls, argument.values, strict=True):
            groups[repr(value or None)].append(call)
        fields = [_fields_shown(group) for group in groups.values()]
        for full, brief in permutations(fields, 2):
            for path in full.keys() & brief.keys():
                left_out = set.intersection(*full[path]).difference(*brief[path])
                if len(left_out) > 1 and len(full[path]) > 2:
                    return sorted(groups.values(), key=len, reverse=True)
    return []


def _fields_shown(calls: Sequence[Call]) -> dict[KeyPath, list[set[str]]]:
    fields = defaultdict(list)
    for call in calls[:50]:
        for path, value in _objects(call.data):
            fields[path].append(set(value))
    return fields


def _names(value: Json) -> frozenset[str]:
    names = value.replace(" ", "").split(",") if isinstance(value, str) and value else value
    return frozenset(names if isinstance(names, list) and all(isinstance(name, str) for name in names) else ())


def _chosen(argument: str, calls: Sequence[Call]) -> ChosenFields | None:
    """Where the replies have objects with just the fields that the argument names, and those that all have."""
    if len({_names(call.args[argument]) for call in calls}) < 2:
        return None
    shown: dict[KeyPath, list[tuple[frozenset[str], JsonObject]]] = defaultdict(list)
    for call in calls[:100]:
        for path, value in _objects(call.data):
            shown[path].append((_names(call.args[argument]), value))
    for path, objects in shown.items():
        always = [name for name in objects[0][1] if all(name in value for _, value in objects)]
        varies = len({frozenset(value) for _, value in objects}) > 1
        if (
            varies
            and len(always) <= _MOST_ALWAYS_SHOWN
            and all(value.keys() <= {*names, *always} for names, value in objects)
        ):
            names = path_source("args", (argument,))
            if isinstance(calls[0].args[argument], str):
                names = f"{names}.replace(' ', '').split(',')"
            if always := [name for name in always if any(name not in asked for asked, _ in objects)]:
                names = f"{literal(always)} + {names}"
            return ChosenFields(path, f"{{name: row[name] for name in {names} if name in row}}")
    return None


def _objects(value: Json, path: KeyPath = ()) -> Iterator[tuple[KeyPath, JsonObject]]:
    if isinstance(value, dict):
        yield path, value
    if isinstance(value, dict | list) and len(path) < _DEEPEST:
        for key, item in value.items() if isinstance(value, dict) else ((EACH, item) for item in value[:20]):
            yield from _objects(item, (*path, key))
