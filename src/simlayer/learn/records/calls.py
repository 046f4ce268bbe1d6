"""Recorded steps as calls on timelines, sorted by outcome."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import permutations

from simlayer.core.http import is_route
from simlayer.core.jsontext import Json, JsonObject, as_object
from simlayer.core.records import Episode, Step
from simlayer.core.state import KeyPath, freeze, leaves
from simlayer.learn.decode import Shape, decode
from simlayer.learn.records.abridging import abridged, enough_episodes
from simlayer.learn.records.chosen_fields import set_apart_chosen_fields
from simlayer.learn.records.model import Call, Outcome, Timeline
from simlayer.runtime.world import World

_WORD = re.compile(r"\w+")
_FEW_REASONS = 4


def read_calls(world: World, episodes: Sequence[Episode], shared: bool) -> tuple[list[Timeline], list[Outcome]]:
    """Leaves out what is not a true reply, and refusals that the tool's schema explains."""
    episodes = enough_episodes(episodes)
    usable = [
        (number, step, tool)
        for number, episode in enumerate(episodes)
        for step in episode.steps
        if step.is_truth and (tool := world.toolbox.find(step.tool, step.server))
        if not (step.reply.failed and tool.inputs.problem(step.arguments))
    ]
    states = [world.stored_state if episode.state is None else freeze(episode.state) for episode in episodes]
    decoded = decode([step for _, step, _ in usable], list({id(state): state for state in states}.values()))
    said = [step.arguments for _, step, _ in usable] + [data for _, data in decoded]
    mentioned = {leaf for _, leaf in leaves(said)}
    short = {id(state): abridged(state, mentioned) for state in {id(state): state for state in states}.values()}
    timelines = [Timeline(short[id(state)]) for state in states[: 1 if shared else None]]
    outcomes: dict[Shape, Outcome] = {}
    unvaried = _unvaried_versions([step for _, step, _ in usable])
    for number, ((episode, step, tool), (shape, data)) in enumerate(zip(usable, decoded, strict=True)):
        if shape not in outcomes:
            read_only = (tool.definition.get("annotations") or {}).get("readOnlyHint") is True
            schema = tool.inputs.data
            if unvaried:  # or else `headers` would seem to be an argument that no recording gave
                declared = as_object(schema.get("properties"))
                schema = {**schema, "properties": {k: v for k, v in declared.items() if k != "headers"}}
            outcomes[shape] = Outcome(shape, schema, read_only)
        timeline = timelines[0 if shared else episode]
        call = Call(
            timeline,
            episode,
            number,
            freeze(_without_headers(tool.with_defaults(step.arguments), unvaried)),
            step.observation,
            data,
            outcomes[shape],
        )
        timeline.calls.append(call)
        outcomes[shape].calls.append(call)
    found = [each for outcome in outcomes.values() for each in _reasons(outcome)]
    return timelines, set_apart_chosen_fields(_with_empty_lists(found))


def _unvaried_versions(steps: Sequence[Step]) -> set[str]:
    """The headers that always name the same API version. They would seem to be a part of every record's key."""
    values: dict[str, set[str]] = defaultdict(set)
    for step in (step for step in steps if is_route(step.tool)):
        for name, value in as_object(step.arguments.get("headers")).items():
            values[name].add(str(value))
    return {name for name in values if name.endswith("api-version") and len(values[name]) == 1}


def _without_headers(arguments: JsonObject, names: set[str]) -> JsonObject:
    if names.isdisjoint(headers := as_object(arguments.get("headers"))):
        return arguments
    others = {name: value for name, value in headers.items() if name not in names}
    return {name: value for name, value in arguments.items() if name != "headers"} | (
        {"headers": others} if others else {}
    )


def _reasons(outcome: Outcome) -> list[Outcome]:
    """Refusals that only wrap an API's error, as `Error: {...}` does, are told apart by its fields and messages."""
    if not outcome.shape.failed or outcome.shape.layout is None:
        return [outcome]
    groups: dict[frozenset[tuple[KeyPath, str]], list[Call]] = defaultdict(list)
    for call in outcome.calls:
        given = {word for _, leaf in leaves(call.args) for word in _WORD.findall(str(leaf))}
        texts = [(path, _WORD.findall(str(leaf))) for path, leaf in leaves(call.data) if len(path) > 1]
        said = ((path, [word for word in found if word.isalpha() and word not in given]) for path, found in texts)
        groups[frozenset((path, " ".join(found) * (len(found) > 1)) for path, found in said)].append(call)
    if len(groups) > max(_FEW_REASONS, len(outcome.calls) / 3):  # the messages hold data
        return [outcome]
    found = [Outcome(outcome.shape, outcome.input_schema, outcome.read_only, own) for own in groups.values()]
    for each in found:
        for call in each.calls:
            call.outcome = each
    return found


def _with_empty_lists(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """A reply that leaves out a list of records, as servers do with an empty one, joins those that have the list."""
    objects: dict[str, list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        if outcome.shape.style and not outcome.shape.failed and isinstance(outcome.calls[0].data, dict):
            objects[outcome.tool] += [] if outcome.shape.messages else [outcome]
    for full, empty in (pair for own in objects.values() for pair in permutations(own, 2)):
        if full.calls and empty.calls and empty.calls[0].data.keys() < (data := full.calls[0].data).keys():
            name, *others = data.keys() - empty.calls[0].data.keys()
            if not others and all(_is_records(call.data.get(name)) for call in full.calls):
                for call in empty.calls:
                    call.outcome = full
                full.calls, empty.calls = sorted(full.calls + empty.calls, key=lambda call: call.number), []
    return [outcome for outcome in outcomes if outcome.calls]


def _is_records(value: Json) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)
