"""Calls that were made twice. Whether their replies agree shows what the calls between them changed."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from simlayer.core.jsontext import same_reply
from simlayer.core.records import Action, Step
from simlayer.runtime.world import World
from simlayer.world.recordings import origin_of

_MOST_PAIRS = 400  # of one tool
_MOST_BETWEEN = 400  # calls; with more, a pair shows nothing about any one of them


class Repeat(NamedTuple):
    action: Action
    agree: bool
    same_origin: bool  # whether the two episodes began in the same state
    same_run: bool  # whether both calls went to one run of the back end
    between: list[Action]  # the calls that succeeded before one and not before the other


class _Sighting(NamedTuple):
    step: Step
    origin: str
    run: Sequence[Action]  # all that succeeded in its episode, or on the shared back end
    position: int  # how many of those came before it


def find_repeats(world: World) -> dict[str, list[Repeat]]:
    """By tool: each call, paired with the last time that it was made."""
    sightings: dict[str, dict[str, list[_Sighting]]] = defaultdict(lambda: defaultdict(list))
    timeline: list[Action] = []
    for episode in world.recordings.episodes:
        run = timeline if world.recordings.is_on_timeline(episode) else []
        origin = origin_of(episode.state, world.stored_state)
        for step in (step for step in episode.steps if step.took_place):
            if step.is_truth:
                key = world.dependencies.key(step.action)
                sightings[step.action.tool_id][key].append(_Sighting(step, origin, run, len(run)))
            if step.fault is not None or not step.reply.failed:
                run.append(step.action)
    found: dict[str, list[Repeat]] = defaultdict(list)
    for tool, by_call in sightings.items():
        pairs = [pair for own in by_call.values() for pair in pairwise(own)]
        for a, b in pairs[:: len(pairs) // _MOST_PAIRS + 1]:
            if (between := _between(a, b)) is not None:
                agree = same_reply(a.step.observation, b.step.observation)
                found[tool].append(Repeat(a.step.action, agree, a.origin == b.origin, a.run is b.run, between))
    return found


def _between(a: _Sighting, b: _Sighting) -> list[Action] | None:
    if (b.position - a.position if a.run is b.run else max(a.position, b.position)) > _MOST_BETWEEN:
        return None
    if a.run is b.run:
        return list({call.key: call for call in a.run[a.position : b.position]}.values())
    left, right = (Counter(call.key for call in each.run[: each.position]) for each in (a, b))
    calls = (*a.run[: a.position], *b.run[: b.position])
    return list({call.key: call for call in calls if left[call.key] != right[call.key]}.values())
