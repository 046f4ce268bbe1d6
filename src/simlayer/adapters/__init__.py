"""Worlds in the shapes that other libraries expect."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simlayer.core.errors import InputError

if TYPE_CHECKING:
    from simlayer.adapters.gym import WorldEnv
    from simlayer.adapters.mini_swe_agent import MiniSweAgentEnvironment
    from simlayer.adapters.world_set import Worlds
    from simlayer.core.environment import Environment
    from simlayer.runtime.world import World

__all__ = [
    "MiniSweAgentEnvironment",
    "gymnasium_env",
    "inspect_task",
    "inspect_tools",
    "langchain_tools",
    "openai_agents_tools",
    "openenv_app",
    "pydantic_ai_tools",
    "trl_inputs",
]


def pydantic_ai_tools(environment: "Environment") -> list[Any]:
    """Return the tools of a simulation, or of any environment, for a Pydantic AI `Agent`.

    Names are changed as model providers require. An error reply goes to the model, and uses up no retry.

    Args:
        environment: What answers the calls.
    """
    with _needs("pydantic_ai_tools", "pydantic-ai-slim"):
        from simlayer.adapters.frameworks.pydantic_ai import make_tools
    return make_tools(environment)


def langchain_tools(environment: "Environment") -> list[Any]:
    """Return the tools of a simulation, or of any environment, for LangChain and LangGraph.

    Names are changed as model providers require. An error reply is a `ToolMessage` with the status `error`.

    Args:
        environment: What answers the calls.
    """
    with _needs("langchain_tools", "langchain-core"):
        from simlayer.adapters.frameworks.langchain import make_tools
    return make_tools(environment)


def openai_agents_tools(environment: "Environment") -> list[Any]:
    """Return the tools of a simulation, or of any environment, for an `Agent` of the OpenAI Agents SDK.

    Names are changed as model providers require. An error reply goes to the model as text.

    Args:
        environment: What answers the calls.
    """
    with _needs("openai_agents_tools", "openai-agents"):
        from simlayer.adapters.frameworks.openai_agents import make_tools
    return make_tools(environment)


def gymnasium_env(
    world: "World",
    *,
    max_steps: int | None = None,
    faults: Any = None,
    strict: bool = False,
    tasks: Collection[str] | None = None,
) -> "WorldEnv":
    """Return a Gymnasium environment whose every `reset` starts a simulation.

    An action is `{"name": ..., "arguments": {...}}`, as a dict or JSON text, and an observation is the reply's text.
    Both spaces hold any string, so `AsyncVectorEnv` needs `shared_memory=False`. `reset(options=...)` takes the options
    of `World.start`. `info` has `tools` after a reset, and `is_error`, `source` and `confidence` after a step. The
    simulation is `env.unwrapped.simulation`.

    Args:
        world: The world to simulate.
        max_steps: Truncate an episode after this many steps.
        faults: As in `World.start`. With `tasks` it may also be a kind.
        strict: As in `World.start`.
        tasks: Task ids, such as `world.tasks`. The seed or `options={"task": ID}` chooses one, and its prompt is the
            first observation. Text that is not a call is the final answer, which ends the episode with its reward, or
            with 0 and `info["unknown"]`. A task with a rubric is refused. Without tasks the reward is 0, and such text
            gets an error observation.
    """
    with _needs("gymnasium_env", "simlayer[gymnasium]"):
        from simlayer.adapters.gym import make_env
    return make_env(world, max_steps, faults, strict, tasks)


def trl_inputs(
    worlds: "Worlds",
    *,
    faults: Any = None,
    episodes: int | None = None,
    seed: int = 0,
    judge: str | None = None,
    judge_base_url: str | None = None,
    max_guesses: float = 1.0,
    max_voided: float = 0.25,
    patience: float = 300.0,
    allow_code: bool = False,
    execute: bool = False,
) -> dict[str, Any]:
    """Return the `train_dataset`, `environment_factory` and `reward_funcs` with which TRL trains an agent on tasks.

    Args:
        worlds: Worlds, paths, or folders of worlds. A path is opened when needed, and 32 stay in memory. For a world
            model, pass what `simlayer.load(path, model=...)` returns.
        faults: A list, a profile, a file or a kind; by default the world's own. A kind hits one call, which the seed
            chooses among those of the task's `solution`, or else among the first three.
        episodes: How many rows to make; the worlds take turns. By default there is one for each task.
        seed: Each row's seed is drawn from it.
        judge: The model that grades rubrics.
        judge_base_url: Its server; without one the model is local.
        max_guesses: An episode with a larger share of guessed replies earns 0.
        max_voided: Raise `SimlayerError` when a larger share of the last 128 episodes is void.
        patience: Seconds to keep trying a model that is down. Rollouts share the wait.
        allow_code: As in `simlayer.load`, for the worlds that are given as paths.
        execute: Likewise.
    """
    with _needs("trl_inputs", "simlayer[train]"):
        from datasets import Dataset
    from simlayer.adapters.grpo import TrlEnvFactory
    from simlayer.adapters.voids import VoidCounter
    from simlayer.adapters.world_set import WorldSet
    from simlayer.runtime.rollout import RolloutConfig

    rollout_config = RolloutConfig.for_trainer(max_guesses, judge, judge_base_url, patience)
    factory = TrlEnvFactory(
        WorldSet(worlds, allow_code=allow_code, execute=execute), [faults], rollout_config, VoidCounter(max_voided)
    )
    rows = Dataset.from_list(factory.rows(factory.worlds.starts(seed, episodes)))
    return {"train_dataset": rows, "environment_factory": factory.factories(), "reward_funcs": [factory.task_reward]}


def openenv_app(
    worlds: "Worlds",
    *,
    faults: Any = None,
    sessions: int = 64,
    judge: str | None = None,
    judge_base_url: str | None = None,
    max_guesses: float = 1.0,
    patience: float = 300.0,
    allow_hosts: Collection[str] = (),
    allow_code: bool = False,
    execute: bool = False,
) -> Any:
    """Return an OpenEnv server of the worlds' tasks, as an ASGI application.

    It checks Host and Origin as `simlayer serve` does, and refuses clients on other machines unless SIMLAYER_TOKEN is
    set. Every client must then send it: `MCPToolClient(url, headers={"Authorization": f"Bearer {token}"})`.

    Args:
        worlds: As in `trl_inputs`, like `faults`, `judge`, `judge_base_url`, `max_guesses`, `patience`,
            `allow_code` and `execute`.
        sessions: How many episodes it holds at once.
        allow_hosts: Further names that Host and Origin may hold, such as the server's DNS name.

    Raises:
        InputError: An argument is wrong, a world has no tasks, or the `openenv` extra is not installed.
    """
    with _needs("openenv_app", "simlayer[openenv]"):
        from simlayer.adapters.open_env import make_app
    from simlayer.adapters.task_pool import TaskPool
    from simlayer.adapters.world_set import WorldSet
    from simlayer.runtime.rollout import RolloutConfig

    if type(sessions) is not int or sessions < 1:
        raise InputError(f"sessions must be a whole number from 1, not {sessions!r}")
    if isinstance(allow_hosts, str):
        raise InputError(f"allow_hosts is a list of names, such as [{allow_hosts!r}]")
    config = RolloutConfig.for_trainer(max_guesses, judge, judge_base_url, patience)
    return make_app(
        TaskPool(WorldSet(worlds, allow_code=allow_code, execute=execute), faults, config),
        sessions,
        tuple(allow_hosts),
    )


def inspect_task(
    worlds: str | Path | Sequence[str | Path],
    *,
    faults: Any = None,
    seed: int = 0,
    world_model: str | None = None,
    world_base_url: str | None = None,
    judge: str | None = None,
    judge_base_url: str | None = None,
    max_guesses: float = 1.0,
    patience: float = 300.0,
    allow_code: bool = False,
    execute: bool = False,
) -> Any:
    """Return an Inspect AI `Task`, `simlayer/worlds`, with a sample for each of the worlds' tasks.

    Args:
        worlds: Paths of worlds, or of folders of worlds.
        faults: As in `trl_inputs`, like `judge`, `judge_base_url`, `max_guesses`, `patience`, `allow_code` and
            `execute`.
        seed: The seed of each sample and epoch is drawn from it.
        world_model: A language model for the calls that no rule or recording answers.
        world_base_url: Its server; without one the model is local.

    Raises:
        InputError: An argument is wrong, a world has no tasks, or the `inspect` extra is not installed.
    """
    with _needs("inspect_task", "simlayer[inspect]"):
        from simlayer.adapters.inspect_ai.task import make_task
    from simlayer.adapters.world_settings import WorldSettings

    given: Sequence[Any] = worlds if isinstance(worlds, list | tuple) else [worlds]
    if not all(isinstance(path, str | os.PathLike) for path in given):
        raise InputError("give each world as the path of its folder, by which Inspect's log can name it")
    settings = WorldSettings(
        worlds=tuple(str(Path(path).resolve()) for path in given),
        world_model=world_model,
        world_base_url=world_base_url,
        judge=judge,
        judge_base_url=judge_base_url,
        max_guesses=max_guesses,
        patience=patience,
        allow_code=allow_code,
        execute=execute,
    )
    return make_task(settings, faults, seed)


def inspect_tools() -> Any:
    """Return the tools of the current sample of `inspect_task`, as a `ToolSource` for an agent such as `react`."""
    with _needs("inspect_tools", "simlayer[inspect]"):
        from simlayer.adapters.inspect_ai.tools import WorldTools
    return WorldTools()


@contextmanager
def _needs(function: str, package: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f"{function} needs {error.name}; install {package}") from None


def __getattr__(name: str) -> Any:
    """The class is imported when it is asked for, because pytest imports this package at every start."""
    if name != "MiniSweAgentEnvironment":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from simlayer.adapters.mini_swe_agent import MiniSweAgentEnvironment

    return MiniSweAgentEnvironment
