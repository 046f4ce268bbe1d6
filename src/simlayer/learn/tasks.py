"""Tasks drafted from recordings, for a person to edit.

A draft is kept only if its checks pass when the recorded calls are replayed, and fail without them.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from simlayer.core import jsontext
from simlayer.core.document import Misfit
from simlayer.core.errors import SimlayerError
from simlayer.core.jsontext import Json
from simlayer.core.records import Episode, Step
from simlayer.core.state import ABSENT, get_in
from simlayer.learn.synthesis.source import field
from simlayer.world.checks import Ending, compile_check
from simlayer.world.grading import ending_of
from simlayer.world.tasks import CheckSpec, TaskSpec
from simlayer.world.world import World

MOST_TASKS = 10

_MOST_TRIED = 30
_MOST_CHECKS = 12
_STRANGERS = 3
_LONGEST_CHECK = 400
_LONGEST_PROMPT = 2000  # of one that is made from the calls

Written = str | CheckSpec


def draft_tasks(world: World) -> list[TaskSpec]:
    """Episodes that say what was asked come first, then those with the fewest writes."""
    usable = [e for e in world.recordings.episodes if e.steps and all(step.is_truth for step in e.steps)]
    usable = [episode for episode in usable if episode.task or _writes(world, episode.steps)]
    usable.sort(key=lambda episode: (not episode.task, 0 if episode.task else len(_writes(world, episode.steps))))
    tasks: dict[str, TaskSpec] = {}
    for episode in islice(usable, _MOST_TRIED):
        task = _draft(world, episode)
        if task and not any(other.prompt == task.prompt for other in tasks.values()):
            tasks.setdefault(task.id, task)
        if len(tasks) == MOST_TASKS:
            break
    return list(tasks.values())


def _writes(world: World, steps: Sequence[Step]) -> list[Step]:
    return [step for step in steps if step.action.tool_id in world.dependencies.writers and not step.reply.failed]


def _draft(world: World, episode: Episode) -> TaskSpec | None:
    writes = _writes(world, episode.steps)
    calls = "".join(f"- {step.action.tool_id} {jsontext.dumps(step.arguments).decode()}\n" for step in writes)
    if not episode.task and len(calls) > _LONGEST_PROMPT:
        return None
    try:
        # Another seed and time, so that generated ids and timestamps differ and stay out of the checks.
        endings = [_replay(world, episode, episode.steps, 0), _replay(world, episode, episode.steps, 1)]
        idle = _replay(world, episode, (), 0)
        astray = [_replay(world, episode, [step], 0) for step in _strangers(world, episode)]
    except SimlayerError:
        return None

    def telling(checks: Iterable[Written]) -> list[Written]:
        good = (c for c in checks if all(_holds(c, world, each) for each in endings) and not _holds(c, world, idle))
        # Some things follow from any call, such as a shell's directory coming into the state.
        good = (c for c in good if len(astray) < 2 or not all(_holds(c, world, each) for each in astray))
        return list(islice(good, _MOST_CHECKS))

    facts = _facts("state", idle.scope["state"], *(ending.scope["state"] for ending in endings))
    checks = telling(dict.fromkeys(facts))
    if not checks:
        done = writes or [step for step in episode.steps if not step.reply.failed][-1:]
        checks = telling(map(_called, {step.action.key: step for step in done}.values()))
    if not checks:
        return None
    if writes and all(_holds("no_duplicate_write", world, ending) for ending in endings):
        checks.append("no_duplicate_write")
    return TaskSpec(
        id=re.sub(r"[^\w.-]+", "-", episode.id).strip("-")[:60] or "task",
        prompt=episode.task or f"Make these changes, in this order:\n{calls}",
        recording=episode.id if episode.state is not None or episode.initial_observation else None,
        instruction=episode.instruction,
        checks=checks,
    )


def _strangers(world: World, episode: Episode) -> list[Step]:
    """A few calls with which other episodes begin, and which this one never makes."""
    own = {step.action.key for step in episode.steps}
    firsts = {step.action.key: step for other in world.recordings.episodes for step in other.steps[:1]}
    return list(islice((step for key, step in firsts.items() if key not in own), _STRANGERS))


def _replay(world: World, episode: Episode, steps: Sequence[Step], seed: int) -> Ending:
    sim = world.start(seed=seed, state=episode.state, initial_observation=episode.initial_observation, faults=[])
    sim = sim._undisturbed()
    sim.wait(seed * 100_003)
    for step in steps:
        sim.step(step.tool, step.arguments, server=step.server)
    return ending_of(sim)


def _holds(check: Written, world: World, ending: Ending) -> bool:
    try:
        return compile_check(check, world).run(ending)[0] is True
    except Misfit:
        return False


def _called(step: Step) -> CheckSpec:
    """Long texts are left out, since no other agent would word them the same."""
    short = {name: value for name, value in step.arguments.items() if len(jsontext.dumps(value)) <= 80}
    return CheckSpec(called=step.action.tool_id, arguments=short or None)


def _facts(place: str, before: Json, after: Json, again: Json) -> Iterator[str]:
    """Expressions that tell `after` from `before`. What differs `again`, in another replay, was generated."""
    if before is after or before == after:
        return
    if isinstance(after, dict) and isinstance(again, dict) and isinstance(before, dict):
        yield from (f"{key!r} not in {place}" for key in before if key not in after)
        for key, value in after.items():
            if key in again:
                yield from _facts(field(place, key), before.get(key, ABSENT), value, again[key])
        under_new_ids = [value for key, value in after.items() if key not in again]
        yield from _arrivals(f"values({place})", under_new_ids, [v for key, v in again.items() if key not in after])
    elif isinstance(after, list) and isinstance(again, list) and isinstance(before, list) and len(str(after)) > 80:
        yield from _arrivals(place, *([item for item in items if item not in before] for items in (after, again)))
        yield f"len({place}) == {len(after)}"
    elif after == again and len(text := f"{place} == {after!r}") <= _LONGEST_CHECK:
        yield text
    elif isinstance(after, dict):
        for key, value in after.items():
            yield from _facts(field(place, key), ABSENT, value, get_in(again, [key]))
    elif isinstance(after, list) and isinstance(again, list):
        yield from _arrivals(place, after, again)


def _arrivals(place: str, items: list[Json], again: list[Json]) -> Iterator[str]:
    for item, twin in zip(items, again, strict=False):
        if item == twin and len(text := f"{item!r} in {place}") <= _LONGEST_CHECK:
            yield text
        elif isinstance(item, dict):
            steady = {
                key: value for key, value in item.items() if get_in(twin, [key]) == value and len(str(value)) < 80
            }
            if steady:
                tests = " and ".join(f"get(x, {key!r}) == {value!r}" for key, value in islice(steady.items(), 5))
                yield f"any({tests} for x in {place})"
