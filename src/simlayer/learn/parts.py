"""Dividing the episodes into parts that share no state, so that each is learned alone, and all at the same time."""

import re
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from msgspec.structs import replace

from simlayer.core.jsontext import Json
from simlayer.core.records import Step, tool_id
from simlayer.core.state import FrozenDict, freeze, leaves
from simlayer.learn.search.grouping import group_tools
from simlayer.runtime.world import World
from simlayer.world.dependence import words
from simlayer.world.folder import Contents

_MOST_RECORDS = 5000  # of one collection in the state, beyond those that the episodes mention
_WORD = re.compile(r"[\w.@-]+")


class Part(NamedTuple):
    contents: Contents  # with only its own tools and their calls
    prefix: str  # starts each name that its rules add to the state


def split_into_parts(contents: Contents, left_out: Collection[str]) -> list[Part]:
    """One for each server, since two that hold the same values would seem to share a state; more for a large one.

    Args:
        left_out: The tools that SQLite or an engine answers, in whose calls the learner would find coincidences.
    """
    world = World(contents)
    servers: dict[str | None, dict[str, list[Step]]] = defaultdict(lambda: defaultdict(list))
    for name, steps in world.recordings.by_tool.items():
        if (tool := world.toolbox.find(name)) is not None and tool.id not in left_out:
            servers[tool.server][tool.id] += steps
    parts, contents = [], replace(contents, state=_thinned(world))
    for server, steps_by_tool in servers.items():
        # An engine keeps parts of the state under plain names, such as `files`.
        prefix = "_".join([*words(server), ""]) if server else "learned_" if world.built_in else ""
        groups = group_tools(steps_by_tool, largest=len(steps_by_tool))
        parts += [Part(_only(world, contents, set(group)), prefix) for group in groups]
    return parts


def _thinned(world: World) -> FrozenDict:
    """The state, with only an even sample of the records that no call or reply mentions, where there are very many."""
    state = world.stored_state
    large = {key: part for key, part in state.items() if isinstance(part, dict | list) and len(part) > _MOST_RECORDS}
    if not large:
        return state
    steps = (step for steps in world.recordings.by_tool.values() for step in steps)
    mentioned = {word for step in steps for word in _WORD.findall(f"{step.action.key} {step.observation}")}

    def thin(part: Json) -> Json:
        stride = -(-len(part) // _MOST_RECORDS)
        if isinstance(part, dict):
            return {key: v for at, (key, v) in enumerate(part.items()) if not at % stride or key in mentioned}
        names = (next(leaves(item), ((), None))[1] for item in part)  # a record's first field is usually its id
        return [part[at] for at, name in enumerate(names) if not at % stride or str(name) in mentioned]

    thinned: FrozenDict = freeze(state | {key: thin(part) for key, part in large.items()})
    return thinned


def _only(world: World, contents: Contents, tools: set[str]) -> Contents:
    names = {name for name in world.recordings.by_tool if (tool := world.toolbox.find(name)) and tool.id in tools}
    names |= tools
    episodes = (replace(e, steps=[s for s in e.steps if s.action.tool_id in names]) for e in contents.recordings)
    spec = contents.spec
    if not world.built_in:  # an engine needs its tools
        spec = replace(
            spec,
            tools=[tool for tool in spec.tools if tool_id(tool) in tools],
            behavior={name: replace(own, depends_on={}) for name, own in spec.behavior.items() if name in names},
            generated={name: own for name, own in (spec.generated or {}).items() if own.tool in (None, *tools)},
            unordered=[own for own in spec.unordered if own.tool in (None, *tools)],
        )
    recordings = [episode for episode in episodes if any(step.is_truth for step in episode.steps)]
    return Contents(spec, contents.state, recordings, contents.files)
