"""Worlds in the shapes that other libraries expect."""

from typing import TYPE_CHECKING, Any

from simlayer.core.errors import InputError

if TYPE_CHECKING:
    from simlayer.adapters.gym import WorldEnv
    from simlayer.adapters.mini_swe_agent import MiniSweAgentEnvironment
    from simlayer.world.world import World

__all__ = ["MiniSweAgentEnvironment", "gymnasium_env"]


def gymnasium_env(
    world: "World", *, max_steps: int | None = None, faults: Any = None, strict: bool = False
) -> "WorldEnv":
    """A Gymnasium environment whose every `reset` starts a simulation of `world`.

    An action is `{"name": ..., "arguments": {...}}`, as JSON text or a dict, and an observation is the reply's text.
    An episode is truncated after `max_steps`.
    """
    try:
        from simlayer.adapters.gym import make_env
    except ModuleNotFoundError as error:
        raise InputError(f"gymnasium_env needs {error.name}; install simlayer[gymnasium]") from None
    return make_env(world, max_steps, faults, strict)


def __getattr__(name: str) -> Any:
    """The class is imported when it is asked for, because pytest imports this package at every start."""
    if name != "MiniSweAgentEnvironment":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from simlayer.adapters.mini_swe_agent import MiniSweAgentEnvironment

    return MiniSweAgentEnvironment
