"""A failure of the simulator is raised into an agent's own code, which may take it for a tool's error and go on."""

from simlayer.core.environment import Environment, Wrapper
from simlayer.runtime.rollout import EpisodeOver
from simlayer.runtime.simulation import Simulation


class FailureWatch:
    """A context manager for each call. It keeps the first exception, and marks the simulation as not to be graded."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment.unwrapped if isinstance(environment, Wrapper) else environment
        self.failure: Exception | None = None

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, Exception) and not isinstance(error, EpisodeOver):  # a rollout knows its own end
            self.failure = self.failure or error
            if isinstance(self._environment, Simulation):
                self._environment.failure = self._environment.failure or error
