"""`score`: how well a world predicts real episodes."""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from typing import Literal

import msgspec

from simlayer.core.errors import InputError, Unanswerable
from simlayer.core.progress import Progress, silent
from simlayer.core.records import Episode, Step
from simlayer.fidelity.score.baseline import StatelessMock
from simlayer.fidelity.score.overlap import SeenEpisodes
from simlayer.fidelity.score.report import UNANSWERED, Compared, Score, baseline_score, mode_score
from simlayer.fidelity.score.screens import SCREEN_DOMAINS, step_scores, tallies
from simlayer.runtime.following import observe_step
from simlayer.runtime.world import World
from simlayer.storage.episode_file import read_episodes
from simlayer.storage.files import PathLike

log = logging.getLogger(__name__)

Mode = Literal["next-step", "free-run"]
MODES: tuple[Mode, ...] = ("next-step", "free-run")

# Episodes in flight when a model answers. Its back end sets its own, lower, bound on requests.
_CONCURRENT_EPISODES = 64


def score_files(
    world: World,
    paths: Sequence[PathLike],
    *,
    modes: Sequence[Mode] = MODES,
    seed: int = 0,
    limit: int | None = None,
    gate: bool = False,
    misses: int = 5,
    progress: Progress = silent,
) -> Score:
    """`score`, on the episodes in `paths` that hold a real step."""
    episodes: list[Episode] = []
    for path in paths:
        if not (found := [episode for episode in read_episodes(path) if any(s.is_truth for s in episode.steps)]):
            raise InputError(f"{path}: no real, unfaulted step to score against")
        episodes += found
    return score(world, episodes, modes=modes, seed=seed, limit=limit, gate=gate, misses=misses, progress=progress)


def score(
    world: World,
    episodes: Sequence[Episode],
    *,
    modes: Sequence[Mode] = MODES,
    seed: int = 0,
    limit: int | None = None,
    gate: bool = False,
    misses: int = 5,
    progress: Progress = silent,
) -> Score:
    """Score the first `limit` episodes that the world has not seen. If it has seen all, a `gate` is refused.

    A call that nothing can answer is a miss. A failure of the simulator, such as a `ModelError`, raises.
    """
    seen = SeenEpisodes(world.recordings.episodes)
    unseen = [episode for episode in episodes if episode not in seen]
    recorded, held_out = len(episodes) - len(unseen), any(step.is_truth for e in unseen for step in e.steps)
    if recorded:
        overlap = f"{recorded} of the {len(episodes)} episodes are among the world's own recordings"
        advice = "score on episodes that it was not learned from"
        if gate and not held_out:
            raise InputError(f"{overlap}, so none is left to test the minimum on; {advice}")
        log.warning("%s, %s", overlap, "and are left out" if held_out else f"so the score is too high; {advice}")
    episodes = (unseen if held_out else episodes)[:limit]
    truths = [(e.id, index, step) for e in episodes for index, step in enumerate(e.steps) if step.is_truth]
    if not truths:
        raise InputError("no real, unfaulted step to score against")
    mock = StatelessMock(world.recordings.episodes)
    mocked = [_compared(world, name, at, step, mock.answer(step.action), "baseline", 0) for name, at, step in truths]
    results = asyncio.run(_run_all(world, episodes, modes, seed, progress))
    scores = {mode: mode_score(compared, misses) for mode, compared in results.items()}
    changes = None
    if world.domain in SCREEN_DOMAINS and "next-step" in results:
        changes = tallies(step_scores(world.recordings.episodes, episodes, results["next-step"]))
    return Score(
        episodes=len(episodes),
        steps=len(truths),
        skipped_steps=sum(len(episode.steps) for episode in episodes) - len(truths),
        recorded_episodes=recorded,
        held_out=held_out,
        baseline=baseline_score(mocked),
        next_step=scores.get("next-step"),
        free_run=scores.get("free-run"),
        usage=msgspec.structs.asdict(world.model.usage) if world.model else None,
        screen_changes=changes,
    )


def next_steps(world: World, episodes: Sequence[Episode]) -> list[Compared]:
    """The prediction for each real step, with the world following the real history."""
    return asyncio.run(_run_all(world, episodes, ["next-step"], 0, silent))["next-step"]


async def _run_all(
    world: World, episodes: Sequence[Episode], modes: Sequence[Mode], seed: int, progress: Progress
) -> dict[Mode, list[Compared]]:
    runs: list[tuple[Mode, Episode, list[Compared]]] = [(mode, episode, []) for mode in modes for episode in episodes]
    waiting, done = iter(runs), 0
    total = sum(step.is_truth for _, episode, _ in runs for step in episode.steps)

    async def work() -> None:
        nonlocal done
        for mode, episode, results in waiting:
            async for result in _run(world, episode, mode, seed):
                results.append(result)
                done += 1
                progress("scoring", done, total)
            await asyncio.sleep(0)  # without a model nothing else yields, and Ctrl-C would wait for the end

    try:
        async with asyncio.TaskGroup() as workers:
            for _ in range(_CONCURRENT_EPISODES if world.model else 1):
                workers.create_task(work())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return {mode: [result for of, _, results in runs if of == mode for result in results] for mode in modes}


async def _run(world: World, episode: Episode, mode: Mode, seed: int) -> AsyncIterator[Compared]:
    sim = world.start(
        seed=seed,
        state=episode.state,
        initial_observation=episode.initial_observation,
        instruction=episode.instruction,
        faults=[],
    )
    for index, step in enumerate(episode.steps):
        if not step.took_place:
            continue
        # A faulted or simulated reply is no truth to follow, but its call still moves the world on.
        follow = mode == "next-step" and step.is_truth
        try:
            reply = await (sim.fork() if follow else sim).astep(step.tool, step.performed.arguments, server=step.server)
            text, source, confidence = reply.text, str(reply.source), reply.confidence
        except Unanswerable as error:
            text, source, confidence = str(error), UNANSWERED, 0.0
        if follow:
            observe_step(sim, step)
        if step.is_truth:
            yield _compared(world, episode.id, index, step, text, source, confidence)


def _compared(world: World, name: str, index: int, step: Step, text: str, source: str, confidence: float) -> Compared:
    if world.built_in is not None:
        as_read = world.built_in.engine.as_read
        step, text = msgspec.structs.replace(step, observation=as_read(step.observation)), as_read(text)
    return Compared.of(name, index, step, text, source, confidence)
