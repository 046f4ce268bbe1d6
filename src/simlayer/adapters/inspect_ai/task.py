"""The task: a sample for each of the worlds' tasks, and the rollout's own verdict as the score."""

from itertools import takewhile
from pathlib import Path
from random import Random
from statistics import fmean
from typing import Any

import anyio
import msgspec
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.log import transcript
from inspect_ai.scorer import CORRECT, INCORRECT, SampleScore, Score, Target, accuracy, metric, scorer, stderr
from inspect_ai.solver import Generate, TaskState, solver

from simlayer.adapters.inspect_ai import episode
from simlayer.adapters.inspect_ai.solvers import CUT_OFF, tool_loop
from simlayer.adapters.inspect_ai.tools import sample_tools, source_was_used
from simlayer.adapters.world_settings import WorldSettings, open_once
from simlayer.core import jsontext
from simlayer.core.errors import InputError, SimlayerError
from simlayer.runtime.conditions import condition_of
from simlayer.runtime.rollout import Ending, Rollout

_MAX_TURNS = 100
_SCORING = ("span_begin", "scorers")  # from this event on, a model that speaks is a scorer's


def make_task(settings: WorldSettings, faults: Any, seed: int) -> Task:
    open_once.cache_clear()  # a world may have been edited since the last task was made
    worlds, config = open_once(settings)
    labels = _labels(worlds.names)
    samples, checked = [], {}
    for start in worlds.starts(seed):
        world = worlds.world(start.world)
        try:
            config.check(task := world.task(start.task))
            if faults is not None and start.world not in checked:
                condition = condition_of(world, faults)  # a file is read now, so that the log holds its faults
                checked[start.world] = condition.name if condition.aimed else jsontext.copy(condition.faults)
        except InputError as error:
            raise InputError(f"{start.world}: {error}") from None
        metadata = {"world": start.world, "task": task.id, "first_seed": start.seed, "faults": checked.get(start.world)}
        samples.append(Sample(task.prompt, id=labels[start.world] + task.id, metadata=metadata))
    return Task(
        samples,
        setup=start_episode(msgspec.to_builtins(settings)),
        solver=tool_loop(),
        scorer=verdict(),
        turn_limit=_MAX_TURNS,
        continue_on_fail=True,
    )


def _labels(worlds: list[str]) -> dict[str, str]:
    """What goes before a task's id to tell the worlds apart: nothing, the folder's name, or else its path."""
    if len(worlds) == 1:
        return {worlds[0]: ""}
    distinct = len({Path(world).name for world in worlds}) == len(worlds)
    return {world: f"{Path(world).name if distinct else world}/" for world in worlds}


@solver
def start_episode(settings: dict[str, Any]) -> Any:
    """Start the sample's episode, and put its prompt and tools in the state. Each epoch has a seed of its own."""
    opened = msgspec.convert(settings, WorldSettings)

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        (worlds, config), given = open_once(opened), state.metadata
        first = given["first_seed"]
        given["seed"] = first if state.epoch == 1 else Random(f"{first} {state.epoch}").getrandbits(31)
        rollout = await anyio.to_thread.run_sync(
            lambda: Rollout.start(worlds.world(given["world"]), given["task"], given["seed"], given["faults"], config)
        )
        episode.begin(opened, given["world"], rollout)
        state.user_prompt.text = rollout.prompt
        state.tools = await sample_tools()
        return state

    return solve


@metric(scores="unreduced")
def reward() -> Any:
    """The mean of the reward that a trainer would give."""
    return _mean_of("reward")


@metric(scores="unreduced")
def unknown() -> Any:
    """The share of episodes that could not be graded. They count as failures."""
    return _mean_of("unknown")


def _mean_of(key: str) -> Any:
    def compute(scores: list[SampleScore]) -> float:  # Inspect reads this annotation
        return fmean(each.score.metadata[key] for each in scores) if scores else 0.0

    return compute


@scorer(metrics=[accuracy(), stderr(), reward(), unknown()])
def verdict() -> Any:
    """Correct only if the episode passed. A void one raises, which makes it a sample that Inspect can retry."""

    async def score(state: TaskState, target: Target) -> Score:
        rollout = await episode.current()
        events = list(takewhile(lambda each: (each.event, getattr(each, "type", "")) != _SCORING, transcript().events))
        _check_tools_offered(rollout, events)
        ending = _interruption(events) or (
            None if _has_answered(state, rollout) else Ending("call_limit", "it gave no answer")
        )
        answer = None if ending else state.output.completion
        outcome = await anyio.to_thread.run_sync(rollout.finish, answer, ending)
        if outcome.void:
            raise SimlayerError(f"the episode is void ({outcome.end}): {outcome.reason}")
        return Score(
            value=CORRECT if outcome.passed else INCORRECT,
            answer=answer,
            explanation=f"{outcome.status}: {outcome.reason}" if outcome.reason else outcome.status,
            reason="inconclusive" if outcome.status == "inconclusive" else None,
            metadata=jsontext.copy(msgspec.to_builtins(outcome) | {"fired_faults": rollout.fired_faults}),
        )

    return score


def _check_tools_offered(rollout: Rollout, events: list[Any]) -> None:
    """A model that is kept from the tools would fail most tasks in silence, and pass those that forbid a call."""
    offers = [{tool.name for tool in event.tools} for event in events if event.event == "model"]
    reached = source_was_used() or rollout.sim.sim_state.steps or any(rollout.functions.keys() & o for o in offers)
    if offers and rollout.functions and not reached:
        raise InputError(
            "the solver gave the model none of the world's tools; use `--solver simlayer/react_agent`, or add "
            "`simlayer.adapters.inspect_tools()` to its tools"
        )


def _interruption(events: list[Any]) -> Ending | None:
    """A limit or an error after the model last spoke. Only the transcript tells a scorer of one."""
    ending = None
    for event in events:
        match event.event:
            case "model":
                ending = None
            case "sample_limit":
                ending = Ending("hung" if event.type in ("time", "working") else "call_limit", event.message)
            case "error":
                ending = Ending("crashed", event.error.message)
    return ending


def _has_answered(state: TaskState, rollout: Rollout) -> bool:
    """An agent may answer with a tool of its own, such as `submit`, and a solver may write the output itself."""
    if not (output := state.output).choices:
        return bool(output.completion)
    calls = output.message.tool_calls or ()
    return output.stop_reason not in CUT_OFF and not (calls and all(c.function in rollout.functions for c in calls))
