"""What a kind of agent must provide to be tested."""

from typing import Protocol

from msgspec import Struct, field

from simlayer.runtime.rollout import Ending, Rollout


class AgentAttempt(Struct):
    """What came of the agent's part of a run."""

    ending: Ending = field(default_factory=Ending)
    answer: str = ""
    output: str = ""  # the end of what it printed
    tokens: int = 0


class AgentUnderTest(Protocol):
    """A Python function, a command or the built-in loop. Safe to use from several threads."""

    name: str

    def run(self, rollout: Rollout) -> AgentAttempt:
        """Play the episode, and return soon after `rollout.stopped` is set. Raises `InputError` if no run can work."""

    def close(self) -> None:
        """End every run that is under way, and every process."""
