"""Calls that say which fields to show, as in `fields=name,price`. A record does not lack what they leave out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from simlayer.core.jsontext import Json, JsonObject
from simlayer.core.state import KeyPath, leaves
from simlayer.learn.records.model import EACH, Call, ChosenFields, Outcome
from simlayer.learn.records.sources import literal, path_source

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
                first = choosing[0].outcome
                added.append(Outcome(first.shape, first.input_schema, first.read_only, choosing, chosen=chosen))
                for call in choosing:
                    call.outcome = added[-1]
                break
    for outcome in outcomes:
        outcome.calls = [call for call in outcome.calls if call.outcome is outcome]
    return [outcome for outcome in (*outcomes, *added) if outcome.calls]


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
