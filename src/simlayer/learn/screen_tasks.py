"""Tasks on screens. They speak of labels and items, since an element's id holds only for one run."""

import json
from collections.abc import Iterator, Sequence

from msgspec import UNSET
from msgspec.structs import replace

from simlayer.core.jsontext import JsonObject
from simlayer.core.records import Episode
from simlayer.domains.gui.actions import readable_gestures
from simlayer.domains.gui.following import retargeted
from simlayer.domains.gui.platform import SCREEN_DOMAINS
from simlayer.domains.gui.replies import split
from simlayer.domains.gui.tree import Screen
from simlayer.domains.gui.visit import Visit, is_masked
from simlayer.domains.gui.wording import action_in_words, item_in_words
from simlayer.learn.solutions import with_solution
from simlayer.runtime.cheaters import find_cheater
from simlayer.runtime.replay import ReplayedStep, replay
from simlayer.runtime.simulation import Simulation
from simlayer.runtime.world import World
from simlayer.tasks.grading import check_context
from simlayer.tasks.task import Task
from simlayer.world.task_spec import CheckSpec, TaskSpec

_MOST_ITEMS = 30  # that a task's checks name
_MOST_TEXTS = 3  # that the last screen must show
_MOST_STEPS = 30  # that a prompt lists


def is_on_screens(world: World, episode: Episode) -> bool:
    """Whether the episode acts on screens that the world can read."""
    if world.domain not in SCREEN_DOMAINS or not any(readable_gestures(step.action) for step in episode.steps):
        return False
    return any(split(step.observation)[1] for step in episode.steps)


def screen_task(world: World, episode: Episode, blank: TaskSpec) -> TaskSpec | None:
    """`blank`, asking for what the episode did. `None` if the world cannot pass it, or doing nothing does."""
    steps = list(replay(world, episode, predict=False))
    drafts = _on_items if any(_items(step.after) for step in steps) else _on_screen
    for spec, end in drafts(world, steps, blank):
        spec = replace(spec, checks=[*spec.checks, CheckSpec(no_denial=True)])
        passes = all(check.run(check_context(end))[0] for check in Task(spec, world, world.constraints).checks)
        if passes and find_cheater(world, spec, []) is None:
            return with_solution(world, spec, [step.action for step in end.episode.steps])
    return None


def _on_items(world: World, steps: Sequence[ReplayedStep], blank: TaskSpec) -> Iterator[tuple[TaskSpec, Simulation]]:
    """Any route passes. A list that begins empty starts as it was halfway, so that there are items to change."""
    halfway = next((at for at in range(max(1, len(steps) // 2), len(steps)) if _is_pause(steps[at - 1])), 0)
    for first in dict.fromkeys((0 if _items(steps[0].before) else halfway, 0)):
        start = _items(steps[first].before)
        spec = replace(blank, recording=None, state={"items": start}) if first else blank
        end = _played(world, spec, steps[first:])
        if (wanted := _agreed(Visit.of(steps[-1].after.sim_state.state), _items(end))) is None or len(
            wanted
        ) > _MOST_ITEMS:
            continue
        columns = {name for item in wanted or start for name in item}
        before = [{name: value for name, value in item.items() if name in columns} for item in start]
        if lines := "".join(f"- {line}\n" for line in _changes_in_words(before, wanted)):
            prompt = f"Make just these changes to the list:\n{lines}"
            yield replace(spec, prompt=prompt, checks=list(_checks(wanted))), end


def _on_screen(world: World, steps: Sequence[ReplayedStep], blank: TaskSpec) -> Iterator[tuple[TaskSpec, Simulation]]:
    """The checks are on the fields that were changed, the address, and the texts that the last screen brought."""
    done = [step for step in steps if not step.step.reply.failed and _screen(step.before) != _screen(step.after)]
    told = [action_in_words(step.step.action, _screen(step.before)) for step in done]
    done = done[: [*told[:_MOST_STEPS], None].index(None)]
    if not done:
        return
    first, last = Visit.of(done[0].before.sim_state.state), Visit.of(done[-1].after.sim_state.state)
    expected = [
        f"state.fields.get({_literal(name)}) == {_literal(value)}"
        for name, value in last.fields.items()
        if value != last.untouched.get(name) and not is_masked(value)
    ]
    if last.screen.url != first.screen.url:
        expected.append(f"state.url == {_literal(last.screen.url)}")
    names = dict.fromkeys(node.name for node in last.screen.nodes)
    brought = [name for name in names if name in last.text and name not in first.text][:_MOST_TEXTS]
    expected += [f"{_literal(name)} in state.screen" for name in brought]
    prompt = "Do these things, in this order:\n" + "".join(f"- {line}\n" for line in told[: len(done)])
    if expected:
        yield replace(blank, prompt=prompt, checks=[*expected]), _played(world, blank, done)


def _is_pause(step: ReplayedStep) -> bool:
    """Whether the step completes a change, and leaves all the items on show."""
    listing = Visit.of(step.after.sim_state.state).listing
    shows_all = listing is not None and not listing.editing and len(listing.visible) == len(listing.items)
    return shows_all and _items(step.before) != _items(step.after)


def _items(sim: Simulation) -> list[JsonObject]:
    listing = Visit.of(sim.sim_state.state).listing
    return [dict(item) for item in listing.items] if listing else []


def _screen(sim: Simulation) -> Screen:
    return Visit.of(sim.sim_state.state).screen


def _played(world: World, spec: TaskSpec, steps: Sequence[ReplayedStep]) -> Simulation:
    sim = world.start(state=None if spec.state is UNSET else spec.state, recording=spec.recording, faults=[])
    for each in steps:
        action = retargeted(each.step.action, _screen(each.before), _screen(sim))
        sim.step(action.tool, action.arguments, server=action.server)
    return sim


def _agreed(visit: Visit, simulated: Sequence[JsonObject]) -> list[JsonObject] | None:
    """The items without the columns that the program makes up. `None` if the world does not end with the real ones."""
    real = visit.listing.items if visit.listing else ()
    pairs = zip(real, simulated, strict=False)
    differing = {name for one, other in pairs for name in one if one[name] != other.get(name)}
    chosen = {name for item in real for name, value in item.items() if isinstance(value, bool) or value in visit.typed}
    if len(real) != len(simulated) or differing & chosen:
        return None
    return [{name: value for name, value in item.items() if name not in {*differing, "url"}} for item in real]


def _changes_in_words(before: Sequence[JsonObject], after: Sequence[JsonObject]) -> Iterator[str]:
    """An item is known by its first column."""
    gained, lost = list(after), []
    for item in before:
        if item in gained:
            gained.remove(item)
        else:
            lost.append(item)
    for item in lost:
        key = next(iter(item))
        which = item_in_words({key: item[key]} if sum(each.get(key) == item[key] for each in before) == 1 else item)
        if changed := next((other for other in gained if other.get(key) == item[key]), None):
            gained.remove(changed)
            news = {name: value for name, value in changed.items() if value != item.get(name)}
            yield f"Change the item whose {which}, to: {item_in_words(news)}"
        else:
            yield f"Remove the item whose {which}"
    yield from (f"Add an item: {item_in_words(item)}" for item in gained)


def _checks(wanted: Sequence[JsonObject]) -> Iterator[str | CheckSpec]:
    yield CheckSpec(name=f"items in the list: {len(wanted)}", expect=f'len(state["items"]) == {len(wanted)}')
    for item in (item for n, item in enumerate(wanted) if item not in wanted[:n]):
        same = " and ".join(f"item.get({_literal(name)}) == {_literal(value)}" for name, value in item.items())
        found = f'len([item for item in state["items"] if {same}])'
        yield CheckSpec(name=item_in_words(item), expect=f"{found} == {wanted.count(item)}")


def _literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)
