"""`score`: how well a world predicts real episodes."""

import asyncio
import logging
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from msgspec.structs import asdict, replace

from simlayer.core.compare import Match
from simlayer.core.errors import InputError, suggest
from simlayer.core.phrasing import counted
from simlayer.core.progress import Progress, silent
from simlayer.core.records import Episode, Observation, Step
from simlayer.core.state import freeze
from simlayer.domains.gui.platform import SCREEN_DOMAINS
from simlayer.fidelity.score.baseline import StatelessMock
from simlayer.fidelity.score.overlap import SeenEpisodes
from simlayer.fidelity.score.report import UNANSWERED, Compared, Score, baseline_score, mode_score
from simlayer.fidelity.score.screens import step_scores, tallies
from simlayer.fidelity.similarity import similarity
from simlayer.runtime.replay import MODES, Mode, ReplayedStep, areplay
from simlayer.runtime.world import World
from simlayer.storage.episode_file import read_episodes
from simlayer.storage.files import PathLike
from simlayer.world.folder import read_state
from simlayer.world.sim_state import SimState

log = logging.getLogger(__name__)

Starts = Mapping[int, SimState | None]  # by the `id()` of an episode

# Episodes in flight when a model answers. Its back end sets its own, lower, bound on requests.
_CONCURRENT_EPISODES = 64


def read_real_episodes(paths: Sequence[PathLike], state: PathLike | None = None) -> list[Episode]:
    """The episodes in `paths` that hold a real step. Those with no state of their own get that in the file `state`."""
    episodes: list[Episode] = []
    for path in paths:
        if not (found := [episode for episode in read_episodes(path) if any(s.is_truth for s in episode.steps)]):
            raise InputError(f"{path}: no real, unfaulted step to score against")
        episodes += found
    if state is None:
        return episodes
    start = freeze(read_state(state))
    if all(episode.state is not None for episode in episodes):
        log.warning("%s has no effect: every episode has a state of its own", state)
    return [replace(episode, state=start) if episode.state is None else episode for episode in episodes]


def score(
    world: World,
    episodes: Sequence[Episode],
    *,
    modes: Sequence[Mode] = MODES,
    tools: Collection[str] = (),
    seed: int = 0,
    limit: int | None = None,
    gate: bool = False,
    misses: int = 5,
    progress: Progress = silent,
) -> Score:
    """Score the first `limit` episodes that the world has not seen. If it has seen all, a `gate` is refused.

    With `tools`, only the calls to those count, though every call is made.
    A call that nothing can answer is a miss. A failure of the simulator, such as a `ModelError`, raises.
    """
    episodes = [_as_recorded(world, episode) for episode in episodes]
    seen = SeenEpisodes(world.recordings.episodes)
    unseen = [episode for episode in episodes if episode not in seen]
    recorded, held_out = len(episodes) - len(unseen), any(step.is_truth for e in unseen for step in e.steps)
    if recorded:
        overlap = f"the world's own recordings hold {recorded} of the {counted(len(episodes), 'episode')}"
        advice = "score on episodes that it was not learned from"
        if gate and not held_out:
            raise InputError(f"{overlap}, so none is left to test the minimum on; {advice}")
        log.warning(
            "%s, %s", overlap, "so only the rest is scored" if held_out else f"so the score is too high; {advice}"
        )
    episodes = unseen if held_out else episodes
    starts = _starts(world, episodes)  # an episode that is not scored has changed a shared back end all the same
    chosen = _select_tools(episodes, tools)
    if tools:
        episodes = [e for e in episodes if any(s.is_truth and s.action.tool_id in chosen for s in e.steps)]
    episodes = episodes[:limit]

    def chosen_in(results: Iterable[Compared]) -> list[Compared]:
        return [result for result in results if result.real.action.tool_id in chosen]

    mock = StatelessMock(world.recordings.episodes)
    if not (mocked := chosen_in(result for episode in episodes for result in _compare_mock(world, mock, episode))):
        raise InputError("no real, unfaulted step to score against")
    results = asyncio.run(_run_all(world, episodes, starts, modes, seed, progress))
    scores = {mode: mode_score(chosen_in(compared), misses) for mode, compared in results.items()}
    changes = None
    if world.domain in SCREEN_DOMAINS and "next-step" in results and not tools:
        changes = tallies(step_scores(world.recordings.episodes, episodes, results["next-step"]))
    return Score(
        episodes=len(episodes),
        steps=len(mocked),
        skipped_steps=sum(not step.is_truth for episode in episodes for step in episode.steps),
        recorded_episodes=recorded,
        held_out=held_out,
        baseline=baseline_score(mocked),
        next_step=scores.get("next-step"),
        free_run=scores.get("free-run"),
        usage=asdict(world.model.usage) if world.model else None,
        screen_changes=changes,
    )


def next_steps(world: World, episodes: Sequence[Episode]) -> list[Compared]:
    """The prediction for each real step, with the world following the real history."""
    return asyncio.run(_run_all(world, episodes, _starts(world, episodes), ["next-step"], 0, silent))["next-step"]


def _as_recorded(world: World, episode: Episode) -> Episode:
    """Under the world's routes. One that starts from the world's state also gets its placeholders for secrets."""
    if world.placeholders and episode.state is None:
        episode = replace(episode, steps=[Step.from_json(world.placeholders.hide(s.to_json())) for s in episode.steps])
    return world.toolbox.routes.routed_episode(episode)


def _starts(world: World, episodes: Sequence[Episode]) -> Starts:
    return dict(zip(map(id, episodes), world.timeline.starts(episodes), strict=True))


async def _run_all(
    world: World, episodes: Sequence[Episode], starts: Starts, modes: Sequence[Mode], seed: int, progress: Progress
) -> dict[Mode, list[Compared]]:
    runs: list[tuple[Mode, Episode, list[Compared]]] = [(mode, episode, []) for mode in modes for episode in episodes]
    waiting, done = iter(runs), 0
    total = sum(step.is_truth for _, episode, _ in runs for step in episode.steps)

    async def work() -> None:
        nonlocal done
        for mode, episode, results in waiting:
            async for each in areplay(world, episode, mode, seed=seed, start=starts.get(id(episode))):
                if each.step.is_truth:
                    results.append(_compare_step(world, episode, each))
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


def _compare_mock(world: World, mock: StatelessMock, episode: Episode) -> Iterator[Compared]:
    matcher = world.matcher(episode.state, episode.initial_observation)
    for index, step in enumerate(episode.steps):
        if step.is_truth:
            reply = mock.answer(matcher.translate(step.action))
            compared = _answered(world, episode, index, reply, matcher.compare(step.action, step.reply, reply))
            yield replace(compared, source="baseline", confidence=0.0)


def _compare_step(world: World, episode: Episode, each: ReplayedStep) -> Compared:
    if each.prediction is None or each.comparison is None:
        return Compared(episode=episode.id, index=each.index, real=each.step, text=each.unanswered, source=UNANSWERED)
    return _answered(world, episode, each.index, each.prediction, each.comparison)


def _answered(world: World, episode: Episode, index: int, reply: Observation, result: Match) -> Compared:
    step, as_read = episode.steps[index], world.match_rules.as_read
    real, text = as_read(step.observation), as_read(reply.text)
    return Compared(
        episode=episode.id,
        index=index,
        real=replace(step, observation=real),
        text=text,
        source=reply.source,
        confidence=reply.confidence,
        match=result.match,
        exact=result.exact,
        similarity=1.0 if result.match else similarity(text, real),
        difference=result.difference,
    )


def _select_tools(episodes: Sequence[Episode], names: Collection[str]) -> set[str]:
    """The ids of the tools with real steps that have these names, with or without a server. All, for no names."""
    called = {step.action.tool_id: step.tool for episode in episodes for step in episode.steps if step.is_truth}
    for name in names:
        if name not in called and name not in called.values():
            raise InputError(f"no episode to score has a real call to {name!r}; {suggest(name, called)}")
    return {tool for tool, name in called.items() if not names or tool in names or name in names}
