"""Seed scenarios: an initial state, and the calls of an episode that achieved something from there."""

import random
import re
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from simlayer.core import jsontext
from simlayer.core.jsontext import JsonObject
from simlayer.core.progress import Progress
from simlayer.core.records import Episode, Observation, Step
from simlayer.core.state import freeze
from simlayer.domains import domain
from simlayer.invent.variants import shell
from simlayer.invent.variants.playing import PlayedCall, WorldPlayer, fields
from simlayer.invent.variants.renaming import Renaming
from simlayer.tasks.checks import action_of, says
from simlayer.tasks.user import ASK_USER
from simlayer.world.task_spec import TaskSpec

_WALKS, _WALK_STEPS = 20, 25
_TOKEN = re.compile(r"[\w-]+")


class Scenario(Struct, kw_only=True):
    id: str
    state: JsonObject | None  # `None` is the world's own
    initial_observation: str | None = None
    moves: list[PlayedCall]
    request: str | None = None  # in the user's words
    answer: str | None = None  # what the reply to `request` must say
    is_complete: bool = False  # whether `request` says all that the moves need, and they do all that was recorded


def scenarios_of(player: WorldPlayer, seed: int, progress: Progress) -> list[Scenario]:
    """From the recorded episodes, and from the tasks that have a solution. A shell with no episodes is explored."""
    world, found = player.world, []
    for done, episode in enumerate(world.recordings.episodes):
        progress("distilling episodes", done, len(world.recordings.episodes))
        steps = [step for step in episode.steps if step.took_place and (step.fault or not step.reply.failed)]
        found.append(distil(player, replace(episode, steps=steps)))
    recorded = {episode.id for episode in world.recordings.episodes}
    for task in world.tasks.values():
        # A task that came from an episode is that scenario again, and could carry it into the held-out set.
        is_new = task.spec.solution and recorded.isdisjoint(task.spec.scenarios)
        if is_new and not task.setup and (task.state is None or player.copyable(task.state) is not None):
            found.append(distil(player, episode_of(player, task.spec, task.state)))
    if player.is_shell and not world.recordings.episodes:
        for done in range(_WALKS):
            progress("exploring", done, _WALKS)
            found.append(_walk(player, f"walk-{done + 1}", random.Random(f"walk {seed} {done}")))
    return [scenario for scenario in found if scenario.moves]


def _walk(player: WorldPlayer, name: str, rng: random.Random) -> Scenario:
    sim, moves, own = player.start(None), [], domain(player.world.domain)
    for _ in range(_WALK_STEPS):
        here = Episode(id=name, domain=player.world.spec.domain, state=sim.state, steps=[])
        if (action := own.next_action(rng, here)) and (move := player.attempt(sim, action)):
            moves.append(move)
            sim = move.after
    return Scenario(id=name, state=None, moves=moves)


def episode_of(player: WorldPlayer, task: TaskSpec, state: JsonObject | None) -> Episode:
    """A task's solution as an episode with no replies. Raises `SpecError`."""
    made = [(at, call) for at, call in enumerate(task.solution) if not (task.user and call.tool == ASK_USER["name"])]
    calls = [action_of(call, player.world, "solution", at) for at, call in made]
    return Episode(
        id=f"task:{task.id}",
        domain=player.world.spec.domain,
        task=task.prompt,
        state=state,
        initial_observation=task.initial_observation,
        steps=[Step.of(call, Observation("")) for call in calls],
    )


def distil(player: WorldPlayer, episode: Episode) -> Scenario:
    """Calls that fail, or whose effect the world does not know, are left out."""
    state = None if episode.state in (None, player.world.state) else freeze(episode.state)
    observation, request, ids = episode.initial_observation, episode.task, Renaming({})
    sim, moves, whole = player.start(state, observation), [], True
    for step in episode.steps:
        call = ids.call(step.performed)
        if (move := player.attempt(sim, call)) is None:
            whole = whole and call.tool_id not in player.world.dependencies.writers
        elif move.changes or move.is_aside or player.is_shell or call.tool_id not in player.world.dependencies.writers:
            moves.append(move)
            sim = move.after
            # Where the real environment made up an id, the world has made up another.
            real, simulated = (_TOKEN.findall(text) for text in (step.observation, move.reply.text))
            ids.names.update((old, new) for old, new in zip(real, simulated, strict=False) if new in move.minted)
    complete = bool(whole and request and moves and not find_unstated(player, request, moves))
    return Scenario(
        id=episode.id, state=state, initial_observation=observation, moves=moves, request=request, is_complete=complete
    )


def find_unstated(player: WorldPlayer, request: str, moves: Sequence[PlayedCall]) -> list[str]:
    """What the writes depend on that an agent could find neither in the request nor in an earlier reply."""
    if player.is_shell:
        return shell.find_unstated(request, moves)
    known, lacking = request, []
    for move in moves:
        if move.changes or move.call.tool_id in player.world.dependencies.writers:
            values = (value for _, value in fields(move.call.arguments) if not isinstance(value, bool | None))
            texts = (
                str(int(value)) if isinstance(value, float) and value.is_integer() else str(value) for value in values
            )
            lacking += [text for text in texts if not says(known, text)]
        known += f"\n{move.reply.text}"
    return lacking


def split(scenarios: Sequence[Scenario], test_share: float, seed: int) -> tuple[list[Scenario], list[Scenario]]:
    """Train and test. Runs of one scenario stay together, so there may be none to spare for testing."""
    groups: list[tuple[set[str], list[Scenario]]] = []
    for scenario in scenarios:
        marks, members = set(_marks(scenario)), [scenario]
        for group in [group for group in groups if not marks.isdisjoint(group[0])]:
            groups = [other for other in groups if other is not group]
            marks, members = marks | group[0], group[1] + members
        groups.append((marks, members))
    random.Random(f"split {seed}").shuffle(groups)
    held = min(len(groups) - 1, max(1, round(test_share * len(groups)))) if test_share else 0
    return [s for _, members in groups[held:] for s in members], [s for _, members in groups[:held] for s in members]


def _marks(scenario: Scenario) -> Iterator[str]:
    """Two episodes are runs of one scenario if they share a request, or from one state their writes or first lookup."""
    if scenario.request:
        yield scenario.request
    origin = jsontext.digest([scenario.state, scenario.initial_observation])
    writes = sorted(move.call.key for move in scenario.moves if move.changes)
    yield jsontext.digest([origin, writes or [move.call.key for move in scenario.moves]])
    first = scenario.moves[0]
    if not first.changes and any(any(map(str.isdigit, str(value))) for _, value in fields(first.call.arguments)):
        yield jsontext.digest([origin, first.call.key])
