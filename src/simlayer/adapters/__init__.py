"""Worlds in the shapes that other libraries expect."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from simlayer.core.errors import InputError

if TYPE_CHECKING:
    from simlayer.adapters.gym import WorldEnv
    from simlayer.adapters.mini_swe_agent import MiniSweAgentEnvironment
    from simlayer.adapters.world_set import Worlds
    from simlayer.runtime.world import World

__all__ = ["MiniSweAgentEnvironment", "gymnasium_env", "openenv_app", "trl_inputs"]


def gymnasium_env(
    world: "World",
    *,
    max_steps: int | None = None,
    faults: Any = None,
    strict: bool = False,
    tasks: Collection[str] | None = None,
) -> "WorldEnv":
    """A Gymnasium environment whose every `reset` starts a simulation of `world`.

    An action is `{"name": ..., "arguments": {...}}`, as JSON text or a dict, and an observation is the reply's text.
    An episode is truncated after `max_steps`. With the ids of `tasks`, each episode is one of them: any other text is
    the final answer, and earns the reward.
    """
    with _needs("gymnasium_env", "gymnasium"):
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
) -> dict[str, Any]:
    """The `train_dataset`, `environment_factory` and `reward_funcs` with which TRL trains an agent on the tasks.

    GRPOTrainer(model, args=config, **trl_inputs("world/", faults="moderate")).train()
    """
    with _needs("trl_inputs", "train"):
        from datasets import Dataset
    from simlayer.adapters.grpo import TrlEnvFactory
    from simlayer.adapters.voids import VoidCounter
    from simlayer.adapters.world_set import WorldSet
    from simlayer.runtime.rollout import RewardConfig

    terms = RewardConfig.of(max_guesses, judge, judge_base_url, patience)
    arena = TrlEnvFactory(WorldSet(worlds), [faults], terms, VoidCounter(max_voided))
    rows = Dataset.from_list(arena.rows(arena.library.starts(seed, episodes)))
    return {"train_dataset": rows, "environment_factory": arena.factories(), "reward_funcs": [arena.task_reward]}


def openenv_app(
    worlds: "Worlds",
    *,
    faults: Any = None,
    sessions: int = 64,
    judge: str | None = None,
    judge_base_url: str | None = None,
    max_guesses: float = 1.0,
    patience: float = 300.0,
) -> Any:
    """An OpenEnv server of the worlds' tasks, as an ASGI application, for up to `sessions` episodes at once."""
    with _needs("openenv_app", "openenv"):
        from simlayer.adapters.open_env import Offer, make_app
    from simlayer.adapters.world_set import WorldSet
    from simlayer.runtime.rollout import RewardConfig

    if type(sessions) is not int or sessions < 1:
        raise InputError(f"sessions must be a whole number from 1, not {sessions!r}")
    return make_app(
        Offer(WorldSet(worlds), faults, RewardConfig.of(max_guesses, judge, judge_base_url, patience)), sessions
    )


@contextmanager
def _needs(function: str, extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f"{function} needs {error.name}; install simlayer[{extra}]") from None


def __getattr__(name: str) -> Any:
    """The class is imported when it is asked for, because pytest imports this package at every start."""
    if name != "MiniSweAgentEnvironment":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from simlayer.adapters.mini_swe_agent import MiniSweAgentEnvironment

    return MiniSweAgentEnvironment
